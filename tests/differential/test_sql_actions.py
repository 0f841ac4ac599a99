"""What plain Postgres is no guide to: the card's marks, and the time between preview, confirm and undo."""

import pytest

from sql_card import check_card, is_link, short_name
from sql_trial import confirmed, undo

MERGE = "UPDATE orders SET customer_id = 1 WHERE customer_id = 6; DELETE FROM customer WHERE id = 6"


@pytest.fixture(autouse=True)
def restored(store):
    yield
    store.target.restore()


def groups_of(staged, *keys):
    return {(short_name(each["table"]), *(each.get(key) for key in keys)) for each in staged.action["recordGroups"]}


def expect_nothing_written(store, staged):
    before = store.target.delta().lines()
    answer = staged if staged.refused else store.callers.decide("confirm", staged.action)
    assert answer.status < 500
    assert answer.refused or answer.action["status"] == "failed"
    assert store.target.delta().lines() == before
    return answer


def test_a_preview_writes_nothing_and_draws_no_key(store):
    drawn = store.sql("SELECT last_value FROM customer_id_seq")
    assert store.change(f"INSERT INTO customer (name, email) VALUES ('a', 'a@b.c'); {MERGE}").action
    assert (store.target.delta().lines(), store.sql("SELECT last_value FROM customer_id_seq")) == ([], drawn)


def test_cascades_are_marked(store):
    groups = groups_of(store.change("DELETE FROM customer WHERE id = 4"), "operation", "cascadeFrom")
    assert {(table, operation, source and short_name(source)) for table, operation, source in groups} == {
        ("customer", "delete", None),
        ("customer", "update", "customer"),
        ("ticket", "update", "customer"),
        ("orders", "delete", "customer"),
        ("order_item", "delete", "orders"),
    }


def test_a_whole_table_is_all_of_the_callers_rows(store):
    staged = store.change("DELETE FROM reply; DELETE FROM event WHERE kind = 'login'")
    assert {(table, bool(whole)) for table, whole in groups_of(staged, "isWholeTable")} == {
        ("reply", True),
        ("event", False),
    }


def test_a_new_key_shows_as_a_link(store):
    staged = store.change(
        "WITH o AS (INSERT INTO orders (customer_id) VALUES (1) RETURNING id)"
        " INSERT INTO payment (order_id) SELECT id FROM o"
    )
    order, payment = staged.action["records"]
    assert order["recordId"] == "orders:new-1"
    assert "order_id" in [diff["field"] for diff in payment["fieldDiff"] if is_link(diff)]


def test_keys_are_drawn_in_the_order_of_the_rows(store):
    rows = "SELECT n, n || '@x.io' FROM generate_series(12, 1, -1) n"
    confirmed(store, store.change(f"INSERT INTO customer (name, email) {rows}"))
    assert store.sql("SELECT name::int FROM customer WHERE id > 1000 ORDER BY id") == [(n,) for n in range(12, 0, -1)]


def test_chance_and_the_clock_are_fixed_at_the_preview(store):
    staged = store.change(
        "UPDATE orders SET note = concat(random(), gen_random_uuid(), now()) WHERE random() < 2;"
        " UPDATE product SET description = (SELECT note FROM orders WHERE id = product.id)"
    )
    check_card(confirmed(store, staged), store.target.delta(), store.visible)
    same = "SELECT count(DISTINCT note) FROM orders JOIN product USING (id) WHERE note = description"
    assert store.sql(same) == [("7",)]


def test_a_trigger_is_named_and_fires(store):
    staged = store.change("UPDATE product SET stock = 1 WHERE id = 1")
    assert "touch_product" in staged.text
    confirmed(store, staged)
    assert store.sql("SELECT id FROM product WHERE updated_at > '2024-01-02'") == [("1",)]


def test_a_row_that_is_deleted_and_inserted_again_loses_its_hidden_values(store):
    staged = store.change("DELETE FROM customer WHERE id = 5; INSERT INTO customer VALUES (5, 'Other', 'other@x.io')")
    if staged.code != "sql_not_allowed":
        action = confirmed(store, staged)
        assert store.sql("SELECT password_hash, risk_score FROM customer WHERE id = 5") == [("s3cr3t-unset", None)]
        undo(store, action)


@pytest.mark.parametrize(
    "meanwhile",
    [
        "UPDATE customer SET credit = 1 WHERE id = 6",
        "DELETE FROM orders WHERE id = 7",
        "INSERT INTO orders (tenant_id, customer_id) VALUES ('acme', 6)",
        "UPDATE customer SET referred_by = 6 WHERE id = 5",
    ],
)
def test_one_stale_record_or_new_dependent_stops_it_all_and_refresh_plans_again(store, meanwhile):
    staged = store.change(MERGE)
    store.sql(meanwhile)
    assert "stale_version" in expect_nothing_written(store, staged).text
    confirmed(store, store.callers.decide("refresh", staged.action))
    assert store.sql("SELECT 1 FROM customer WHERE id = 6") == []


def test_a_row_that_begins_to_match_is_not_written(store):
    staged = store.change("UPDATE customer SET credit = 7 WHERE tier = 'silver'")
    store.sql("UPDATE customer SET tier = 'silver' WHERE id = 5")
    confirmed(store, staged)
    assert store.sql("SELECT id FROM customer WHERE credit = 7 ORDER BY id") == [(2,), (3,)]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE product SET stock = stock - 1",
        "UPDATE customer SET name = NULL",
        "UPDATE orders SET id = 101 WHERE id = 9",
    ],
)
def test_a_fault_that_is_left_to_the_write_stops_it_all(store, sql):
    assert "constraint_violation" in expect_nothing_written(store, store.change(f"DELETE FROM reply; {sql}")).text


def test_records_can_be_unticked_only_in_a_single_statement(store):
    def confirm_first(sql):
        action, callers = store.change(sql).action, store.callers
        chosen = {"recordIds": [action["records"][0]["recordId"]]}
        return callers.send("POST", f"/actions/{action['id']}/confirm", callers.person_token, chosen)

    assert confirm_first(MERGE).refused
    assert store.target.delta().lines() == []
    assert confirm_first("UPDATE ticket SET due = '2030-01-01'").action["status"] == "confirmed"
    assert len(store.target.delta().added) == 1


@pytest.mark.parametrize(
    "meanwhile",
    [
        "UPDATE orders SET customer_id = 2 WHERE id = 7",
        "UPDATE customer SET email = 'ada.l@example.com' WHERE id = 5",
    ],
)
def test_undo_is_all_or_nothing(store, meanwhile):
    action = confirmed(store, store.change(MERGE))
    store.sql(meanwhile)
    expect_nothing_written(store, store.callers.decide("undo", action))


def test_undoing_an_insert_takes_no_later_rows_with_it(store):
    action = confirmed(store, store.change("INSERT INTO orders (id, customer_id) VALUES (50, 1)"))
    store.sql("INSERT INTO payment (tenant_id, order_id) VALUES ('acme', 50)")
    expect_nothing_written(store, store.callers.decide("undo", action))


def test_describe_tells_what_a_model_needs(store):
    text = store.callers.read("db.describe", {"tables": ["customer", "public.orders"]}).text
    facts = ["silver", "%_@_%", "Store credit, in euros", "People who have an account", "shipped_at >= placed_at"]
    assert [fact for fact in [*facts, *store.visible["customer"].columns] if fact not in text] == []
