"""The public names, and what they do about wrong arguments."""

import ast
import inspect
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import CMetaINRLib as cmetainr
from CMetaINRLib import Contours, Field, Grid, Identity, InputError, Scan, Tracker, Volume, estimate, simulate

PACKAGE = Path(cmetainr.__file__).parent
GRID = Grid.around((3, 16, 18), (5, 4, 4))
IMAGE = Volume(np.random.default_rng(0).random(GRID.shape), GRID, Identity("ID-4711"))
SCAN = simulate(IMAGE, 3, coils=2)


def test_editors_see_the_names_that_run():
    imports = [
        each for each in ast.walk(ast.parse((PACKAGE / "__init__.py").read_bytes())) if getattr(each, "level", 0)
    ]
    seen = {name.asname: f"CMetaINRLib.{each.module}" for each in imports for name in each.names}
    assert sorted(seen) == cmetainr.__all__
    assert all(getattr(cmetainr, name) is getattr(sys.modules[module], name) for name, module in seen.items())


def test_every_type_in_a_public_signature_is_exported():
    named = set()
    for thing in (getattr(cmetainr, name) for name in cmetainr.__all__):
        members = [each for name, each in inspect.getmembers(thing, inspect.isroutine) if not name.startswith("_")]
        for function in [getattr(thing, "__init__", None), *members] if inspect.isclass(thing) else [thing]:
            named |= {*re.findall(r"CMetaINRLib[\w.]*\.(\w+)", str(getattr(function, "__annotations__", "")))}
    assert {"Volume", "Frame", "Structure"} <= named <= {*cmetainr.__all__}


def test_importing_loads_no_torch():
    code = "import sys; from CMetaINRLib import Scan, Volume, EstimateJob, read_scan; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent).returncode == 0


def test_messages_below_the_workflows_name_no_flag_by_hand():
    files = [path for path in PACKAGE.rglob("*.py") if path.parent.name not in ("cli", "workflows")]
    assert not [path.name for path in files if re.search(r"(?<!`)--[a-z]", path.read_text("utf-8"))]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid((3, 4), (1, 1, 1), (0, 0, 0)), r"`shape` has the shape \(2,\)"),
        (lambda: Grid.around((3, 4, 5), 2), "`spacing`"),
        (lambda: Volume(IMAGE.array.T, GRID), r"Give it the shape \(3, 16, 18\)"),
        (lambda: Volume(IMAGE.array[0], GRID), "`array` has the shape"),
        (lambda: Volume("prior.nrrd", GRID), "Give an array of numbers"),
        (lambda: Volume([[1], [2, 3]], GRID), "not an array"),
        (lambda: Volume(IMAGE.array, (1, 1, 1)), "`grid` cannot be of type tuple"),
        (lambda: Volume(IMAGE.array, replace(GRID, spacing=(0, 1, 1))), "sizes above 0"),
        (lambda: Volume(IMAGE.array, replace(GRID, axes=2 * GRID.axes)), "unit vectors"),
        (lambda: Field(np.zeros((3, *GRID.shape)), GRID), r"\(3, 16, 18, 3\)"),
        (lambda: Scan(SCAN.data[0], SCAN.trajectory, GRID), "coils, readouts, samples"),
        (lambda: Scan(abs(SCAN.data), SCAN.trajectory, GRID), "complex"),
        (lambda: Scan(SCAN.data, SCAN.trajectory[..., 1:], GRID), r"\(9, 36, 3\)"),
        (lambda: Scan(SCAN.data, None, GRID), "`trajectory`"),
        (lambda: replace(SCAN, noise=SCAN.noise[:1]), "`noise`"),
        (lambda: replace(SCAN, frames=np.zeros(4, int)), "`frames`"),
        (lambda: replace(SCAN, coil_maps=np.ones(GRID.shape)), "`coil_maps`"),
        (lambda: Contours.from_label_map(IMAGE.array, GRID), "fractions"),
        (lambda: Contours.from_label_map(np.full(GRID.shape, 2), GRID, ("Liver",)), "Name each value"),
        (lambda: estimate(IMAGE.array, SCAN), "`prior` cannot be of type ndarray. Give Volume."),
        (lambda: estimate(SCAN, IMAGE), "`prior`"),
        (lambda: estimate(IMAGE, SCAN, IMAGE), "Give Contours or None"),
        (lambda: estimate(IMAGE, SCAN, initial_transform=np.eye(3)), r"\(4, 4\)"),
        (lambda: estimate(IMAGE, SCAN, initial_transform=np.diag([2, 1, 1, 1])), "rigid"),
        (lambda: estimate(IMAGE, SCAN, progress=True), "`progress`"),
        (lambda: estimate(IMAGE, SCAN, device=0), "`device`"),
        (lambda: estimate(IMAGE, replace(SCAN, trajectory=SCAN.trajectory * np.nan)), "trajectory"),
        (lambda: simulate(IMAGE, 2.5), "`spokes`"),
        (lambda: Tracker(IMAGE, margin="5"), "`margin`"),
        (lambda: Tracker(IMAGE).add(SCAN.data), "`frame`"),
        (lambda: cmetainr.read_contours("labels.nrrd", GRID), "`reference`"),
        (lambda: cmetainr.read_scan("scan.mrd", {"frame": 1}), "Give ScanOptions"),
        (lambda: cmetainr.save_result(IMAGE, "out"), "Give Result"),
        (lambda: cmetainr.EstimateJob(prior=IMAGE, output="out"), "`prior` cannot be of type Volume"),
        (lambda: cmetainr.estimate_files({"prior": "prior.nrrd"}), "Give EstimateJob"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("kind", ["u2", ">i2", "f2", "f8", "c16"])
def test_an_array_of_any_type_gives_the_same_result(kind):
    counts = (IMAGE.array * 1000).round()
    plain, other = (simulate(Volume(counts.astype(each), GRID), 5, noise=0) for each in ("f4", kind))
    np.testing.assert_allclose(other.data, plain.data, atol=1e-5 * abs(plain.data).max())
    wide = Scan(plain.data.astype("c16"), plain.trajectory.astype(float), GRID)
    assert abs(estimate(Volume(counts.astype(kind), GRID), wide).field.vectors).mean() < 0.3


def test_reprs_are_short_and_name_no_patient():
    labels = Contours.from_label_map(IMAGE.array > 0.5, GRID)
    shown = [*map(repr, (IMAGE, SCAN, labels, Field(np.zeros((*GRID.shape, 3)), GRID)))]
    assert shown[0] == "Volume(float64, Grid(3 x 16 x 18 voxels of 5 x 4 x 4 mm))"
    assert all(len(each) < 100 and "4711" not in each for each in shown)
