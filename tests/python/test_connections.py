"""Database URLs. libpq is asked about each one that it can read, so that the tests can't be wrong about it."""

import os
from contextlib import ExitStack
from decimal import Decimal
from unittest import mock
from urllib.parse import quote

import pytest
from psycopg import pq

from database_servers import (
    PASSWORD,
    URL_PASSWORD,
    closed_port,
    make_certificate,
    running_postgres,
    running_standby,
)
from deployment import SHOP, STORE, TARGET, new_deployment
from dev_gate import gate_folder

RULES = [
    "hostssl all client 127.0.0.1/32 cert",
    "hostnossl all client,encrypted 127.0.0.1/32 reject",
    "hostssl all plain 127.0.0.1/32 reject",
    "host all trusted 127.0.0.1/32 trust",
    "host all cleartext 127.0.0.1/32 password",
    "host all local 127.0.0.1/32 reject",
]


@pytest.fixture(scope="module")
def certificates():
    with gate_folder() as folder:
        make_certificate(folder, "authority")
        make_certificate(folder, "stranger")
        make_certificate(folder, "server", "authority", "IP:127.0.0.1")
        make_certificate(folder, "misnamed", "authority", "DNS:db.invalid")
        # As Postgres's manual makes one: it is its own authority, and has only a common name.
        make_certificate(folder, "127.0.0.1")
        make_certificate(folder, "client", "authority")
        yield folder


def open_shop(server):
    """The database `shop` is both a target and a store."""
    server.new_role("app")
    for role in ["client", "encrypted", "plain", "trusted", "cleartext", "local"]:
        server.new_role(role, "IN ROLE app")
    server.sql("CREATE ROLE curious LOGIN PASSWORD 'why?hunter2=#' IN ROLE app")
    server.sql("CREATE DATABASE shop OWNER app")
    server.sql(SHOP, "shop", "app")
    with new_deployment() as deployment:
        deployment.env |= dict.fromkeys([TARGET, STORE], server.url("shop", "app"))
        deployment.run("migrate")
    return server


@pytest.fixture(scope="module")
def servers(certificates):
    with ExitStack() as running:

        def start(**options):
            return open_shop(running.enter_context(running_postgres(**options)))

        authority = certificates / "authority.pem"
        main = start(rules=RULES, certificate=certificates / "server.pem", authority=authority)
        yield {
            "main": main,
            "misnamed": start(certificate=certificates / "misnamed.pem", authority=authority),
            "self_signed": start(certificate=certificates / "127.0.0.1.pem", authority=authority),
            "no_tls": start(),
            "standby": running.enter_context(running_standby(main)),
        }


@pytest.fixture(scope="module")
def fill(servers, certificates):
    """Fills in the placeholders of the cases below."""
    main = servers["main"]
    with closed_port() as dead:
        values = {name: f"127.0.0.1:{server.port}" for name, server in servers.items()}
        values |= {role: f"postgres://{role}:{URL_PASSWORD}" for role in ["app", "encrypted", "plain", "local"]}
        values |= {"dead": f"127.0.0.1:{dead}", "dead_port": dead, "port": main.port, "url": main.url("shop", "app")}
        values |= {"socket": main.home, "escaped_socket": quote(str(main.home), safe="")}
        values |= {"password": PASSWORD, "url_password": URL_PASSWORD, "certificates": certificates}
        values |= {name: certificates / f"{name}.pem" for name in ["authority", "stranger"]}
        yield lambda text: text.format(**values)


@pytest.fixture
def deployment(fill):
    with new_deployment() as deployment:
        # Should a URL's port be lost, the default must not lead to a server of the machine's.
        deployment.env |= {TARGET: fill("{url}"), "PGPORT": fill("{dead_port}")}
        yield deployment


@pytest.fixture(params=[TARGET, STORE], ids=["target", "store"])
def variable(request):
    return request.param


