"""From a video to the clips of its regions, with what was found wrong on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array
from cilia_core.sources import Roi
from cilia_core.video import Video
from cilia_gateway import quality
from cilia_gateway.appearance import Appearance
from cilia_gateway.cutting import Cut, cut_clips
from cilia_gateway.footage import Footage
from cilia_gateway.regions import MAX_REGIONS, Patch, cilium_length_px, split_mask, spread_evenly
from cilia_gateway.rois import share_out, with_chosen
from cilia_gateway.survey import Survey, survey
from cilia_gateway.workers import Segmenter


class Preparation:
    """Filled in by `run`, as far as the video allows."""

    def __init__(self, video: Video, rois: Sequence[Roi] = ()) -> None:
        assert video.fps is not None
        self.video, self.rois = video, rois
        self.footage = Footage(video, video.fps)
        self.faults = list(quality.check_footage(video, self.footage))
        self.segmenter: Worker | None = None
        self.cilia: Array | None = None
        self.length_px: float | None = None
        self.striation = 0.0
        self.cuts: list[Cut] = []

    @property
    def set_aside(self) -> bool:
        return any(fault.sets_aside for fault in self.faults)

    def run(self, segmenter: Segmenter) -> Iterator[str]:
        """Yields the name of each stage as it begins."""
        yield "read"
        if self.set_aside:
            return
        repeats = quality.find_repeats(self.footage.changes())
        if self.footage.may_be_converted:
            self.footage.drop(repeats)
        self.faults += quality.check_repeats(repeats, self.footage)
        if self.set_aside:
            return
        seen = survey(self.footage)
        self.faults += quality.check_lamp(seen)

        yield "segment"
        found, self.segmenter = segmenter.segment(seen.still)
        self.cilia = with_chosen(found, seen.still.motion, self.rois)

        yield "stabilise"
        cuts = self._cut(seen, self.cilia) if self.cilia.any() else []
        self.cuts = [cut for cut in cuts if cut.steady]
        self.faults += quality.check_cuts(cuts, self.cuts)
        if not all(members for _, members in self.regions()):
            self.faults.append(quality.EMPTY_ROI)

    def regions(self) -> list[tuple[Box, list[int]]]:
        """Each region of the Report, and its cuts: a box of the user may need several."""
        if not self.rois:
            return [(cut.patch.box, [index]) for index, cut in enumerate(self.cuts)]
        return [
            (
                Box(x=x, y=y, width=width, height=height),
                [index for index, cut in enumerate(self.cuts) if cut.patch.roi == number],
            )
            for number, (x, y, width, height) in enumerate(self.rois)
        ]

    def _cut(self, seen: Survey, cilia: Array) -> list[Cut]:
        length_px = cilium_length_px(cilia, seen.still.motion, self.video.pixel_size_um)
        # Below the least usable length, only the frequency is still wanted.
        scale_px = max(length_px, quality.MIN_LENGTH_PX)
        if not (patches := self._patches(cilia, scale_px)):
            return []
        self.length_px = length_px
        self.faults += quality.check_pixel_size(self.video.pixel_size_um, length_px)
        look = Appearance(seen, cilia, scale_px)
        self.striation = look.striation()
        comblike = self.striation > quality.COMB_STRIATION
        profiles = [patch for patch in patches if comblike or look.in_profile(patch)]
        self.faults += quality.check_cilia(
            length_px=length_px,
            saturated=float(seen.clipped[cilia].mean()),
            profile_share=len(profiles) / len(patches),
            sharpness=look.sharpness(),
        )
        chosen = patches if self.rois else spread_evenly(patches if self.set_aside else profiles)
        cuts = cut_clips(self.footage, seen, cilia, chosen, scale_px)
        return [cut for cut in cuts if cut.in_view]

    def _patches(self, cilia: Array, length_px: float) -> list[Patch]:
        if not self.rois:
            return split_mask(cilia, length_px)
        most = max(2, MAX_REGIONS // len(self.rois))
        return [
            replace(patch, roi=number)
            for number, chosen in enumerate(share_out(cilia, self.rois))
            for patch in spread_evenly(split_mask(chosen, length_px), most)
        ]
