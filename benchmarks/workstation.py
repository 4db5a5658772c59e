"""Times the workstation over HTTP, on a store with many cases."""

import argparse
import itertools
import tempfile
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa
from measuring import median_s
from programs import serving
from workstation_client import analysed, new_case, user

from cilia.v1.review_pb2 import Details
from cilia_cases import schema
from cilia_cases.contents import details_columns
from cilia_cases.store import Store
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

_EDGES, _TARGET_S = 6, 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--store", help="The URL of an empty PostgreSQL store; by default SQLite.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        videos = {f"edge{n}.cine": Path(folder, f"{n}.cine") for n in range(_EDGES)}
        for seed, path in enumerate(videos.values()):
            write_cine(path, simulate(Setup(seed=seed, frames=160)).frames, 200)
        place = given.store or f"{folder}/store"
        with serving("web", "--store", place) as server, user(server) as http:
            case = new_case(http, videos)
            revision = analysed(http, case, patient="timed")["revision"]
            _multiply(place, case.rpartition("/")[2], given.cases - 1)
            labels, revisions = itertools.cycle(["abnormal", "normal"]), itertools.count(revision)

            def get(url: str) -> None:
                http.get(url).raise_for_status()

            def relabel() -> None:
                step = {"revision": next(revisions), "label": next(labels)}
                answer = http.patch(f"{case}/videos/1/review", json=step).raise_for_status()
                assert answer.json()["result"]

            work = {
                "The worklist": lambda: get("/api/cases"),
                "A search that finds one case": lambda: get("/api/cases?search=timed"),
                f"Relabelling one of {_EDGES} edges, to the new Report": relabel,
            }
            print(f"| With {given.cases:,} cases | Seconds | Target |\n|---|---|---|")
            for what, call in work.items():
                print(f"| {what} | {median_s(call):.3f} | {_TARGET_S} |")


def _multiply(place: str, case_id: str, count: int) -> None:
    """Add later cases that have the rows of this one, less its files and pictures."""
    with Store(place) as store, store.database.writing() as connection:
        case = connection.execute(schema.cases.select().where(schema.cases.c.id == case_id)).one()
        copies = [
            case._asdict()
            | details_columns(Details(patient=f"P{n}", name=f"Family{n}^Given"))
            | {"id": f"{n}", "created_at": case.created_at + timedelta(seconds=n), "due": False}
            for n in range(1, count + 1)
        ]
        connection.execute(schema.cases.insert(), copies)
        for table in schema.videos, schema.analyses, schema.events:
            query = sa.select(*(c for c in table.c if c.name != "id")).where(
                table.c.case_id == case_id
            )
            for row in connection.execute(query).all():
                values = row._asdict() | ({"evidence": b""} if "evidence" in table.c else {})
                connection.execute(table.insert(), [values | {"case_id": c["id"]} for c in copies])


if __name__ == "__main__":
    main()
