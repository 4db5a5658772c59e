"""Uses the workstation's HTTP API as a program would."""

from contextlib import contextmanager

import httpx
from programs import until

from cilia_cases.accounts import Accounts, User
from cilia_cases.case import Actor, Role
from cilia_cases.store import Store

PASSWORD = "a test's password"


def add_accounts(place, **roles):
    with Store(place, create=True) as store:
        for account, role in roles.items():
            user = User(Actor(f"{account.capitalize()} Person", account), Role(role))
            Accounts(store.database).add(user, PASSWORD, Actor())


@contextmanager
def user(server, account=None, **options):
    with httpx.Client(base_url=server.ports["url"], timeout=60, trust_env=False, **options) as http:
        http.post("/api/session", json=account and {"account": account, "password": PASSWORD})
        yield http


def new_case(http, files):
    case = f"/api/cases/{http.post('/api/cases').json()['id']}"
    for name, path in files.items():
        http.put(
            f"{case}/files", params={"name": name}, content=path.read_bytes()
        ).raise_for_status()
    return case


def settled(http, case):
    return until(lambda: (seen := http.get(case).json())["state"] != "running" and seen)


def analysed(http, case, **settings):
    http.post(f"{case}/analysis", json=settings).raise_for_status()
    return settled(http, case)


def step(http, case, route, method="PATCH", **body):
    """A change to the case as it is now."""
    body["revision"] = http.get(case).json()["revision"]
    return http.request(method, f"{case}/{route}", json=body).raise_for_status().json()


def sign(http, case, conclusion):
    basis = step(http, case, "review", conclusion=conclusion)["basis"]
    http.post(f"{case}/signature", json={"basis": basis, "name": "Test^Signer"}).raise_for_status()
