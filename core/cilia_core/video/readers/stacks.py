"""What the readers of microscopy stacks share: which of a file's planes make up one video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cilia_core.errors import InputError
from cilia_core.video.sources import Source

_AXIS_NAMES = {"Z": "depth", "C": "channel", "T": "time"}
_POSITION_AXES = "PR"


@dataclass(frozen=True)
class Selection:
    time_axis: str
    fixed: dict[str, int]
    """The index on each other axis that has more than one."""
    positions: int


def select(
    sizes: Mapping[str, int], source: Source, channels: Sequence[str] = (), time_axes: str = "T"
) -> Selection:
    """One channel of one stage position over time. Axes have tifffile's letters."""
    stacked = {axis: size for axis, size in sizes.items() if size > 1 and axis not in "YXS"}
    fixed, positions = {}, 1
    for axis in [axis for axis in _POSITION_AXES if axis in stacked][:1]:
        positions = stacked.pop(axis)
        fixed[axis] = position_among(positions, source)
    if not stacked:
        raise InputError("it is a single image. Give a stack, or the folder that holds the frames.")
    axes = ", ".join(f"{a} ({_AXIS_NAMES.get(a, 'unnamed')}) {n}" for a, n in stacked.items())
    count = stacked.pop("C") if "C" in stacked and len(stacked) == 2 else 1
    if len(stacked) > 1 or next(iter(stacked)) not in time_axes:
        raise InputError(
            f"it is not a plain time series: its axes are {axes}. Save one plane over time; "
            "in Fiji, Image > Properties turns slices into frames."
        )
    if count > 1:
        fixed["C"] = _channel_among(count, channels, source.channel, axes)
    return Selection(next(iter(stacked)), fixed, positions)


def position_among(count: int, source: Source) -> int:
    if (source.position or 0) >= count:
        raise InputError(f"it has only {count} stage positions. Choose one of those.")
    return source.position or 0


def _channel_among(count: int, names: Sequence[str], wanted: str | None, axes: str) -> int:
    names = names if len(names) == count else ()
    folded, wanted = [name.casefold() for name in names], (wanted or "").strip().casefold()
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= count:
        return int(wanted[:9]) - 1
    if wanted and folded.count(wanted) == 1:
        return folded.index(wanted)
    named = f" or {', '.join(names[:8])}" if any(names) else ""
    raise InputError(
        f"it has several channels: its axes are {axes}. "
        f"Choose one with --channel: 1 to {count}{named}."
    )
