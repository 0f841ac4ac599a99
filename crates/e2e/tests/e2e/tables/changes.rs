//! SQL as a row diff.

use countersign_types::Tier;

use super::*;

const MERGE: &str = "UPDATE orders SET customer_id = 1 WHERE customer_id = 2; DELETE FROM customers WHERE id = 2;";

#[tokio::test]
async fn a_change_across_tables_is_one_action_and_one_write() {
    let gate = sales().start().await;
    let staged = gate.stage("change", sql(MERGE)).await;
    assert_eq!(summaries(&staged), ["orders: 2 rows updated, customer_id 2 → 1", "customers: 1 row deleted"]);
    assert_eq!(
        (staged.tier, staged.skips_records, &*staged.intent.label),
        (Tier::Danger, false, "Update 2 records and delete 1")
    );
    assert_eq!(staged.records[0].field_diff[0].after_display.as_deref(), Some("first"));
    assert_eq!(gate.value("SELECT count(*) FROM customers").await, "3");

    let replicas = gate.replicas();
    for outcome in futures::future::join_all((0..4).map(|n| replicas[n % 2].confirm(staged.id))).await {
        assert_eq!(
            outcome.unwrap().mutation_result.unwrap().output["statements"],
            json!([{"rowCount": 2}, {"rowCount": 1}])
        );
    }
    assert_eq!(gate.value("SELECT array_agg(customer_id ORDER BY id) FROM orders").await, "{1,1,1,3}");
    assert_eq!(gate.subjects().await, ["ai.action.confirmed"]);
    assert_eq!(gate.published("COUNTERSIGN_DOMAIN_EVENTS").await[0].subject, "sales.customer.deleted");
    assert_eq!(gate.stored("SELECT count(*) FROM ai_pending_actions a WHERE a::text LIKE '%\"s2%'").await, "0");
}

#[tokio::test]
async fn a_new_key_can_be_linked_to_and_not_otherwise_used() {
    let gate = sales().start().await;
    let order = "WITH new AS (INSERT INTO orders (customer_id) VALUES (1) RETURNING id)";
    let action = gate.run("change", sql(&format!("{order} INSERT INTO lines SELECT id, n, 5 FROM new, generate_series(1, 2) n RETURNING order_id, amount * 2"))).await;
    assert_eq!(action.records[1].field_diff[0].after_display.as_deref(), Some("the id of the new orders"));
    let output = action.execution_result.unwrap().output;
    assert_eq!(output["statements"][0]["rows"], json!([["5", "10.00"], ["5", "10.00"]]));
    assert_eq!(output["newKeys"][0], json!({"recordId": "orders:new-1", "table": "orders", "id": "5"}));

    let lookup = "INSERT INTO customers (name) VALUES ('third'); INSERT INTO orders (customer_id) SELECT id FROM customers WHERE name = 'third'";
    assert_eq!(gate.run("change", sql(lookup)).await.status, Status::Confirmed);
    assert_eq!(gate.value("SELECT customer_id FROM orders WHERE id = 6").await, "4");
    for misuse in [
        "INSERT INTO lines SELECT id, 1, id % 2 + 1 FROM new",
        "INSERT INTO lines SELECT id, 1, id FROM new",
        "UPDATE customers SET name = 'no ' || (SELECT id % 1000 FROM new) WHERE id = 1",
    ] {
        refusal(&gate, "change", sql(&format!("{order} {misuse}")), Code::SqlNotAllowed).await;
    }
}

