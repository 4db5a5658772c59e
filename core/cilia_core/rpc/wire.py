"""Arrays as protobuf messages, and back."""

import numpy as np

from cilia.v1 import image_pb2
from cilia.v1.image_pb2 import Images
from cilia_core.arrays import Array
from cilia_core.errors import InputError

SPECTRUM_STEP_HZ = 0.1
"""Every spectrum on the wire starts at 0 Hz and rises in these steps."""

_DTYPES = {
    image_pb2.PIXEL_TYPE_UINT8: "u1",
    image_pb2.PIXEL_TYPE_UINT16: "<u2",
    image_pb2.PIXEL_TYPE_FLOAT32: "<f4",
}


def pack(images: Array) -> Images:
    """One image or a stack of them, without loss. A mask travels as bytes."""
    images = images.view(np.uint8) if images.dtype == bool else images
    kind = next(kind for kind, dtype in _DTYPES.items() if images.dtype == dtype)
    height, width = images.shape[-2:]
    return Images(width=width, height=height, type=kind, pixels=images.tobytes())


def unpack_stack(message: Images) -> Array:
    """(images, height, width)."""
    try:
        pixels = np.frombuffer(message.pixels, _DTYPES[message.type])
        return pixels.reshape(-1, message.height, message.width)
    except (KeyError, ValueError):
        raise InputError("An Images message does not match its own size and type.") from None


def unpack(message: Images) -> Array:
    """(height, width)."""
    stack = unpack_stack(message)
    if len(stack) != 1:
        raise InputError(f"An Images message holds {len(stack)} images where one is needed.")
    return np.asarray(stack[0])
