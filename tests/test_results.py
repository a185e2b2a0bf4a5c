import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from mopt_ros.errors import InputError
from mopt_ros.files.results import FORMATS, format_fixes, format_of, to_geojson, write_fixes
from mopt_ros.locate.fix import Fix, Position, Status

KML = "{http://www.opengis.net/kml/2.2}"


def fix_at(lat, lon=8):
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 1e-4 + (lat, lon)
    square[:, 1] = (square[:, 1] + 180) % 360 - 180
    position = Position(lat, lon, 4, (1, 0, 1))
    return Fix(Status.MATCHED, position=position, confidence=1).outlined(square)


def test_a_table_of_fixes_keeps_text_as_text(tmp_path):
    moving = replace(fix_at(47), velocity_m_s=(-1.5, 2), frame_point=(10, 20))
    write_fixes(
        tmp_path / "out.csv",
        [("=cmd()", moving), ("-3", Fix.refused("+ no, none"))],
        [{"text": " @café", "status": "mine"}, {"time": "-1.5"}],
    )
    text = (tmp_path / "out.csv").read_text("utf-8")
    assert text.startswith("id,status,lat,lon,radius95_m,west,south,east,north,confidence,reason")
    found, refused = csv.DictReader(io.StringIO(text))
    assert (found["id"], found["status"], found["text"]) == ("'=cmd()", "matched", "' @café")
    assert [float(cell) for cell in [*found.values()][2:9]] == [47, 8, 4, 8, 47, 8.0001, 47.0001]
    assert (found["velocity_east_m_s"], found["frame_y"]) == ("-1.5", "20.0")
    assert [refused[name] for name in ("id", "lat", "reason", "time")] == [
        "-3", "", "'+ no, none", "-1.5",
    ]  # fmt: skip


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("name", ["a;=1+1;", "a\t@b", "a\n+1", 'a;"=1"', "a; -b"])
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_them(name, delimiter):
    text = format_fixes([("first", Fix.refused(name))], "csv")
    cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+@-"))]


def test_geojson_is_longitude_first_and_anticlockwise():
    text = format_fixes([("a", fix_at(47))], "geojson", [{"text": "<b>"}])
    point, outline = json.loads(text)["features"]
    assert point["geometry"]["coordinates"] == [8, 47]
    assert (point["properties"]["text"], outline["properties"]["id"]) == ("<b>", "a")
    assert outline["geometry"]["coordinates"] == [
        [[8, 47], [8.0001, 47], [8.0001, 47.0001], [8, 47.0001], [8, 47]]
    ]
    assert to_geojson(Fix.refused("why"))["features"][0]["geometry"] is None


def test_an_outline_across_the_antimeridian_is_cut_in_two():
    geometry = to_geojson(fix_at(-16.8, 179.99996))["features"][1]["geometry"]
    assert geometry["type"] == "MultiPolygon"
    spans = [(*np.min(ring, 0), *np.max(ring, 0)) for (ring,) in geometry["coordinates"]]
    assert spans == [(179.99996, -16.8, 180, -16.7999), (-180, -16.8, -179.99994, -16.7999)]


def test_kml_shows_markup_as_text():
    words = "R&D <img src=x> &lt;\x00\udcff"
    text = format_fixes([(words, fix_at(47)), ("b", Fix.refused(words))], "kml", [{"text": words}])
    point, outline, refused = ElementTree.fromstring(text.encode()).iter(f"{KML}Placemark")
    shown = "R&D &lt;img src=x> &amp;lt; ?"
    assert point.findtext(f"{KML}name") == shown
    assert point.findtext(f".//{KML}Data[@name='text']/{KML}value") == shown
    assert refused.findtext(f".//{KML}Data[@name='reason']/{KML}value") == shown
    assert point.findtext(f"{KML}Point/{KML}coordinates") == "8.00000000,47.00000000"
    assert len(outline.findtext(f".//{KML}LinearRing/{KML}coordinates").split()) == 5
    assert refused.find(f".//{KML}coordinates") is None


@pytest.mark.parametrize("kind", FORMATS)
def test_the_name_picks_the_format(tmp_path, kind):
    write_fixes(tmp_path / f"out.{kind.upper()}", [])
    assert (tmp_path / f"out.{kind.upper()}").read_bytes().decode() == format_fixes([], kind)
    with pytest.raises(InputError, match="end its name in"):
        format_of(tmp_path / "out.xlsx")
