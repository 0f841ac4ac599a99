"""Random scripts and queries on the store, against plain Postgres."""

from collections import Counter
from random import Random

import pytest

from random_scripts import random_query, random_script
from sql_trial import Refusal, run_plain, try_change, try_query
from sql_worlds import INSERT_ONLY
from table_trial import Fault

SCRIPTS, QUERIES = 120, 100
# Of the scripts that plain Postgres takes; and of all, lest the generator go bad.
FLOOR, FLOOR_OF_ALL = 0.95, 0.35


def expect_no_write(world, case, error):
    """What a BEFORE trigger could put right is left to the write, so the refusal may come that late."""
    answer = world.change(**case.input)
    if not answer.refused:
        answer = world.callers.decide("confirm", answer.action)
        written = world.target.delta()
        world.target.restore(written)
        if written.lines() or answer.refused or answer.action["status"] != "failed":
            raise Fault(f"Postgres says {error}, but the gate {answer}")
    elif answer.status >= 500:
        raise Fault(f"the gate answered {answer}")


def verdict_on(world, case):
    plain = run_plain(world, case)
    if plain.error:
        expect_no_write(world, case, plain.error)
        return "rightly refused"
    if not plain.delta.lines():
        expected = "no_change"
    elif any(table == INSERT_ONLY for table, _ in plain.delta.removed):
        expected = "has_dependents"
    else:
        try_change(world, case, plain)
        return "accepted"
    answer = world.change(**case.input)
    if answer.code != expected:
        raise Refusal(answer) if answer.refused else Fault(f"expected {expected}, but got {answer.action['records']}")
    return expected


@pytest.mark.timeout(1800)
def test_scripts_leave_the_tables_of_plain_postgres_and_undo_restores_them(store, seed, scale):
    random, verdicts, faults = Random(seed), Counter(), []
    for case in [random_script(random) for _ in range(round(SCRIPTS * scale))]:
        try:
            verdicts[verdict_on(store, case)] += 1
        except Fault as fault:
            # The gate may decline to work a script out, but not claim that it has a fault.
            if isinstance(fault, Refusal) and fault.answer.code == "sql_not_allowed":
                verdicts["needlessly refused"] += 1
                print(f"{case.sql}\n{fault}\n")
            else:
                faults.append(f"{case.sql}\nFAULT: {fault}")

    print(f"Seed {seed}: {dict(verdicts)}")
    accepted = verdicts["accepted"]
    if accepted < FLOOR * (accepted + verdicts["needlessly refused"]) or accepted < FLOOR_OF_ALL * verdicts.total():
        faults.append(f"Too few scripts were accepted: {dict(verdicts)}")
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)


def test_queries_give_the_rows_of_plain_postgres(store, seed, scale):
    random = Random(seed)
    for case in [random_query(random) for _ in range(round(QUERIES * scale))]:
        try:
            try_query(store, case)
        except Fault as fault:
            pytest.fail(f"{case.sql}\nFAULT: {fault}", pytrace=False)
