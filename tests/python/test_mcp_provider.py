"""MCP servers behind the gate, each configured by `countersign init`."""

import json

import pytest
import tomllib

from child_server import SERVERS, ChildServer
from countersign import Client, CountersignError
from dev_gate import wait_for
from mcp_clients import raw_client
from terminal import new_terminal


@pytest.fixture(scope="module")
def notes():
    with ChildServer("notes.py", "sesame") as server:
        yield server


@pytest.fixture(scope="module")
def home(notes):
    """A terminal whose configuration joins what `init` wrote for four servers."""
    with new_terminal() as home:
        home.env |= {"NOTES_TOKEN": "sesame", "TOY_KEY": "for the toy", "OTHER_KEY": "not for the toy"}
        home.run("""
            mkdir files toy
            git init -q repo && cd repo
            git config user.name Test && git config user.email test@example.com
            git commit -q --allow-empty -m First
        """)
        servers = {
            "files": "-- mcp-server-filesystem files",
            "git": "-- mcp-server-git --repository repo",
            "toy": f"--pass-env TOY_KEY -- python {SERVERS}/toy.py toy",
            "notes": f"--mcp-url http://127.0.0.1:{notes.port}/mcp --token-env NOTES_TOKEN",
        }
        joined = ""
        for name, server in servers.items():
            home.run(f"countersign init --tenant acme --name {name} --config {name}.toml {server}")
            joined += (home.folder / f"{name}.toml").read_text().partition("[agents.")[0]
        tools = json.dumps(list(tomllib.loads(joined)["tools"]))
        agent = f'[agents.assistant]\nmutation_policy = "confirm-required"\ntools = {tools}\n'
        (home.folder / "countersign.toml").write_text(joined + agent)
        yield home


@pytest.fixture(scope="module")
def gate(home):
    with home.dev("countersign dev") as gate:
        # On a busy machine, a server may start too slowly for the first listing.
        declared = tomllib.loads((home.folder / "countersign.toml").read_text())["tools"]
        with Client(gate.url, gate.token("agent", agent="assistant")) as agent:
            wait_for(lambda: len(agent.tools()) == len(declared), seconds=120)
        yield gate


@pytest.fixture
def tenant():
    return "acme"


def stage(agent, tool, **input):
    return agent.prepare(tool, input, write_gate="per-write").pending_action


def calls(home, tool):
    log = home.folder / "toy/calls"
    return log.read_text().split().count(tool) if log.exists() else 0


def test_tiers_follow_annotations_and_none_means_danger(agent):
    tiers = {tool.name: tool.tier for tool in agent.tools()}
    assert (tiers["files.read_text_file"], tiers["files.write_file"]) == ("read", "danger")
    assert (tiers["notes.add_note"], tiers["toy.crash"]) == ("write", "danger")


def test_write_file_shows_before_and_after(home, agent, person):
    file = home.folder / "files/plan.txt"
    for before, after in [(None, "Monday\n"), ("Monday\n", "Tuesday\n")]:
        action = stage(agent, "files.write_file", path=str(file), content=after)
        [record] = action.records
        assert record.label == str(file)
        assert [(diff.field, diff.before, diff.after) for diff in record.field_diff] == [("content", before, after)]
        assert (file.read_text() if file.exists() else None) == before
        assert person.confirm(action.id).status == "confirmed"
        assert file.read_text() == after


@pytest.mark.parametrize("before", ["Monday", None])
def test_write_file_is_refused_when_the_file_changed_meanwhile(home, agent, person, before):
    file = home.folder / f"files/was-{before}.txt"
    if before:
        file.write_text(before)
    action = stage(agent, "files.write_file", path=str(file), content="Tuesday")
    file.write_text("Someone's edit")
    with pytest.raises(CountersignError) as refusal:
        person.confirm(action.id)
    assert (refusal.value.code, file.read_text()) == ("stale_version", "Someone's edit")

    again = stage(agent, "files.write_file", path=str(file), content="Tuesday")
    assert again.records[0].field_diff[0].before == "Someone's edit"
    assert person.get(action.id).superseded_by == again.id


