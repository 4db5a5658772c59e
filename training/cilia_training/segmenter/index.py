"""Reads a lab's index of images or videos and their masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cilia_core.arrays import Array
from cilia_core.cohort.sheets import Row, read_sheet
from cilia_core.errors import InputError
from cilia_core.video.collecting import collect
from cilia_core.video.formats import IMAGE_SUFFIXES
from cilia_core.video.readers import open_video
from cilia_core.video.readers.frames import read_image
from cilia_core.video.sources import Part
from cilia_imaging.footage import read_footage
from cilia_imaging.stills import Still
from cilia_imaging.survey import survey
from cilia_training.segmenter.examples import CILIA, Example

_STILLS_FPS = 200
"""The rate of the thesis's videos. Here a rate only sets how many frames the motion map spans."""


def read_index(path: Path, *, unmasked: bool = False) -> list[Example]:
    """The rows that have a mask; with `unmasked`, the others too, whose labels are then empty."""
    rows = [row for row in read_sheet(path, ["patient"]) if unmasked or row.text("mask")]
    if not rows:
        raise InputError(f"{path}: no row has a mask. Name each mask's file in a 'mask' column.")
    examples = []
    for row in rows:
        try:
            examples.append(_example(row))
        except InputError as error:
            raise row.error(str(error)) from None
        except OSError as error:
            raise row.error(f"{error.filename}: {error.strerror}. Check the path.") from None

    # ITK-SNAP's labels 1 and 2 mean cell and cilia. Where no mask has a 2, any mark means cilia.
    graded = any((example.labels == CILIA).any() for example in examples)
    return [replace(e, labels=_meaning(e.labels, graded=graded)) for e in examples]


def _meaning(labels: Array, *, graded: bool) -> Array:
    if graded and labels.max(initial=0) <= CILIA:
        return labels.astype(np.uint8)
    return np.where(labels > 0, np.uint8(CILIA), np.uint8(0))


def _example(row: Row) -> Example:
    path = row.path("image") or row.path("video")
    if path is None:
        raise InputError("it names neither an image nor a video. Fill in one of those columns.")
    if path.suffix.lower() in IMAGE_SUFFIXES and row.text("image"):
        image, motion_path = _image(path), row.path("motion")
        still = Still(image, _image(motion_path) if motion_path else np.zeros(image.shape, "u1"))
        if still.motion.shape != image.shape or still.motion.max() > 2:
            raise InputError("its motion map must be of the image's size, with values 0, 1 and 2.")
    else:
        source, *others = collect([path], fps=row.number("fps"))
        if others:
            raise InputError(f"{path.name} holds several videos. Give each a row.")
        video = open_video(source)
        timed = replace(video, fps=video.fps or _STILLS_FPS)
        still = survey(read_footage(replace(source, start_s=0), timed)).still

    mask_path = row.path("mask")
    labels = _mask(mask_path, still.image.shape) if mask_path else np.zeros((0, 0), np.uint8)
    files = tuple(filter(None, [path, mask_path, row.path("motion")]))
    return Example(row.text("patient"), path.name, still, labels, files)


def _image(path: Path) -> Array:
    return read_image(Part(path.name, path))


def _mask(path: Path, shape: tuple[int, ...]) -> Array:
    is_nifti = path.name.lower().endswith((".nii", ".nii.gz"))
    labels = _nifti(path) if is_nifti else read_image(Part(path.name, path), labels=True)
    if labels.shape != shape:
        raise InputError(
            f"the mask is {labels.shape[1]}×{labels.shape[0]} and the image {shape[1]}×{shape[0]}. "
            "Save the mask at the image's size."
        )
    values = np.unique(labels)
    if values[-1] > CILIA and len(values) > 2:
        raise InputError(
            f"the mask has {len(values)} values, up to {values[-1]}. "
            "Use 0 and one value for cilia, or 0 for background, 1 for cell and 2 for cilia."
        )
    return labels


def _nifti(path: Path) -> Array:
    """ITK stores x first. Of a mask over a whole video, the first frame's is taken."""
    import nibabel

    try:
        volume = np.asarray(nibabel.Nifti1Image.from_filename(path).dataobj)
    except (EOFError, nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError):
        raise InputError(f"{path.name} is not a NIfTI file. Save the mask again.") from None
    slices = volume.reshape(*volume.shape[:2], -1)
    if slices.any() and not slices[..., 0].any():
        raise InputError(f"{path.name} is empty in its first frame. Draw the mask on that frame.")
    return slices[..., 0].T.astype(int)
