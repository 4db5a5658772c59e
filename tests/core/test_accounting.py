"""Whatever lies in a cohort's folder is analysed, refused by name, or listed as ignored."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import writers
from hypothesis import given, settings
from hypothesis import strategies as st

from cilia_core.cohort.identity import open_patient
from cilia_core.cohort.reading import find_cohort
from cilia_core.errors import InputError
from cilia_core.video.collecting import collect, find

FRAMES = np.random.default_rng(0).integers(256, size=(8, 64, 80), dtype=np.uint8)


def dicom(path):
    return writers.dicom(path, FRAMES, FrameTime=5)


VIDEOS = {
    "a.cine": lambda path: writers.cine(path, FRAMES),
    "@b.cine": lambda path: writers.cine(path, FRAMES),
    ".c.cine": lambda path: writers.cine(path, FRAMES),
    "IM0001": dicom,
    "1.2.840.77": dicom,
    "edge": lambda path: writers.images(path, FRAMES),
}
BROKEN = {
    "gone.cine": lambda path: path.symlink_to("nowhere"),
    "gone": lambda path: path.symlink_to("nowhere"),
    "loop.avi": lambda path: path.symlink_to(path.name),
    "up": lambda path: path.symlink_to(".."),
    "d.cine.part": lambda path: writers.cine(path, FRAMES),
    ".d.cine.Xy12Zw": lambda path: writers.cine(path, FRAMES),
    "Unconfirmed 1.crdownload": Path.touch,
    "e.dcimg": Path.touch,
    "e.vsi": lambda path: writers.tiff(path, FRAMES),
    "e.newcam": lambda path: path.write_bytes(FRAMES.tobytes()),
    "pipe.avi": os.mkfifo,
}
STRAYS = {
    "notes.txt": lambda path: path.write_text("CI\0"),
    "README": lambda path: path.write_text("Zoë's cilia, filmed at 37 °C.\n" * 2000),
    "Thumbs.db": lambda path: path.write_bytes(FRAMES.tobytes()),
    "._a.cine": Path.touch,
    "snapshot.png": lambda path: writers.Image.fromarray(FRAMES[0]).save(path),
    "still.dcm": lambda path: writers.dicom(path, FRAMES[0]),
    "camera.settings": lambda path: path.write_bytes(bytes(100)),
    "form.pdf.part": Path.touch,
    "pipe": os.mkfifo,
    "empty": Path.mkdir,
    "here": lambda path: path.symlink_to("."),
    "@eaDir": lambda path: (path.mkdir(), writers.cine(path / "a.cine", FRAMES)),
}
KINDS = VIDEOS | BROKEN | STRAYS


@pytest.mark.parametrize("name", KINDS)
def test_a_file_beside_a_video_is_analysed_refused_or_ignored_by_its_kind(tmp_path, name):
    writers.cine(tmp_path / "z.cine", FRAMES)
    KINDS[name](tmp_path / name)
    if name in BROKEN:
        with pytest.raises(InputError, match=name):
            open_patient(collect([tmp_path], fps=200))
        return
    found = find([tmp_path], fps=200).complete()
    open_patient(found.sources)
    names = {source.name for source in found.sources}, [stray.name for stray in found.ignored]
    assert names == (({name, "z.cine"}, []) if name in VIDEOS else ({"z.cine"}, [name]))


def test_a_video_is_found_however_deep_or_else_refused(tmp_path):
    for depth in 6, 40:
        (folder := tmp_path.joinpath(str(depth), *"d" * depth)).mkdir(parents=True)
        writers.cine(folder / "a.cine", FRAMES)
    assert len(collect([tmp_path / "6"])) == 1
    with pytest.raises(InputError, match="folders deep"):
        collect([tmp_path])


def test_many_images_whose_names_give_no_order_are_not_passed_over(tmp_path):
    writers.cine(tmp_path / "z.cine", FRAMES)
    for first, second in np.ndindex(8, 8):
        writers.Image.fromarray(FRAMES[0]).save(
            tmp_path / f"{chr(97 + first)}{chr(97 + second)}.png"
        )
    with pytest.raises(InputError, match="numbered in order"):
        open_patient(collect([tmp_path]))


def videos_by_patient(root, **options):
    cohort = find_cohort(root, {}, **options)
    return {p.id: str(p.problem) if p.problem else len(p.sources) for p in cohort.patients}


def test_an_extra_level_is_refused_until_it_is_stated(tmp_path):
    for patient in "monday/1", "monday/2":
        (tmp_path / patient).mkdir(parents=True)
        writers.cine(tmp_path / patient / "a.cine", FRAMES)
        writers.images(tmp_path / patient / "edge", FRAMES)
    assert "--patient-level" in videos_by_patient(tmp_path)["monday"]
    assert videos_by_patient(tmp_path, patient_level=1) == {"monday": 4}
    assert videos_by_patient(tmp_path, patient_level=2) == {"1": 2, "2": 2}
    writers.images(tmp_path / "monday/1/another edge", FRAMES)
    assert videos_by_patient(tmp_path / "monday") == {"1": 3, "2": 2}


PATIENTS = st.sampled_from(["p1", "p2", "@p3", "monday/p4", "monday/p5", "tuesday/p6"])
FILES = st.tuples(
    PATIENTS,
    st.sampled_from(["", "", "", "sub", "a/b/c/d/e"]),
    st.sampled_from([*VIDEOS]) | st.sampled_from([*KINDS]),
)
LINKS = st.tuples(PATIENTS, st.integers(0, 99), st.integers(0, 2))


@settings(max_examples=100)
@given(st.sets(FILES, min_size=1, max_size=7), st.lists(LINKS, max_size=2))
def test_in_any_tree_each_file_is_accounted_for_and_no_patient_has_anothers(files, links):
    with tempfile.TemporaryDirectory() as scratch:
        root, owners = Path(scratch).resolve(), {}
        for patient, below, name in sorted(files):
            (path := root / patient / below / name).parent.mkdir(parents=True, exist_ok=True)
            KINDS[name](path)
            owners[path] = patient
        made = list(owners)
        for number, (patient, pick, up) in enumerate(links):
            (root / patient).mkdir(parents=True, exist_ok=True)
            target = made[pick % len(made)]
            (root / patient / f"link{number}").symlink_to([target, *target.parents][up])

        cohort = find_cohort(root, {"fps": 200})
        accounted = [stray.path for stray in cohort.ignored]
        for patient in cohort.patients:
            try:
                if patient.problem:
                    raise patient.problem
                open_patient(patient.sources)
            except InputError:
                accounted.append(root / patient.id)
                continue
            read = [part.path.resolve() for source in patient.sources for part in source.parts]
            assert len({owners.get(path) or owners[path.parent] for path in read}) == 1
            assert all(path.is_relative_to(root / patient.id) for path in read)
            ignored = [stray.path for stray in patient.ignored]
            for path in (path for path in made if path.is_relative_to(root / patient.id)):
                assert path.name not in BROKEN or path.name == "up"
                if path.name in VIDEOS:
                    assert path in read or path / "frame0.png" in read
            accounted += [*read, *ignored, *(path.parent for path in read if path.parent in owners)]
        for path in made:
            assert any(path.is_relative_to(known) for known in accounted)
