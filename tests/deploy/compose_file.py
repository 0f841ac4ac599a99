"""Reads docker-compose.yml as Compose does, so that most tests don't need Compose itself."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]


def make_env(file):
    subprocess.run([ROOT / "deploy/compose/make-env"], env=os.environ | {"ENV_FILE": str(file)}, check=True)
    return read_env(file)


def read_env(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def services(variables):
    def value(match):
        name, may_be_unset = match[1], match[2] == ":-"
        return variables.get(name, "") if may_be_unset else variables[name]

    text = re.sub(r"\$\{(\w+)(:[-?])?[^}]*}", value, (ROOT / "docker-compose.yml").read_text())
    return yaml.safe_load(text)["services"]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")
