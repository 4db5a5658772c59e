import os
from pathlib import Path

import postgres
import pytest
from hypothesis import settings

from cilia_client import Client
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Real recordings, which are not part of the repository."""
    folder = Path(os.environ.get("CILIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data is missing; set CILIA_DATA")
    return folder


@pytest.fixture(scope="session")
def client():
    with Client(device="cpu") as client:
        yield client


@pytest.fixture(scope="session")
def healthy():
    return simulate(Setup(frames=160))


@pytest.fixture(scope="session")
def healthy_cine(healthy, tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "healthy.cine"
    write_cine(path, healthy.frames, 200)
    return path


@pytest.fixture
def analyze(client, tmp_path):
    """The Report on frames that are first saved as a .cine file."""

    def run(frames, rate=200, **options):
        write_cine(tmp_path / "video.cine", frames, rate)
        return client.analyze(tmp_path / "video.cine", **options)

    return run


@pytest.fixture(scope="session")
def small_cine(healthy, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "Doe-Jane.cine"
    write_cine(path, healthy.frames[:90, 64:192, 64:192], 200)
    return path


@pytest.fixture(scope="session")
def new_database():
    with postgres.cluster() as database:
        yield database