#[tokio::test]
async fn cascades_are_records_and_a_new_dependent_makes_them_stale() {
    let mut gate = sales().start().await;
    let staged = gate.stage("change", sql("DELETE FROM orders")).await;
    assert_eq!(summaries(&staged), ["orders: all 3 rows deleted", "lines: all 6 rows deleted by cascade from orders"]);
    gate.edit("INSERT INTO lines VALUES (1, 3, 'acme', 1)").await;
    refused(gate.person().confirm(staged.id).await, Code::StaleVersion);

    let refreshed = gate.person().refresh(staged.id).await.unwrap().pending_action;
    assert_eq!(refreshed.records.len(), 10);
    // This one arrives after the recheck, while the write waits for its lock.
    let late = Held::new(&gate.shop, "INSERT INTO lines VALUES (1, 4, 'acme', 1)").await;
    let person = gate.person();
    let (outcome, ()) = tokio::join!(person.confirm(refreshed.id), async {
        gate.blocked("FOR UPDATE OF t").await;
        late.release().await;
    });
    assert!(outcome.unwrap().pending_action.failure().unwrap().is(Code::StaleVersion));
    assert_eq!(gate.value("SELECT count(*) FROM lines").await, "10");
    assert!(
        refusal(&gate, "change", sql("DELETE FROM orders"), Code::OverCap).await.message.contains("max_danger_records")
    );

    gate.reconfigure(sales().replace("update = [\"position\", \"amount\"]\ndelete = true", "")).await;
    assert!(
        refusal(&gate, "change", sql("DELETE FROM orders WHERE id = 2"), Code::HasDependents)
            .await
            .message
            .contains("lines")
    );
}

#[tokio::test]
async fn what_can_be_foreseen_is_refused_before_anyone_is_asked() {
    let gate = sales().start().await;
    for (text, code, said) in [
        ("UPDATE lines SET amount = amount - 10", Code::ConstraintViolation, "lines_amount_check"),
        ("UPDATE customers SET name = NULL WHERE id = 1", Code::ConstraintViolation, "not-null"),
        ("INSERT INTO customers (name) VALUES ('first')", Code::ConstraintViolation, "duplicate key"),
        ("UPDATE lines SET position = position + 1", Code::ConstraintViolation, "duplicate key"),
        ("UPDATE orders SET customer_id = 3", Code::ConstraintViolation, "points at no row"),
        ("DELETE FROM customers WHERE id = 1", Code::HasDependents, "orders"),
        ("UPDATE customers SET name = repeat('x', 11) WHERE id = 1", Code::InvalidInput, "too long"),
        ("UPDATE lines SET amount = 'x'::text", Code::InvalidInput, "is of type numeric"),
        ("UPDATE customers SET secret = 'x'", Code::InvalidInput, "does not exist"),
        ("UPDATE customers SET updated_at = now()", Code::SqlNotAllowed, "A trigger sets it"),
        (
            "UPDATE customers c SET name = o.id FROM orders o WHERE o.customer_id = c.id",
            Code::SqlNotAllowed,
            "ambiguous",
        ),
        ("TRUNCATE lines", Code::SqlNotAllowed, "Use DELETE"),
        ("UPDATE customers SET tier = 'silver'", Code::NoChange, "already"),
    ] {
        let error = refusal(&gate, "change", sql(text), code).await;
        assert!(error.message.contains(said), "{text}: {error}");
    }
    refusal(&gate, "update", set_price(1, -1), Code::ConstraintViolation).await;
    refusal(&gate, "create", json!({"values": {"id": 1, "name": "again"}}), Code::ConstraintViolation).await;
    assert_eq!(gate.action_count().await, 0);
    assert_eq!(gate.run("change", sql("UPDATE lines SET position = position - 1")).await.status, Status::Confirmed);
}

