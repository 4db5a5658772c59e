"""The closed vocabularies of a Report."""

from enum import StrEnum


class Verdict(StrEnum):
    NORMAL = "normal"
    ABNORMAL = "abnormal"
    INCONCLUSIVE = "inconclusive"
    INSUFFICIENT = "insufficient"


class Label(StrEnum):
    NORMAL = "normal"
    ABNORMAL = "abnormal"
    UNCERTAIN = "uncertain"


class BeatPattern(StrEnum):
    NORMAL = "normal"
    IMMOTILE = "immotile"
    STIFF = "stiff"
    HYPERKINETIC = "hyperkinetic"
    UNCOORDINATED = "uncoordinated"
    CIRCULAR = "circular"
    UNDETERMINED = "undetermined"


class View(StrEnum):
    SIDE = "side"
    TOP = "top"


class Prevents(StrEnum):
    """What a finding keeps from being measured."""

    NOTHING = "nothing"
    STROKE = "stroke"
    FREQUENCY = "frequency"
    ANYTHING = "anything"


class FpsSource(StrEnum):
    FRAME_TIMES = "frame times"
    CAMERA_HEADER = "camera header"
    REQUESTED = "requested interval"
    CONTAINER = "container"
    USER = "user"


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


class Sample(StrEnum):
    FRESH = "fresh"
    CULTURED = "cultured"


class Use(StrEnum):
    """A reader's ruling on whether a video votes."""

    EXCLUDED = "excluded"
    USED = "used"


class Damage(StrEnum):
    """Of an edge's epithelium, from none to the most."""

    INTACT = "intact"
    MINOR = "minor projections"
    MAJOR = "major projections"
    ISOLATED_CELL = "isolated cell"
    SINGLE_CELL = "single cell"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    WEBGPU = "webgpu"
