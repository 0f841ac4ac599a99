//! Whose rows a tool reaches.

use super::*;

#[tokio::test]
async fn a_partitioned_table_with_a_composite_key_keeps_tenants_and_organizations_apart() {
    const TENANT: &str = "0190a000-0000-7000-8000-000000000001";
    let sql = format!(
        "CREATE TABLE stock (tenant uuid, sku text, shelf int, org text, zone text NOT NULL DEFAULT 'a', count int, PRIMARY KEY (tenant, sku, shelf)) PARTITION BY HASH (sku);
         CREATE TABLE stock0 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE stock1 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO stock VALUES (gen_random_uuid(), 'a,\"b', 1, 'north', 'a', 7), ('{TENANT}', 'south only', 1, 'south', 'a', 7);"
    );
    let scope = "table = 'stock'\ntenant_column = 'tenant'\norganization_column = 'org'";
    let setup =
        Setup::default().sql(&sql).table_tool("stock.insert", &format!("{scope}\ncolumns = ['sku', 'shelf', 'count']"));
    let gate = ["stock.select", "stock.update"]
        .iter()
        .fold(setup, |setup, name| setup.table_tool(name, &format!("{scope}\ncolumns = ['count']")))
        .start()
        .await;
    let (agent, person) = (
        gate.client(Who::agent().with("tenant", TENANT).with("org", "north")),
        gate.client(Who::requester().with("tenant", TENANT)),
    );

    let key = json!({"sku": "a,\"b", "shelf": 1});
    for (tool, input) in [
        ("stock.insert", json!({"values": {"sku": "a,\"b", "shelf": 1, "count": 1}})),
        ("stock.update", json!({"id": key, "patch": {"count": 2}})),
    ] {
        let result = person
            .confirm(agent.prepare(request(tool, input)).await.unwrap().pending_action.id)
            .await
            .unwrap()
            .mutation_result
            .unwrap();
        assert_eq!(result.record_ids, [key.to_string()]);
    }
    assert_eq!(
        agent.read("stock.select", json!({})).await.unwrap()["records"],
        json!([{"id": key, "values": {"count": 2}}])
    );
    assert_eq!(gate.value("SELECT string_agg(count::text, ' ' ORDER BY count) FROM stock").await, "2 7 7");

    let southern = json!({"id": {"sku": "south only", "shelf": 1}, "patch": {"count": 0}});
    refused(agent.prepare(request("stock.update", southern.clone())).await, Code::RecordNotFound);
    // "acme" is no UUID, so it owns nothing here.
    refused(gate.agent().prepare(request("stock.update", southern)).await, Code::RecordNotFound);
    assert_eq!(gate.agent().read("stock.select", json!({})).await.unwrap()["records"], json!([]));
}

#[tokio::test]
async fn select_filters_sorts_and_pages_within_the_tenant() {
    let gate =
        Setup::default().sql("UPDATE products SET name = '100% Wool', price = 10.01 WHERE id = 7;").start().await;
    let agent = gate.agent();
    let ids = async |input: Value| {
        let page = agent.read("find", input).await.unwrap();
        (
            page["records"]
                .as_array()
                .unwrap()
                .iter()
                .map(|record| record["id"].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" "),
            page["nextOffset"].as_u64(),
        )
    };
    let only =
        |column: &str, op: &str, value: Value| json!({"filters": [{"column": column, "op": op, "value": value}]});

    assert_eq!(ids(json!({"limit": 2, "offset": 1})).await, ("2 3".into(), Some(3)));
    assert_eq!(ids(json!({"orderBy": "price", "descending": true, "limit": 2})).await.0, "7 1200");
    assert_eq!(ids(only("name", "contains", json!("% w"))).await, ("7".into(), None));
    assert_eq!(ids(only("price", "gt", json!("10.005"))).await.0, "7");
    assert_eq!(ids(only("id", "in", json!([3, "4", 5000]))).await.0, "3 4");
    assert_eq!(ids(only("details", "ne", Value::Null)).await.0, "");
    assert_eq!(ids(only("name", "eq", json!("' OR true --"))).await.0, "");
    for bad in [
        only("tenant_id", "eq", json!("globex")),
        only("price", "eq", json!("cheap")),
        only("id", "in", json!(3)),
        json!({"limit": 1001}),
    ] {
        refused(agent.read("find", bad).await, Code::InvalidInput);
    }
}

