"""The packages of `make dist`, run outside the checkout through uvx and npx."""

import json
import os
import re
import shutil
import signal
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import mcp
import pytest

from dev_gate import BINARY, ENVIRONMENT, ROOT, DevGate, free_port, gate_folder, wait_for

SET_PRICE = {"records": [{"id": 1, "patch": {"price": 20}}]}


@pytest.fixture(scope="module")
def place():
    """Where commands run, with caches of their own."""
    with gate_folder() as folder:
        caches = {"UV_CACHE_DIR": str(folder / "uv"), "npm_config_cache": str(folder / "npm")}
        yield {"cwd": folder, "env": ENVIRONMENT | caches | {"npm_config_update_notifier": "false"}}


def run(command, place):
    return subprocess.check_output(command, text=True, **place).strip()


@pytest.fixture(scope="module")
def packages(place):
    # A debug build's symbols would take most of the time.
    run(["strip", "-o", "countersign", BINARY], place)
    kinds = ["wheel", "npm", "typescript"]
    with ThreadPoolExecutor() as threads:
        paths = threads.map(lambda kind: run([ROOT / "scripts/dist", "countersign", "dist", kind], place), kinds)
        return dict(zip(kinds, map(Path, paths), strict=True))


@pytest.fixture(scope="module")
def commands(packages):
    return {
        "uvx": ["uvx", "--quiet", "--no-python-downloads", "--from", str(packages["wheel"]), "countersign"],
        "npx": ["npx", "--yes", "--package", str(packages["npm"]), "countersign"],
    }


@contextmanager
def dev(command, place, port=0):
    """Ends with a SIGTERM to the launcher alone, which must reach the gate."""
    endpoints = place["cwd"] / ".countersign/dev.json"
    command = [*command, "dev", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **place) as process:
        try:
            wait_for(lambda: endpoints.exists() or process.poll() is not None, seconds=120)
            yield DevGate(endpoints.parent)
            process.terminate()
            # The pipe closes when the gate itself has ended.
            process.communicate(timeout=60)
            assert not endpoints.exists()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.anyio
@pytest.mark.parametrize("launcher", ["uvx", "npx"])
async def test_a_write_goes_through(commands, place, launcher):
    command = commands[launcher]
    with gate_folder() as folder, dev(command, place := place | {"cwd": folder}) as gate:
        token = gate.token("agent", agent="catalog.assistant")
        env = place["env"] | {"COUNTERSIGN_URL": gate.url, "COUNTERSIGN_TOKEN": token}
        arguments = [*command[1:], "mcp", "--wait-seconds", "0"]
        async with mcp.Client(
            mcp.StdioServerParameters(command=launcher, args=arguments, env=env, cwd=folder)
        ) as agent:
            await agent.call_tool("catalog_update_products", SET_PRICE)

        [(action_id,)] = gate.sql("SELECT id::text FROM ai_pending_actions")
        person = place | {"env": env | {"COUNTERSIGN_TOKEN": gate.token("person")}}
        run([*command, "actions", "confirm", action_id], person)
        assert gate.sql("SELECT price FROM products WHERE id = 1") == [(20,)]


@pytest.mark.anyio
@pytest.mark.parametrize("launcher", ["uvx", "npx"])
async def test_the_mcp_entry_that_init_prints_works(commands, place, launcher, gate, shop):
    command, port = commands[launcher], free_port()
    with gate_folder() as folder:
        place = place | {"cwd": folder}
        printed = run([*command, "init", "--port", str(port), gate.new_database(shop["sql"])], place)
        entry = json.loads(printed[printed.index("\n{") :])["mcpServers"]["countersign"]
        with dev(command, place, port):
            # As a client starts it: in another folder, and with nothing of the launcher's environment.
            async with mcp.Client(mcp.StdioServerParameters(**entry, cwd="/")) as agent:
                assert any("products" in tool.name for tool in (await agent.list_tools()).tools)


@pytest.mark.parametrize("launcher", ["uvx", "npx"])
def test_errors_and_exit_codes_come_through(commands, place, launcher):
    done = subprocess.run([*commands[launcher], "no such verb"], capture_output=True, text=True, **place)
    assert (done.returncode, done.stdout, "'no such verb'" in done.stderr) == (2, "", True)


def test_the_wheel_holds_the_sdk_and_its_module_extra_suffices(packages, place):
    script = "import countersign.module; print(countersign.__file__)"
    printed = run(["uvx", "--quiet", "--from", f"{packages['wheel']}[module]", "python", "-Ic", script], place)
    assert Path(printed).is_relative_to(place["cwd"])


def test_the_wheel_asks_for_a_glibc_that_has_the_binarys_symbols(packages, place):
    needed = max(map(int, re.findall(r"GLIBC_2\.(\d+)", run(["objdump", "-T", "countersign"], place))))
    assert int(re.search(r"-py3-none-manylinux_2_(\d+)_", packages["wheel"].name)[1]) >= needed


def test_another_platforms_npm_package_says_so(packages, place, tmp_path):
    with tarfile.open(packages["npm"]) as tarball:
        manifest = json.load(tarball.extractfile("package/package.json"))
    (tmp_path / "package.json").write_text(json.dumps(manifest | {"os": ["aix"]}))
    launcher = tmp_path / manifest["bin"]["countersign"]
    launcher.parent.mkdir()
    shutil.copy(ROOT / "scripts/npm-launcher.mjs", launcher)
    done = subprocess.run(["node", launcher], capture_output=True, text=True, **place)
    assert (done.returncode, "this package is for aix" in done.stderr) == (1, True)


def test_the_typescript_sdk_installs_and_imports(packages, place):
    app = place | {"cwd": place["cwd"] / "app"}
    app["cwd"].mkdir()
    run(["npm", "install", "--prefix", ".", "--no-audit", "--no-fund", packages["typescript"]], app)
    script = "console.log(Object.keys(await import('@countersign/sdk')).length > 0)"
    assert run(["node", "--input-type=module", "--eval", script], app) == "true"
