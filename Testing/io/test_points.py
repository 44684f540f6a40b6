"""Landmarks in, tables out."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.landmarks import read_landmarks
from CMetaINRLib.io.tables import write_csv

MARKUPS = [{"label": "Côte", "position": [1.5, -2, 3]}, {"label": "skipped", "positionStatus": "undefined"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,x,y,z\nCôte,-1.5,2,3\n"),
        ("a.csv", "\ufeffPatient 1\r\n\r\nZ (mm);Label;X (mm);Y (mm)\r\n3;Côte;-1,5;2\r\n;;;\r\n"),
        ("a.tsv", "label\tr\ta\ts\tdefined\nCôte\t1.5\t-2\t3\t1\n"),
        ("a.fcsv", "# CoordinateSystem = RAS\n# columns = id,x,y,z,label\n1,1.5,-2,3,Côte,2,0\n"),
        ("a.mrk.json", json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": MARKUPS}]})),
    ],
)
def test_forms_of_one_point(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    names, points = read_landmarks(tmp_path / name)
    assert (names, points.tolist()) == (("Côte",), [[-1.5, 2, 3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,1,2,3\n", "no header"),
        ("name,x,y,z\n", "no points"),
        ("name,x,y,z\na,1,nan,3\n", "line 2: 'nan'"),
        ("name,x,y,z\na,1,5,2,5,3,5\n", "more cells"),
        ("x,y,z,x,y,z\n1,2,3,4,5,6\n", "two columns"),
    ],
)
def test_unclear_tables(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_landmarks(tmp_path / "a.csv")


def test_text_cannot_become_a_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=h"], [["=1+1", " @x", "\t-a", "+", "a-b", -1.5, None]])
    assert (tmp_path / "a.csv").read_text() == "'=h\n'=1+1,' @x,'\t-a,'+,a-b,-1.5,\n"


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text('aé肝,;"=-@', min_size=1), *[st.floats(-999, 999)] * 3), min_size=1))
def test_written_points_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("points") / "a.csv"
    write_csv(path, ("name", "l", "p", "s"), rows)
    names, points = read_landmarks(path)
    assert names == tuple(row[0] for row in rows)
    np.testing.assert_array_equal(points, [row[1:] for row in rows])
