from contextlib import ExitStack

import cv2
import edits
import numpy as np
import pytest

from cilia_core.arrays import resize, stretch
from cilia_core.cores import available_cores
from cilia_core.model.bundle import Bundle
from cilia_core.model.runtime import load_graph
from cilia_core.video import Video
from cilia_core.video.sources import Source
from cilia_core.vocabulary import Device
from cilia_core.workload import workload
from cilia_imaging.footage import read_footage
from cilia_imaging.stills import Still, fringe_width_px, motion_map
from cilia_imaging.survey import survey
from cilia_segmenter.looks import Look
from cilia_segmenter.network import QUANTISED, one_per_shape
from cilia_segmenter.segmenter import LocalSegmenter, SegmenterParameters, find_cilia
from cilia_segmenter.tiles import run_tiled
from cilia_segmenter.vote import vote
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.recording import Setup, simulate


@pytest.fixture(scope="module")
def find():
    segmenter = LocalSegmenter(Bundle.load(), Device.CPU)

    def find(frames):
        frames = np.ascontiguousarray(frames)
        count, height, width = frames.shape
        video = Video(width, height, count, 300, None, range(count), lambda at: iter(frames[at]))
        return segmenter.segment(survey(read_footage(Source("", ()), video)).still)[0]

    return find


@pytest.fixture(scope="module")
def segment(find):
    return lambda frames: find(frames).mask


@pytest.fixture(scope="module")
def brushing(data):
    return edits.load(data / "videos" / "brushing.cine")[:150]


@pytest.fixture(scope="module")
def beating(brushing):
    """The fringe of brushing.cine, found without a model: its largest patch of strong variation."""
    variation = cv2.GaussianBlur(brushing[::5].std(axis=0), (0, 0), 5)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        np.uint8(variation > 0.4 * variation.max())
    )
    return labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()


def test_the_mask_lies_on_the_fringe_and_not_on_the_cell(segment, brushing, beating):
    mask = segment(brushing)
    assert mask[beating].mean() > 0.9
    near = cv2.dilate(np.uint8(beating), np.ones((61, 61))) > 0
    assert near[mask].mean() > 0.8
    assert not mask[180:340, 140:340].any()


def test_a_frozen_half_of_the_fringe_stays_in_the_mask(segment, brushing):
    mask = segment(brushing)
    middle = int(np.median(np.nonzero(mask)[0]))
    for half in np.s_[:middle], np.s_[middle:]:
        kept = segment(edits.with_rows_frozen(brushing, half))
        assert kept[half][mask[half]].mean() >= 0.8


def test_the_mask_survives_rotation_low_contrast_and_magnification(segment, brushing):
    mask = segment(brushing)
    assert edits.iou(mask, np.rot90(segment(np.rot90(brushing, 1, (1, 2))), -1)) >= 0.7
    assert edits.iou(mask, segment(edits.faint(brushing))) >= 0.7
    for factor in 0.5, 1.5:
        other = np.float32(segment(edits.resized(brushing, factor)))
        assert edits.iou(mask, resize(other, *mask.shape) > 0.5) >= 0.7


@pytest.mark.parametrize("length_px", [14, 30, 75])
@pytest.mark.parametrize("pattern", [Pattern.NORMAL, Pattern.IMMOTILE])
def test_simulated_cilia_are_found_and_measured_at_any_magnification(find, pattern, length_px):
    side = 8 * length_px
    made = simulate(Setup(9001, pattern, frames=30, width=side, height=side, length_px=length_px))
    found = find(made.frames)
    assert edits.iou(found.mask, made.cilia) > 0.6
    assert found.length.px == pytest.approx(length_px, rel=0.2)


def test_the_length_agrees_with_a_scale_bar(find, brushing):
    """The published copy of this video has a bar that makes 6 µm 71 of its pixels."""
    assert find(brushing).length.px == pytest.approx(71, rel=0.15)


@pytest.mark.parametrize(
    ("change", "factor", "tolerance"),
    [
        (lambda frames: 255 - frames, 1, 0.1),
        (lambda frames: edits.with_noise(edits.faint(frames)), 1, 0.1),
        (lambda frames: edits.resized(frames, 0.5), 0.5, 0.1),
        (lambda frames: edits.resized(frames, 2), 2, 0.1),
        (lambda frames: edits.blurred(frames, 2.4), 1, 0.2),
    ],
    ids=["inverted", "faint", "halved", "doubled", "blurred"],
)
def test_the_length_follows_the_magnification_and_not_the_quality(
    find, data, change, factor, tolerance
):
    frames = edits.load(data / "videos" / "biopsy-a")
    expected_px = factor * find(frames).length.px
    assert find(change(frames)).length.px == pytest.approx(expected_px, rel=tolerance)


def test_in_phase_contrast_the_halo_stays_out_of_the_mask(segment, data):
    """The cell lies in the middle of the frame, with cilia on its top alone."""
    mask = segment(edits.load(data / "videos" / "phase-cell.mp4")[:15])
    middle = len(mask) // 2
    assert mask[:middle].mean() > 0.05
    assert mask[middle:].sum() < 0.05 * mask.sum()


