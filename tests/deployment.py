"""What each container image must be able to do, for the quick tests and the slow ones."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import writers
from cluster import untimed
from programs import serving
from workstation_client import analysed, new_case

from cilia_reports.rendering import Format
from cilia_web.downloads import offered

DOCKER = Path(__file__).parents[1] / "docker"
IMAGES = "worker", "gateway", "workstation"
ALL_FORMATS = "--format", ",".join(Format)


@contextmanager
def gateway_with_workers(images, *arguments):
    """`images` holds, for each image, the options with which `serving` runs a program as in it."""
    with ExitStack() as stack:
        addresses = []
        for role in "segmenter", "motion":
            worker = stack.enter_context(serving(role, *arguments, **images["worker"]))
            addresses += [f"--{role}", worker.address]
        yield stack.enter_context(serving("gateway", *addresses, *arguments, **images["gateway"]))


def check_formats(served, embedded, frames, folder, names):
    for name in names:
        path = writers.LOSSLESS[name](folder / name, frames)
        assert untimed(served.analyze(path, 200)) == untimed(embedded.analyze(path, 200)), name


def analyse_and_download(http, video):
    """The verdict, once the page has given every file and view of the case."""
    case = new_case(http, {video.name: video})
    seen = analysed(http, case, patient="0042")
    views = "frames?stop=4", "clip?stop=4", "kymograph?stop=4&line=0,0,20,20"
    routes = [f"videos/{seen['videos'][0]['id']}/{view}" for view in views]
    for route in *routes, *(f"results/{name}" for name in offered(set(Format), 1)):
        assert http.get(f"{case}/{route}").raise_for_status().content, route
    return seen["result"]["verdict"]
