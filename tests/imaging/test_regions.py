import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cilia_imaging.regions import split_mask
from cilia_imaging.stabilise import BORDER_PX, CONTEXT_PX, Trial, trial_positions
from cilia_imaging.tracking import pose, sample
from cilia_training.simulator.tissue import texture


@given(st.integers(40, 140), st.integers(30, 360), st.floats(12, 30))
def test_regions_cover_a_fringe_once_and_each_fits_a_clip(radius, arc_deg, length_px):
    mask = np.zeros((340, 340), np.uint8)
    cv2.ellipse(mask, (170, 170), (radius, radius), 0, 0, arc_deg, 1, round(1.4 * length_px))
    covered = np.zeros_like(mask)
    for patch in split_mask(mask > 0, length_px):
        box = patch.box
        covered[box.y : box.y + box.height, box.x : box.x + box.width] += patch.mask
        assert max(box.width, box.height) <= 64 / 20 * length_px
    assert (covered <= mask).all()
    assert covered.sum() > 0.9 * mask.sum()


def test_stabilisation_undoes_tissue_motion_and_keeps_the_beat():
    rng, shape = np.random.default_rng(0), (CONTEXT_PX, CONTEXT_PX)
    tissue = np.indices(shape)[0] > 46
    cells = 100 + 20 * texture(shape, 2, rng) * tissue
    cilia = 10 * texture(shape, 1.5, rng) * (np.abs(np.indices(shape)[0] - 32) < 10)
    scenes = np.stack([cells + sample(cilia, pose(3 * np.sin(t / 3)), shape) for t in range(60)])
    moves = [pose(4 * np.sin(t / 4), t / 20, turn=t / 1000) for t in range(60)]
    filmed = np.stack(
        [sample(s, m, shape, cv2.INTER_CUBIC) for s, m in zip(scenes, moves, strict=True)]
    )

    expected = scenes[:, BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
    trial = Trial(filmed[trial_positions(60)], 60, tissue)
    assert trial.may_move
    assert not Trial(scenes[trial_positions(60)], 60, tissue).may_move
    held = trial.stabilise(filmed)
    assert np.abs(held.frames - expected).mean() < 0.1 * np.abs(filmed - scenes).mean()
    assert held.unrest < 0.02
