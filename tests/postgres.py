"""A PostgreSQL cluster of the tests' own, from Debian's programs."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import free_port


@contextmanager
def cluster():
    """Yields a function that makes a database, and returns its URL."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = found[-1].parent if found else pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port, names = free_port(), []

    def run(program, *arguments):
        command = [programs / program, *map(str, arguments)]
        subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

    def database():
        names.append(f"store{len(names)}")
        run("createdb", "-h", "127.0.0.1", "-p", port, "-U", "cilia", names[-1])
        return f"postgresql://cilia@127.0.0.1:{port}/{names[-1]}"

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "-D", "data", "-U", "cilia", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            yield database
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
