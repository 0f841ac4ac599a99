"""What every adapter must do. README.md describes the app, and the drivers that run it."""

import pytest

# The Python adapters.
RAISES_PREVIEW_ERRORS = {"langgraph", "openai-agents", "pydantic-ai"}

A = {"order": "A", "amount": 100}
B = {"order": "B", "amount": 20}


def paused(chat, name="refund", args=A):
    """The action of a turn with one write."""
    answer = chat.ask((name, args))
    [action] = chat.actions(status="pending")
    assert (answer.get("cards"), action.batch_id, action.input) == ([action.approval_url], None, args)
    return action


def paused_batch(chat, person, *calls):
    answer = chat.ask(*calls)
    [batch_id] = {action.batch_id for action in chat.actions()}
    batch = person.get_batch(batch_id)
    assert answer.get("cards") == [batch.approval_url]
    return batch


def approve(person, action):
    person.confirm(action.id, wait_seconds=0)


def approve_calls(person, batch, *positions):
    person.confirm_batch(batch.id, approved_call_ids=[batch.actions[at].call_id for at in positions], wait_seconds=0)


def told(answer, count=1):
    assert "results" in answer, answer
    return [answer["results"][f"call_{number}"] for number in range(count)]


def statuses(person, batch):
    return [action.status for action in person.get_batch(batch.id).actions]


def error_code(person, action):
    return person.get(action.id).execution_result.error.code


def test_an_approved_call_runs_once(chat, person):
    action = paused(chat)
    assert (action.records[0].field_diff[0].after, chat.runs()) == (100, [])
    approve(person, action)
    assert "refunded 100" in told(chat.resume())[0]
    assert (chat.runs(), person.get(action.id).status) == ([A], "confirmed")


def test_a_rejection_at_the_gate_reaches_the_model(chat, person):
    person.cancel(paused(chat).id, reason="Paid back in cash.")
    assert "Paid back in cash." in told(chat.resume())[0]
    assert chat.runs() == []


def test_a_denial_in_the_framework_cancels_the_action(chat, person):
    action = paused(chat)
    assert told(chat.resume(approve=False))[0]
    assert (chat.runs(), person.get(action.id).status) == ([], "cancelled")


def test_a_denial_stops_a_function_that_the_gate_had_approved(chat, person):
    action = paused(chat)
    approve(person, action)
    assert "refunded 100" not in told(chat.resume(approve=False))[0]
    assert (chat.runs(), error_code(person, action)) == ([], "declined")


@pytest.mark.parametrize(("approved", "status"), [(False, "cancelled"), (True, "failed")])
def test_a_denial_of_a_repeat_stops_the_action_that_it_repeats(chat, person, approved, status):
    action = paused(chat)
    assert paused(chat).id == action.id
    if approved:
        approve(person, action)
    told(chat.resume(approve=False))
    assert (chat.runs(), person.get(action.id).status) == ([], status)


def test_a_denial_cancels_a_revision(chat, person):
    revised = person.revise(paused(chat).id, A | {"amount": 80}).pending_action
    told(chat.resume(approve=False))
    assert (chat.runs(), person.get(revised.id).status) == ([], "cancelled")


def test_the_revised_input_runs_and_not_the_models(chat, person):
    approve(person, person.revise(paused(chat).id, A | {"amount": 80}).pending_action)
    [text] = told(chat.resume())
    assert "refunded 80" in text
    assert "revised" in text
    assert chat.runs() == [A | {"amount": 80}]


def test_an_expired_call_never_runs(chat, person):
    answer = chat.ask(("send_offer", {"to": "all"}))
    [action] = chat.actions()
    assert person.wait(action.id, timeout=60).status == "expired"
    # On a slow machine it has expired before the adapter could pause.
    assert "expired" in told(chat.resume() if "state" in answer else answer)[0]
    assert chat.runs() == []


def test_two_calls_are_one_batch_and_run_in_order(chat, person):
    batch = paused_batch(chat, person, ("refund", A), ("opening_hours", {}), ("refund", B))
    assert [action.input for action in batch.actions] == [A, B]
    approve_calls(person, batch, 0, 1)
    for expected, text in zip(["refunded 100", "9 to 5", "refunded 20"], told(chat.resume(), 3), strict=True):
        assert expected in text
    assert (chat.runs(), statuses(person, batch)) == ([A, B], ["confirmed", "confirmed"])