@pytest.fixture
def use(deployment, fill):
    """Sets a variable to a URL. Words such as NAME=value in front of it set others, as in a shell."""

    def use(variable, case):
        while (name := case.partition("=")[0]).replace("_", "").isalpha() and name.isupper():
            value, _, case = case.partition("=")[2].partition(" ")
            deployment.env[name] = fill(value)
        deployment.env[variable] = fill(case)

    return use


def libpq_connects(deployment, variable):
    with mock.patch.dict(os.environ, deployment.env, clear=True):
        connection = pq.PGconn.connect(deployment.env[variable].encode())
    connected = connection.status == pq.ConnStatus.OK
    connection.finish()
    return connected


CONNECT = [
    "{url}",
    "postgresql://app:{url_password}@{main}/shop",
    "postgres://curious:why?hunter2=#@{main}/shop",
    "postgres://{main}/postgres?dbname=shop&user=app&password={url_password}",
    "{url}?application_name=mine&connect_timeout=10&keepalives=1&gssencmode=disable",
    "host=127.0.0.1 port={port} dbname=shop user=app password={password}",
    "host = '127.0.0.1'  port={port} dbname='shop' user=app password='{password}' application_name='it\\'s mine'",
    # The role `local` may use only the socket.
    "postgres:///shop?host={socket}&port={port}&user=local&password={url_password}",
    "{local}@/shop?host={socket}&port={port}",
    "{local}@{escaped_socket}:{port}/shop",
    "{local}@/shop?host={socket}&port={port}&sslmode=require",
    "PGPASSWORD={password} postgres://app@{main}/shop",
    "PGPASSWORD=wrong {url}",
    "PGHOST=127.0.0.1 PGPORT={port} PGUSER=app PGPASSWORD={password} postgres:///shop",
    # `encrypted` may connect only with TLS, and `plain` only without.
    "{encrypted}@{main}/shop",
    "{app}@{no_tls}/shop?sslmode=prefer",
    "{plain}@{main}/shop?sslmode=disable",
    "{plain}@{main}/shop?sslmode=allow",
    "{encrypted}@{main}/shop?sslmode=allow",
    "{app}@{self_signed}/shop?sslmode=require",
    "{app}@{self_signed}/shop?sslmode=require&sslrootcert={certificates}/127.0.0.1.pem",
    "{encrypted}@{main}/shop?sslmode=require",
    "{app}@{misnamed}/shop?sslmode=require",
    "{app}@{misnamed}/shop?sslmode=require&sslrootcert={authority}",
    "{app}@{misnamed}/shop?sslmode=verify-ca&sslrootcert={authority}",
    "{encrypted}@{main}/shop?sslmode=verify-full&sslrootcert={authority}",
    "PGSSLMODE=verify-full PGSSLROOTCERT={authority} {encrypted}@{main}/shop",
    "SSL_CERT_FILE={authority} {encrypted}@{main}/shop?sslrootcert=system",
    "SSL_CERT_FILE={authority} {encrypted}@{main}/shop?sslrootcert=system&sslmode=verify-full",
    "postgres://client@{main}/shop?sslmode=require&sslcert={certificates}/client.pem&sslkey={certificates}/client.key",
    "{url}?channel_binding=prefer",
    "{url}?channel_binding=disable",
]

CONNECT_TO_A_TARGET = [
    "{url}?keepalives_idle=30",
    "{app}@{dead},{main}/shop",
    "{app}@/shop?host=127.0.0.1,127.0.0.1&port={dead_port},{port}",
    "{app}@{standby},{main}/shop?target_session_attrs=read-write",
    "{app}@{dead},{standby},{main}/shop?target_session_attrs=primary",
    "{url}?sslmode=require&channel_binding=require",
    "{url}?sslmode=verify-full&sslrootcert={authority}&channel_binding=require",
]

