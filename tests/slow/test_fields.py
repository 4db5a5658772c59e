"""The figures of docs/field.md on many simulated cultures. `pytest -s` prints them."""

import numpy as np
from cultures import degrees_apart, film

from cilia_core.arrays import blur

SEED, CULTURES = 8016, 60
"""No setting was chosen on the cultures of this seed."""
LIMITS = {"frequency, %": 1, "wavelength, %": 8, "wave, °": 10, "transport, %": 5, "beads, °": 10}


def test_random_waves_and_beads_are_measured(client):
    rng, errors = np.random.default_rng(SEED), []
    for seed in range(CULTURES):
        fps = rng.choice([30, 60, 120, 200, 300])
        truth = {
            "cbf_hz": rng.uniform(3, min(25, 0.4 * fps)),
            "wavelength_px": rng.uniform(16, 100),
            "wave_direction_deg": rng.uniform(0, 360),
            "bead_speed_px_s": np.exp(rng.uniform(np.log(25), np.log(300))),
            "bead_direction_deg": rng.uniform(0, 360),
        }
        look = {
            "beat": rng.uniform(3, 25),
            "tissue": rng.uniform(0, 20),
            "noise": rng.uniform(1, 8),
        }
        extent = {"width": 256, "height": 256, "duration_s": rng.uniform(1.5, 3)}
        frames = film(seed=seed, fps=fps, beads=rng.integers(5, 40), **truth, **look, **extent)
        field = client.field(frames, fps).videos[0].field
        errors.append(
            [
                100 * abs(field.cbf_hz / truth["cbf_hz"] - 1),
                100 * abs(field.wavelength_px / truth["wavelength_px"] - 1),
                degrees_apart(field.wave_direction_deg, truth["wave_direction_deg"]),
                100 * abs(field.transport_speed_px_s / truth["bead_speed_px_s"] - 1),
                degrees_apart(field.transport_direction_deg, truth["bead_direction_deg"]),
            ]
        )
    worst = dict(zip(LIMITS, np.max(errors, axis=0).round(2).tolist(), strict=True))
    print(f"\nThe largest errors in {CULTURES} cultures: {worst}")
    assert all(worst[name] < limit for name, limit in LIMITS.items())


def test_the_area_of_random_patches_is_right_within_five_points(client):
    rng, errors = np.random.default_rng(SEED), []
    for sigma_px in 14, 20, 30:
        for share in 0.1, 0.3, 0.5, 0.7, 0.9:
            texture = blur(rng.standard_normal((300, 400)), sigma_px)
            beating = texture < np.quantile(texture, share)
            frames = film(width=400, height=300, beating=beating, wavelength_px=None)
            errors.append(100 * (client.field(frames, 100).videos[0].field.active_fraction - share))
    print(f"\nThe active area of {len(errors)} cultures: {min(errors):+.1f} to {max(errors):+.1f}")
    assert np.abs(errors).max() < 5
