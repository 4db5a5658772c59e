"""Saves frames in each format, through that format's own library."""

import json
import struct

import av
import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image

from cilia_training.simulator.cine import write_cine


def movie(path, frames, fps, codec="ffv1", pixels="gray", ticks=None, duration=None):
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
            for packet in stream.encode(frame):
                packet.duration = duration or packet.duration
                container.mux(packet)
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
    dataset.set_pixel_data(frames, "RGB" if frames.ndim > 3 else "MONOCHROME2", 8 * frames.itemsize)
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


def encoded_dicom(path, frames, syntax, encode=None, **elements):
    """Deflated, or with each frame passed through `encode`."""
    dataset = pydicom.dcmread(dicom(path, frames, **elements))
    dataset.file_meta.TransferSyntaxUID = syntax
    if encode:
        dataset.PixelData = pydicom.encaps.encapsulate([encode(frame) for frame in frames])
        dataset["PixelData"].VR = "OB"
    dataset.save_as(path, enforce_file_format=True)
    return path


def lossless_jpeg(frame):
    return imagecodecs.jpeg8_encode(frame, lossless=True, predictor=1)


def blocks_tiff(path, frames):
    for block in np.array_split(frames, 3):
        tifffile.imwrite(path, block, append=True)
    return path


def czi(path, scenes, pixel_size_um=0.0):
    """Each scene is (frames, channels, height, width)."""
    from pylibCZIrw.czi import create_czi

    with create_czi(str(path)) as file:
        for scene, frames in enumerate(scenes):
            for t, c in np.ndindex(frames.shape[:2]):
                at = 2 * scene * frames.shape[3], 0
                file.write(frames[t, c, ..., None], at, {"T": t, "C": c}, scene=scene)
        names = dict(enumerate(["DIC", "GFP"][: scenes[0].shape[1]]))
        file.write_metadata(channel_names=names, scale_x=pixel_size_um * 1e-6)
    return path


def ndtiff(path, scenes, inner="channel", only_indexed=False):
    """Of (positions, frames, 2, height, width). The axes are in NDTiff.index, or in each page."""
    with path.open("wb") as file:  # the header, with an empty summary, and then room for a TIFF
        file.write(b"II*\0\0\0\0\0" + struct.pack("<5I2s", 483729, 3, 3, 2355492, 2, b"{}"))
    places = [
        {"position": p, "time": t, inner: ["DIC", "GFP"][c] if inner == "channel" else c}
        for p, t, c in np.ndindex(scenes.shape[:3])
    ]
    with tifffile.TiffWriter(path, append="force") as file:
        for axes, image in zip(places, scenes.reshape(-1, *scenes.shape[3:]), strict=True):
            said = {"ElapsedTime-ms": 5 * axes["time"]} | ({} if only_indexed else {"Axes": axes})
            file.write(image, metadata=None, extratags=[(51123, "s", 0, json.dumps(said))])
    if only_indexed:
        with tifffile.TiffFile(path) as file:
            offsets = [page.dataoffsets[0] for page in file.pages]
        with path.with_name("NDTiff.index").open("wb") as index:
            for axes, offset in zip(places, offsets, strict=True):
                for text in json.dumps(axes), path.name:
                    index.write(struct.pack("<I", len(text)) + text.encode())
                index.write(struct.pack("<8I", offset, *scenes.shape[:2:-1], 0, 0, 0, 0, 0))
    return path


def seq(path, frames, fps=200):
    """As StreamPix 6 writes it, in grey or BGR. Its header holds a wrong rate, as theirs may."""
    count, height, width = frames.shape[:3]
    size, coding = frames[0].nbytes, 100 if frames.ndim == 3 else 200
    header = struct.pack("<I24sii512x", 0xFEED, "Norpix seq".encode("utf-16-le"), 5, 1024)
    bits, step = 8 * size // (height * width), size + 512
    header += struct.pack("<9Id", width, height, bits, 8, size, coding, count, 0, step, 10)
    with path.open("wb") as file:
        file.write(header.ljust(8192, b"\0"))
        for index, frame in enumerate(frames):
            seconds, micros = divmod(round(1e6 * index / fps), 10**6)
            stamp = struct.pack("<IHH", 1_700_000_000 + seconds, *divmod(micros, 1000))
            file.write((frame.tobytes() + stamp).ljust(step, b"\0"))
    return path


def mraw(path, frames, fps=200, step=1):
    """With a .cih header, as Photron's older software writes it."""
    count, height, width = frames.shape
    said = {
        "Record Rate(fps)": fps,
        "Total Frame": count,
        "Original Total Frame": count * step,
        "Save Step": step,
        "Image Width": width,
        "Image Height": height,
        "Color Type": "Mono",
        "Color Bit": 8 * frames.itemsize,
    }
    lines = ["#Camera Information Header", *(f"{key} : {value}" for key, value in said.items())]
    path.with_suffix(".cih").write_text("\r\n".join(lines), newline="")
    path.write_bytes(frames.tobytes())
    return path


LOSSLESS = {
    "raw.avi": lambda path, frames: movie(path, frames, 200, "rawvideo", "bgr24"),
    "palette.avi": lambda path, frames: movie(path, frames, 200, "rawvideo", "pal8"),
    "ffv1.mkv": lambda path, frames: movie(path, frames, 200),
    "png.mov": lambda path, frames: movie(path, frames, 200, "png"),
    "png.mp4": lambda path, frames: movie(path, frames, 200, "png"),
    "plain.tif": lambda path, frames: tiff(path, frames, metadata=None),
    "zlib.tif": lambda path, frames: tiff(path, frames, compression="zlib"),
    "lzw.tif": lambda path, frames: tiff(path, frames, compression="lzw", metadata=None),
    "tiled.tif": lambda path, frames: tiff(path, frames, compression="zstd", tile=(16, 16)),
    "one-sample.tif": lambda path, frames: tiff(path, frames[..., None]),
    "blocks.tif": blocks_tiff,
    "slices.tif": lambda path, frames: tiff(path, frames, imagej=True, metadata={"axes": "ZYX"}),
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
    "pgm": lambda path, frames: images(path, frames, "pgm"),
    "a.dcm": dicom,
    "deflated.dcm": lambda path, frames: encoded_dicom(path, frames, "1.2.840.10008.1.2.1.99"),
    "jpeg.dcm": lambda path, frames: encoded_dicom(
        path, frames, pydicom.uid.JPEGLosslessSV1, lossless_jpeg
    ),
    "jpeg-ls.dcm": lambda path, frames: encoded_dicom(
        path, frames, pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode
    ),
    "jpeg-2000.dcm": lambda path, frames: encoded_dicom(
        path, frames, pydicom.uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode
    ),
    "a.czi": lambda path, frames: czi(path, [frames[:, None]]),
    "a.mraw": mraw,
    "a.seq": seq,
    "bgr.seq": lambda path, frames: seq(path, np.stack([frames] * 3, axis=-1)),
    "fortran.npy": lambda path, frames: npy(path, np.asfortranarray(frames)),
    "a.npy": npy,
    "a.cine": cine,
}