def test_a_call_that_was_left_out_does_not_run(chat, person):
    batch = paused_batch(chat, person, ("refund", A), ("refund", B))
    approve_calls(person, batch, 1)
    first, second = told(chat.resume(), 2)
    assert "nothing was written" in first
    assert "refunded 20" in second
    assert chat.runs() == [B]


@pytest.mark.parametrize(("approved", "status"), [(False, "cancelled"), (True, "failed")])
def test_a_denial_stops_a_whole_batch(chat, person, approved, status):
    batch = paused_batch(chat, person, ("refund", A), ("refund", B))
    if approved:
        approve_calls(person, batch, 0, 1)
    told(chat.resume(approve=False), 2)
    assert (chat.runs(), statuses(person, batch)) == ([], [status, status])


def test_twelve_danger_calls_are_past_a_cap_of_ten(chat):
    answer = chat.ask(*[("close_account", {"account": str(number)}) for number in range(12)])
    assert all("over_cap" in text for text in told(answer, 12))
    assert (chat.runs(), chat.actions()) == ([], [])


def test_ten_danger_calls_run(chat, person):
    inputs = [{"account": str(number)} for number in range(10)]
    approve_calls(person, paused_batch(chat, person, *[("close_account", it) for it in inputs]), *range(10))
    assert all("closed" in text for text in told(chat.resume(), 10))
    assert chat.runs() == inputs


def test_an_approval_in_the_framework_alone_writes_nothing(chat, person):
    action = paused(chat)
    answer = chat.resume(approve=True)
    if "results" in answer:
        assert all(word in told(answer)[0].lower() for word in ("nothing", "written"))
    else:
        assert answer["cards"] == [action.approval_url]
    assert (chat.runs(), [each.status for each in chat.actions()]) == ([], ["pending"])

    approve(person, action)
    assert "refunded 100" in told(chat.resume())[0]
    assert chat.runs() == [A]


def test_a_replay_gives_the_result_and_does_not_write_again(chat, person):
    approve(person, paused(chat))
    state = chat.state
    for _ in range(2):
        assert "refunded 100" in told(chat.resume(state=state))[0]
        chat.set_version("A", "2")
    assert (chat.runs(), len(chat.actions())) == ([A], 1)


@pytest.mark.parametrize("later", [A, A | {"amount": 5}], ids=["same input", "other input"])
def test_a_call_id_that_is_used_again_is_a_new_call(chat, person, later):
    approve(person, paused(chat))
    told(chat.resume())
    action = paused(chat, args=later)
    assert chat.runs() == [A]
    approve(person, action)
    assert f"refunded {later['amount']}" in told(chat.resume())[0]
    assert chat.runs() == [A, later]


@pytest.mark.parametrize("call_id", ["call_0", ""], ids=["the same id", "an empty id"])
def test_calls_that_share_an_id_are_each_a_call(chat, person, driver, call_id):
    if driver.name == "openai-agents":
        # The framework refuses such a turn before any hook sees it.
        with pytest.raises(AssertionError, match="ModelBehaviorError"):
            chat.ask(("refund", A), ("refund", B), ids=[call_id] * 2)
        assert chat.actions() == []
        return
    answer = chat.ask(("refund", A), ("refund", B), ids=[call_id] * 2)
    batch = person.get_batch(chat.actions()[0].batch_id)
    assert answer.get("cards") == [batch.approval_url]
    approve_calls(person, batch, 0, 1)
    assert "results" in chat.resume()
    assert (chat.runs(), statuses(person, batch)) == ([A, B], ["confirmed", "confirmed"])