#[tokio::test]
async fn one_stale_or_failing_record_stops_it_all_and_a_plain_one_can_be_unticked() {
    let gate = sales().start().await;
    let raise = sql("UPDATE lines SET amount = amount * 1.1 WHERE order_id = 1 RETURNING position");
    let staged = gate.stage("change", raise).await;
    gate.edit("UPDATE lines SET amount = 5 WHERE order_id = 1 AND position = 1").await;
    refused(gate.person().confirm(staged.id).await, Code::StaleVersion);
    let body = json!({"recordIds": [staged.records[1].record_id]});
    let (_, outcome) = gate.api(&Who::requester(), &format!("POST /api/ai/actions/{}/confirm", staged.id), body).await;
    assert_eq!(
        outcome["mutationResult"]["output"]["statements"],
        json!([{"rowCount": 1, "columns": ["position"], "rows": [[2]]}])
    );

    let (staged, before) = (gate.stage("change", sql(MERGE)).await, contents(&gate).await);
    gate.edit(
        "CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
               CREATE TRIGGER veto AFTER DELETE ON customers FOR EACH ROW EXECUTE FUNCTION veto()",
    )
    .await;
    assert_eq!(gate.person().confirm(staged.id).await.unwrap().pending_action.status, Status::Failed);
    assert_eq!(contents(&gate).await, before);
}

#[tokio::test]
async fn a_change_obeys_the_rules_of_every_table_that_it_touches() {
    let gate = sales()
        .set("providers.shop.tables.lines", "required_features = ['lines']\napproval = { feature = 'finance' }")
        .start()
        .await;
    let delete = || request("change", sql("DELETE FROM orders WHERE id = 1"));
    refused(gate.agent().prepare(delete()).await, Code::ToolFeaturesDenied);
    assert!(gate.stage("change", sql("UPDATE customers SET tier = 'gold'")).await.approval_rule.is_none());

    let id =
        gate.client(Who::agent().with("features", json!(["lines"]))).prepare(delete()).await.unwrap().pending_action.id;
    let boss = |features| gate.client(Who::person("boss", features));
    refused(gate.person().confirm(id).await, Code::Forbidden);
    refused(boss(&["ai_assistant.view", "finance"]).confirm(id).await, Code::ToolFeaturesDenied);
    assert!(boss(&["ai_assistant.view", "finance", "lines"]).confirm(id).await.unwrap().ok);
}

#[tokio::test]
async fn what_the_gate_cannot_know_it_refuses() {
    let more = "CREATE VIEW golden AS SELECT id, tenant_id FROM customers WHERE tier = 'gold';
                INSERT INTO customers (id, tenant_id, name) VALUES (9999, 'acme', 'by hand');
                CREATE UNIQUE INDEX ON customers (lower(name)) WHERE tier = 'gold';";
    let view = "[providers.shop.tables.golden]\ntenant_column = 'tenant_id'\nselect = ['id']";
    let gate = sales().sql(more).toml(view).start().await;
    for (text, said) in [
        ("UPDATE customers SET tier = 'gold'; INSERT INTO orders (customer_id) SELECT id FROM golden", "a view"),
        (
            "INSERT INTO customers (name) VALUES ('new'); INSERT INTO orders (customer_id) SELECT max(id) FROM customers",
            "only chooses",
        ),
        (
            "UPDATE lines SET position = 3 WHERE position = 1; UPDATE lines SET position = 1 WHERE position = 3; UPDATE customers SET tier = 'gold'",
            "changed back",
        ),
        (
            "UPDATE customers SET (name, tier) = (SELECT left(u::text, 5), 'gold'::tier FROM gen_random_uuid() u)",
            "random",
        ),
    ] {
        let error = refusal(&gate, "change", sql(text), Code::SqlNotAllowed).await;
        assert!(error.message.contains(said), "{text}: {error}");
    }
    let upsert = |predicate| {
        sql(&format!(
            "INSERT INTO customers (name) VALUES ('new') ON CONFLICT (lower(name)) WHERE {predicate} DO NOTHING"
        ))
    };
    refusal(&gate, "change", upsert("tier <> 'gold'"), Code::InvalidInput).await;
    assert_eq!(gate.run("change", upsert("tier = 'gold'")).await.status, Status::Confirmed);

    let once = "WITH r AS (SELECT left(gen_random_uuid()::text, 8) AS u) INSERT INTO customers (name) SELECT u FROM r RETURNING name = (SELECT u FROM r)";
    assert_eq!(
        gate.run("change", sql(once)).await.execution_result.unwrap().output["statements"][0]["rows"],
        json!([[true]])
    );
}
