"""Landmarks in, tables out."""

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from CMetaINRLib.errors import InputError
from CMetaINRLib.io.landmarks import read_landmarks
from CMetaINRLib.io.tables import write_csv

MARKUPS = [{"label": "Côte", "position": [1.5, -2, 3]}, {"label": "skipped", "positionStatus": "undefined"}]
MICRONS = [{"label": "Côte", "position": [-1500, 2000, 3000]}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,x,y,z\nCôte,-1.5,2,3\n"),
        ("a.csv", "\ufeffPatient 1\r\n\r\nZ (mm);Label;X (mm);Y (mm)\r\n3;Côte;-1,5;2\r\n;;;\r\n"),
        ("a.tsv", "label\tr\ta\ts\tdefined\nCôte\t1.5\t-2\t3\t1\n"),
        ("a.fcsv", "# CoordinateSystem = RAS\n# columns = id,x,y,z,label\n1,1.5,-2,3,Côte,2,0\n"),
        ("a.csv", "name,x,y,z,Unit\nCôte,-0.15,0.2,0.3,cm\n"),
        ("a.csv", "name,x_m,y [m],z in metres\nCôte,-0.0015,0.002,0.003\n"),
        ("a.csv", "name,x (px),y (px),z (px),xmm,ymm,zmm\nCôte,7,8,9,-1.5,2,3\n"),
        ("a.csv", "name,x (RAS),y (RAS),z (RAS)\nCôte,1.5,-2,3\n"),
        ("a.csv", "name,x,y,z,coordinate_system\nCôte,1.5,-2,3,ras\n"),
        ("a.csv", "Points in RAS (cm)\nname,x,y,z\nCôte,0.15,-0.2,0.3\n"),
        ("a.csv", "Units:,cm\nname,x,y,z\nCôte,-0.15,0.2,0.3\nAll points are LPS,,,\n"),
        ("a.csv", "Mr Las (M), tumour of 3 cm\nname,x,y,z\nCôte,-1.5,2,3\n"),
        ("a.csv", "name,x,y,z\nCôte,-1.5,2,3\nGrand Total:,-1.5,2,3\nMean,-1.5,2,3\nLost,,,\n"),
        ("a.csv", "label,l,p,s,defined\nCôte,-1.5,2,3,1\nB,0,0,0,0\n"),
        ("a.fcsv", "# CoordinateSystem = 0\n# columns = id,x,y,z,label\n1,1.5,-2,3,Côte,2,0\n2,0,0,0,B,0,0\n"),
        ("a.mrk.json", json.dumps({"markups": [{"coordinateUnits": "um", "controlPoints": MICRONS}]})),
        ("a.mrk.json", json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": MARKUPS}]})),
    ],
)
def test_forms_of_one_point(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    names, points = read_landmarks(tmp_path / name)
    assert (names, points.round(9).tolist()) == (("Côte",), [[-1.5, 2, 3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,1,2,3\n", "no header"),
        ("name,x,y,z\n", "no points"),
        ("name,x,y,z\na,1,nan,3\n", "line 2: 'nan'"),
        ("name,x,y,z\na,1,5,2,5,3,5\n", "more cells"),
        ("x,y,z,x,y,z\n1,2,3,4,5,6\n", "two columns"),
        ("name,x,y,z\na,1,,3\n", "line 2: '' is not"),
        ("In RAS\nl,p,s\n1,2,3\n", "both LPS and RAS"),
        ("x (mm),y (mm),z (mm),unit\n1,2,3,cm\n", "line 2 states two units"),
        ("Positions in voxels\nx,y,z\n1,2,3\n", "unit 'voxels'"),
        ("x (px),y (px),z (px)\n1,2,3\n", "no header"),
        ("x,y,z,system\n1,2,3,IEC\n", "system 'IEC'"),
        ("LAS coordinates\nx,y,z\n1,2,3\n", "system 'LAS'"),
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
