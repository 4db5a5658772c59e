"""From a tile to its result."""

from dataclasses import replace

import numpy as np

from cilia.v1.field_pb2 import FieldTileResult, TileBox
from cilia_core.arrays import Array
from cilia_core.model.runtime import Graph
from cilia_core.rpc.wire import pack
from cilia_imaging.field.fourier import pooled_spectrum, typical_hz
from cilia_imaging.field.particles import particle_velocities
from cilia_imaging.field.tiles import Area, Tile
from cilia_motion.field.beats import find_beats
from cilia_motion.field.coherence import coherence_sums
from cilia_motion.field.spectra import Spectra, compute_spectra
from cilia_motion.field.strokes import stroke_sums


def measure_tile(graph: Graph, tile: Tile) -> FieldTileResult:
    # Sums over an array in another layout, such as one off the wire, could round differently.
    tile = replace(tile, frames=np.ascontiguousarray(tile.frames))
    frames, fps = tile.frames, tile.fps
    spectra = compute_spectra(graph, frames, fps)
    map_hz = np.full(frames.shape[1:], np.nan, np.float32)
    beats = find_beats(spectra, tile)
    map_hz[tile.core] = beats.map_hz[tile.core]
    active = ~np.isnan(map_hz)
    result = FieldTileResult(
        frequency=pack(map_hz[tile.core]),
        strong=beats.strong,
        outshone_by=pack(beats.outshone_by[tile.core]),
        boxes=[_measure_box(tile, spectra, map_hz, box) for box in tile.boxes],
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


def _measure_box(tile: Tile, spectra: Spectra, map_hz: Array, box: Area) -> TileBox:
    frames, fps, map_hz = tile.frames[:, *box], tile.fps, map_hz[box]
    if not map_hz.size:
        return TileBox()
    active = ~np.isnan(map_hz)
    if cbf_hz := typical_hz(map_hz):
        # The mean of a box would cancel its wave, so the trace is that of one bin.
        plane = min(round(cbf_hz / spectra.step_hz), len(spectra.own)) - 1
        row, column = divmod(int((spectra.own[plane, *box] * active).argmax()), map_hz.shape[1])
        trace = frames[:, row, column]
    else:
        trace = frames.mean(axis=(1, 2))
    return TileBox(
        spectrum=pooled_spectrum(frames, active if cbf_hz else ~active, fps).tolist(),
        trace=(trace - trace.mean()).tolist(),
        beats=bool(cbf_hz),
    )
