"""From a video to the clips of its regions, with what was found wrong on the way."""

from collections.abc import Iterator, Sequence

from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Worker
from cilia_core.arrays import Array
from cilia_core.pool import Spread
from cilia_core.video import Video
from cilia_core.video.sources import Roi
from cilia_gateway.workers import Segmenter
from cilia_imaging import quality
from cilia_imaging.appearance import Appearance
from cilia_imaging.cutting import Cut, cut_clips
from cilia_imaging.footage import Footage
from cilia_imaging.regions import cilium_length_px, split_mask, spread_evenly
from cilia_imaging.rois import chosen_patches, with_chosen
from cilia_imaging.survey import Survey, survey


class Preparation:
    """Filled in by `run`, as far as the video allows."""

    def __init__(self, video: Video, rois: Sequence[Roi] = (), spread: Spread = map) -> None:
        assert video.fps is not None
        self.video, self.rois = video, rois
        self.footage = Footage(video, video.fps, spread)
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
        self.cilia = with_chosen(found.mask, seen.still.motion, self.rois)

        yield "stabilise"
        cuts = self._cut(seen, self.cilia) if self.cilia.any() else []
        self.footage.release()
        if self.rois:  # of those that the user left out, only the unsteady ones bear on the rest
            cuts = [cut for cut in cuts if cut.patch.roi is not None or not cut.steady]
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
        found = split_mask(cilia, scale_px)
        patches = chosen_patches(found, cilia, self.rois, scale_px) if self.rois else found
        if not patches:
            return []
        self.length_px = length_px
        self.faults += quality.check_pixel_size(self.video.pixel_size_um, length_px)
        look = Appearance(seen, cilia, scale_px)
        self.striation = look.striation()
        comblike = self.striation > quality.COMB_STRIATION
        # Whoever keeps a region that was found is revising that analysis, whose faults still hold.
        revises = any(patch.box == other.box for patch in patches for other in found)
        judged = found if revises else patches
        profiles = [patch for patch in judged if comblike or look.in_profile(patch)]
        self.faults += quality.check_cilia(
            length_px=length_px,
            saturated=float(seen.clipped[cilia].mean()),
            profile_share=len(profiles) / len(judged),
            sharpness=look.sharpness(),
        )
        own = spread_evenly(found if self.set_aside else profiles) if revises else []
        if self.rois:
            own = [*patches, *(p for p in own if all(p.box != kept.box for kept in patches))]
        return [cut for cut in cut_clips(self.footage, seen, cilia, own, scale_px) if cut.in_view]
