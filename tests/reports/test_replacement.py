"""A kill, a full disk or a locked file at any step leaves the old report or the new one."""

import errno
import itertools
import os
import shutil
import stat
import sys

import pytest

from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import CaseReport
from cilia_core.errors import CiliaError
from cilia_reports.folder import ReportFolder
from cilia_reports.rendering import Dossier, Format

OLD, NEW = (Report(format_version=1, patient="7", verdict=v) for v in ("normal", "abnormal"))
STEPS = "open", "fsync", "mkdir", "link", "rename", "replace", "unlink", "rmdir"


def dossier(report):
    return Dossier(CaseReport(machine=report, reviewed=report), [])


def shown(folder):
    return {p.name: p.read_bytes() for p in folder.iterdir() if p.is_file() and p.name[0] != "."}


def fail_at(step, how, patch):
    """Counts the calls that touch the disk, and lets `how` happen before one of them."""
    calls = itertools.count()

    def counted(real):
        def call(*arguments, **options):
            if next(calls) == step:
                how()
            return real(*arguments, **options)

        return call

    for name in STEPS:
        patch.setattr(os, name, counted(getattr(os, name)))
    return calls


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(params=["alone", "beside the user's files"])
def states(request, tmp_path, monkeypatch):
    """A way to set up the old report anew, and the files before and after it is replaced."""
    monkeypatch.setattr(os, "fsync", lambda _: None)  # no power is cut here, and it is slow

    def fresh():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        folder = ReportFolder(tmp_path / "out" / "7", {Format.CSV}, keeps_earlier=True)
        folder.write(dossier(OLD))
        (folder.path / "report.pdf").write_bytes(b"of the old report alone")
        if request.param != "alone":
            (folder.path / "notes.txt").write_text("mine")
        return folder

    old = shown((folder := fresh()).path)
    folder.write(dossier(NEW))
    assert "report.pdf" in old.keys() - shown(folder.path).keys()
    return fresh, old, shown(folder.path), request.param == "alone"


def test_a_failure_at_any_step_leaves_one_whole_report(states):
    fresh, old, new, _ = states
    for step in itertools.count():
        folder = fresh()
        with pytest.MonkeyPatch.context() as patch:
            calls = fail_at(step, full_disk, patch)
            try:
                folder.write(dossier(NEW))
                allowed = [new]
            except CiliaError:
                allowed = [old, new]
            if next(calls) <= step:
                break
        assert shown(folder.path) in allowed
    assert step > 20


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and only Linux exchanges folders")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_kill_at_any_step_leaves_one_whole_report(states):
    fresh, old, new, exchanged = states
    for step in itertools.count():
        folder = fresh()
        if not (child := os.fork()):
            try:
                fail_at(step, lambda: os._exit(9), pytest.MonkeyPatch())
                folder.write(dossier(NEW))
            finally:
                os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
        if shown(folder.path) not in (old, new):
            assert not exchanged
            assert shown(folder.path / ".previous-report") | {"notes.txt": b"mine"} == old
        folder.check("7")
        assert shown(folder.path) in (old, new)
        folder.write(dossier(NEW))
        assert shown(folder.path) == new
        kept = sorted(path.parent.name for path in folder.path.parent.rglob("report.json"))
        assert (kept, list(folder.path.parent.rglob(".*"))) == (["7", "outdated"], [])
    assert step > 20


def test_a_table_that_is_open_in_excel_leaves_the_old_report(tmp_path, monkeypatch):
    folder = ReportFolder(tmp_path, {Format.CSV})
    (tmp_path / "notes.txt").touch()
    folder.write(dossier(OLD))
    old, replace = shown(tmp_path), os.replace

    def as_windows(source, target):
        if target == tmp_path / "regions.csv":
            raise PermissionError(errno.EACCES, "It is in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_windows)
    with pytest.raises(CiliaError, match="another program has open"):
        folder.write(dossier(NEW))
    assert shown(tmp_path) == old


@pytest.mark.parametrize(("parent", "others"), [(0o755, 0), (0o2775, stat.S_IRGRP)])
def test_results_are_private_unless_their_folder_is_a_groups(tmp_path, parent, others):
    tmp_path.chmod(parent)
    for report in OLD, NEW:
        ReportFolder(tmp_path / "a" / "7", {Format.CSV}, keeps_earlier=True).write(dossier(report))
    readers = {path.stat().st_mode & (stat.S_IRGRP | stat.S_IRWXO) for path in tmp_path.rglob("*")}
    assert readers == {others}