FAIL = [
    "postgres://app:hunter2@{main}/shop",
    "{app}@{dead}/shop",
    "{encrypted}@{main}/shop?sslmode=disable",
    "{plain}@{main}/shop?sslmode=require",
    "{app}@{no_tls}/shop?sslmode=require",
    "PGSSLMODE=require {app}@{no_tls}/shop",
    "{url}?sslmode=require&sslrootcert={stranger}",
    "{url}?sslmode=verify-ca&sslrootcert={stranger}",
    "{url}?sslmode=verify-full&sslrootcert={stranger}",
    # A URL's authority replaces the system's, and doesn't add to them.
    "SSL_CERT_FILE={authority} {url}?sslmode=verify-full&sslrootcert={stranger}",
    "{url}?sslmode=verify-full&sslrootcert={certificates}/missing.pem",
    "{app}@{misnamed}/shop?sslmode=verify-full&sslrootcert={authority}",
    "SSL_CERT_FILE={stranger} {url}?sslrootcert=system",
    "SSL_CERT_FILE={authority} {app}@{misnamed}/shop?sslrootcert=system",
    "SSL_CERT_FILE={authority} {app}@{no_tls}/shop?sslrootcert=system",
    "postgres://client@{main}/shop?sslmode=require",
    "{url}?sslmode=disable&channel_binding=require",
    "{app}@{no_tls}/shop?channel_binding=require",
    "postgres://trusted@{main}/shop?sslmode=require&channel_binding=require",
    "postgres://cleartext:{url_password}@{main}/shop?sslmode=require&channel_binding=require",
    "{app}@{standby}/shop?target_session_attrs=read-write",
    "{url}?target_session_attrs=standby",
    "{app}@{dead},{standby}/shop?target_session_attrs=read-write",
]


@pytest.mark.parametrize("case", CONNECT)
def test_what_libpq_connects_to_the_gate_does(deployment, use, variable, case):
    use(variable, case)
    assert libpq_connects(deployment, variable)
    checked = deployment.attempt("check")
    assert (checked.returncode, "warning" in checked.stderr) == (0, False), checked.stderr


@pytest.mark.parametrize("case", CONNECT_TO_A_TARGET)
def test_a_target_may_have_several_hosts_and_bind_its_channel(deployment, use, case):
    use(TARGET, case)
    assert libpq_connects(deployment, TARGET)
    deployment.run("check")


@pytest.mark.parametrize("case", FAIL)
def test_what_libpq_does_not_connect_to_the_gate_does_not(deployment, use, variable, case):
    use(variable, case)
    assert not libpq_connects(deployment, variable)
    deployment.refusal("check" if variable == TARGET else "migrate")


@pytest.mark.parametrize("place", [".pgpass", "PGPASSFILE", "passfile"])
def test_the_password_may_be_in_a_file(deployment, use, fill, variable, place):
    file = deployment.folder / place
    file.write_text(fill("# Mine\n*:*:other:*:wrong\n127.0.0.1:{port}:*:app:{password}\n*:*:*:*:wrong\n"))
    file.chmod(0o600)
    url = "postgres://app@{main}/shop"
    use(
        variable,
        {".pgpass": url, "PGPASSFILE": f"PGPASSFILE={file} {url}", "passfile": f"{url}?passfile={file}"}[place],
    )
    assert libpq_connects(deployment, variable)
    deployment.run("check")


@pytest.mark.parametrize(("authority", "connects"), [("authority", True), ("stranger", False)])
def test_require_verifies_with_the_root_certificate_in_the_home_folder(
    deployment, use, certificates, variable, authority, connects
):
    (deployment.folder / ".postgresql").mkdir()
    (deployment.folder / ".postgresql/root.crt").symlink_to(certificates / f"{authority}.pem")
    use(variable, "{url}?sslmode=require")
    assert libpq_connects(deployment, variable) == connects
    assert (deployment.attempt("check" if variable == TARGET else "migrate").returncode == 0) == connects


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("{url}?foo=1", "foo"),
        ("host=127.0.0.1 port={port} dbname=shop user=app password={password} foo=1", "foo"),
        ("postgres://app@{main}/shop?pasword={url_password}", "pasword"),
        ("{url}?gssencmode=require", "gssencmode"),
        ("{url}?service=shop", "service"),
        ("{url}?replication=database", "replication"),
        ("{url}?sslmode=require&sslcrl={authority}", "sslcrl"),
        ("{url}?sslmode=verify", "sslmode"),
        ("{url}?channel_binding=yes", "channel_binding"),
        ("{url}?target_session_attrs=writer", "target_session_attrs"),
        ("{url}?connect_timeout=soon", "connect_timeout"),
        ("SSL_CERT_FILE={authority} {url}?sslrootcert=system&sslmode=require", "sslrootcert"),
        ("SSL_CERT_FILE={authority} {url}?sslrootcert=system&sslmode=verify-ca", "sslrootcert"),
    ],
)
def test_what_cant_be_honoured_is_refused_by_name(deployment, use, variable, case, name):
    use(variable, case)
    assert name in deployment.refusal("check")


