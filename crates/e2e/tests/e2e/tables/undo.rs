//! Undo of inserts, deletes and whole changes.

use super::*;

async fn undo(gate: &Cluster, action: &Action) -> Action {
    let staged = gate.person().undo(action.id).await.unwrap().pending_action;
    let undone = gate.person().confirm(staged.id).await.unwrap().pending_action;
    assert_eq!(undone.failure(), None);
    undone
}

#[tokio::test]
async fn changes_are_undone_whole_with_their_hidden_columns() {
    let gate = sales().start().await;
    let mut done = Vec::new();
    for text in [
        "UPDATE customers SET tier = 'gold'",
        "UPDATE customers SET name = 'renamed' WHERE id = 2; DELETE FROM orders WHERE customer_id = 2; DELETE FROM customers WHERE id = 2",
        "WITH c AS (INSERT INTO customers (name) VALUES ('second') RETURNING id) UPDATE orders SET customer_id = c.id FROM c",
        "DELETE FROM lines WHERE position = 1; UPDATE lines SET position = 1; INSERT INTO lines VALUES (1, 2, 7)",
    ] {
        done.push((contents(&gate).await, gate.run("change", sql(text)).await));
    }
    for (before, action) in done.iter().rev() {
        let after = contents(&gate).await;
        let undone = undo(&gate, action).await;
        assert_eq!(contents(&gate).await, *before);
        let redone = undo(&gate, &undone).await;
        assert_eq!(contents(&gate).await, after);
        undo(&gate, &redone).await;
    }
}

#[tokio::test]
async fn an_undo_says_what_stands_in_its_way() {
    let gate = sales().start().await;
    let action = gate
        .run("change", sql("UPDATE customers SET tier = 'gold'; INSERT INTO orders (customer_id) VALUES (1)"))
        .await;
    gate.edit("UPDATE customers SET name = 'edited' WHERE id = 2").await;
    assert!(refused(gate.person().undo(action.id).await, Code::StaleVersion).message.ends_with("customers:2"));
    gate.edit("UPDATE customers SET name = 'second' WHERE id = 2; INSERT INTO lines VALUES (5, 1, 'acme', 1)").await;
    assert!(refused(gate.person().undo(action.id).await, Code::HasDependents).message.contains("lines"));
}

#[tokio::test]
async fn a_table_tools_insert_and_delete_are_undone_while_the_rows_are_kept() {
    let mut gate = Setup::default().sql("UPDATE products SET details = 'null' WHERE id = 1;").start().await;
    let row = "SELECT (p, details IS NULL) FROM products p WHERE id = 1";
    let before = gate.value(row).await;
    undo(&gate, &gate.run("delete", json!({"id": 1})).await).await;
    assert_eq!(gate.value(row).await, before);
    undo(&gate, &gate.run("create", json!({"values": {"name": "new"}})).await).await;
    assert_eq!(gate.value("SELECT count(*) FROM products WHERE name = 'new'").await, "0");

    let deleted = gate.run("delete", json!({"id": 2})).await;
    gate.edit("UPDATE countersign.deleted_rows SET created_at = now() - interval '8 days'").await;
    gate.execution[0].restart().await;
    eventually("they are pruned", || async {
        gate.value("SELECT count(*) FROM countersign.deleted_rows").await == "0"
    })
    .await;
    let staged = gate.person().undo(deleted.id).await.unwrap().pending_action;
    assert!(gate.person().confirm(staged.id).await.unwrap().pending_action.failure().unwrap().is(Code::NotUndoable));
}
