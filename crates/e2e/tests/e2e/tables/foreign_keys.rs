//! What rows point at, and what points at them.

use super::*;

#[tokio::test]
async fn a_foreign_key_shows_its_label_and_stays_inside_the_tenant() {
    let sql = "CREATE TABLE brands (id int PRIMARY KEY, tenant_id text, title text);
               INSERT INTO brands VALUES (1, 'acme', 'Ours'), (2, 'globex', 'Theirs'), (3, NULL, 'Shared'), (4, 'acme', 'Sold');
               ALTER TABLE products ADD brand int REFERENCES brands DEFAULT 1;";
    let body = "table = 'products'\ncolumns = ['brand']\ntenant_column = 'tenant_id'\nreferences = { brand = { label_column = 'title' } }";
    let gate = Setup::default().sql(sql).table_tool("brand.update", body).start().await;
    let set_brand = |id: i64, brand: i64| json!({"id": id, "patch": {"brand": brand}});

    let diff = gate.run("brand.update", set_brand(1, 3)).await.field_diff.remove(0);
    assert_eq!((diff.before_display.unwrap(), diff.after_display.unwrap()), ("Ours".into(), "Shared".into()));
    let refusal = async |brand| {
        refused(gate.agent().prepare(request("brand.update", set_brand(2, brand))).await, Code::RecordNotFound)
    };
    assert_eq!(refusal(2).await, refusal(99).await);

    let action = gate.stage("brand.update", set_brand(2, 4)).await;
    gate.edit("UPDATE brands SET tenant_id = 'globex' WHERE id = 4").await;
    assert!(
        gate.person().confirm(action.id).await.unwrap().pending_action.failure().unwrap().is(Code::ConstraintViolation)
    );
    assert_eq!(gate.writes().await, [1]);
}

#[tokio::test]
async fn a_write_that_would_cascade_beyond_the_card_is_refused() {
    let sql = "ALTER TABLE products ADD UNIQUE (name), ADD parent bigint REFERENCES products ON DELETE CASCADE;
               CREATE TABLE notes (product bigint REFERENCES products ON DELETE CASCADE);
               CREATE TABLE labels (product text REFERENCES products (name) ON UPDATE CASCADE ON DELETE SET NULL);
               INSERT INTO notes VALUES (1); INSERT INTO labels VALUES ('product 1'); UPDATE products SET parent = 4 WHERE id = 5;";
    let gate = Setup::default().sql(sql).start().await;
    let refusal =
        async |tool, input| refused(gate.agent().prepare(request(tool, input)).await, Code::HasDependents).message;
    assert!(refusal("delete", json!({"id": 1})).await.contains("labels, notes"));
    assert!(refusal("update", json!({"id": 1, "patch": {"name": "renamed"}})).await.contains("labels"));
    assert!(refusal("delete", json!({"id": 4})).await.contains("products"));
    let calls = vec![call("a", 9), countersign_types::BatchCall::new("b", "delete", json!({"id": 1}))];
    let later = gate.agent().prepare_batch(crate::batches::plan(calls)).await.unwrap().batch.actions.remove(1);
    assert!(later.side_effects_summary.unwrap().starts_with("Warning: rows in labels, notes depend on record 1 now."));
    assert_eq!(gate.run("update", set_price(1, 20)).await.status, Status::Confirmed);
    assert_eq!(failures(&gate.run("delete", json!({"records": [{"id": 4}, {"id": 5}]})).await), []);

    let action = gate.stage("delete", json!({"records": [{"id": 2}, {"id": 3}]})).await;
    gate.edit("INSERT INTO notes VALUES (2)").await;
    assert_eq!(failures(&gate.person().confirm(action.id).await.unwrap().pending_action), [("2", "has_dependents")]);
    assert_eq!((gate.writes().await, gate.value("SELECT count(*) FROM notes").await), (vec![1, 3, 4, 5], "2".into()));
}

#[tokio::test]
async fn a_foreign_key_that_is_added_to_a_partition_later_is_seen() {
    let sql = "CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE parts0 PARTITION OF parts DEFAULT; INSERT INTO parts VALUES (1), (2);";
    let gate = Setup::default()
        .sql(sql)
        .table_tool("parts.delete", "table = 'parts'\ncolumns = ['id']\ntenant = 'acme'")
        .start()
        .await;
    gate.run("parts.delete", json!({"id": 1})).await;
    gate.edit("CREATE TABLE uses (part int REFERENCES parts0 ON DELETE CASCADE); INSERT INTO uses VALUES (2)").await;
    refused(gate.agent().prepare(request("parts.delete", json!({"id": 2}))).await, Code::HasDependents);
}

