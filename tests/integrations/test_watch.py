import json
import shutil
import time

import pytest
import writers
from programs import free_port, run, serving, until


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def drop(inbox, patient, video, name="Doe-Jane.cine"):
    (inbox / patient).mkdir(exist_ok=True)
    return shutil.copy(video, inbox / patient / name)


def videos(folder):
    try:
        return len(json.loads((folder / "report.json").read_text())["videos"])
    except FileNotFoundError:
        return 0


def test_a_slow_copy_is_analysed_once_it_is_whole(inbox, out, small_cine):
    content = small_cine.read_bytes()
    with serving("watch", inbox, "--out", out, "--quiet", 2) as watcher:
        (inbox / "Doe").mkdir()
        with (inbox / "Doe" / "Jane.cine").open("wb", buffering=0) as file:
            for start in range(0, len(content), 50_000):
                file.write(content[start : start + 50_000])
                time.sleep(0.1)
        until(lambda: (out / "summary.csv").exists())
        assert "Doe,normal" in (out / "summary.csv").read_text()
        assert (len(watcher.events("done")), watcher.events("refused")) == (1, [])
        assert "Doe" not in watcher.text
    assert [path.read_bytes() for path in inbox.rglob("*.*")] == [content]


def test_each_failure_has_a_reason_until_it_is_mended(inbox, out, small_cine):
    drop(inbox, "cut", small_cine).write_bytes(small_cine.read_bytes()[:500_000])
    drop(inbox, "copying", small_cine)
    unfinished = drop(inbox, "copying", small_cine, "b.cine.filepart")
    shutil.copy(small_cine, inbox / "loose.cine")
    (inbox / "normal").mkdir()
    drop(inbox / "normal", "1", small_cine)
    (inbox / "monday").mkdir()
    drop(inbox / "monday", "2", small_cine)
    drop(inbox / "monday", "3", small_cine)
    with serving("watch", inbox, "--out", out, "--quiet", 0.2):
        until(lambda: len(list(out.glob("*/error.txt"))) == 5)
        reasons = " ".join(path.read_text() for path in out.glob("*/error.txt"))
        assert all(cause in reasons for cause in ("truncated", "unfinished", "no patient's folder"))
        assert "--patient-level" in (out / "monday" / "error.txt").read_text()
        assert not list(out.glob("*/report.json"))

        unfinished.rename(unfinished.with_suffix(""))
        until(lambda: not (out / "copying" / "error.txt").exists())
        assert videos(out / "copying") == 2
        (inbox / "loose.cine").unlink()
        until(lambda: not list(out.glob("loose*")))


def test_after_a_kill_the_rest_is_done_and_nothing_twice(inbox, out, small_cine):
    for patient in "abcde":
        drop(inbox, patient, small_cine)
    with serving("watch", inbox, "--out", out, "--quiet", 0, "--jobs", 1) as watcher:
        until(lambda: list(out.glob("*/.finished")))
        watcher.kill()
        done = {path: path.stat().st_mtime_ns for path in out.glob("*/.finished")}
        assert len(done) < 5
        watcher.start()
        until(lambda: len(list(out.glob("*/.finished"))) == 5)
        assert "Another cilia-bridge" in run("cilia-bridge", "watch", inbox, "--out", out).stderr
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_a_folder_that_is_used_again_loses_no_report(inbox, out, healthy):
    (inbox / "1").mkdir()
    with serving("watch", inbox, "--out", out, "--quiet", 0.5) as watcher:
        for day in range(1, 4):
            writers.cine(inbox / "1" / "a.cine", healthy.frames[: 4 + day])
            until(lambda day=day: len(watcher.events("done")) == day)
    reports = [json.loads(path.read_text()) for path in out.rglob("report.json")]
    assert sorted(report["videos"][0]["frames"] for report in reports) == [5, 6, 7]


def test_a_renamed_folder_leaves_no_verdict_under_the_old_id(inbox, out, small_cine):
    drop(inbox, "0042", small_cine)
    with serving("watch", inbox, "--out", out, "--quiet", 0.2):
        until(lambda: (out / "summary.csv").exists())
        (inbox / "0042").rename(inbox / "0024")
        until(lambda: videos(out / "0042" / "outdated"))
    assert (videos(out / "0042"), videos(out / "0024")) == (0, 1)


def test_what_was_moved_while_it_was_down_leaves_no_verdict_behind(inbox, out, healthy):
    for number, patient in enumerate(["renamed", "emptied", "archived", "other"]):
        (inbox / patient).mkdir()
        writers.cine(inbox / patient / f"{patient}.cine", healthy.frames[: 5 + number])
    with serving("watch", inbox, "--out", out, "--quiet", 0.2) as watcher:
        until(lambda: len(watcher.events("done")) == 4)
        watcher.kill()
        (inbox / "renamed").rename(inbox / "corrected")
        (inbox / "emptied" / "emptied.cine").rename(inbox / "other" / "emptied.cine")
        (inbox / "other" / "gone.cine").symlink_to("nowhere")
        shutil.rmtree(inbox / "archived")
        watcher.start()
        until(lambda: not (videos(out / "renamed") or videos(out / "emptied")))
        until(lambda: "leads nowhere" in (out / "summary.csv").read_text())
    assert {path.parent.name for path in out.glob("*/report.json")} == {"corrected", "archived"}
    assert len(list(out.glob("*/outdated/report.json"))) == 3
    assert "emptied,an empty folder" in (out / "ignored.csv").read_text()


def test_a_new_patient_with_a_reused_id_gets_none_of_the_earlier_ones_results(inbox, out, healthy):
    with serving("watch", inbox, "--out", out, "--quiet", 0.3) as watcher:
        for day in 1, 2:
            shutil.rmtree(inbox / "1", ignore_errors=True)
            (inbox / "1").mkdir()
            writers.cine(inbox / "1" / "a.cine", healthy.frames[: 4 + day])
            until(lambda day=day: len(watcher.events("done")) == day)
    frames = {
        str(path.parent.relative_to(out)): json.loads(path.read_text())["videos"][0]["frames"]
        for path in out.rglob("report.json")
    }
    assert frames == {"1": 6, "1~earlier-1": 5}


def test_it_waits_for_a_gateway_that_is_down(inbox, out, small_cine):
    drop(inbox, "a", small_cine)
    gateway = f"127.0.0.1:{free_port()}"
    with serving("watch", inbox, "--out", out, "--quiet", 0, "--server", gateway):
        until(lambda: (out / "a" / "error.txt").exists())
        with serving("all", listen=gateway):
            until(lambda: not (out / "a" / "error.txt").exists())
    assert videos(out / "a") == 1


def test_results_never_go_into_the_inbox(inbox):
    result = run("cilia-bridge", "watch", inbox, "--out", inbox / "results")
    assert (result.returncode, list(inbox.iterdir())) == (1, [])
