import unicodedata
from dataclasses import replace

import pytest

from lesionlrt.errors import InputError
from lesionlrt.files import cases, text
from lesionlrt.files.cases import Case, read_cases

CLEAN = (
    "case,image,r,a,s,inner_mm,outer_mm\nZoë,scans/é.nrrd,-72.787,70.5,-1192.25,,\n007,b.nrrd,1,2,3,2.5,12\n"
)
SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace(",nrrd", ".nrrd"),
    "tabs": CLEAN.replace(",", "\t"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("case,image,r,a,s,inner_mm", "Case,IMAGE,R,A,S,Inner_MM"),
    "typed header": CLEAN.replace("r,a,s,inner_mm,outer_mm", "R (mm),A [mm],S mm,Inner radius,Outer (mm)"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "title": 'Image list; 5" lesions, 2024,,\n"Draft\n\n' + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "short row": CLEAN.replace(",,", ""),
    "NA": CLEAN.replace(",,", ",NA,n/a"),
    "minus sign": CLEAN.replace("-", "−"),
    "thousands": CLEAN.replace("-1192.25", '"-1,192.25"'),
    "units and exponents": CLEAN.replace("2.5,12", "2.5 mm,1.2E+01"),
    "backslashes": CLEAN.replace("/", "\\"),
    "header again, and a comment": CLEAN + CLEAN.splitlines()[0] + "\n# the end\n",
}


def read(folder, table, **options):
    (folder / "cases.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return read_cases(folder / "cases.csv", **options)


@pytest.mark.parametrize("table", [CLEAN, *SAVED_AS.values()], ids=["clean", *SAVED_AS])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, table):
    assert [replace(case, line=0) for case in read(tmp_path, table)] == [
        Case("Zoë", 0, tmp_path / "scans/é.nrrd", point_ras=(-72.787, 70.5, -1192.25)),
        Case("007", 0, tmp_path / "b.nrrd", point_ras=(1, 2, 3), inner_mm=2.5, outer_mm=12),
    ]


def test_an_accent_finds_its_file_in_either_unicode_form(tmp_path):
    (tmp_path / unicodedata.normalize("NFD", "é.nrrd")).touch()
    assert read(tmp_path, CLEAN.replace("scans/", ""))[0].image.exists()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, CLEAN.encode(encoding))
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding)[0].name == "Zoë"


def test_lps_columns_and_the_optional_ones_are_read(tmp_path):
    table = "image,l,p,s,reference,reference_label,label,patient,series,k,polarity,diameter_mm\n"
    (case,) = read(tmp_path, table + "a,1,2,3,m.nrrd,2,none,P1,4,0.5,Dark,9")
    assert (case.name, case.point_ras, case.series) == ("line 2", (-1, -2, 3), "4")
    assert (case.reference, case.reference_label) == (tmp_path / "m.nrrd", 2)
    assert (case.label, case.patient, case.options) == ("none", "P1", {"k": 0.5, "polarity": "dark"})


def test_a_markups_file_gives_a_case_for_each_point(tmp_path):
    rows = "".join(f"{n},{n},2,3,0,0,0,1,1,1,0,F-{n},,\n" for n in (1, 2))
    (tmp_path / "p.fcsv").write_text("# CoordinateSystem = LPS\n" + rows)
    found = read(tmp_path, "case,image,markups\nA,a.nrrd,p.fcsv\nB,b.nrrd,gone.fcsv")
    assert [(case.name, case.point_ras) for case in found[:2]] == [
        ("A F-1", (-1, -2, 3)),
        ("A F-2", (-2, -2, 3)),
    ]
    assert "gone.fcsv does not exist" in found[2].problem


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,a.nrrd,1,two,3,,", "Column a must be a finite number, not 'two'"),
        ("x,a.nrrd,1,inf,3,,", "finite"),
        ("x,a.nrrd,1,1e999,3,,", "finite"),
        ("x,a.nrrd,1,1_0,3,,", "finite"),
        ("x,a.nrrd,1,,3,,", "all of r, a, s"),
        ("x,,1,2,3,,", "image cell is empty"),
        ("x,a.nrrd,1,2,3,4,", "both inner_mm and outer_mm"),
        ("x,a.nrrd,1,5,2,5,3,5,,", "more cells than the header"),
        ('x,a.nrrd,1,2,"-1,234",,', "decimal or thousands"),
    ],
)
def test_a_bad_row_says_why_and_spares_the_others(tmp_path, row, cause):
    *good, bad = read(tmp_path, CLEAN + row)
    assert [case.problem for case in good] == [None, None]
    assert bad.problem.startswith("Line 4: ")
    assert cause in bad.problem


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "No row is a header"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("r,a,s", "x,y,z"), "coordinate system"),
        (CLEAN.replace("inner_mm", "R"), "two columns for r"),
        (CLEAN.replace("inner_mm,outer_mm", "inner_cm,outer_cm"), "inner_cm"),
        (CLEAN.replace("Zoë", '"Zoë'), "Line 2 opens a quotation mark"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, table)


def test_tables_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(tmp_path, CLEAN)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(text.MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        read_cases(tmp_path / "huge.csv")
