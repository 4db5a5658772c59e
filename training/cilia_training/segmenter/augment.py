"""Training crops that look as if other labs had filmed them."""

import cv2
import numpy as np

from cilia_core.arrays import Array, blur, rescale, resize
from cilia_training.simulator.tissue import texture

Rng = np.random.Generator


def crop(layers: Array, centre: Array, zoom: float, size: int, rng: Rng) -> Array:
    """A square of (height, width, layers) about an (x, y) centre, turned and mirrored at random."""
    oversampling = 2 if zoom < 0.75 else 1
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom * oversampling)[:, :2]
    turn = turn * rng.uniform(0.96, 1.04, 2) * (rng.choice((-1, 1)), 1)
    side = size * oversampling
    move = np.column_stack([turn, side / 2 - turn @ centre])
    square = cv2.warpAffine(layers, move, (side, side), borderMode=cv2.BORDER_REFLECT)
    return resize(square, size, size)


def vary_optics(image: Array, length_px: float, rng: Rng, *, harsh: bool) -> Array:
    """Tone, lighting, focus, noise and compression, on an image from 0 to 1.

    A harsh copy is more often, and more strongly, blurred, noisy and compressed.
    """
    shape = image.shape[0], image.shape[1]
    often, strength = (0.5, 1.0) if harsh else (0.15, 0.3)
    image = image ** np.float32(np.exp(rng.normal(0, 0.25)))
    if rng.random() < 0.6 * often:
        image = 1 - image
    if rng.random() < 0.3:
        image = image + rng.uniform(0, 0.12) * texture(shape, 24, rng)
    if rng.random() < often:
        image = blur(image, 0.3 + 0.085 * length_px * strength * rng.random())
    elif rng.random() < 0.25:
        image = image + rng.uniform(0, 1.5) * (image - blur(image, rng.uniform(0.8, 2)))
    # Gain and offset stop short of clipping, which would erase cilia on a dark or a bright ground.
    low, high = np.percentile(image[::3, ::3], (2, 98))
    gain = min(np.exp(rng.uniform(-0.5, 0.5)), 1 / max(high - low, 0.1))
    darkest = image.mean() - gain * (image.mean() - low) + rng.normal(0, 0.08)
    image = gain * (image - low) + np.clip(darkest, 0, 1 - gain * (high - low))
    if rng.random() < often:
        grain = texture(shape, rng.uniform(0.2, 0.9), rng)
        image = image + 0.08 * strength * rng.random() ** 1.5 * grain
    image = image.clip(0, 1).astype(np.float32)
    if rng.random() < 0.6 * often:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(12 if harsh else 40, 80))
        filmed = rescale(image * 255, rng.uniform(0.6, 2)).astype(np.uint8)
        _, jpeg = cv2.imencode(".jpg", filmed, quality)
        image = resize(np.float32(1 / 255) * np.asarray(cv2.imdecode(jpeg, 0)), *shape)
    return image


def add_glow(image: Array, targets: Array, length_px: float, rng: Rng) -> Array:
    """The look of phase contrast: a dim ground, and cells whose rims shine, under cilia or not."""
    shape, cells = (image.shape[0], image.shape[1]), targets[1]
    near = blur(cells, length_px * rng.uniform(0.08, 0.2))
    far = blur(cells, length_px * rng.uniform(0.3, 0.8))
    glow = rng.uniform(0, 2) * near * (1 - near) + rng.uniform(0.2, 0.9) * far * (1 - near)
    glow += rng.uniform(0, 0.6) * near
    glow *= np.exp(0.35 * texture(shape, length_px, rng))
    detail = (image - blur(image, 0.4 * length_px)) * (rng.uniform(0.4, 1) + 2 * glow)
    return np.asarray(rng.uniform(0.05, 0.25) + glow + detail, np.float32).clip(0, 1)


def add_halo(image: Array, targets: Array, rng: Rng) -> Array:
    """A band as wide as a fringe, with no cilia in it: a rim that shines, or tissue out of focus.

    It follows the cell's outline where that is known, and else a curve of its own.
    """
    shape, (cilia, cells) = (image.shape[0], image.shape[1]), targets > 0.5
    body = cells | cilia if cells.any() and rng.random() < 0.75 else texture(shape, 40, rng) > 0.3
    outside, inside, from_cilia = (
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3).clip(0, 999)
        for side in (~body, body, ~cilia)
    )
    width = np.exp(rng.uniform(*np.log((8, 45))))
    across = (outside - inside) / width - rng.uniform(-0.3, 0.5)
    across += 0.15 * texture(shape, 14, rng)
    band = np.exp(-(np.abs(2 * across) ** rng.uniform(2, 4)))
    band *= (0.7 + 0.8 * texture(shape, 30, rng)).clip(0, 1)
    # It keeps clear of the cilia, or it would give their outline away.
    band *= (from_cilia / width - 0.7).clip(0, 1)
    level = rng.uniform(0.1, 0.55) * (1 if rng.random() < 0.8 else -0.6)
    shine = level * (1 + rng.uniform(0, 0.3) * texture(shape, rng.uniform(2, 6), rng))
    hazy = blur(image, rng.uniform(0.3, 3))
    return np.asarray(image + band * (hazy + shine - image), np.float32).clip(0, 1)


