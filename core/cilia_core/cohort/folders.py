"""A cohort as folders: which of them are patients, and whether each holds only its own videos."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cilia_core.cohort.labels import Meanings
from cilia_core.cohort.reference import Reading
from cilia_core.errors import InputError
from cilia_core.video.collecting import Found, Ignored, entries, find, name_of, part_of, real_path
from cilia_core.video.grouping import SYSTEM_FOLDER, group, is_system_folder
from cilia_core.video.sources import VideoOptions
from cilia_core.vocabulary import Label

LABELS = Label.NORMAL, Label.ABNORMAL


@dataclass(frozen=True)
class Layout:
    """All that lies in a cohort's folder, down to the patients' own."""

    stated: bool
    """Whether the user has said at which level the patients are."""
    patients: dict[Path, Reading] = field(default_factory=dict)
    loose: list[Path] = field(default_factory=list)
    """Videos that are in no patient's folder."""
    ignored: list[Ignored] = field(default_factory=list)

    def videos_of(self, folder: Path, options: VideoOptions) -> Found:
        """What a patient's folder holds. It is a problem if some of that may be another's."""
        found = find([folder], **options)
        for link in [folder] * folder.is_symlink() + found.links:
            if self._leads_to_another(link, folder):
                message = f"{link} is a link to another patient's files. Remove it."
                found.problems.insert(0, InputError(message))
        if not self.stated and len(homes := list(dict.fromkeys(found.homes))) > 1:
            found.problems.append(
                InputError(
                    f"{homes[0]} and {homes[1]} both hold videos, and may be different patients'. "
                    "Give --patient-level 1 if they are one patient's, or 2 if each subfolder is a "
                    "patient; or list the videos in a sheet."
                )
            )
        return found

    @cached_property
    def _real_folders(self) -> Counter[Path]:
        return Counter(map(real_path, self.patients))

    def _leads_to_another(self, link: Path, own: Path) -> bool:
        own_real = real_path(own)
        # Two folders that are one and the same are a fault of the one that is the link.
        is_twin = link == own and self._real_folders[own_real] > 1
        others = self._real_folders.keys() - ([] if is_twin else [own_real])
        named, real = link.parent / link.readlink(), real_path(link)
        # What the link names may be a link in turn, which leads out of the cohort.
        named = real_path(named.parent) / named.name if named.name != ".." else real
        inside = not others.isdisjoint([real, *real.parents, named, *named.parents])
        return inside or (real.is_dir() and any(other.is_relative_to(real) for other in others))


def lay_out(
    root: Path,
    level: int | None,
    *,
    groups: bool,
    skip: Path | None = None,
    meanings: Meanings | None = None,
) -> Layout:
    """Patients are the folders `level` below the root, by default 1. `skip` is no patient's.

    With `groups`, the root may sort them into the folders normal and abnormal, which label them.
    With `meanings` too, a folder may have any name that can be placed as a label.
    """
    layout = Layout(stated=level is not None)
    waiting: list[tuple[Path, int, Reading]] = [(root, level or 1, Reading())]
    for folder, levels_left, label in waiting:
        files = []
        for entry in entries(folder):
            name = "/".join(name_of(Path(step)) for step in entry.relative_to(root).parts)
            named = _group(name, meanings) if groups and folder == root else None
            if not entry.is_dir():
                files.append(part_of(entry))
            elif is_system_folder(entry.name):
                layout.ignored.append(Ignored(name, SYSTEM_FOLDER, entry))
            elif skip and real_path(skip) == real_path(entry):
                if find([entry]).sources:
                    raise InputError(f"{entry} holds videos. Choose another folder for --out.")
            elif named:
                waiting.append((entry, max(1, levels_left - 1), named))
            elif levels_left > 1:
                waiting.append((entry, levels_left - 1, label))
            else:
                layout.patients[entry] = label
        grouping = group(files)
        for file, reason in grouping.ignored.items():
            name = "/".join(name_of(Path(step)) for step in file.path.relative_to(root).parts)
            layout.ignored.append(Ignored(name, reason, file.path))
        for first, *_ in grouping.videos:
            if first.path.exists():
                layout.loose.append(first.path)
            else:  # a link that leads nowhere, perhaps to a patient on a share that is away
                layout.patients[first.path] = label
    return layout


def _group(name: str, meanings: Meanings | None) -> Reading | None:
    if meanings is None:
        return Reading(name, Label(name.lower())) if name.lower() in LABELS else None
    return Reading(name, label) if (label := meanings.place(name)) else None


def patient_id(folder: Path) -> str:
    return unicodedata.normalize("NFC", name_of(folder))


def loose_video(path: Path) -> InputError:
    return InputError(f"{path} is in no patient's folder. Move it into one.")


def same_id(first: Path, second: Path) -> InputError:
    return InputError(f"{first} and {second} would have one patient ID. Rename one.")
