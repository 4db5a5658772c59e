"""Saves frames in each format, through that format's own library."""

import av
import numpy as np
import pydicom
import tifffile
from PIL import Image

from cilia_training.simulator.cine import write_cine


def movie(path, frames, fps, codec="ffv1", pixels="gray", ticks=None):
    with av.open(path, "w") as container:
        height, width = frames.shape[1:]
        stream = container.add_stream(codec, fps, width=width, height=height, pix_fmt=pixels)
        for tick, image in zip(ticks or range(len(frames)), frames, strict=True):
            if pixels == "pal8":  # a palette that is not the identity
                palette = np.uint8([[255, *[255 - index] * 3] for index in range(256)])
                frame = av.VideoFrame.from_ndarray((255 - image, palette), "pal8")
            else:
                frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def images(folder, frames, suffix="png", numbers=None):
    folder.mkdir(exist_ok=True)
    for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
        Image.fromarray(frame).save(folder / f"frame{number}.{suffix}")
    return folder


def tiff(path, frames, **options):
    tifffile.imwrite(path, frames, **options)
    return path


def appended_tiff(path, frames):
    for frame in frames:
        tifffile.imwrite(path, frame, append=True)
    return path


def npy(path, frames):
    np.save(path, frames)
    return path


def cine(path, frames, fps=200):
    write_cine(path, frames, fps)
    return path


def dicom(path, frames, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
    dataset.set_pixel_data(frames, "MONOCHROME2", 8)
    dataset.update(elements)
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.save_as(path, enforce_file_format=True)
    return path


def study_video(path, frames, fps=200, **elements):
    """As a microscope that speaks DICOM would save it."""
    known = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientID": "4711",
        "PatientName": "Müller^Zoë",
        "PatientBirthDate": "20200229",
        "PatientSex": "F",
        "AccessionNumber": "A77",
        "StudyInstanceUID": "2.25.1",
        "StudyDate": "20261130",
        "StudyTime": "0930",
        "StudyID": "1",
        "SeriesInstanceUID": "2.25.2",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "Modality": "GM",
        "FrameTime": round(1000 / fps, 8),
    }
    return dicom(path, frames, **(known | elements))


LOSSLESS = {
    "raw.avi": lambda path, frames: movie(path, frames, 200, "rawvideo", "bgr24"),
    "palette.avi": lambda path, frames: movie(path, frames, 200, "rawvideo", "pal8"),
    "ffv1.mkv": lambda path, frames: movie(path, frames, 200),
    "png.mov": lambda path, frames: movie(path, frames, 200, "png"),
    "png.mp4": lambda path, frames: movie(path, frames, 200, "png"),
    "plain.tif": lambda path, frames: tiff(path, frames, metadata=None),
    "zlib.tif": lambda path, frames: tiff(path, frames, compression="zlib"),
    "appended.tif": appended_tiff,
    "big.tif": lambda path, frames: tiff(path, frames, bigtiff=True, byteorder=">"),
    "rgb.tif": lambda path, frames: tiff(path, np.stack([frames] * 3, axis=-1)),
    "imagej.tif": lambda path, frames: tiff(path, frames, imagej=True, metadata={"axes": "TYX"}),
    "one-page.tif": lambda path, frames: tiff(
        path, frames, imagej=True, truncate=True, metadata={"axes": "TYX"}
    ),
    "a.ome.tif": lambda path, frames: tiff(path, frames, metadata={"axes": "TYX"}),
    "png": images,
    "bmp": lambda path, frames: images(path, frames, "bmp"),
    "tif": lambda path, frames: images(path, frames, "tif"),
    "a.dcm": dicom,
    "a.npy": npy,
    "a.cine": cine,
}