def vary_motion(motion: Array, image: Array, rng: Rng) -> Array:
    """Make the motion map, from 0 to 1, a hint that the model cannot lean on.

    Cilia stay cilia where it is wiped: a model that lost them would miss immotile ones.
    """
    shape = motion.shape[0], motion.shape[1]
    if rng.random() < 0.2:
        return np.zeros_like(motion)
    if rng.random() < 0.04:  # nothing moves, so the map grades the sensor's noise
        return (0.3 + 0.17 * texture(shape, 0.4, rng)).clip(0, 1)
    if rng.random() < 0.25:  # defocus and a larger stroke widen what moves, and noise narrows it
        spread = blur(motion, rng.uniform(1, 3)) * np.exp(rng.uniform(-0.4, 0.7))
        motion = blur((spread > 0.3) / 2 + (spread > 0.7) / 2, 0.5)
    if rng.random() < 0.2:
        speckle = texture(shape, rng.uniform(0.3, 1), rng) - rng.uniform(0, 1.5)
        motion = np.maximum(motion, (rng.uniform(0.15, 0.5) * speckle).clip(0, 0.6))
    if rng.random() < 0.35:
        motion = motion * (texture(shape, rng.uniform(12, 40), rng) > rng.uniform(-0.7, 0.5))
    if rng.random() < 0.2:  # moving tissue lights up its own edges
        slope_y, slope_x = np.gradient(blur(image, rng.uniform(0.5, 2)))
        variance = rng.random() * slope_x**2 + rng.random() * slope_y**2
        edges = (variance > variance.mean()) / 2 + (variance > variance.mean() + variance.std()) / 2
        motion = np.maximum(motion * rng.uniform(0.2, 1), blur(edges, 0.5))
    return motion


def add_margin(image: Array, motion: Array, targets: Array, rng: Rng) -> None:
    """Paint, in place, the plain margin of a figure along one side. Its edge is no cell's rim."""
    turns, width = int(rng.integers(4)), rng.integers(2, 14)
    image, motion, targets = (np.rot90(each, turns, (-2, -1)) for each in (image, motion, targets))
    image[: width + rng.integers(3)] = 0
    image[:width] = rng.choice((0, 1, 1))
    motion[: width + 2] = targets[:, :width] = 0


def burn_in(image: Array, motion: Array, targets: Array, rng: Rng) -> None:
    """Draw, in place, what capture software adds: boxes, clocks and scale bars."""
    size = len(image)
    shade = float(rng.choice((0, 0, 1, rng.uniform(0.6, 0.95))))
    x, y = (int(v) for v in rng.integers(-size // 8, size * 7 // 8, 2))
    ink = np.zeros(image.shape, np.uint8)
    if rng.random() < 0.4:
        corner = x + int(rng.integers(20, size)), y + int(rng.integers(20, size))
        cv2.rectangle(ink, (x, y), corner, 255, int(rng.integers(1, 3)))
        cover = blur(ink, 0.4) / 255
        image += cover * (shade - image)
        motion *= 1 - cover
        return
    font = np.exp(rng.uniform(*np.log((0.2, 1.1))))
    line = round(30 * font)
    bottom, right = y + rng.integers(line, 3 * line), x + rng.integers(3 * line, 12 * line)
    plate = np.s_[max(0, y) : max(0, bottom), max(0, x) : max(0, right)]
    text = rng.choice([f"{rng.random():.3f} sec", f"{rng.integers(99)} um", "Time 00:01", "____"])
    cv2.putText(ink, str(text), (x + 2, y + line - 2), 0, font, 255, 1 + (font > 0.7), cv2.LINE_AA)
    image[plate] = shade + ink[plate] / 255 * ((shade < 0.5) - shade)
    running = np.arange(size) > rng.uniform(x - 3 * line, right + 2 * line)
    motion[plate] = (running * blur(ink, line * rng.uniform(0.05, 0.2)))[plate] > 15
    targets[:, *plate] = 0
