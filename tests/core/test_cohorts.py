import openpyxl
import pytest

from cilia_core.cohort.reading import read_cohort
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
        ("1,v/a.cine,PCD", "Write normal or abnormal"),
        (",v/a.cine,normal", "patient is empty"),
        ("1,v/a.cine,normal,200,5", "more cells"),
        ('1,v/a.cine,normal,"1,000"', "thousands"),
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