#[tokio::test]
async fn dependents_are_found_as_the_constraint_finds_them() {
    let sql = "
        CREATE TABLE codes (code char(4) PRIMARY KEY, name text, slug text GENERATED ALWAYS AS (lower(name)) STORED UNIQUE);
        CREATE TABLE padded (code text REFERENCES codes ON DELETE CASCADE);
        CREATE TABLE pages (slug text REFERENCES codes (slug) ON UPDATE SET NULL);
        INSERT INTO codes VALUES ('ab', 'One'), ('cd', 'Two'); INSERT INTO padded VALUES ('ab  '); INSERT INTO pages VALUES ('two');";
    let setup = Setup::default().sql(sql).table_tool("codes.delete", &on("codes", "name"));
    let gate = setup.table_tool("codes.update", &on("codes", "name")).start().await;
    let rename = |name: &str| json!({"id": "cd", "patch": {"name": name}});
    assert!(refusal(&gate, "codes.delete", json!({"id": "ab"}), Code::HasDependents).await.message.contains("padded"));
    assert!(refusal(&gate, "codes.update", rename("Three"), Code::HasDependents).await.message.contains("pages"));
    assert_eq!(gate.run("codes.update", rename("TWO")).await.status, Status::Confirmed);

    let staged = gate.stage("codes.update", json!({"id": "ab", "patch": {"name": "Uno"}})).await;
    gate.edit("INSERT INTO pages VALUES ('one')").await;
    assert_eq!(failures(&gate.person().confirm(staged.id).await.unwrap().pending_action), [("ab  ", "has_dependents")]);
    assert_eq!(gate.value("SELECT count(slug) FROM pages").await, "2");
}

#[tokio::test]
async fn a_record_of_the_same_call_loses_no_column_unseen() {
    let sql = "CREATE TABLE nodes (id int PRIMARY KEY, a int, b int, pa int, pb int, UNIQUE (a, b),
                                   FOREIGN KEY (pa, pb) REFERENCES nodes (a, b) ON UPDATE SET NULL);
               INSERT INTO nodes VALUES (1, 1, 1, NULL, NULL), (2, 2, 2, 1, 1);";
    let gate = Setup::default().sql(sql).table_tool("nodes.update", &on("nodes", "a pa pb")).start().await;
    let both = json!({"records": [{"id": 1, "patch": {"a": 7}}, {"id": 2, "patch": {"pa": null}}]});
    let calls = vec![call("a", 1), countersign_types::BatchCall::new("b", "nodes.update", both)];
    let id = gate.agent().prepare_batch(crate::batches::plan(calls)).await.unwrap().batch.id;
    let outcome = gate.person().confirm_batch(id, &["a", "b"]).await.unwrap();
    assert_eq!(failures(&outcome.batch.actions[1]), [("1", "has_dependents")]);
    assert_eq!(gate.value("SELECT pb FROM nodes WHERE id = 2").await, "1");
}

#[tokio::test]
async fn a_cascade_that_is_added_while_the_write_waits_is_seen() {
    let gate = Setup::default().sql("CREATE TABLE notes (product bigint); INSERT INTO notes VALUES (1);").start().await;
    let staged = gate.stage("delete", json!({"id": 1})).await;
    let migration =
        Held::new(&gate.shop, "ALTER TABLE notes ADD FOREIGN KEY (product) REFERENCES products ON DELETE CASCADE")
            .await;
    let person = gate.person();
    let (outcome, ()) = tokio::join!(person.confirm(staged.id), async {
        gate.blocked("DELETE FROM").await;
        migration.release().await;
    });
    assert_eq!(failures(&outcome.unwrap().pending_action), [("1", "has_dependents")]);
    assert_eq!(gate.value("SELECT count(*) FROM notes").await, "1");
}

#[tokio::test]
async fn a_partitions_foreign_key_holds_only_its_own_rows() {
    let sql = "CREATE TABLE payments (id int PRIMARY KEY, product bigint) PARTITION BY RANGE (id);
               CREATE TABLE payments_old PARTITION OF payments FOR VALUES FROM (0) TO (100);
               CREATE TABLE payments_new PARTITION OF payments DEFAULT;
               ALTER TABLE payments_old ADD FOREIGN KEY (product) REFERENCES products;
               INSERT INTO payments VALUES (1, 1), (101, 2);";
    let gate = Setup::default().sql(sql).table_tool("pay.insert", &on("payments", "id product")).start().await;
    let payment = |id: i64| json!({"values": {"id": id, "product": 99999}});
    assert_eq!(gate.run("pay.insert", payment(102)).await.status, Status::Confirmed);
    assert_eq!(gate.run("delete", json!({"id": 2})).await.status, Status::Confirmed);
    for error in [
        refusal(&gate, "pay.insert", payment(2), Code::RecordNotFound).await,
        refusal(&gate, "delete", json!({"id": 1}), Code::HasDependents).await,
    ] {
        assert!(!error.message.contains("payments_"), "{error}");
    }
}
