"""SQL as models write it, against plain Postgres. Each case is accepted, unless it names its refusal."""

import pytest

from sql_cases import cases_in
from sql_trial import expect_refusal, run_plain, try_change, try_query


def each_case(pattern):
    return pytest.mark.parametrize("case", cases_in(pattern), ids=lambda case: case.name)


@pytest.fixture
def world(request, case):
    return request.getfixturevalue(case.name.partition("_")[0])


@each_case("*_queries*")
def test_a_query_gives_the_rows_of_plain_postgres(world, case):
    try_query(world, case)


@each_case("*_changes*")
def test_a_change_leaves_the_tables_of_plain_postgres_and_undo_restores_them(world, case):
    if case.refusals:
        expect_refusal(world, case, world.change(**case.input), writes=True)
        return
    plain = run_plain(world, case)
    assert not plain.error, f"the case is marked wrongly: {plain.error}"
    assert plain.delta.lines(), "the case changes nothing"
    try_change(world, case, plain)
