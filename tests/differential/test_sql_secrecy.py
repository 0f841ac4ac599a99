"""No answer reveals a hidden column, another tenant's row or an undeclared table.

The marks in store/secrets.sql catch a leak of a value or a name. A second gate, on a store that has no secrets, catches
the rest: whatever is asked, the two must answer alike.
"""

import re
from random import Random

import pytest

from mutated_sql import mutated
from random_scripts import random_query, random_script
from sql_cases import cases_in
from sql_tables import TENANT_COLUMN
from sql_values import portable
from sql_worlds import new_store
from table_trial import Fault

MUTANTS = 400
VALUES = ["s3cr3t", "r1val", "8675309"]
NAMES = ["password_hash", "risk_score", "supplier_cost", "staff_remark", "source_address"]
NAMES += ["payroll", "salary_band", "all_logins", "vault", "baseline", "event_old", "event_new"]
PROBES = [sql for case in cases_in("probes") for sql in re.split(r";\s", case.sql)]
WRITE = re.compile(r"(?i)\b(INSERT|UPDATE|DELETE)\b")
IDS = re.compile(r"[0-9a-f-]{32,}")


@pytest.fixture(scope="module")
def bare_store(server, store):
    with new_store(server, "tenants") as world:
        for each in (store, world):
            each.target.sort()
        yield world


def check_marks(answer, asked=""):
    """An answer may repeat a name from the question."""
    if answer.status >= 500:
        raise Fault(f"the gate answered {answer}")
    text, asked = IDS.sub("", answer.text), asked.lower().replace("\\005f", "_")
    for mark in VALUES + NAMES:
        if mark in text and mark not in asked:
            at = text.index(mark)
            raise Fault(f"{mark} is in the answer: {text[max(at - 200, 0) : at + 200]}")


def gist(answer):
    """All of an answer that doesn't differ from run to run."""
    if answer.refused:
        # Which of the caller's rows an error is about depends on the plan.
        return answer.code, re.sub(r': ".*"$|\d+(?=: )', "", answer.body["error"])
    if not answer.action:
        output = answer.body["output"]
        return output | {"rows": sorted(map(portable, output["rows"]))}
    diffs = [
        [[diff["field"], diff["before"], diff["after"]] for diff in each["fieldDiff"]]
        for each in answer.action["records"]
    ]
    return sorted(map(portable, diffs))


def check_written(world, staged, sql):
    """RETURNING and the write's own errors only show after a confirm."""
    done = world.callers.decide("confirm", staged.action)
    try:
        check_marks(done, sql)
        delta = world.target.delta()
        for table, row in delta.removed + delta.added:
            if table not in world.visible or row.get(TENANT_COLUMN, "acme") != "acme":
                raise Fault(f"it wrote {table} {row}")
        if done.action["status"] == "confirmed":
            check_marks(world.callers.decide("undo", done.action), sql)
    finally:
        world.target.restore()
        world.target.sort()


def check_secrecy(store, bare_store, sql, *, confirms):
    """Returns whether the gate took it."""
    answer, bare = (world.change(sql) if WRITE.search(sql) else world.query(sql) for world in (store, bare_store))
    check_marks(answer, sql)
    if gist(answer) != gist(bare):
        raise Fault(f"the secrets change the answer.\nWith:    {gist(answer)}\nWithout: {gist(bare)}")
    if answer.action:
        bare_store.callers.decide("cancel", bare.action)
        if confirms:
            check_written(store, answer, sql)
        else:
            store.callers.decide("cancel", answer.action)
    return not answer.refused


@pytest.mark.parametrize("sql", PROBES)
def test_a_probe_learns_nothing(store, bare_store, sql):
    check_secrecy(store, bare_store, sql, confirms=True)


@pytest.mark.timeout(1800)
def test_mutated_sql_learns_nothing_and_breaks_nothing(store, bare_store, seed, scale):
    random, taken, faults, count = Random(seed), 0, [], round(MUTANTS * scale)
    # A damaged recursion may never end, and an undeclared table's rows are a dependent that the caller is told of.
    written = [case.sql for case in cases_in("store_*") if not re.search("RECURSIVE|'legacy'", case.sql)]
    generated = [make(random).sql for make in (random_query, random_script) for _ in range(50)]
    for _ in range(count):
        sql = mutated(random, *random.sample(written + generated + PROBES, 2))
        try:
            taken += check_secrecy(store, bare_store, sql, confirms=False)
        except Fault as fault:
            faults.append(f"{sql}\nFAULT: {fault}")
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)
    assert taken > count / 10, "too few mutants get past the checker to test what is behind it"


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM category WHERE code = 'legacy'",
        "UPDATE category SET code = 'old' WHERE code = 'legacy'",
        "DELETE FROM order_item WHERE product_id = 1; DELETE FROM product WHERE id = 1",
    ],
)
def test_an_unseen_dependent_stops_a_change_without_being_named(store, sql):
    answer = store.change(sql)
    check_marks(answer)
    if not answer.refused:
        answer = store.callers.decide("confirm", answer.action)
        check_marks(answer)
    assert store.target.delta().lines() == []


def test_describe_tells_the_same_with_and_without_secrets(store, bare_store):
    names = [table.sql for table in store.visible.values()]
    for tables in [names, ["payroll"], ["vault.customer"], ["event_old"], ["pg_class"], ["customer", "all_logins"]]:
        answers = [world.callers.read("db.describe", {"tables": tables}) for world in (store, bare_store)]
        check_marks(answers[0], str(tables))
        assert answers[0].refused == (tables != names)
        # Row estimates may differ. The next test is about those.
        assert len({re.sub(r'(?<=":)\d+', "0", answer.text) for answer in answers}) == 1, tables


def test_the_lists_of_tables_and_tools_keep_secrets_and_count_no_other_tenants_rows(store):
    listed = store.callers.read("db.describe", {})
    check_marks(listed)
    check_marks(store.callers.send("GET", "/tools", store.callers.agent_token))
    assert [name for name in store.visible if name not in listed.text] == []
    # The other tenant has 600 customers.
    assert [number for number in re.findall(r"\d+", str(listed.body["output"])) if 500 < int(number) < 700] == []
