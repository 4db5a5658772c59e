import zipfile

import openpyxl
import pytest

from cilia_core.cohort.reading import find_cohort, read_cohort
from cilia_core.errors import InputError


@pytest.fixture
def read(tmp_path):
    (tmp_path / "v").mkdir()
    for name in "abc":
        (tmp_path / "v" / f"{name}.cine").touch()

    def read(text):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8", newline="")
        patients = read_cohort(tmp_path / "sheet.csv")
        return [(p.id, p.label, [(s.name, s.fps) for s in p.sources]) for p in patients]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient,video,label,fps\n007,v/a.cine,normal,200.5\n"
        "007,v/b.cine,,\nZoë,v/c.cine,abnormal,\n",
        "\ufeffCohort 2026;;;\r\n\r\nPatient;Video;Label;Frame rate (fps)\r\n"
        "007;v\\a.cine;Normal;200,5\r\n"
        ";;;\r\n007 ;v\\b.cine;NORMAL\r\nZoë;v\\c.cine;Abnormal;\r\n",
    ],
)
def test_sheets_as_people_save_them_give_the_same_cohort(read, text):
    assert read(text) == [
        ("007", "normal", [("a.cine", 200.5), ("b.cine", None)]),
        ("Zoë", "abnormal", [("c.cine", None)]),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,v/a.cine,normal\n1,v/b.cine,abnormal", "line 3: patient 1 is abnormal here"),
        ("1,v/a.cine,normal\n2,v/a.cine,normal", "already on line 2"),
        (",v/a.cine,normal", "patient is empty"),
        ("1,v/a.cine,normal,200,5", "more cells"),
        ('1,v/a.cine,normal,"1,000"', "thousands"),
        ("P-1,v/a.cine,normal\np\u20131,v/b.cine,normal", "looks like 'P-1' above"),
        ('1,v/a.cine,"normal\n2,v/b.cine,normal', "line 2: a quotation mark"),
        ('1,v/a.cine,"normal\n2,v/b.cine,normal"', "line 2: a quotation mark"),
        ('1,v/a.cine,"normal\n2,v,"normal"', "line 2: a quotation mark"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_line(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(f"patient,video,label,fps\n{rows}\n")


def test_a_missing_video_is_only_its_patients_problem(read, tmp_path):
    read("patient,video\n1,v/z.cine\n2,v/a.cine")
    first, second = read_cohort(tmp_path / "sheet.csv")
    assert "line 2" in str(first.problem)
    assert second.problem is None


def test_a_workbook_keeps_the_leading_zeros_that_it_shows(read, tmp_path):
    book = openpyxl.Workbook()
    for row in ["Cohort"], [], ["Patient ID", "Video", "Pixel size (µm)"], [7, "v\\a.cine", 0.2]:
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(tmp_path / "sheet.xlsx")
    (patient,) = read_cohort(tmp_path / "sheet.xlsx")
    assert (patient.id, patient.sources[0].pixel_size_um) == ("007", 0.2)


def test_folders_name_patients_and_may_label_them(tmp_path):
    for folder in "normal/p10", "normal/p2", "abnormal/p3":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.cine").touch()
    found = [(patient.id, patient.label) for patient in read_cohort(tmp_path)]
    assert found == [("p3", "abnormal"), ("p2", "normal"), ("p10", "normal")]


def test_a_note_of_several_lines_is_one_cell(read):
    text = 'patient;video;note\n1;"v/a.cine";"thick;\nsticky, green; mucus"\n2;v/b.cine;\n'
    assert [patient for patient, *_ in read(text)] == ["1", "2"]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Temp (°C),um/px,Capture rate", "37,0.2,200"),
        ("T [℃],Scale (µm/pixel),Frames/s", "37 °C,0.2 µm,200 fps"),
        ("temperature_degC,PixelSize,FPS", "37,.2,2e2"),
    ],
)
def test_columns_are_known_as_people_head_them(read, tmp_path, headings, cells):
    read(f"patient,video,{headings}\n1,v/a.cine,{cells}\n")
    (patient,) = read_cohort(tmp_path / "sheet.csv")
    (source,) = patient.sources
    assert (patient.temperature_c, source.pixel_size_um, source.fps) == (37, 0.2, 200)


@pytest.mark.parametrize("heading", ["px/µm", "nm per pixel", "Temp (°F)", "Pixel size (mm)"])
def test_a_column_in_another_unit_is_refused(read, heading):
    with pytest.raises(InputError, match="unit"):
        read(f"patient,video,{heading}\n1,v/a.cine,5\n")


def test_fresh_and_cultured_videos_are_not_pooled(read):
    with pytest.raises(InputError, match="line 3: patient 1 is cultured here and fresh above"):
        read("patient,video,sample\n1,v/a.cine,Fresh\n1,v/b.cine,cultured\n")


def test_every_tab_of_a_workbook_is_read_or_listed(read, tmp_path):
    book = openpyxl.Workbook()
    tabs = {
        "May": [["patient", "video"], [1, "v/a.cine"]],
        "June": [["Video", "Patient"], ["v/b.cine", 2]],
        "Key": [["fresh: on the day of the brushing"]],
        "Old": [["patient", "video"], [3, "v/c.cine"]],
    }
    for name, rows in tabs.items():
        list(map(book.create_sheet(name).append, rows))
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "sheet.xlsx")
    cohort = find_cohort(tmp_path / "sheet.xlsx", {})
    assert [patient.id for patient in cohort.patients] == ["1", "2"]
    assert [stray.name for stray in cohort.ignored] == ["tab Key", "tab Old"]


def test_a_row_beyond_excels_last_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["patient", "video"])
    book.active["A777"] = 1
    book.save(tmp_path / "near.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "near.xlsx") as near,
        zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far,
    ):
        for name in near.namelist():
            far.writestr(name, near.read(name).replace(b'777"', b'2000000000"'))
    with pytest.raises(InputError, match="too large"):
        read_cohort(tmp_path / "far.xlsx")
