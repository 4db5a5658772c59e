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
    turn = turn * rng.uniform(0.9, 1.1, 2) * (rng.choice((-1, 1)), 1)
    side = size * oversampling
    move = np.column_stack([turn, side / 2 - turn @ centre])
    square = cv2.warpAffine(layers, move, (side, side), borderMode=cv2.BORDER_REFLECT)
    return resize(square, size, size)


def vary_optics(image: Array, rng: Rng) -> Array:
    """Tone, lighting, focus, noise and compression, on an image from 0 to 1."""
    shape = image.shape[0], image.shape[1]
    image = image ** np.float32(np.exp(rng.normal(0, 0.25)))
    if rng.random() < 0.15:
        image = 1 - image
    if rng.random() < 0.3:
        image = image + rng.uniform(0, 0.12) * texture(shape, 24, rng)
    if rng.random() < 0.25:
        image = blur(image, rng.uniform(0.4, 1.1))
    elif rng.random() < 0.2:
        image = image + rng.uniform(0, 1) * (image - blur(image, 2))
    image = (image - image.mean()) * np.exp(rng.uniform(-0.7, 0.4)) + image.mean()
    image = image + rng.normal(0, 0.08)
    if rng.random() < 0.3:
        image = image + rng.uniform(0, 0.025) * rng.standard_normal(shape, np.float32)
    image = image.clip(0, 1).astype(np.float32)
    if rng.random() < 0.2:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))
        _, jpeg = cv2.imencode(".jpg", rescale(image * 255, 2).astype(np.uint8), quality)
        image = resize(np.float32(1 / 255) * np.asarray(cv2.imdecode(jpeg, 0)), *shape)
    return image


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
    if rng.random() < 0.4:
        motion = motion * (texture(shape, rng.uniform(12, 40), rng) > rng.uniform(-0.7, 0.5))
    if rng.random() < 0.15:  # moving tissue lights up its own edges
        slope_y, slope_x = np.gradient(blur(image, rng.uniform(0.5, 2)))
        variance = rng.random() * slope_x**2 + rng.random() * slope_y**2
        edges = (variance > variance.mean()) / 2 + (variance > variance.mean() + variance.std()) / 2
        motion = np.maximum(motion * rng.uniform(0.2, 1), blur(edges, 0.5))
    return motion


def burn_in(image: Array, motion: Array, targets: Array, rng: Rng) -> None:
    """Draw, in place, what capture software adds: boxes, margins, clocks and scale bars."""
    size = len(image)
    shade = float(rng.choice((0, 0, 1, 0.7)))
    x, y = (int(v) for v in rng.integers(-size // 8, size * 7 // 8, 2))
    ink = np.zeros(image.shape, np.uint8)
    if rng.random() < 0.5:
        corner = x + int(rng.integers(20, size)), y + int(rng.integers(20, size))
        cv2.rectangle(ink, (x, y), corner, 255, int(rng.integers(1, 3)))
        cover = blur(ink, 0.4) / 255
        image += cover * (shade - image)
        motion *= 1 - cover
        return
    plate = np.s_[max(0, y) : y + rng.integers(18, 48), max(0, x) : x + rng.integers(40, size)]
    text = rng.choice([f"{rng.random():.3f} sec", f"{rng.integers(99)} um", "Time 00:01", "____"])
    cv2.putText(ink, str(text), (x + 3, y + 15), 0, rng.uniform(0.3, 0.8), 255, 1, cv2.LINE_AA)
    image[plate] = shade + ink[plate] / 255 * ((shade < 0.5) - shade)
    motion[plate] = blur(ink, 1.5)[plate] > (20 if rng.random() < 0.6 else 255)
    targets[:, *plate] = 0
