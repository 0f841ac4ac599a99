"""The notifier, on its own role."""

from stack import new_stack


def test_a_webhook_tells_of_an_action_and_of_its_ending(callers, hook):
    action = callers.stage_product()
    assert hook.wait("countersign.action.staged", action)["approvalUrl"].endswith(action)
    callers.decide(action, "confirm")
    assert hook.wait("ai.action.confirmed", action)["resolvedByUserId"] == "you"


def test_check_runs_with_the_notifier_s_variables(stack):
    result = stack.run("notifier", ["countersign", "check", "--only", "notifiers"])
    assert result.returncode == 0, result.stdout + result.stderr


def test_it_starts_with_no_notifiers_and_no_password_of_its_own():
    with new_stack({"NOTIFIER_PASSWORD": ""}) as stack:
        stack.up("notifier")
        with stack.connect("notifier") as database:
            assert database.execute("SELECT current_user").fetchall() == [("countersign_notifier",)]
