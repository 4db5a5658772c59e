"""What ImageJ and OME write into a TIFF about time, scale and channels."""

from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cilia_core.arrays import Array

_SECONDS = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "min": 60, "h": 3600, "ns": 1e-9}
_SECONDS |= dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3)
_SECONDS |= dict.fromkeys(("us", "µs", "μs", "\\u00B5s", "usec", "µsec"), 1e-6)
_MICRONS = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}
_MICRONS |= dict.fromkeys(("um", "µm", "μm", "\\u00B5m", "micron", "microns", "micrometer"), 1)
_COARSEST_PIXEL_UM = 50
"""A larger pixel is a printer's or a screen's resolution, and not a microscope's."""


@dataclass(frozen=True)
class Facts:
    interval_s: float = 0
    pixel_size_um: float | None = None
    channels: tuple[str, ...] = ()
    stamps_s: tuple[tuple[int, int, float], ...] = ()
    """For each plane: its time point, its channel and its time."""

    def times_s(self, channel: int) -> Array:
        return np.array([time for _, own, time in sorted(self.stamps_s) if own == channel])


def imagej_facts(said: dict[str, Any], pixels_per_unit: float) -> Facts:
    """ImageJ's `fps` is only its animation's. Without `tunit` the unit is seconds."""
    interval_s = said.get("finterval", 0) * _SECONDS.get(said.get("tunit", "sec"), 0)
    return Facts(interval_s, _pixel_size_um(1 / (pixels_per_unit or 1), said.get("unit", "")))


def ome_facts(pixels: ElementTree.Element) -> Facts:
    """From the Pixels element of one image."""

    def seconds(element: ElementTree.Element, name: str) -> float:
        return float(element.get(name, 0)) * _SECONDS.get(element.get(f"{name}Unit", "s"), 0)

    return Facts(
        seconds(pixels, "TimeIncrement"),
        _pixel_size_um(
            float(pixels.get("PhysicalSizeX", 0)), pixels.get("PhysicalSizeXUnit", "µm")
        ),
        tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel")),
        tuple(
            # A stack of one time point may hold its frames along Z.
            (
                int(p.get("TheT", 0)) + int(p.get("TheZ", 0)),
                int(p.get("TheC", 0)),
                seconds(p, "DeltaT"),
            )
            for p in pixels.findall("{*}Plane[@DeltaT]")
        ),
    )


def _pixel_size_um(size: float, unit: str) -> float | None:
    size_um = size * _MICRONS.get(unit, 0)
    return size_um if 0 < size_um < _COARSEST_PIXEL_UM else None
