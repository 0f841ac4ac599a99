//! What a database does by itself during a write.

use super::*;

#[tokio::test]
async fn a_trigger_or_a_constraint_fails_only_its_own_record() {
    let sql = "
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id = 2 THEN NEW.price = 1; ELSIF NEW.id = 3 THEN RETURN NULL; ELSIF NEW.id = 4 THEN RAISE 'not today'; END IF;
            NEW.details = '\"touched\"';
            RETURN NEW;
        END $$;
        CREATE TRIGGER meddle BEFORE UPDATE ON products FOR EACH ROW EXECUTE FUNCTION meddle();
        ALTER TABLE products ADD CONSTRAINT one_name UNIQUE (name) DEFERRABLE INITIALLY DEFERRED;";
    let gate = Setup::default().sql(sql).start().await;
    let taken = json!({"id": 6, "patch": {"name": "product 100"}});
    let action = gate.run("update", json!({"records": [set_price(1, 20), set_price(2, 20), set_price(3, 20), set_price(4, 20), set_price(5, -1), taken, set_price(7, 20)]})).await;

    let mut failed = failures(&action);
    failed.sort_unstable();
    assert_eq!(
        failed,
        [
            ("2", "diff_mismatch"),
            ("3", "diff_mismatch"),
            ("4", "provider_error"),
            ("5", "constraint_violation"),
            ("6", "constraint_violation")
        ]
    );
    let messages = json!(action.failed_records).to_string();
    assert!(["price_is_positive", "one_name", "not today"].iter().all(|cause| messages.contains(cause)), "{messages}");
    assert_eq!(
        (action.status, gate.writes().await, gate.price(2).await),
        (Status::Confirmed, vec![1, 7], "10.00".into())
    );

    // A deferred constraint judges the action as a whole, also when its records set different columns.
    let swap = json!({"records": [{"id": 8, "patch": {"name": "product 9", "price": 3}}, {"id": 9, "patch": {"name": "product 8"}}]});
    assert_eq!(failures(&gate.run("update", swap).await), []);
}

#[tokio::test]
async fn the_card_names_the_triggers_that_will_fire() {
    let sql = "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
               CREATE TRIGGER on_rename BEFORE UPDATE OF name ON products FOR EACH ROW EXECUTE FUNCTION pass();
               CREATE TRIGGER on_delete AFTER DELETE ON products EXECUTE FUNCTION pass();
               CREATE TRIGGER switched_off AFTER UPDATE ON products EXECUTE FUNCTION pass();
               ALTER TABLE products DISABLE TRIGGER switched_off;";
    let gate = Setup::default().sql(sql).start().await;
    for (tool, input, names) in [
        ("update", set_price(1, 20), ": note_write."),
        ("update", json!({"id": 2, "patch": {"name": "new"}}), ": note_write, on_rename."),
        ("delete", json!({"id": 3}), ": note_write, on_delete."),
    ] {
        let summary = gate.stage(tool, input).await.side_effects_summary.unwrap();
        assert!(summary.ends_with(names), "{summary}");
    }
}

#[tokio::test]
async fn a_rows_own_trigger_may_supply_its_parent() {
    let sql = "
        CREATE TABLE parties (id int PRIMARY KEY, tenant_id text);
        CREATE TABLE people (id int PRIMARY KEY REFERENCES parties INITIALLY DEFERRED, tenant_id text);
        CREATE FUNCTION add_party() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id < 10 THEN INSERT INTO parties VALUES (NEW.id, NEW.tenant_id); END IF; RETURN NEW;
        END $$;
        CREATE TRIGGER add_party BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION add_party();";
    let body = "table = 'people'\ncolumns = ['id']\ntenant_column = 'tenant_id'";
    let gate = Setup::default().sql(sql).table_tool("people.insert", body).start().await;
    let action = gate.run("people.insert", json!({"records": [{"values": {"id": 1}}, {"values": {"id": 10}}]})).await;
    assert_eq!(failures(&action), [("10", "constraint_violation")]);
    assert_eq!(gate.value("SELECT array_agg(id) FROM people").await, "{1}");
}
