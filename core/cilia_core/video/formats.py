"""How each kind of file is recognised: by its first bytes, and in a folder also by its name."""

import re
from pathlib import Path

SIGNATURES = {
    "cine": rb"CI(.\0|.?\Z)",
    "dicom": rb".{128}DICM",  # before TIFF, which its preamble may imitate
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "avi": rb"RIFF....AVI ",
    "quicktime": rb"....(ftyp|moov|mdat|wide|free|skip)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "nd2": rb"\xda\xce\xbe\x0a",
    "czi": rb"ZISRAWFILE",
    "seq": rb"\xed\xfe\0\0",
    "npy": rb"\x93NUMPY",
    "image": rb"\x89PNG|\xff\xd8\xff|BM....\0\0\0\0|P[56]\s",
}


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


TIFF_SUFFIXES = _suffixes("tif tiff")
IMAGE_SUFFIXES = TIFF_SUFFIXES | _suffixes("bmp jpeg jpg pgm png pnm ppm")
UNREAD_SUFFIXES = _suffixes(
    "asf cxd dcimg ets flv h264 h5 hdf5 his ims lif m2ts mpeg mpg mts mxf oib oif oir ser sif "
    "vsi wmv y4m zvi"
)
"""Recordings that Cilia cannot read. They are refused, so that none is passed over."""
VIDEO_SUFFIXES = UNREAD_SUFFIXES | _suffixes(
    "avi btf cine czi dcm lsm m4v mkv mov mp4 mraw nd2 npy seq stk webm"
)
PHOTRON_HEADER_SUFFIXES = _suffixes("cih cihx")
HEADER_SUFFIXES = PHOTRON_HEADER_SUFFIXES | _suffixes("chd index")
"""Files that describe the recording beside them: Photron's, Phantom's, and NDTiff.index."""
NDTIFF_INDEX = "NDTiff.index"
DOCUMENT_SUFFIXES = _suffixes(
    "cfg csv doc docx eml heic htm html ini json lnk log m4a md mp3 msg ods odt pdf ppt pptx pzfx "
    "roi rtf svg tsv txt wav xls xlsm xlsx xml yaml yml"
)
OUR_IMAGES = re.compile(r"video-\d+-((mask|frequency)\.tif|overlay\.dcm)|report\.(sr|pdf)\.dcm")
"""What a report folder holds that could be taken for a video."""
FIELD_MAPS = re.compile(r"field-\d+-(frequency|activity)\.tif")
"""The same for the results of `cilia-client field`."""

_RECORDING = "|".join(map(re.escape, sorted(VIDEO_SUFFIXES | IMAGE_SUFFIXES)))
_IN_PROGRESS = r"\.(part|partial|filepart|crdownload|download|opdownload)"
UNFINISHED = re.compile(
    rf".*{_IN_PROGRESS}|.*({_RECORDING})\.(tmp|temp|icloud)|\..*({_RECORDING})\.\w{{6}}",
    re.IGNORECASE,
)
"""What browsers, WinSCP, rsync and iCloud call a file until all of it has arrived."""


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def format_of(start: bytes) -> str | None:
    """A key of SIGNATURES, from a file's first bytes."""
    return next((name for name, mark in SIGNATURES.items() if re.match(mark, start, re.S)), None)
