import numpy as np
import pytest

from cilia_imaging.scale import with_pixel_size
from cilia_imaging.spectra import FREQUENCIES_HZ, frequency_groups
from cilia_imaging.stills import CiliumLength


def test_a_pixel_size_and_the_image_weigh_by_their_precision():
    # 0.15 µm a pixel says 40 px. Both are sure to 12%, so the result is their geometric mean.
    both = with_pixel_size(CiliumLength(36, 0.12), 0.15)
    assert (both.px, both.log_sd) == pytest.approx(((36 * 40) ** 0.5, 0.12 / 2**0.5))
    assert with_pixel_size(CiliumLength(20, 1), 0.15).px == pytest.approx(40, rel=0.01)


def test_the_pixel_size_of_another_binning_is_not_used():
    assert with_pixel_size(CiliumLength(40, 0.15), 0.3) is None


def pooled(areas):
    spectra = [np.exp(-(((FREQUENCIES_HZ - hz) / (0.1 * hz**0.5)) ** 2)) for hz in (6, 9)]
    return frequency_groups([6, 9], spectra, areas, [0.5, 0.5])


def test_cells_at_two_rates_are_two_groups_and_the_larger_gives_the_figure():
    cbf_hz, groups = pooled([700, 300])
    assert cbf_hz == pytest.approx(6, abs=0.01)
    np.testing.assert_allclose(groups, [(6, 0.7), (9, 0.3)], atol=0.01)


def test_the_figure_never_jumps_from_one_group_to_the_other():
    figures = [pooled([area, 1000 - area])[0] for area in range(300, 701, 10)]
    assert np.abs(np.diff(figures)).max() < 0.4
