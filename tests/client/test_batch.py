import csv
import shutil
import subprocess
import time

import writers
from hypothesis import given
from hypothesis import strategies as st
from programs import BIN, run

from cilia_client import open_report
from cilia_client.batch import folder_name
from cilia_core.files import claimed


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["patient"]: row for row in csv.DictReader(file)}


def test_bad_files_are_listed_and_the_rest_is_done(small_cine, tmp_path):
    shutil.copy(small_cine, tmp_path / "a.cine")
    (tmp_path / "empty.cine").touch()
    (tmp_path / "s.csv").write_text("patient,video\n1,empty.cine\n../x,a.cine\n3,missing.cine\n")
    result = run("cilia-client", "batch", tmp_path / "s.csv", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert "empty.cine" in result.stderr
    assert "missing.cine" in result.stderr
    rows = summary(tmp_path / "out")
    assert [(row["verdict"], bool(row["error"])) for row in rows.values()] == [
        ("", True),
        ("normal", False),
        ("", True),
    ]
    assert (tmp_path / "out" / rows["../x"]["folder"] / "report.html").exists()
    assert {path.name for path in tmp_path.iterdir()} == {"a.cine", "empty.cine", "s.csv", "out"}


def test_after_a_kill_only_what_is_unfinished_or_changed_is_redone(small_cine, tmp_path):
    for patient in "abcde":
        (tmp_path / patient).mkdir()
        shutil.copy(small_cine, tmp_path / patient)
    out = tmp_path / "results"
    arguments = "batch", tmp_path, "--out", out, "--jobs", "1"
    with subprocess.Popen([BIN / "cilia-client", *arguments], stderr=subprocess.DEVNULL) as first:
        while first.poll() is None and not (out / "b" / ".finished").exists():
            time.sleep(0.01)
        first.kill()
    done = len(list(out.glob("*/.finished")))
    assert 2 <= done < 5
    assert f"{5 - done} analysed, {done} already done" in run("cilia-client", *arguments).stdout

    shutil.copy(small_cine, tmp_path / "a" / "more.cine")
    (out / "c" / "report.html").unlink()
    assert "2 analysed, 3 already done" in run("cilia-client", *arguments).stdout
    assert [row["videos"] for row in summary(out).values()] == ["2", "1", "1", "1", "1"]


@given(
    st.text(min_size=1) | st.sampled_from(["..", "CON", "a/b", "a\n", "summary.csv"]),
    st.text(min_size=1),
)
def test_any_id_gets_a_harmless_folder_of_its_own(patient, other):
    name = folder_name(patient)
    assert set(name.lower()) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-~")
    assert name != "CON"
    assert (name == folder_name(other)) == (patient == other)


def test_neither_a_sheet_nor_another_days_patient_is_replaced(healthy, tmp_path):
    def batch(count, *options):
        writers.cine(tmp_path / f"{count}.cine", healthy.frames[:count])
        (tmp_path / "patients.csv").write_text(f"patient,video\n1,{count}.cine\n")
        return run("cilia-client", "batch", tmp_path / "patients.csv", "--out", tmp_path, *options)

    assert "not a table that Cilia wrote" in batch(5, "--format", "csv").stderr
    assert batch(5).returncode == 0
    assert "another patient's" in batch(6).stderr


def test_a_report_that_no_longer_holds_is_moved_aside(healthy, tmp_path):
    (tmp_path / "in" / "p").mkdir(parents=True)
    writers.cine(tmp_path / "in" / "p" / "a.cine", healthy.frames[:5])
    arguments = "batch", tmp_path / "in", "--out", tmp_path / "out"
    assert run("cilia-client", *arguments).returncode == 0
    (tmp_path / "in" / "p" / "b.cine").touch()
    assert run("cilia-client", *arguments).returncode == 1
    assert [path.parent.name for path in tmp_path.rglob("report.json")] == ["outdated"]


def test_an_out_folder_holds_one_cohort_wherever_that_is_moved(healthy, tmp_path):
    for number, patient in enumerate(["first/1", "first/2", "second/3"]):
        (tmp_path / patient).mkdir(parents=True)
        writers.cine(tmp_path / patient / "a.cine", healthy.frames[: 5 + number])

    def batch(cohort):
        return run("cilia-client", "batch", tmp_path / cohort, "--out", tmp_path / "out")

    with claimed(tmp_path / "out"):
        assert "or batch is using" in batch("first").stderr
    assert batch("first").returncode == 0
    assert "each cohort its own --out" in batch("second").stderr
    assert list(summary(tmp_path / "out")) == ["1", "2"]
    (tmp_path / "first" / "2").rename(tmp_path / "first" / "20")
    (tmp_path / "first").rename(tmp_path / "moved")
    assert batch("moved").returncode == 0
    assert {path.parent.name for path in tmp_path.glob("out/*/report.json")} == {"1", "20"}


def test_what_a_sheet_says_reaches_the_report_and_the_rest_is_listed(healthy, tmp_path):
    (tmp_path / "v").mkdir()
    writers.cine(tmp_path / "v" / "a.cine", healthy.frames[:5])
    (tmp_path / "v" / "=notes.txt").touch()
    (tmp_path / "s.csv").write_text(
        "Patient,Video,Temp (°C),um/px,Sample,Label,Operator\n1,v,37,0.2,ALI,PCD likely,Zoë\n",
        encoding="utf-8",
    )
    result = run("cilia-client", "batch", tmp_path / "s.csv", "--out", tmp_path / "out")
    assert (result.returncode, "Ignored: column Operator" in result.stderr) == (0, True)
    report = open_report(tmp_path / "out" / "1")
    assert (report.conditions.temperature_c, report.conditions.sample) == (37, "cultured")
    assert report.videos[0].pixel_size_um == 0.2
    assert [(stray.name, stray.reason) for stray in report.ignored] == [
        ("=notes.txt", "a document")
    ]
    assert "1,'=notes.txt,a document" in (tmp_path / "out" / "ignored.csv").read_text()