@pytest.mark.parametrize("approves", [True, False], ids=["approved", "denied"])
@pytest.mark.parametrize("inputs", [[A], [A, B]], ids=["alone", "in a batch"])
def test_a_call_id_may_be_longer_than_the_gate_takes(chat, person, inputs, approves):
    # Under 512 characters and over 512 bytes. They differ only at the end.
    ids = [f"call__thought__{'é' * 300}{args['order']}" for args in inputs]
    assert len(chat.ask(*[("refund", args) for args in inputs], ids=ids)["cards"]) == 1
    if batch_id := chat.actions()[0].batch_id:
        approve_calls(person, person.get_batch(batch_id), 0, 1)
    else:
        approve(person, chat.actions()[0])
    answer = chat.resume(approve=approves)
    assert answer.get("ids", list(answer["results"])) == ids
    assert chat.runs() == (inputs if approves else [])
    assert {action.status for action in chat.actions()} == {"confirmed" if approves else "failed"}


def test_a_preview_that_throws_stages_nothing(chat, driver):
    if driver.name in RAISES_PREVIEW_ERRORS:
        with pytest.raises(AssertionError, match="No such file"):
            chat.ask(("refund", A), ("refund", B | {"order": "s3cret"}))
        assert (chat.runs(), chat.actions()) == ([], [])
        return
    answer = chat.ask(("refund", A), ("refund", B | {"order": "s3cret"}))
    for text in told(answer, 2):
        assert "None of this turn's" in text
        assert "s3cret" not in text
    assert (chat.runs(), chat.actions()) == ([], [])


def test_a_second_preview_that_keeps_throwing_writes_nothing(chat, person, driver):
    action = paused(chat)
    approve(person, action)
    order = driver.folder / "orders" / "A"
    version = order.read_text()
    order.unlink()
    if driver.name in RAISES_PREVIEW_ERRORS:
        with pytest.raises(AssertionError, match="No such file"):
            chat.resume()
        assert (chat.runs(), person.get(action.id).claimable) == ([], True)
        chat.set_version("A", version)
        chat.resume()
        assert chat.runs() == [A]
        return
    assert "provider_error" in told(chat.resume())[0]
    assert (chat.runs(), error_code(person, action)) == ([], "provider_error")


@pytest.mark.parametrize("revised", [False, True], ids=["as asked", "revised"])
def test_a_record_that_changed_is_not_written(chat, person, revised):
    action = paused(chat)
    approve(person, person.revise(action.id, A | {"amount": 80}).pending_action if revised else action)
    chat.set_version("A", "2")
    assert "stale_version" in told(chat.resume())[0]
    assert chat.runs() == []


def test_a_function_that_throws_ends_in_doubt_and_keeps_its_secret(chat, person):
    action = paused(chat, args=A | {"amount": 13})
    approve(person, action)
    [text] = told(chat.resume())
    assert "outcome_unknown" in text
    assert "s3cret" not in text
    assert (len(chat.runs()), error_code(person, action)) == (1, "outcome_unknown")


def test_the_gates_own_tools_write_and_read(chat, person, gate):
    action = paused(chat, "notes_add", {"values": {"body": chat.id}})
    assert gate.sql("SELECT id FROM notes WHERE body = %s", [chat.id]) == []
    approve(person, action)
    assert "approved and written" in told(chat.resume())[0]
    assert chat.id in told(chat.ask(("notes_find", {})))[0]
    assert gate.sql("SELECT count(*) FROM notes WHERE body = %s", [chat.id]) == [(1,)]


def test_a_batch_may_mix_the_gates_tools_with_the_apps(chat, person):
    batch = paused_batch(chat, person, ("refund", A), ("notes_add", {"values": {"body": "Refunded."}}))
    approve_calls(person, batch, 0, 1)
    assert all("approved and written" in text for text in told(chat.resume(), 2))
    assert (chat.runs(), statuses(person, batch)) == ([A], ["confirmed", "confirmed"])


def test_an_approval_after_a_restart_runs(chat, person, driver):
    action = paused(chat)
    driver.restart()
    approve(person, action)
    assert "refunded 100" in told(chat.resume())[0]
    assert chat.runs() == [A]


def test_a_worker_runs_it_after_a_restart_and_the_model_gets_its_result(chat, person, driver):
    action = paused(chat)
    driver.restart()
    approve(person, action)
    assert driver.request(op="work") == {"actionId": action.id, "status": "confirmed", "conversation": chat.id}
    assert chat.runs() == [A]
    assert "refunded 100" in told(chat.resume())[0]
    assert chat.runs() == [A]
