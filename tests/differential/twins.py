"""Two equal databases: the gate writes to one, and plain SQL to the other."""

from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

# Under these, two values have the same text only if they are the same.
EXACT = (
    "-c TimeZone=UTC -c DateStyle=ISO,YMD -c IntervalStyle=postgres -c extra_float_digits=3 -c bytea_output=hex"
    " -c standard_conforming_strings=on"
)


def connect(url, **options):
    return psycopg.connect(url, autocommit=True, prepare_threshold=None, **options)


@dataclass
class Twins:
    url: str
    """The gate's database."""
    target: psycopg.Connection
    """Reads the gate's database, under the exact settings."""
    twin: psycopg.Connection
    """Reads the other one, under the exact settings."""
    plain: psycopg.Connection
    """Writes to the other one, under the settings that psql would get."""


@contextmanager
def new_twins(server, fill, settings=None):
    """`fill(connection)` makes the tables and their rows."""

    def configure(name):
        # Nothing here outlives the test, so a commit needn't wait for the disk.
        for setting, value in {"synchronous_commit": "off", **(settings or {})}.items():
            server.sql(f"ALTER DATABASE {name} SET {setting} = '{value}'")

    url = server.new_database()
    name = url.rpartition("/")[2]
    configure(name)
    with connect(url) as connection:
        fill(connection)
    server.sql(f"CREATE DATABASE {name}_twin TEMPLATE {name}")
    configure(f"{name}_twin")
    with (
        connect(url, options=EXACT) as target,
        connect(f"{url}_twin", options=EXACT) as twin,
        connect(f"{url}_twin") as plain,
    ):
        yield Twins(url, target, twin, plain)
    for database in (name, f"{name}_twin"):
        server.sql(f"DROP DATABASE {database} WITH (FORCE)")
