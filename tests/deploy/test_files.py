"""The files themselves, checked by the programs that read them."""

import json
import re
import subprocess

import compose_file
import pytest
import yaml
from compose_file import ROOT, program
from stack import BINARY, GATE_PORTS

EMPTY_ENVIRONMENT = {"HOME": "/nonexistent"}


def compose_config(env_file):
    command = [program("docker-compose"), "--env-file", env_file, "--profile", "observability", "config"]
    return subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, env=EMPTY_ENVIRONMENT, capture_output=True, text=True
    )


def make_older_env(file):
    """As make-env wrote it before there was a notifier, and with no newline at the end."""
    secrets = compose_file.make_env(file)
    del secrets["NOTIFIER_PASSWORD"]
    file.write_text("\n".join(f"{name}={value}" for name, value in secrets.items()))
    return secrets


@pytest.mark.parametrize("make_env", [compose_file.make_env, make_older_env])
def test_compose_reads_the_file_as_these_tests_do(tmp_path, make_env):
    env_file = tmp_path / ".env"
    make_env(env_file)
    env_file.write_text((ROOT / "deploy/compose/observability.env").read_text() + env_file.read_text())
    result = compose_config(env_file)
    assert (result.returncode, result.stderr) == (0, "")

    theirs, ours = json.loads(result.stdout)["services"], compose_file.services(compose_file.read_env(env_file))
    assert theirs.keys() == ours.keys()
    for name, service in theirs.items():
        assert service.get("command") == ours[name].get("command")
        assert service.get("environment") == ours[name].get("environment")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_compose_refuses_to_start_without_secrets(tmp_path):
    (tmp_path / ".env").touch()
    result = compose_config(tmp_path / ".env")
    assert result.returncode != 0
    assert "run deploy/compose/make-env" in result.stderr


def test_secrets_are_private_and_are_never_replaced(tmp_path):
    secrets = compose_file.make_env(tmp_path / ".env")
    assert len(set(secrets.values())) == len(secrets)
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert compose_file.make_env(tmp_path / ".env") == secrets


def test_an_older_env_gains_only_what_it_lacks(tmp_path):
    older = make_older_env(tmp_path / ".env")
    newer = compose_file.make_env(tmp_path / ".env")
    assert newer.pop("NOTIFIER_PASSWORD") not in older.values()
    assert newer == older


def test_the_notifier_is_given_nothing_that_decides(tmp_path):
    secrets = compose_file.make_env(tmp_path / ".env") | {"SLACK_SIGNING_SECRET": "signs", "SLACK_BOT_TOKEN": "posts"}
    services = compose_file.services(secrets)
    held = {name: {key for key, value in secrets.items() if value in str(services[name])} for name in GATE_PORTS}
    assert held["notifier"] == {"NOTIFIER_PASSWORD", "SLACK_BOT_TOKEN"}
    assert [name for name in held if "SLACK_SIGNING_SECRET" in held[name]] == ["execution"]


def test_the_guide_s_notifiers_are_valid_and_compose_passes_their_variables_on(tmp_path):
    entries = "".join(compose_file.notifier_examples())
    (tmp_path / "gate.toml").write_text((ROOT / "deploy/compose/countersign.toml").read_text() + entries)
    subprocess.run([BINARY, "check", "--offline", "--config", tmp_path / "gate.toml"], check=True)
    services = compose_file.services(compose_file.make_env(tmp_path / ".env"))
    passed_on = services["notifier"]["environment"] | services["execution"]["environment"]
    assert set(re.findall(r'_env = "(\w+)"', entries)) <= passed_on.keys()


def test_the_slack_manifest_sends_clicks_to_the_guide_s_notifier_and_asks_only_to_write():
    manifest = yaml.safe_load((ROOT / "deploy/slack/manifest.yaml").read_text())
    (name,) = re.findall(r'\[notifiers\.(\w+)]\nkind = "slack"', "".join(compose_file.notifier_examples()))
    assert manifest["settings"]["interactivity"]["request_url"].endswith(f"/slack/{name}")
    assert manifest["oauth_config"]["scopes"] == {"bot": ["chat:write"]}


def test_only_execution_is_given_what_writes_a_target(tmp_path):
    secrets = compose_file.make_env(tmp_path / ".env")
    services = compose_file.services(secrets)
    for secret in ["SHOP_WRITER_PASSWORD", "WORKSPACE_SECRET", "EXECUTION_PASSWORD"]:
        assert [name for name in GATE_PORTS if secrets[secret] in str(services[name])] == ["execution"]
    assert not any(secret in str(services["gateway"]) for secret in secrets.values())


@pytest.mark.parametrize("folder", ["compose", "kubernetes"])
def test_the_configuration_is_valid(folder):
    subprocess.run(
        [BINARY, "check", "--offline", "--config", ROOT / "deploy" / folder / "countersign.toml"], check=True
    )


def test_the_kustomize_base_renders_a_guarded_deployment_of_each_service():
    rendered = subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"])
    pods = {
        item["metadata"]["name"]: item["spec"]["template"]["spec"]
        for item in yaml.safe_load_all(rendered)
        if item["kind"] == "Deployment"
    }
    assert pods.keys() == {f"countersign-{name}" for name in GATE_PORTS}
    for name, port in GATE_PORTS.items():
        pod = pods[f"countersign-{name}"]
        (container,) = pod["containers"]
        assert container["command"] == ["countersign", "serve", name, "--listen", f"0.0.0.0:{port}"]
        assert container["readinessProbe"]["exec"]["command"][-1].endswith(f":{port}")
        assert container["livenessProbe"]["tcpSocket"]["port"] == container["ports"][0]["name"]
        assert container["resources"]["limits"]["memory"]
        assert pod["securityContext"]["runAsNonRoot"]


def test_a_network_policy_covers_each_service_but_the_gateway():
    rendered = subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"])
    component, callers = "app.kubernetes.io/component", {}
    for policy in (item["spec"] for item in yaml.safe_load_all(rendered) if item["kind"] == "NetworkPolicy"):
        selector = policy["podSelector"]
        names = [name for expression in selector.get("matchExpressions", []) for name in expression["values"]]
        allowed = [peer["podSelector"]["matchLabels"] for rule in policy.get("ingress", []) for peer in rule["from"]]
        for name in names or [selector["matchLabels"][component]]:
            callers[name] = [labels[component] for labels in allowed]
    assert callers == {"prepare": ["gateway"], "execution": ["gateway"], "sweeper": ["gateway"], "notifier": []}


def test_the_alerts_fire_when_they_should():
    subprocess.run([program("promtool"), "test", "rules", ROOT / "tests/deploy/alerts_test.yml"], check=True)