@pytest.fixture(scope="module")
def carpet(find, data):
    return find(edits.load(data / "videos" / "culture-top-view.mp4")[:90])


def test_a_carpet_is_marked_whole_and_has_no_length(carpet):
    assert carpet.mask.mean() > 0.7
    assert carpet.length is None


def test_a_burned_in_clock_stays_out_of_the_mask(carpet):
    plate, running_digits = np.s_[15:42, 15:285], np.s_[15:36, 195:240]
    assert carpet.mask[plate].mean() < 0.1
    assert carpet.mask[running_digits].mean() < 0.1


@pytest.mark.parametrize("multiscale", [False, True])
def test_a_graph_with_no_length_output_still_gives_a_mask(healthy, multiscale):
    graph = load_graph(Bundle.load(), "segmenter", Device.CPU).giving("cilia")
    still = Still(healthy.frames[0], motion_map(healthy.frames.var(axis=0)))
    found = find_cilia(graph, still, SegmenterParameters(0.9, 0.3, multiscale))
    assert edits.iou(found.mask, healthy.cilia) > 0.6
    assert found.length is None


def test_one_look_can_veto_a_still_piece_but_not_the_whole_field():
    both, left = np.zeros((2, 40, 100), np.float32)
    both[:, :30] = both[:, 70:] = left[:, :30] = 1
    looks = [Look(1, both)] * 3 + [Look(1, left)]
    for motion, expected in (left, left), (both, both):
        assert edits.iou(vote(looks, motion, 0.4) > 0.4, expected > 0) > 0.9
    whole = np.ones_like(both)
    assert (vote([Look(1, whole)] * 3 + [Look(1, 0 * whole)], left, 0.4) > 0.4).all()


@pytest.mark.parametrize("shape", [(1, 1), (17, 33), (98, 65)])
def test_a_still_of_any_size_gets_a_mask(shape):
    blank = np.zeros(shape, np.uint8)
    found, _ = LocalSegmenter(Bundle.load(), Device.CPU).segment(Still(blank, blank))
    assert found.mask.shape == shape
    assert found.length is None


def test_tiles_leave_no_seams(healthy):
    graph = load_graph(Bundle.load(), "segmenter", Device.CPU)
    planes = np.stack([stretch(healthy.frames[0]), np.float32(healthy.cilia)])[:, ::2, ::2]
    planes = np.pad(planes, [(0, 0), (0, 32), (0, 1200)], "reflect")
    whole = graph(planes=planes[None])["cilia"][0]
    assert edits.iou(run_tiled(graph, planes)[0] > 0.5, whole > 0.5) > 0.99


def test_the_width_of_a_band_is_measured_at_any_angle():
    y, x = np.indices((300, 300)) - 150
    for angle in 0, 0.4, 0.8:
        band = np.abs(x * np.cos(angle) + y * np.sin(angle)) < 15
        assert fringe_width_px(band) == pytest.approx(30, abs=2)


@pytest.fixture(scope="module")
def still(healthy):
    return Still(healthy.frames[0], motion_map(healthy.frames.var(axis=0)))


def test_eight_bits_give_the_mask_and_length_of_the_float_weights(still):
    bundle = Bundle.load()
    assert QUANTISED in bundle.segmenter.files
    parameters = SegmenterParameters(**bundle.segmenter.parameters)
    exact = find_cilia(load_graph(bundle, "segmenter", Device.CPU), still, parameters)
    found, _ = LocalSegmenter(bundle, Device.CPU).segment(still)
    assert edits.iou(found.mask, exact.mask) > 0.98
    assert found.length.px == pytest.approx(exact.length.px, rel=0.01)


def test_a_busy_machine_finds_the_very_same_cilia(still):
    segmenter = LocalSegmenter(Bundle.load(), Device.CPU)
    idle, _ = segmenter.segment(still)
    with ExitStack() as others:
        for _ in range(available_cores()):
            others.enter_context(workload().task())
        busy, _ = segmenter.segment(still)
    assert np.array_equal(busy.mask, idle.mask)
    assert busy.length == idle.length


def test_no_look_is_taken_twice_and_each_graph_sees_one_shape(still):
    graph, inputs = load_graph(Bundle.load(), "segmenter", Device.CPU), []

    def load():
        inputs.append(own := [])
        return lambda planes: own.append(planes) or graph(planes=planes)

    network, parameters = one_per_shape(load), SegmenterParameters(0.9, 0.4, multiscale=True)
    find_cilia(network, still, parameters)
    seen, graphs = [planes.tobytes() for own in inputs for planes in own], len(inputs)
    assert len(set(seen)) == len(seen) >= 4
    find_cilia(network, still, parameters)
    assert len(inputs) == graphs
    assert all(len({planes.shape for planes in own}) == 1 for own in inputs)
