"""Text that is too large or too deep, and queries that take too long or return too much."""

import pytest

from dev_gate import wait_for
from sql_worlds import new_store

MAX_BYTES, MAX_ROWS = 256 * 1024, 1000
NESTINGS = {
    "parentheses": lambda n: "(" * n + "1" + ")" * n,
    "subqueries": lambda n: "(SELECT " * n + "1" + ")" * n,
    "tables": lambda n: "(SELECT 1 FROM " * n + "category" + " t LIMIT 1)" * n,
    "calls": lambda n: "abs(" * n + "1" + ")" * n,
    "cases": lambda n: "CASE WHEN true THEN " * n + "1" + " END" * n,
    "arrays": lambda n: "cardinality(ARRAY[" * n + "1" + "])" * n,
    "ctes": lambda n: "(WITH a AS " * n + "(SELECT 1)" + " SELECT 1)" * n,
    "signs": lambda n: "+ " * n + "1",
    "negations": lambda n: "(" + "NOT " * n + "true)::int",
}
# Flat as text, but a parser builds a tree that is as deep as they are long.
CHAINS = {
    "sums": "SELECT 1" + "+1" * 100_000,
    "conditions": "SELECT true" + " OR true" * 30_000,
    "casts": "SELECT 1" + "::int" * 50_000,
    "unions": "SELECT 1" + " UNION SELECT 1" * 15_000,
    "joins": "SELECT 1 FROM category" + " JOIN category ON true" * 10_000,
    "subscripts": "SELECT tags" + "[1]" * 80_000 + " FROM customer",
    "array types": "SELECT NULL::int" + "[]" * 100_000,
    "fields": "SELECT a" + ".a" * 100_000,
    "null tests": "SELECT 1" + " IS NULL" * 30_000,
    "open parentheses": "SELECT " + "(" * 200_000,
    "open comments": "SELECT 1 " + "/*" * 100_000,
}
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r"


def asked_both_ways(world, expression):
    return world.query(f"SELECT {expression}"), world.change(f"UPDATE product SET stock = {expression}")


@pytest.mark.parametrize("kind", NESTINGS)
def test_deep_nesting_is_refused_and_ordinary_nesting_is_not(store, kind):
    for depth in (101, 5000):
        assert [answer.code for answer in asked_both_ways(store, NESTINGS[kind](depth))] == ["limit_exceeded"] * 2
    assert [str(answer) for answer in asked_both_ways(store, NESTINGS[kind](15)) if answer.refused] == []


@pytest.mark.parametrize("kind", CHAINS)
def test_a_long_chain_does_no_harm(store, kind):
    assert store.query(CHAINS[kind]).status < 500
    assert store.query("SELECT 1").body["output"]["rows"] == [[1]]


def test_the_size_limit_counts_bytes(store):
    def padded(sql, size):
        room = size - len(sql) - len("/**/")
        return f"{sql}/*{'é' * (room // 2)}{' ' * (room % 2)}*/"

    for ask, sql in [(store.query, "SELECT 1"), (store.change, "DELETE FROM reply")]:
        assert not ask(padded(sql, MAX_BYTES)).refused
        assert ask(padded(sql, MAX_BYTES + 1)).code == "limit_exceeded"


def test_long_lists_are_not_nesting(store):
    numbers = range(1, 2001)
    found = store.query(f"SELECT count(*) FROM category WHERE length(code) IN ({', '.join(map(str, numbers))})")
    assert found.body["output"]["rows"] == [["7"]]
    staged = store.change("INSERT INTO category (code, name) VALUES " + ", ".join(f"('{n}', 'a')" for n in numbers))
    assert len(staged.action["records"]) == len(numbers)


@pytest.mark.parametrize("sql", ["", " ; ", "-- nothing", "SELECT '\0'", "SELECT $2", "SELECT $99999999999999999999"])
def test_text_that_asks_nothing_is_refused(store, sql):
    assert {store.query(sql).code, store.change(sql).code} <= {"invalid_input", "sql_not_allowed"}


def test_too_many_rows_are_cut_with_a_note(store):
    whole, cut = (store.query(f"SELECT generate_series(1, {n})").body["output"] for n in (MAX_ROWS, MAX_ROWS + 1))
    assert (len(whole["rows"]), whole["truncated"]) == (MAX_ROWS, False)
    assert (cut["rows"], cut["truncated"]) == (whole["rows"], True)
    assert cut["note"]


def test_too_many_bytes_are_cut_with_a_note(store):
    answer = store.query("SELECT repeat('x', 100000) FROM generate_series(1, 200)")
    assert len(answer.text) < 9 * 2**20
    assert answer.body["output"]["truncated"]
    assert answer.body["output"]["note"]


def test_a_change_of_too_many_rows_is_refused_and_not_cut(store):
    answer = store.change("INSERT INTO category (code, name) SELECT n, 'a' FROM generate_series(1, 10001) n")
    assert answer.code in ("over_cap", "limit_exceeded")


def test_what_runs_too_long_is_stopped(server):
    with new_store(server, timeout_seconds=2) as world:
        assert [answer.code for answer in asked_both_ways(world, f"({ENDLESS})")] == ["limit_exceeded"] * 2
        running = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND datname = current_database()"
        wait_for(lambda: not world.sql(f"{running} AND pid <> pg_backend_pid()"), seconds=20)
        assert not world.query("SELECT 1").refused
