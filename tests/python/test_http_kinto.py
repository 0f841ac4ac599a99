"""Kinto, a JSON store with strong ETags, behind the gate: set up as its own guide says, and gated as ours does."""

import subprocess
from contextlib import suppress

import httpx
import pytest

from crm_gate import Desk, changes, refusal
from dev_gate import free_port, wait_for
from terminal import new_terminal

LOGIN = ("admin", "open-sesame")
TASKS = {"bucket_id": "team", "collection_id": "tasks"}
RECORDS = "/buckets/team/collections/tasks/records"


@pytest.fixture(scope="module")
def home():
    with new_terminal() as home:
        yield home


@pytest.fixture(scope="module")
def kinto(home):
    def is_up():
        assert server.poll() is None, (home.folder / "kinto.log").read_text()
        with suppress(httpx.TransportError):
            return client.get("/__heartbeat__", auth=None).is_success

    home.run("kinto init --ini kinto.ini --backend memory --cache-backend memory --host 127.0.0.1")
    port = free_port()
    with (home.folder / "kinto.log").open("w") as log:
        command = ["kinto", "start", "--ini", "kinto.ini", "--port", str(port)]
        server = subprocess.Popen(command, cwd=home.folder, env=home.env, stdout=log, stderr=log)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", auth=LOGIN, timeout=60) as client:
            wait_for(is_up)
            client.put("/accounts/admin", json={"data": {"password": LOGIN[1]}}, auth=None).raise_for_status()
            for path in ["/buckets/team", "/buckets/team/collections/tasks"]:
                client.put(path).raise_for_status()
            yield client
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def gate(home, kinto):
    (home.folder / "swagger.json").write_text(kinto.get("/__api__").text)
    home.env["KINTO_LOGIN"] = ":".join(LOGIN)
    home.run(f"""
        swagger2openapi swagger.json --outfile kinto.json
        countersign init --openapi kinto.json --api-url {kinto.base_url} --name kinto --tenant acme \
            --tags records --token-env KINTO_LOGIN
    """)
    # Kinto's document doesn't say how accounts sign in.
    config = home.folder / "countersign.toml"
    config.write_text(config.read_text().replace("token_env =", 'auth = "basic"\ntoken_env ='))
    home.run("countersign check")
    with home.dev("countersign dev") as gate:
        yield gate


@pytest.fixture
def desk(gate):
    with Desk(gate) as desk:
        yield desk


class Task:
    def __init__(self, kinto, id):
        self.kinto, self.url, self.path = kinto, f"{RECORDS}/{id}", TASKS | {"id": id}

    def fields(self):
        data = self.kinto.get(self.url).raise_for_status().json()["data"]
        return {name: value for name, value in data.items() if name not in ("id", "last_modified")}


@pytest.fixture
def task(kinto):
    return Task(kinto, kinto.post(RECORDS, json={"data": {"title": "Ship", "done": False}}).json()["data"]["id"])


def test_a_record_is_created_read_and_deleted(kinto, desk):
    created = desk.run(desk.stage("kinto.create_record", path=TASKS, body={"data": {"title": "Plan"}}))
    task = Task(kinto, created.pending_action.execution_result.record_id)
    assert desk.agent.read("kinto.get_record", {"path": task.path})["body"]["data"]["title"] == "Plan"
    delete = desk.stage("kinto.delete_record", path=task.path)
    assert (delete.tier, changes(delete)["title"], task.fields()) == ("danger", ("Plan", None), {"title": "Plan"})
    assert desk.run(delete).status == "confirmed"
    assert kinto.get(task.url).status_code == 404


def test_a_patch_is_previewed_confirmed_and_undone(kinto, desk, task):
    action = desk.stage("kinto.patch_record", path=task.path, body={"data": {"done": True}})
    assert (action.records[0].label, changes(action)) == ("Ship", {"done": (False, True)})
    assert action.http_request.headers["if-match"] == kinto.get(task.url).headers["etag"]
    assert desk.run(action).status == "confirmed"
    assert task.fields() == {"title": "Ship", "done": True}
    assert desk.run(desk.undo(action)).status == "confirmed"
    assert task.fields() == {"title": "Ship", "done": False}


def test_a_put_clears_what_its_card_says_and_is_undone(desk, task):
    action = desk.stage("kinto.update_record", path=task.path, body={"data": {"title": "Sail"}})
    assert [changes(action)[name] for name in ["title", "done"]] == [("Ship", "Sail"), (False, None)]
    desk.run(action)
    assert task.fields() == {"title": "Sail"}
    assert desk.run(desk.undo(action)).status == "confirmed"
    assert task.fields() == {"title": "Ship", "done": False}


def test_a_record_that_someone_changed_is_stale(kinto, desk, task):
    action = desk.stage("kinto.patch_record", path=task.path, body={"data": {"title": "Sail"}})
    kinto.patch(task.url, json={"data": {"title": "Row"}})
    assert (refusal(desk.run, action).code, task.fields()["title"]) == ("stale_version", "Row")


def test_kintos_refusal_reaches_the_model(desk, task):
    outcome = desk.run(desk.stage("kinto.patch_record", path=task.path, body={"data": {"id": "another"}}))
    assert (outcome.error.code, "id does not match" in outcome.model_message) == ("provider_error", True)


def test_a_write_beside_the_record_offers_no_undo(desk, task):
    body = {"data": {"done": True}, "permissions": {"read": ["system.Authenticated"]}}
    action = desk.stage("kinto.patch_record", path=task.path, body=body)
    assert desk.run(action).status == "confirmed"
    assert refusal(desk.undo, action).code == "not_undoable"