@pytest.mark.parametrize(
    ("case", "name"),
    [("{app}@{dead},{main}/shop", "host"), ("{url}?sslmode=require&channel_binding=require", "channel_binding")],
)
@pytest.mark.parametrize("command", ["check", "migrate", "sweep", "serve sweeper --listen 127.0.0.1:0"])
def test_the_store_refuses_by_name_what_only_a_target_can_do(deployment, use, command, case, name):
    use(STORE, case)
    assert name in deployment.refusal(*command.split())


def test_init_reads_urls_in_the_same_way(deployment, fill):
    assert "foo" in deployment.refusal("init", "--force", fill("{url}?foo=1"))
    deployment.run("init", "--force", fill("{app}@{dead},{main}/shop?channel_binding=require"), "--tables", "products")
    deployment.run("check")


@pytest.mark.parametrize(
    ("parameters", "schema", "mark"),
    [
        ("schema=sales&pgbouncer=true&connection_limit=5", "sales", None),
        ("schema=Sales%20EU", '"Sales EU"', None),
        ("options=-c%20search_path%3Dsales%20-capp.mark%3Dtwo%5C%20words", "sales", "two words"),
        ("options=--app.mark%3Dx&schema=sales", "sales", "x"),
    ],
)
def test_a_write_has_the_url_s_schema_and_options(deployment, servers, parameters, schema, mark):
    server = servers["no_tls"]
    marked = "ALTER TABLE products ADD mark text DEFAULT current_setting('app.mark', true)"
    shop = server.new_database(f"{SHOP}; CREATE SCHEMA {schema}; SET search_path = {schema}; {SHOP}; {marked}")
    deployment.env |= {TARGET: f"{server.url(shop)}?{parameters}", STORE: server.url(server.new_database())}
    deployment.run("migrate")
    deployment.create_and_reprice()
    assert server.sql(f"SELECT price, mark FROM {schema}.products", shop) == [(Decimal("12.50"), mark)]
    assert server.sql("SELECT * FROM public.products", shop) == []


def test_the_store_s_tables_go_in_the_url_s_schema(deployment, servers):
    server = servers["no_tls"]
    shop = server.new_database(f"{SHOP}; CREATE SCHEMA gate")
    deployment.env |= {TARGET: server.url(shop), STORE: f"{server.url(shop)}?schema=gate"}
    deployment.run("migrate")
    deployment.create_and_reprice()
    assert server.sql("SELECT count(*) FROM gate.ai_pending_actions", shop) == [(3,)]


def test_a_write_finds_the_primary_over_a_bound_channel(deployment, use, servers):
    tls = "sslrootcert=system&channel_binding=require"
    use(TARGET, "SSL_CERT_FILE={authority} {encrypted}@{dead},{main}/shop?target_session_attrs=read-write&" + tls)
    use(STORE, "{local}@/shop?host={socket}&port={port}")
    deployment.create_and_reprice()
    assert servers["main"].sql("SELECT price FROM products", "shop") == [(Decimal("12.50"),)]


def test_a_standby_serves_reads_but_is_no_write_url(deployment, use):
    use(TARGET, "{app}@{standby}/shop")
    assert "standby" in deployment.refusal("check")

    config = deployment.config.read_text()
    deployment.config.write_text(config.replace("url_env", 'read_url_env = "TEST_READ_URL"\nurl_env', 1))
    use(TARGET, "TEST_READ_URL={app}@{standby}/shop {url}")
    deployment.run("check")
