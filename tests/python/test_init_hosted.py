"""`countersign init` on databases with platform schemas, migration tools, triggers, extensions and policies."""

import pytest
import tomllib

from database_servers import provided, running_postgres
from deployment import STORE, new_deployment

PLATFORM_TABLES = ["auth.users", "auth.sessions", "storage.objects", "vault.secrets"]
MIGRATION_TABLES = [
    "_prisma_migrations",
    "_sqlx_migrations",
    "alembic_version",
    "ar_internal_metadata",
    "django_migrations",
    "flyway_schema_history",
    "knex_migrations",
    "knex_migrations_lock",
    "schema_migrations",
]
HOSTED = "CREATE SCHEMA auth; CREATE SCHEMA storage; CREATE SCHEMA vault;" + "".join(
    f"CREATE TABLE {table} (id int PRIMARY KEY, name text);"
    for table in [*PLATFORM_TABLES, *MIGRATION_TABLES, "bird_migrations", "users"]
)


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def deployment():
    with new_deployment() as deployment:
        deployment.config.unlink()
        yield deployment


def init(deployment, server, sql, *options):
    """The tools that it declares, and all that it says in the file and on the terminal."""
    url = server.url(server.new_database(sql))
    done = deployment.attempt("init", url, *options)
    assert done.returncode == 0, done.stderr
    deployment.env |= {"COUNTERSIGN_PROVIDER_DB_URL": url, STORE: url}
    text = deployment.config.read_text()
    return tomllib.loads(text)["tools"], text + done.stdout + done.stderr


def test_platform_schemas_and_migration_tables_are_left_out_and_named(deployment, postgres):
    tools, said = init(deployment, postgres, HOSTED)
    assert {tool["table"] for tool in tools.values()} == {"public.users", "public.bird_migrations"}
    assert [name for name in ["auth", "storage", "vault", *MIGRATION_TABLES] if name not in said] == []


def test_they_are_offered_when_asked_for(deployment, postgres):
    tools, _ = init(deployment, postgres, HOSTED, "--tables", "auth.users,schema_migrations")
    assert {tool["table"] for tool in tools.values()} == {"auth.users", "public.schema_migrations"}


def test_a_bare_name_does_not_ask_for_the_platform_s_table_too(deployment, postgres):
    tools, _ = init(deployment, postgres, HOSTED, "--tables", "users")
    assert {tool["table"] for tool in tools.values()} == {"public.users"}


def film_with(function, body=None, events="INSERT OR UPDATE"):
    return f"""
        CREATE EXTENSION moddatetime;
        CREATE TABLE film (id serial PRIMARY KEY, title text, email text, last_update timestamp, search tsvector);
        CREATE FUNCTION mine() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body or ""} RETURN NEW; END $$;
        CREATE TRIGGER mine BEFORE {events} ON film FOR EACH ROW EXECUTE FUNCTION {function};
    """


@pytest.mark.parametrize(
    ("sql", "column", "operations"),
    [
        (film_with("mine()", "NEW.last_update = CURRENT_TIMESTAMP;", "UPDATE"), "last_update", ["update"]),
        (film_with("mine()", 'new."last_update" := now();'), "last_update", ["insert", "update"]),
        (film_with("moddatetime(last_update)", events="UPDATE"), "last_update", ["update"]),
        (film_with("tsvector_update_trigger(search, 'pg_catalog.english', title)"), "search", ["insert", "update"]),
        (film_with("mine()", "NEW.search := to_tsvector('english', NEW.title);"), "search", ["insert", "update"]),
    ],
    ids=["pagila", "quoted", "moddatetime", "tsvector_update_trigger", "to_tsvector"],
)
def test_a_column_that_a_trigger_owns_is_not_offered(deployment, postgres, sql, column, operations):
    tools, _ = init(deployment, postgres, sql)
    for operation in operations:
        offered = tools[f"film.{operation}"]["columns"]
        assert column not in offered
        assert {"title", "email"} <= set(offered)
    assert "last_update" in tools["film.select"]["columns"]


@pytest.mark.parametrize(
    "sql",
    [
        film_with("mine()", "NEW.email = lower(NEW.email);"),
        film_with("mine()", "NEW.email := coalesce(NEW.email, 'none');"),
        film_with("mine()", "IF NEW.email IS NULL THEN NEW.email := 'none'; END IF;"),
        film_with("mine()", "IF NEW.email = 'root' THEN RAISE 'no'; END IF;"),
        film_with("mine()", "-- NEW.email := 'none';\n"),
        film_with("mine()", "NEW.email := 'none';") + "ALTER TABLE film DISABLE TRIGGER mine",
    ],
    ids=["normalises", "coalesces", "fills when null", "compares", "commented out", "disabled"],
)
def test_a_column_that_a_trigger_does_not_own_is_offered(deployment, postgres, sql):
    tools, _ = init(deployment, postgres, sql)
    assert "email" in tools["film.insert"]["columns"]
    assert "email" in tools["film.update"]["columns"]


def test_vectors_are_left_out_of_reads_and_extensions_tables_altogether(deployment):
    sql = """
        CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions; CREATE EXTENSION postgis;
        CREATE TABLE note (id serial PRIMARY KEY, body text, place geometry, embedding extensions.vector(768));
    """
    with running_postgres(provided("POSTGRES_WITH_EXTENSIONS")) as server:
        tools, said = init(deployment, server, sql)
    assert {tool["table"] for tool in tools.values()} == {"public.note"}
    assert tools["note.select"]["columns"] == ["id", "body", "place"]
    assert "embedding" in said


def test_init_and_check_name_the_policies(deployment, postgres):
    sql = """
        CREATE TABLE note (id serial PRIMARY KEY, tenant_id text, body text);
        ALTER TABLE note ENABLE ROW LEVEL SECURITY;
        CREATE POLICY tenant_isolation ON note USING (tenant_id = current_setting('app.tenant_id', true));
        CREATE POLICY only_drafts ON note AS RESTRICTIVE FOR UPDATE USING (body LIKE 'draft%');
    """
    _, said = init(deployment, postgres, sql)
    deployment.run("migrate")
    checked = deployment.attempt("check")
    assert checked.returncode == 0, checked.stderr
    for policy in ["tenant_isolation", "only_drafts"]:
        assert policy in said
        assert policy in checked.stdout + checked.stderr
