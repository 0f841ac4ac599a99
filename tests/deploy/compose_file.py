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
        name, operator, default = match.groups()
        return variables.get(name) or default if operator == ":-" else variables[name]

    # Twice, since a default may be another variable.
    text = (ROOT / "docker-compose.yml").read_text()
    for _ in range(2):
        text = re.sub(r"\$\{(\w+)(:[-?])?([^{}]*)}", value, text)
    return yaml.safe_load(text)["services"]


def notifier_examples():
    """The guide's entries, which use the variables that the file passes on. The first is a webhook."""
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs/notifications.md").read_text(), re.DOTALL)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")