#[tokio::test]
async fn a_cascade_to_rows_that_the_role_cannot_see_is_refused() {
    let sql = "CREATE ROLE limited; GRANT ALL ON products, writes TO limited;
               CREATE TABLE notes (product bigint REFERENCES products ON DELETE CASCADE);
               CREATE TABLE unreadable (product bigint REFERENCES products ON DELETE SET NULL);
               INSERT INTO notes VALUES (1); INSERT INTO unreadable VALUES (2);
               ALTER TABLE notes ENABLE ROW LEVEL SECURITY; GRANT SELECT ON notes TO limited;";
    let gate = Setup::default().sql(sql).set("providers.shop", "settings = { role = 'limited' }").start().await;
    let action = gate.run("delete", json!({"records": [{"id": 1}, {"id": 2}, {"id": 3}]})).await;
    assert_eq!(failures(&action), [("1", "has_dependents"), ("2", "has_dependents")]);
    assert_eq!((gate.writes().await, gate.value("SELECT count(*) FROM notes").await), (vec![3], "1".into()));
}

#[tokio::test]
async fn policies_and_triggers_see_who_acts() {
    let sql = "
        CREATE ROLE app_user; GRANT SELECT, INSERT, UPDATE, DELETE ON products TO app_user; GRANT INSERT ON writes TO app_user;
        ALTER TABLE products ENABLE ROW LEVEL SECURITY;
        CREATE POLICY reads ON products FOR SELECT USING (tenant_id = current_setting('app.tenant_id') AND id <> 3);
        CREATE POLICY adds ON products FOR INSERT WITH CHECK (price < 100);
        CREATE POLICY edits ON products FOR UPDATE USING (id <> 2);
        CREATE POLICY removes ON products FOR DELETE USING (id <> 4);
        CREATE TABLE audit (who text); GRANT INSERT ON audit TO app_user;
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO audit VALUES (current_user || ' ' || current_setting('app.who')); RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER audit AFTER UPDATE ON products INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();";
    let settings =
        r#"settings = { "app.tenant_id" = "{tenant}", role = "app_user", app.who = "{user} {approver} {action}" }"#;
    let gate = Setup::default()
        .sql(sql)
        .set("providers.shop", settings)
        .set("tools.update", "approval = { feature = 'prices' }")
        .start()
        .await;
    let boss = gate.client(Who::person("o'boss", &["ai_assistant.view", "prices"]));
    let staged = gate.stage("update", json!({"records": [set_price(1, 20), set_price(2, 20)]})).await;
    let action = boss.confirm(staged.id).await.unwrap().pending_action;
    assert_eq!(failures(&action), [("2", "forbidden")]);
    assert_eq!(gate.value("SELECT who FROM audit").await, format!("app_user requester o'boss {}", action.id));

    refusal(&gate, "update", set_price(3, 20), Code::RecordNotFound).await;
    assert_eq!(gate.agent().read("find", json!({"limit": 3})).await.unwrap()["records"][2]["id"], "4");
    assert_eq!(failures(&gate.run("delete", json!({"records": [{"id": 2}, {"id": 4}]})).await), [("4", "forbidden")]);
    assert_eq!(
        failures(&gate.run("create", json!({"values": {"name": "dear", "price": 100}})).await),
        [("new-1", "forbidden")]
    );
    assert_eq!(gate.writes().await, [1, 2]);
}
