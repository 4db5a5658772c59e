"""A tile as a protobuf message, and back."""

import numpy as np

from cilia.v1.field_pb2 import FieldTile
from cilia.v1.image_pb2 import Box
from cilia_core.errors import InputError
from cilia_core.limits import MAX_REGIONS
from cilia_core.rpc.wire import pack, unpack_stack
from cilia_imaging.field.tiles import BLOCK, MAX_FRAMES, MAX_SIDE, MIN_FPS, MIN_FRAMES, Area, Tile


def pack_tile(tile: Tile) -> FieldTile:
    return FieldTile(
        frames=pack(tile.frames),
        fps=tile.fps,
        core=_box(tile.core),
        boxes=map(_box, tile.boxes),
        path=tile.path.ravel().tolist(),
        flicker=tile.flicker,
    )


def unpack_tile(message: FieldTile) -> Tile:
    frames, core = unpack_stack(message.frames).astype(np.float32, copy=False), message.core
    path = np.array(message.path, np.float32)
    count, height, width = frames.shape
    if not (
        MIN_FRAMES <= count <= MAX_FRAMES
        and BLOCK <= min(height, width) <= max(height, width) <= MAX_SIDE
        and MIN_FPS <= message.fps <= 1000
        and core.width * core.height > 0
        and len(message.boxes) <= MAX_REGIONS
        and all(b.x + b.width <= width and b.y + b.height <= height for b in (core, *message.boxes))
        and len(path) in (0, 2 * count)
        and all(np.isfinite(values).all() for values in (frames, path, message.flicker))
    ):
        raise InputError(
            f"A tile is {MIN_FRAMES} to {MAX_FRAMES} finite frames of {BLOCK} to {MAX_SIDE} bins "
            f"a side, at {MIN_FPS} to 1000 fps, which hold its core and up to {MAX_REGIONS} boxes."
        )
    boxes = tuple(map(_area, message.boxes))
    return Tile(frames, message.fps, _area(core), boxes, path.reshape(-1, 2), message.flicker)


def _box(area: Area) -> Box:
    (top, bottom), (left, right) = ((span.start, span.stop) for span in area)
    return Box(x=left, y=top, width=right - left, height=bottom - top)


def _area(box: Box) -> Area:
    return slice(box.y, box.y + box.height), slice(box.x, box.x + box.width)
