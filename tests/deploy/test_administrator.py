"""The SQL in deploy/postgres, run as on hosted Postgres: by an administrator who is no superuser."""

import os
import subprocess

import psycopg
import pytest
from compose_file import ROOT

from database_servers import PASSWORD, provided, running_postgres, usual_postgres
from deployment import STORE, TARGET, new_deployment

SERVICES = ["prepare", "execution", "sweeper", "notifier"]
PASSWORDS = {f"{role.upper()}_PASSWORD": PASSWORD for role in ["owner", *SERVICES]}


@pytest.fixture(params=["usual", "POSTGRES_WITH_EXTENSIONS"])
def postgres(request):
    """Postgres 16 changed what CREATEROLE allows, and these two lie on either side. `make test-postgres` has all."""
    with running_postgres(usual_postgres() if request.param == "usual" else provided(request.param)) as server:
        yield server


def attempt(server, file, url, passwords=PASSWORDS):
    command = [server.programs / "psql", "--no-psqlrc", "--file", ROOT / file, url]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]} | passwords, capture_output=True, text=True)


def psql(*arguments):
    """Returns the warnings: a GRANT that does nothing is only one."""
    done = attempt(*arguments)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if "WARNING" in line]


def is_14(server):
    return server.sql("SELECT current_setting('server_version_num')::int < 150000")[0][0]


def may_create(server, role):
    return server.sql(f"SELECT has_schema_privilege('countersign_{role}', 'public', 'CREATE')", "countersign")[0][0]


@pytest.mark.parametrize("inherit", ["INHERIT", "NOINHERIT"])
def test_every_script_runs_twice(postgres, inherit):
    administrator = postgres.new_role("Admin-1", f"CREATEROLE CREATEDB {inherit}")
    if is_14(postgres):
        # The next test is about an administrator who doesn't own it.
        postgres.sql(f'ALTER SCHEMA public OWNER TO "{administrator}"', "template1")
    url = postgres.url(user=administrator)
    assert psql(postgres, "deploy/postgres/gate-roles.sql", url, dict.fromkeys(PASSWORDS, "it's the first")) == []
    assert psql(postgres, "deploy/postgres/gate-roles.sql", url) == []

    for role in ["shop_owner", "shop_reader", "shop_writer"]:
        postgres.new_role(role)
    postgres.sql("CREATE DATABASE shop OWNER shop_owner")
    postgres.sql((ROOT / "crates/cli/demo/shop.sql").read_text(), "shop", "shop_owner")
    owner, shop = postgres.url("countersign", "countersign_owner"), postgres.url("shop", "shop_owner")
    with new_deployment() as deployment:
        deployment.env |= {STORE: owner, TARGET: shop}
        for _ in range(2):
            deployment.run("migrate")
            assert psql(postgres, "deploy/postgres/gate-grants.sql", owner) == []
            assert psql(postgres, "deploy/postgres/target-grants.sql", shop) == []
        deployment.env[TARGET] = postgres.url("shop", "shop_writer")
        for service in SERVICES:
            deployment.env[STORE] = postgres.url("countersign", f"countersign_{service}")
            deployment.run("check")
            assert not may_create(postgres, service)
        deployment.env[STORE] = postgres.url("countersign", "countersign_sweeper")
        deployment.run("sweep")
    with pytest.raises(psycopg.OperationalError, match="permission denied for database"):
        postgres.sql("SELECT", "countersign", "shop_writer")


def test_a_public_schema_that_stays_open_is_reported(postgres):
    """On Postgres 14 anyone may create in it, and it belongs to a superuser."""
    url = postgres.url(user=postgres.new_role(options="CREATEROLE CREATEDB"))
    for _ in range(2):
        warnings = psql(postgres, "deploy/postgres/gate-roles.sql", url)
        assert len(warnings) == may_create(postgres, "prepare") == is_14(postgres)
    assert psql(postgres, "deploy/postgres/gate-roles.sql", postgres.url()) == []
    assert (may_create(postgres, "owner"), may_create(postgres, "prepare")) == (True, False)
    assert psql(postgres, "deploy/postgres/gate-roles.sql", url) == []


def test_a_missing_password_changes_nothing(postgres):
    passwords = {name: value for name, value in PASSWORDS.items() if name != "SWEEPER_PASSWORD"}
    refused = attempt(postgres, "deploy/postgres/gate-roles.sql", postgres.url(), passwords)
    assert refused.returncode != 0
    assert "SWEEPER_PASSWORD" in refused.stderr
    assert postgres.sql("SELECT to_regrole('countersign_owner')") == [(None,)]
