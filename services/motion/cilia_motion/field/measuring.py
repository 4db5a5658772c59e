"""From a tile to its result."""

import numpy as np

from cilia.v1.field_pb2 import FieldTileResult, TileBox
from cilia_core.arrays import Array
from cilia_core.model.runtime import Graph
from cilia_core.rpc.wire import pack
from cilia_imaging.field.fourier import pooled_spectrum, typical_hz
from cilia_imaging.field.tiles import Area, Tile
from cilia_motion.field.beats import find_beats
from cilia_motion.field.coherence import coherence_sums
from cilia_motion.field.particles import particle_velocities
from cilia_motion.field.spectra import Spectra, compute_spectra
from cilia_motion.field.strokes import stroke_sums


def measure_tile(graph: Graph, tile: Tile) -> FieldTileResult:
    frames, fps = np.ascontiguousarray(tile.frames), tile.fps
    spectra = compute_spectra(graph, frames, fps)
    map_hz = np.full(frames.shape[1:], np.nan, np.float32)
    beats = find_beats(spectra, tile)
    map_hz[tile.core] = beats.map_hz[tile.core]
    active = ~np.isnan(map_hz)
    result = FieldTileResult(
        frequency=pack(map_hz[tile.core]),
        strong=beats.strong,
        outshone_by=pack(beats.outshone_by[tile.core]),
        boxes=[_measure_box(spectra, map_hz, box, fps) for box in tile.boxes],
    )
    if cbf_hz := typical_hz(map_hz):
        rows, columns = _bounds(active)
        beating = frames[:, rows, columns], map_hz[rows, columns], fps
        result.coherence.CopyFrom(pack(coherence_sums(*beating)))
        result.strokes.CopyFrom(stroke_sums(*beating, cbf_hz))
    result.velocities.extend(particle_velocities(frames, fps, cbf_hz, tile.core).ravel().tolist())
    return result


def _bounds(active: Array) -> Area:
    rows, columns = (np.flatnonzero(active.any(axis=axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def _measure_box(spectra: Spectra, map_hz: Array, box: Area, fps: float) -> TileBox:
    frames, map_hz = spectra.steady[:, *box], map_hz[box]
    if not map_hz.size:
        return TileBox()
    active = ~np.isnan(map_hz)
    if not (cbf_hz := typical_hz(map_hz)):
        spectrum = pooled_spectrum(frames, ~active, fps)
        return TileBox(spectrum=spectrum.tolist(), trace=frames.mean(axis=(1, 2)).tolist())
    spectrum = pooled_spectrum(frames, active, fps)
    # The mean of a box would cancel its wave, so the trace is that of one bin.
    plane = round(cbf_hz / spectra.step_hz) - 1
    power = spectra.own[min(plane, len(spectra.own) - 1), *box] * active
    row, column = divmod(int(power.argmax()), power.shape[1])
    trace = frames[:, row, column]
    return TileBox(spectrum=spectrum.tolist(), trace=trace.tolist(), beats=True)
