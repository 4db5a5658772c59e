"""Evidence as images, for every format that shows them. Colour images are in OpenCV's order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cilia.v1.evidence_pb2 import Evidence, RegionEvidence, VideoEvidence
from cilia.v1.report_pb2 import VideoResult
from cilia_core.arrays import Array, rescale, resize
from cilia_core.rpc.wire import unpack
from cilia_core.vocabulary import Label

COLOURS: dict[str, str] = {
    Label.NORMAL: "#009e73",
    Label.ABNORMAL: "#d55e00",
    Label.UNCERTAIN: "#e6b800",
}
"""From Okabe and Ito's palette, which colour-blind readers can tell apart."""
_MASK_COLOUR = 233, 180, 86
_SHOWN_PX = 720
_MIN_SPAN_HZ = 4


@dataclass(frozen=True)
class Pictures:
    """The evidence of one video."""

    video: VideoResult
    overview: VideoEvidence
    regions: dict[int, RegionEvidence]

    def mask(self) -> Array:
        if not self.overview.mask_png:
            return np.zeros((self.video.height, self.video.width), np.uint8)
        return np.asarray(cv2.imdecode(np.frombuffer(self.overview.mask_png, np.uint8), 0))

    def frequency_map(self, zoom: float = 1) -> Array:
        """In Hz, and NaN where nothing was measured."""
        size = max(1, round(self.video.width * zoom)), max(1, round(self.video.height * zoom))
        whole = np.full(size[::-1], np.nan, np.float32)
        for tile in self.overview.frequencies:
            pose = np.reshape(tile.to_video, (2, 3)) * zoom
            placed = cv2.warpAffine(
                np.nan_to_num(unpack(tile.map)), pose, size, None, cv2.INTER_NEAREST
            )
            np.copyto(whole, placed, where=placed > 0)
        return whole

    def frequency_range_hz(self) -> tuple[int, int] | None:
        return scale_ends_hz([unpack(tile.map) for tile in self.overview.frequencies])

    def with_regions(self) -> Array:
        image = self._over_key_frame(self.mask_layer())
        for number, region in enumerate(self.video.regions, 1):
            box, colour = region.box, tuple(bytes.fromhex(COLOURS[region.label][1:])[::-1])
            x, y, width, height = (
                round(v * self._zoom) for v in (box.x, box.y, box.width, box.height)
            )
            cv2.rectangle(image, (x, y, width, height), colour, 2)
            cv2.rectangle(image, (x, y, 10 + 14 * len(str(number)), 26), colour, cv2.FILLED)
            cv2.putText(image, str(number), (x + 5, y + 20), 0, 0.7, (0, 0, 0), 1, cv2.LINE_AA)
        return image

    def with_frequencies(self, low_hz: float, high_hz: float) -> Array:
        return self._over_key_frame(self.frequency_layer(low_hz, high_hz))

    def mask_layer(self) -> Array:
        """With an alpha channel, to lie over a frame."""
        mask = (rescale(self.mask(), self._zoom) > 127).astype(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        alpha = cv2.drawContours(50 * mask, outlines, -1, 255, 1, cv2.LINE_AA)
        return cv2.merge([*(np.full_like(alpha, level) for level in _MASK_COLOUR), alpha])

    def frequency_layer(self, low_hz: float, high_hz: float) -> Array:
        hz = self.frequency_map(self._zoom)
        colours = coloured((np.nan_to_num(hz) - low_hz) / (high_hz - low_hz))
        return np.dstack([colours, np.uint8(255) * np.isfinite(hz)])

    @property
    def _zoom(self) -> float:
        return _SHOWN_PX / max(self.video.width, self.video.height)

    def _over_key_frame(self, layer: Array) -> Array:
        key = resize(unpack(self.overview.key_frame), *layer.shape[:2])
        alpha = layer[..., 3] * np.float32(1 / 255)
        below, above = (
            cv2.cvtColor(key, cv2.COLOR_GRAY2BGR),
            cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR),
        )
        return cv2.blendLinear(below, above, 1 - alpha, alpha)


def by_video(videos: Sequence[VideoResult], evidence: Sequence[Evidence]) -> dict[int, Pictures]:
    found = {
        e.video: Pictures(videos[e.video], e.overview, {})
        for e in evidence
        if e.HasField("overview")
    }
    for item in evidence:
        if item.HasField("region"):
            found[item.video].regions[item.region.index] = item.region
    return found


def scale_ends_hz(maps: Sequence[Array]) -> tuple[int, int] | None:
    """The ends of a colour scale for the bulk of some frequency maps; None if they are all NaN."""
    if not (measured := np.concatenate([[], *(m[np.isfinite(m)] for m in maps)])).size:
        return None
    low, high = np.percentile(measured, (2, 98))
    slack = max(0, _MIN_SPAN_HZ - (high - low)) / 2
    return max(0, math.floor(low - slack)), math.ceil(high + slack)


def colour_bar() -> Array:
    return coloured(np.linspace(0, 1, 256)[None])


def jpeg(image: Array) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 88))[1].tobytes()


def png(image: Array) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def coloured(shares: Array) -> Array:
    return cv2.applyColorMap(np.asarray(255 * shares.clip(0, 1), np.uint8), cv2.COLORMAP_VIRIDIS)
