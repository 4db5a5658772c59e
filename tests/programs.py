"""Runs the installed commands as a user would."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent


def run(program, *arguments, **options):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


def installed(name):
    """The path of a program from the system's packages, which .ci/run installs."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    return path or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60):
    """Its first true value. The limit is there to end a broken test, and measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


class Server:
    """A real server on a free loopback port."""

    def __init__(self, role, *arguments, listen="127.0.0.1:0", env=None, under=(), folder=BIN):
        program = "cilia-bridge" if role in ("watch", "dicom", "web") else "cilia-serve"
        self._command = [*under, folder / program, role, *map(str, arguments)]
        self._env, self.address = env, role != "watch" and listen
        self.start()

    def start(self):
        self._logs = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._logs.name, "log")
        command = [*self._command, *(["--listen", self.address] if self.address else [])]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(command, stderr=log, env=self._env)
        until(lambda: self.text.endswith("\n") or self.process.poll() is not None)
        assert '"serving"' in self.text, self.text
        self.ports = self.events("serving")[0]
        self.address = self.ports.get("address")

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def text(self):
        return self._log.read_text("utf-8")

    def events(self, kind):
        lines = map(json.loads, self.text.split("\n")[:-1])
        return [line for line in lines if line["event"] == kind]


@contextmanager
def serving(role, *arguments, **options):
    server = Server(role, *arguments, **options)
    try:
        yield server
    finally:
        server.process.terminate()
        server.process.wait()
