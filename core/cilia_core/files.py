"""Writing files so that a kill leaves the old content or the new, and never a part."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    # Always the same name, so that the next write clears away what a killed one left.
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
