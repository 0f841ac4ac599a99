import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from cluster import scratch_folder


@pytest.fixture
def folder(request: pytest.FixtureRequest) -> Iterator[Path]:
    """Not tmp_path, which Postgres's user can't enter. It stays after a failure, for its logs."""
    failures, path = request.session.testsfailed, scratch_folder()
    print(f"Logs and databases are in {path}")
    yield path
    if request.session.testsfailed == failures:
        shutil.rmtree(path)
