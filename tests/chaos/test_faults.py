import pytest
import uvloop

from callers import TENANTS
from checker import Breach
from faults import DECK, KINDS
from load import Load
from run import PARTS, run
from sabotage import CLAIM_GUARD, RECEIPT, ROLLBACK, VERSION_CHECK, without_and_with


def test_the_promises_hold_under_every_kind_of_fault(folder):
    report = uvloop.run(run(folder, actions=400, fault_count=len(DECK), load=Load(seed=1, callers=24, rate=30)))
    print(report)

    assert report.violations == []
    assert set(report.faults) == set(KINDS)
    assert {action.status for action in report.evidence.actions.values()} >= {"confirmed", "cancelled", "expired"}
    assert [part for part in PARTS if not report.statuses(part)["confirmed"]] == []
    assert report.statuses("SQL changes")["failed"] > 0
    assert {write.new["tenant_id"] for write in report.evidence.writes if write.new} == set(TENANTS)
    assert 0 < report.pooled_writes < len(report.evidence.writes)
    for table in ("items", "parts"):
        operations = {write.operation for write in report.evidence.writes if write.table == table}
        assert operations == {"insert", "update", "delete"}
    assert report.recoveries > 0
    assert report.retries > 0
    assert report.replays > 0
    assert report.doubts["http"] > 0


@pytest.mark.parametrize(
    ("sabotage", "breaches"),
    [
        pytest.param(CLAIM_GUARD, {Breach.UNAPPROVED, Breach.ANSWER, Breach.EVENTS}, id="claim guard"),
        pytest.param(RECEIPT, {Breach.TWICE, Breach.FAILED_BUT_WRITTEN}, id="receipt"),
        pytest.param(VERSION_CHECK, {Breach.OVER_CHANGE}, id="version check"),
        pytest.param(ROLLBACK, {Breach.HALF, Breach.FAILED_BUT_WRITTEN}, id="rollback"),
    ],
)
def test_the_checker_notices_a_defence_that_was_taken_out(folder, sabotage, breaches):
    intact, sabotaged = uvloop.run(without_and_with(sabotage, folder))

    assert intact == []
    assert {violation.breach for violation in sabotaged} == breaches
