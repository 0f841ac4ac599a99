"""The proxy must go on recognising the gate's statements when they are written another way."""

from pathlib import Path

import pytest

from proxy import Session
from sabotage import ANY_STATUS
from statements import Effect, effects_of

QUERIES = Path(__file__).resolve().parents[2] / "crates/store/queries"


@pytest.mark.parametrize(
    "sql",
    [
        "insert\n  into t values (1)",
        "WITH a AS (UPDATE ONLY public.t AS x\nSET n = 1 RETURNING 1) SELECT * FROM a",
        'UPDATE "a schema"."a table" t SET n = 1',
        "-- It's a comment; it ends here.\nDELETE /* all */ FROM t",
        "MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE",
    ],
)
def test_a_write_is_recognised_in_any_form(sql):
    assert effects_of(sql) == (Effect.WRITE,)


@pytest.mark.parametrize(
    "sql",
    [
        "-- Before the INSERT INTO t\nSELECT 1",
        r"SELECT 'DELETE FROM t; COMMIT', E'\'; COMMIT'",
        "SELECT CASE WHEN a THEN 1 END FROM t FOR UPDATE SKIP LOCKED",
        "ROLLBACK TO part; RELEASE part",
    ],
)
def test_comments_strings_locks_and_savepoints_have_no_effect(sql):
    assert effects_of(sql) == ()


def commits(*messages):
    session = Session("client")
    return [step and step.commits for step in (session.step(kind, body) for kind, body in messages)]


def test_a_write_commits_with_its_transaction_or_else_by_itself():
    write = [(b"P", b"\0DELETE FROM t\0"), (b"B", b"\0\0"), (b"S", b"")]
    assert commits(*write) == [None, False, True]
    assert commits((b"Q", b"DELETE FROM t\0")) == [True]
    assert commits((b"Q", b"begin; SET x = 1\0"), *write, (b"Q", b"commit\0")) == [None, None, False, None, True]
    assert commits((b"Q", b"BEGIN\0"), *write, (b"Q", b"ROLLBACK\0"), (b"S", b""))[-2:] == [None, None]


def test_the_claim_guard_is_taken_out_of_one_query_only():
    rewritten = [path.name for path in QUERIES.glob("*.sql") if ANY_STATUS.apply(path.read_text())]
    assert rewritten == ["decide_if_pending.sql"]


def test_a_comment_does_not_count_as_a_match():
    assert ANY_STATUS.apply("-- status = 'pending' AND\nSELECT 1 FOR UPDATE; UPDATE t SET approvals = 1") is None
