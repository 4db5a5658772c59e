"""Runs the installed commands as a user would."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent


def run(program, *arguments, **options):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@contextmanager
def serving(role, *arguments, env=None):
    """A real server on a free loopback port. Gives its address."""
    command = [BIN / "cilia-serve", role, "--listen", "127.0.0.1:0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as server:
        try:
            announcement = server.stderr.readline()
            assert announcement.startswith("Serving"), announcement + server.stderr.read()
            yield announcement.split()[-1]
        finally:
            server.terminate()
    assert server.returncode == 0
