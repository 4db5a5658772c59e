import pytest

from cilia_core.cohorts import read_cohort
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
        "\ufeffCohort 2026;;;\r\n\r\nPatient;Video;Label;FPS\r\n007;v\\a.cine;Normal;200,5\r\n;;;\r\n"
        "007 ;v\\b.cine;NORMAL\r\nZoë;v\\c.cine;Abnormal;\r\n",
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
        ("1,v/z.cine,normal", "no such file"),
        ("1,v/a.cine,normal,200,5", "more cells"),
        ('1,v/a.cine,normal,"1,000"', "thousands"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_line(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(f"patient,video,label,fps\n{rows}\n")
