"""The limits on input, which docs/formats.md and docs/operations.md state. More is refused."""

MAX_SIDE_PX = 4096
MAX_FRAMES = 1_000_000
"""In one video."""
MAX_REGIONS = 12
"""Of one video, whether they are found or given."""
MAX_VIDEOS = 200
"""Of one patient."""
MAX_FILES = 200_000
"""Of one patient. A folder of frames has one for each frame."""
MAX_DEPTH = 32
"""Of folders within a patient's folder."""
MAX_NAME_LENGTH = 400
"""Characters in a patient's ID, or in the name of an uploaded file."""
MAX_UPLOAD_GB = 32
"""For one patient, unless a server is told otherwise."""
UPLOAD_IDLE_S = 60
"""The silence that ends an upload, unless a server is told otherwise."""
MAX_CALL_S = 3600
"""For one patient's analysis through a gateway."""
MAX_SHEET_BYTES = 16 << 20
MAX_SHEET_ROWS = 1 << 20
"""Of a tab, blank ones included. Excel has as many."""
