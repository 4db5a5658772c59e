"""A real PACS on loopback."""

import io
import json
import subprocess
from contextlib import suppress

import httpx
import pydicom
from programs import free_port, installed, until


class Orthanc:
    def __init__(self, folder):
        self.port, http_port = free_port(), free_port()
        self._command = [installed("Orthanc"), folder / "orthanc.json"]
        settings = {
            "StorageDirectory": str(folder),
            "IndexDirectory": str(folder),
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "HttpPort": http_port,
            "RemoteAccessAllowed": False,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomModalitiesInDatabase": True,
            "Plugins": [],
        }
        (folder / "orthanc.json").write_text(json.dumps(settings))
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{http_port}", timeout=60, trust_env=False
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        until(self._is_up)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def register(self, node):
        host, port = node.address.split(":")
        self.http.put("/modalities/cilia", json=["CILIA", host, int(port)]).raise_for_status()

    def add(self, path):
        return self.http.post("/instances", content=path.read_bytes()).json()["ParentStudy"]

    def forward(self, study):
        self.http.post("/modalities/cilia/store", json=[study]).raise_for_status()

    def instances(self, study, modality):
        series = self.http.get(f"/studies/{study}/series").json()
        chosen = [
            i for s in series if s["MainDicomTags"]["Modality"] == modality for i in s["Instances"]
        ]
        files = (self.http.get(f"/instances/{instance}/file").content for instance in chosen)
        return [pydicom.dcmread(io.BytesIO(file)) for file in files]

    def _is_up(self):
        assert self.process.poll() is None
        with suppress(httpx.TransportError):
            return self.http.get("/system").is_success
