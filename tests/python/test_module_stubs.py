"""What `countersign.module` copies from the repository, and a user's own stubs beside it."""

import os
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

from dev_gate import ENVIRONMENT, ROOT

PACKAGE = files("countersign.module")
PROTOS = sorted(ROOT.glob("proto/countersign/v1/*.proto"))

SDK = "from countersign import Client; from countersign.module import Module"
STUBS = "from countersign.v1 import execution_pb2, prepare_pb2_grpc, tool_provider_pb2, tool_provider_pb2_grpc"
USE = """
import grpc

with Module(secret="s" * 32, keeps_receipts=False).running("127.0.0.1:0") as port:
    stub = tool_provider_pb2_grpc.ToolProviderServiceStub(grpc.insecure_channel(f"127.0.0.1:{port}"))
    try:
        stub.Describe(tool_provider_pb2.DescribeRequest())
    except grpc.RpcError as error:
        print(error.code().name)
"""


def test_the_descriptors_are_those_of_the_protos():
    build = "buf build --type countersign.v1.ToolProviderService --as-file-descriptor-set --exclude-source-info -o"
    built = subprocess.check_output([*build.split(), "-"], cwd=ROOT, env=ENVIRONMENT)
    kept = PACKAGE / "tool_provider.binpb"
    assert kept.read_bytes() == built, f"run: {build} {kept}"


def test_the_receipts_table_is_that_of_the_rust_module():
    original = ROOT / "crates/receipts/src/install.sql"
    assert (PACKAGE / "install.sql").read_text() == original.read_text(), f"run: cp {original} {PACKAGE}"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto", *outputs, *PROTOS], check=True)
    return folder


@pytest.mark.parametrize(
    ("packages", "imports"),
    [([], [SDK, STUBS]), ([], [STUBS, SDK]), (["countersign/v1"], [SDK, STUBS])],
    ids=["as generated", "stubs first", "with an __init__.py"],
)
def test_a_users_stubs_work_beside_the_sdk(generated, tmp_path, packages, imports):
    shutil.copytree(generated, tmp_path, dirs_exist_ok=True)
    for package in packages:
        (tmp_path / package / "__init__.py").touch()
    (tmp_path / "app.py").write_text("\n".join([*imports, USE]))
    assert subprocess.check_output([sys.executable, tmp_path / "app.py"], text=True) == "UNAUTHENTICATED\n"


def test_without_the_extra_only_the_module_is_missing(tmp_path):
    for name in ("grpc", "jwt", "psycopg", "psycopg_pool"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    script = "import countersign; print('imported'); import countersign.module"
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr.endswith("pip install 'countersign[module]'\n")) == ("imported\n", True)