def test_git_commits_only_after_approval(home, gate, agent_token, person):
    home.run("cd repo; echo hello > greeting; git add greeting")
    commit = {"repo_path": str(home.folder / "repo"), "message": "Greet"}
    with raw_client("http", "2025-11-25", gate.url, agent_token, wait_seconds=0) as client:
        declined = client.call("git_git_commit", commit | {"message": "Unwanted"})
        person.cancel(declined["pendingActionId"])
        pending = client.call("git_git_commit", commit)
        assert home.run("git -C repo log --format=%s").split() == ["First"]
        person.confirm(pending["pendingActionId"])
        retried = client.call("git_git_commit", commit)
    assert home.run("git -C repo log --format=%s").split() == ["Greet", "First"]
    assert home.run("git -C repo rev-parse HEAD").strip() in str(retried["executionResult"]["output"])


def test_an_http_server_is_called_with_its_token_after_approval(agent, person):
    def listed():
        return agent.read("notes.list_notes", {})["structuredContent"]["result"]

    action = stage(agent, "notes.add_note", body="Buy milk")
    assert "Buy milk" not in listed()
    assert person.confirm(action.id).output["structuredContent"] == {"result": len(listed())}
    assert listed().count("Buy milk") == 1


def test_an_action_waits_for_an_http_server_that_is_restarted(notes, agent, person):
    assert person.confirm(stage(agent, "notes.add_note", body="Opens a session").id).status == "confirmed"
    action = stage(agent, "notes.add_note", body="Buy tea")
    notes.stop()
    with pytest.raises(CountersignError) as refusal:
        person.confirm(action.id, wait_seconds=0)
    assert (refusal.value.code, person.get(action.id).status) == ("provider_unavailable", "pending")
    notes.start()
    assert person.confirm(action.id).status == "confirmed"
    assert agent.read("notes.list_notes", {})["structuredContent"] == {"result": ["Buy tea"]}


def test_input_is_checked_against_the_servers_schema(agent):
    with pytest.raises(CountersignError) as refusal:
        stage(agent, "notes.add_note", body=7)
    assert (refusal.value.code, refusal.value.field) == ("invalid_input", "/body")


def test_a_tool_that_appears_later_is_denied(home, agent):
    (home.folder / "toy/late-tools.json").write_text('[{"name": "late", "annotations": {"readOnlyHint": true}}]')
    assert "toy.late" not in [tool.name for tool in agent.tools()]
    for attempt in [lambda: agent.read("toy.late", {}), lambda: stage(agent, "toy.late")]:
        with pytest.raises(CountersignError) as refusal:
            attempt()
        assert refusal.value.code == "tool_not_whitelisted"
    assert calls(home, "late") == 0


def test_an_error_answer_counts_as_failed(agent, person):
    outcome = person.confirm(stage(agent, "toy.refuse").id)
    assert (outcome.status, outcome.error.code) == ("failed", "provider_error")
    assert "on fire" in outcome.error.message


def test_a_server_that_dies_in_a_call_is_not_called_again(home, agent, person):
    action = stage(agent, "toy.crash")
    person.confirm(action.id)
    outcome = agent.wait(action.id)
    assert (outcome.status, outcome.error.code) == ("failed", "outcome_unknown")
    assert person.confirm(action.id).error.code == "outcome_unknown"
    assert stage(agent, "toy.crash").id == action.id
    # A new copy of the server takes the next call.
    assert person.confirm(stage(agent, "toy.refuse", after="the crash").id).error.code == "provider_error"
    assert calls(home, "crash") == 1


def test_the_child_gets_only_the_variables_named_for_it_and_its_log_is_dropped(gate, agent):
    variables = json.loads(agent.read("toy.environment", {})["content"][0]["text"])
    assert variables.pop("TOY_KEY") == "for the toy"
    # Python sets LC_CTYPE by itself.
    assert set(variables) <= {"HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"}
    assert "server's own log" not in "".join(log.read_text() for log in gate.dir.glob("*.log"))
