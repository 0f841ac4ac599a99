"""Runs one query or script through the gate and in plain Postgres, and judges the two."""

from dataclasses import dataclass

import psycopg

from sql_card import check_card
from sql_tables import Delta
from sql_values import portable, results_of
from table_trial import Fault


class Refusal(Fault):
    """The gate refused what plain Postgres takes."""

    def __init__(self, answer):
        super().__init__(f"refused: {answer}")
        self.answer = answer


@dataclass
class Plain:
    """What plain Postgres makes of a case."""

    error: psycopg.Error | None = None
    results: list | None = None
    delta: Delta | None = None


def run_plain(world, case, *, writes=True):
    connection = world.twin.connection
    try:
        with connection.transaction(force_rollback=True):
            results = results_of(connection, case.plain_sql)
            connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
            return Plain(None, results, world.twin.delta().through(world.visible) if writes else None)
    except psycopg.Error as error:
        return Plain(error)


def expect_equal(what, gate, plain):
    if gate != plain:
        only = [[each for each in one if each not in other][:4] for one, other in ((gate, plain), (plain, gate))]
        gate, plain = only if any(only) else (gate[:8], plain[:8])
        raise Fault(f"{what} differ.\nGate:     {gate}\nPostgres: {plain}")


def expect_refusal(world, case, answer, *, writes):
    """For a case that is marked as refused."""
    if answer.code not in case.refusals:
        raise Fault(f"expected {' or '.join(case.refusals)}, but got {answer}")
    # Plain Postgres would run most of what isn't allowed, and some of that outlives a rollback.
    if "sql_not_allowed" in case.refusals:
        return
    plain = run_plain(world, case, writes=writes)
    if answer.code == "no_change":
        assert (plain.error, plain.delta.lines()) == (None, []), "the case is marked wrongly"
    elif answer.code != "has_dependents":
        assert plain.error, "the case is marked wrongly"
        message = plain.error.diag.message_primary
        is_syntax = isinstance(plain.error, psycopg.errors.SyntaxError)
        if case.refusals == ["invalid_input"] and not is_syntax and message not in answer.body["error"]:
            raise Fault(f"Postgres says {message!r}, but the gate {answer}")


def try_query(world, case):
    answer = world.query(**case.input)
    if case.refusals:
        expect_refusal(world, case, answer, writes=False)
        return
    plain = run_plain(world, case, writes=False)
    assert not plain.error, f"the case is marked wrongly: {plain.error}"
    if answer.refused:
        raise Refusal(answer)
    [expected], output, order = plain.results, answer.body["output"], list if case.is_ordered else sorted
    expect_equal("the columns", output["columns"], expected.columns)
    expect_equal("the rows", *(order(map(portable, rows)) for rows in (output["rows"], expected.rows)))
    if output["truncated"]:
        raise Fault("a whole answer is marked as truncated")


def confirmed(world, staged):
    answer = staged if staged.refused else world.callers.decide("confirm", staged.action)
    if answer.refused or answer.action["status"] != "confirmed" or answer.action["failedRecords"]:
        raise Fault(f"it wasn't written: {answer}")
    return answer.action


def check_results(statements, delta, plain):
    expect_equal("the row counts", [each["rowCount"] for each in statements], [each.count for each in plain.results])
    for got, expected in zip(statements, plain.results, strict=True):
        expect_equal("the returned columns", got.get("columns") or [], expected.columns or [])
        sides = (got.get("rows"), delta.key_names()), (expected.rows, plain.delta.key_names())
        expect_equal("the returned rows", *(sorted(portable(row, keys) for row in rows or []) for rows, keys in sides))


def undo(world, action):
    try:
        confirmed(world, world.callers.decide("undo", action))
    except Fault as fault:
        raise Fault(f"undo: {fault}") from None
    left = world.target.delta()
    expect_equal("after undo, the tables", left.through(world.target.tables).lines(), [])
    return left


def try_change(world, case, plain):
    """For a script that plain Postgres takes, and that changes something there."""
    staged, left = world.change(**case.input), None
    if staged.refused:
        raise Refusal(staged)
    try:
        action = confirmed(world, staged)
        delta = world.target.delta()
        seen = delta.through(world.visible)
        expect_equal("the tables", seen.lines(), plain.delta.lines())
        check_card(staged.action | {"executionResult": action["executionResult"]}, delta, world.visible)
        check_results(action["executionResult"]["output"]["statements"], seen, plain)
        left = undo(world, action)
    finally:
        world.target.restore(left)
