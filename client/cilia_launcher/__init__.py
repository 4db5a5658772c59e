"""Starts cilia-client. It stands apart since importing `cilia_client` already imports NumPy."""

import gc
import os


def main() -> None:
    # An analysis keeps BLAS to one thread, and starting the others takes a tenth of a short one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # modules live as long as the program, so searching them for garbage is in vain
    from cilia_client.cli import app

    gc.freeze()
    gc.enable()
    app()
