"""The gate behind a pooler, and with roles that are no superusers."""

from contextlib import ExitStack
from decimal import Decimal

import psycopg
import pytest

from database_servers import provided, running_pgbouncer, running_postgres
from deployment import SHOP, STORE, TARGET, new_deployment

# PgBouncer itself sets the five that are left out, anew for each client.
SESSION_STATE = """
    SELECT 'setting ' || name FROM pg_settings WHERE source = 'session'
        AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone', 'standard_conforming_strings')
    UNION ALL SELECT 'role ' || current_user WHERE current_user <> session_user
    UNION ALL SELECT 'lock ' || objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT 'statement ' || name FROM pg_prepared_statements WHERE name NOT LIKE 'PGBOUNCER%'
    UNION ALL SELECT 'cursor ' || name FROM pg_cursors WHERE name <> ''
    UNION ALL SELECT 'channel ' || pg_listening_channels()
    UNION ALL SELECT 'table ' || relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
"""


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def shop(postgres):
    return postgres.new_database(SHOP)


@pytest.fixture
def store(postgres):
    return postgres.new_database()


@pytest.fixture
def deployment(postgres, shop, store):
    with new_deployment() as deployment:
        deployment.env |= {TARGET: postgres.url(shop), STORE: postgres.url(store)}
        yield deployment


def start_pooler(postgres, kind):
    if kind == "installed":
        return running_pgbouncer(postgres)
    return running_pgbouncer(postgres, provided("PGBOUNCER_PREPARED"), max_prepared_statements=kind)


def left_in_pool(postgres, pooler, database):
    """Holds a transaction on each of the pool's connections at once, and so sees them all."""
    backends = f"SELECT pid FROM pg_stat_activity WHERE datname = '{database}' AND backend_type = 'client backend'"
    unseen, state = {pid for (pid,) in postgres.sql(backends)}, []
    assert unseen
    with ExitStack() as held:
        while unseen:
            client = held.enter_context(psycopg.connect(pooler.url(database)))
            unseen -= set(client.execute("SELECT pg_backend_pid()").fetchone())
            state += client.execute(SESSION_STATE).fetchall()
    return state


def assert_writes(deployment, postgres, shop):
    deployment.run("check")
    deployment.create_and_reprice()
    assert postgres.sql("SELECT name, price FROM products", shop) == [("Kettle", Decimal("12.50"))]


@pytest.mark.parametrize("kind", ["installed", 0, 200])
def test_a_target_works_behind_a_transaction_pooler(deployment, postgres, shop, kind):
    with start_pooler(postgres, kind) as pooler:
        deployment.env[TARGET] = pooler.url(shop)
        deployment.run("init", pooler.url(shop), "--config", "first.toml")
        deployment.run("migrate")
        assert_writes(deployment, postgres, shop)
        assert left_in_pool(postgres, pooler, shop) == []


def test_a_pooler_is_not_sent_the_url_s_schema_as_a_startup_parameter(deployment, postgres, shop):
    postgres.sql("CREATE SCHEMA sales; ALTER TABLE products SET SCHEMA sales", shop)
    with start_pooler(postgres, "installed") as pooler:
        deployment.env[TARGET] = f"{pooler.url(shop)}?schema=sales&pgbouncer=true"
        deployment.run("migrate")
        deployment.create_and_reprice()
        assert left_in_pool(postgres, pooler, shop) == []
    assert postgres.sql("SELECT name FROM sales.products", shop) == [("Kettle",)]


def test_the_store_works_behind_a_pooler_that_keeps_prepared_statements(deployment, postgres, shop, store):
    with start_pooler(postgres, 200) as pooler:
        deployment.env[STORE] = pooler.url(store)
        for _ in range(2):
            deployment.run("migrate")
            assert left_in_pool(postgres, pooler, store) == []
        assert_writes(deployment, postgres, shop)
        assert left_in_pool(postgres, pooler, store) == []


def test_check_says_what_the_store_needs_of_a_pooler(deployment, postgres, store):
    deployment.run("migrate")
    with start_pooler(postgres, 0) as pooler:
        deployment.env[STORE] = pooler.url(store)
        # The second run meets whatever the first left behind.
        for _ in range(2):
            assert "max_prepared_statements" in deployment.refusal("check")


@pytest.fixture
def writer(deployment, postgres, shop):
    """The provider's role, which may write products but create nothing. Its name needs quotes."""
    role = postgres.new_role(f"Writer-{shop}")
    postgres.sql(f'GRANT SELECT, INSERT, UPDATE ON products TO "{role}"', shop)
    deployment.env[TARGET] = postgres.url(shop, role)
    return role


def test_the_advice_for_a_role_that_cant_create_the_schema_works(deployment, postgres, shop, writer):
    for command in ["migrate", "check"]:
        assert "countersign migrate --print-receipts-sql" in deployment.refusal(command)

    sql = deployment.run("migrate", "--print-receipts-sql")
    assert postgres.sql("SELECT to_regnamespace('countersign')", shop) == [(None,)]
    administrator = postgres.new_role()
    postgres.sql(f"ALTER DATABASE {shop} OWNER TO {administrator}")
    for _ in range(2):
        postgres.sql(sql, shop, administrator)

    deployment.run("migrate")
    assert_writes(deployment, postgres, shop)


def test_the_receipts_sql_is_printed_without_the_store(deployment, writer):
    del deployment.env[STORE]
    assert writer in deployment.run("migrate", "--print-receipts-sql")


GRANTS = {
    "USAGE": "USAGE ON SCHEMA countersign",
    "SELECT": "SELECT ON countersign.receipts",
    "INSERT": "INSERT ON countersign.receipts",
    # As narrow as in deploy/postgres/target-grants.sql.
    "UPDATE": "UPDATE (receipt) ON countersign.receipts",
}


@pytest.mark.parametrize("missing", GRANTS)
def test_check_names_a_missing_grant_on_receipts(deployment, postgres, shop, writer, missing):
    deployment.env[TARGET] = postgres.url(shop)
    deployment.run("migrate")
    deployment.env[TARGET] = postgres.url(shop, writer)
    for privilege in GRANTS.keys() - {missing}:
        postgres.sql(f'GRANT {GRANTS[privilege]} TO "{writer}"', shop)
    complaint = deployment.refusal("check")
    assert missing in complaint
    assert "countersign" in complaint

    postgres.sql(f'GRANT {GRANTS[missing]} TO "{writer}"', shop)
    deployment.run("check")
