"""The notifier, on its own role."""

from stack import new_stack, wait_for


def test_a_webhook_tells_of_an_action_and_of_its_ending(callers, hook):
    action = callers.stage_product()
    assert hook.wait("countersign.action.staged", action)["approvalUrl"].endswith(action)
    callers.decide(action, "confirm")
    assert hook.wait("ai.action.confirmed", action)["resolvedByUserId"] == "you"


def test_a_failure_shows_in_the_metrics_and_in_check_until_it_is_over(stack, callers, hook, receiver):
    def check():
        return stack.run("notifier", ["countersign", "check", "--only", "notifiers"])

    def failing():
        return receiver.latest("countersign_notifications_failing", notifier="ops")

    hook.status = 503
    try:
        action = callers.stage_product()
        wait_for(lambda: receiver.latest("countersign_notifications_total", notifier="ops", outcome="failed"))
        wait_for(failing)
        refused = check()
    finally:
        hook.status = 204
    assert refused.returncode == 1
    assert "503" in refused.stderr
    # As if the pause before the next try had passed.
    stack.sql("UPDATE ai_notifications SET held_until = now() WHERE lease_token IS NULL")
    hook.wait("countersign.action.staged", action)
    wait_for(lambda: failing() == 0)
    assert check().returncode == 0


def test_it_starts_with_no_notifiers_and_no_password_of_its_own():
    with new_stack({"NOTIFIER_PASSWORD": ""}) as stack:
        stack.up("notifier")
        with stack.connect("notifier") as database:
            assert database.execute("SELECT current_user").fetchall() == [("countersign_notifier",)]
