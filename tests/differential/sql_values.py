"""Plain Postgres's values in the form that the gate gives them, and a way to compare the two."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from psycopg.types import TypeInfo
from psycopg.types.string import TextLoader

AS_TEXT = "int8 numeric date time timetz timestamp timestamptz interval uuid bytea record inet int4range daterange"
TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(Z|\+00:00|\+00)?")
# See the head of store/visible.sql.
MADE_UP_KEY = re.compile(r"20\d000\d{4}|(?!0{8})[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Result:
    count: int
    columns: list | None
    rows: list | None


def load_as_the_gate_does(connection):
    for name in AS_TEXT.split():
        connection.adapters.register_loader(name, TextLoader)
    for (name,) in connection.execute("SELECT oid::regtype::text FROM pg_type WHERE typtype = 'e'").fetchall():
        TypeInfo.fetch(connection, name).register(connection)


def results_of(connection, script):
    """One for each statement."""
    return [
        Result(each.rowcount, None, None)
        if each.description is None
        else Result(each.rowcount, [column.name for column in each.description], [list(row) for row in each])
        for each in connection.execute(script).results()
    ]


def mapped(value, change):
    if isinstance(value, dict):
        return {key: mapped(each, change) for key, each in value.items()}
    return [mapped(each, change) for each in value] if isinstance(value, list) else change(value)


def spelled_alike(value):
    if isinstance(value, float):
        # A sum of floats depends on the order of its terms.
        return int(value) if value.is_integer() else float(f"{value:.12g}")
    if isinstance(value, str) and (time := TIME.fullmatch(value)):
        return f"{time[1]}T{time[2]}{(time[3] or '').rstrip('.0')}{'Z' if time[4] else ''}"
    return value


def exact(value):
    """A text that two values share if they are the same. Unlike `==`, it tells true from 1."""
    return json.dumps(mapped(value, spelled_alike), sort_keys=True, ensure_ascii=False)


def portable(value, key_names=None):
    """Like `exact`, but also the same for two runs of one script, whose clocks and generated keys differ."""

    def settled(value):
        if MADE_UP_KEY.fullmatch(str(value)):
            return f"<{type(value).__name__} key of {(key_names or {}).get(str(value))}>"
        if isinstance(value, str) and (time := TIME.fullmatch(value)) and time[3]:
            ahead = datetime.fromisoformat(f"{time[1]}T{time[2]}+00:00") - datetime.now(timezone.utc)
            return f"<{round(ahead / timedelta(hours=1))} hours from now>"
        return value

    return exact(mapped(value, settled))
