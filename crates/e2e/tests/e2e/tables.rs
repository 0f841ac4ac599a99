//! The `postgres` provider, on tables as people really have them.

use countersign_e2e::*;
use countersign_types::{Action, Code, Status};
use serde_json::{Value, json};

/// Declares select, insert, update and delete under `name`.
fn crud(setup: Setup, name: &str, body: &str) -> Setup {
    ["select", "insert", "update", "delete"]
        .iter()
        .fold(setup, |setup, operation| setup.table_tool(&format!("{name}.{operation}"), body))
}

fn afters(action: &Action) -> Value {
    action.field_diff.iter().map(|diff| (diff.field.clone(), diff.after.clone())).collect()
}

fn failures(action: &Action) -> Vec<(&str, &str)> {
    action.failed_records.iter().map(|record| (record.record_id.as_str(), record.error.code.as_str())).collect()
}

#[tokio::test]
async fn the_card_shows_each_value_as_its_column_stores_it() {
    let sql = r#"
        CREATE TYPE mood AS ENUM ('calm', 'so ''so''');
        CREATE DOMAIN percent AS numeric(5, 1) NOT NULL DEFAULT 50 CHECK (VALUE <= 100);
        CREATE TABLE "Odd Things" (
            "Key" text PRIMARY KEY DEFAULT 'k' || (random() * 1e9)::int, "select" varchar(3), "a""b" char(3), mood mood DEFAULT 'calm',
            share percent, exact numeric, big bigint[], moods mood[], doc json, day date, at timestamptz DEFAULT now(), span interval,
            cash money, bytes bytea, ratio real, during int4range, twice numeric GENERATED ALWAYS AS (exact * 2) STORED
        );"#;
    let columns = r#"columns = ["select", 'a"b', "mood", "share", "exact", "big", "moods", "doc", "day", "at", "span", "cash", "bytes", "ratio", "during"]"#;
    let gate =
        crud(Setup::default().sql(sql), "odd", &format!("table = 'public.Odd Things'\ntenant = 'acme'\n{columns}"))
            .start()
            .await;

    let created = gate.run("odd.insert", json!({"values": {}})).await;
    assert_eq!(afters(&created), json!({"mood": "calm", "share": "50.0"}));
    assert_eq!(created.side_effects_summary.unwrap(), "The database sets Key, at, twice itself.");
    let id = created.execution_result.unwrap().record_id.unwrap();

    let patch = json!({
        "select": "'; -", "a\"b": "x", "mood": "so 'so'", "share": 12.35, "exact": "0.12345678901234567890123", "big": [9007199254740993i64, null],
        "moods": ["calm"], "doc": {"z": [1.5, "é"], "a": null}, "day": "2026-02-28", "at": "2026-01-01T10:00:00+02:00", "span": "P1DT90M",
        "cash": 12.345, "bytes": "ab", "ratio": 0.1, "during": "[1,3]",
    });
    let too_long = refused(
        gate.agent().prepare(request("odd.update", json!({"id": id, "patch": patch}))).await,
        Code::InvalidInput,
    );
    assert_eq!(too_long.field.unwrap(), "/patch/select");
    for (field, value) in [
        ("share", json!(101)),
        ("mood", json!("angry")),
        ("day", json!("01/02/2026")),
        ("day", json!("2026-02-30")),
        ("twice", json!(1)),
    ] {
        let error = refused(
            gate.agent().prepare(request("odd.update", json!({"id": id, "patch": {field: value}}))).await,
            Code::InvalidInput,
        );
        assert_eq!(error.field.unwrap(), format!("/patch/{field}"));
    }

    let mut patch = patch;
    patch["select"] = json!("';-");
    let updated = gate.run("odd.update", json!({"id": id, "patch": patch})).await;
    let stored = json!({
        "select": "';-", "a\"b": "x  ", "mood": "so 'so'", "share": "12.4", "exact": "0.12345678901234567890123", "big": ["9007199254740993", null],
        "moods": ["calm"], "doc": {"z": [1.5, "é"], "a": null}, "day": "2026-02-28", "at": "2026-01-01T08:00:00+00:00", "span": "1 day 01:30:00",
        "cash": "12.35", "bytes": "\\x6162", "ratio": 0.1, "during": "[1,4)",
    });
    assert_eq!((updated.status, afters(&updated)), (Status::Confirmed, stored.clone()));
    assert_eq!(
        gate.agent().read("odd.select", json!({})).await.unwrap()["records"],
        json!([{"id": id, "values": stored}])
    );
    assert_eq!(gate.value(r#"SELECT twice FROM "Odd Things""#).await, "0.24691357802469135780246");

    assert_eq!(gate.run("odd.delete", json!({"id": id})).await.status, Status::Confirmed);
    assert_eq!(gate.value(r#"SELECT count(*) FROM "Odd Things""#).await, "0");
    refused(
        gate.client(Who::agent().with("tenant", "globex")).read("odd.select", json!({})).await,
        Code::ToolNotWhitelisted,
    );
}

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
async fn a_cascade_to_rows_that_the_role_cannot_see_is_refused() {
    let sql = "CREATE ROLE limited LOGIN PASSWORD 'limited';
               CREATE TABLE notes (product bigint REFERENCES products ON DELETE CASCADE);
               INSERT INTO notes VALUES (1);
               ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
               GRANT SELECT ON products, notes TO limited;";
    let mut gate = Setup::default().sql(sql).start().await;
    let address = gate.shop_url.split_once('@').unwrap().1;
    gate.prepare.process.set_variable("SHOP_URL", &format!("postgres://limited:limited@{address}"));
    gate.prepare.restart().await;

    assert!(
        refused(gate.agent().prepare(request("delete", json!({"id": 1}))).await, Code::SchemaDrift)
            .message
            .contains("notes")
    );
    assert_eq!(gate.run("update", set_price(1, 20)).await.status, Status::Confirmed);
}

#[tokio::test]
async fn a_document_with_a_number_that_the_card_cannot_show_is_not_overwritten() {
    let gate = Setup::default()
        .sql(r#"UPDATE products SET details = '{"n": 1, "ext": 123456789012345678901234}' WHERE id = 1;"#)
        .start()
        .await;
    let mut details =
        gate.agent().read("find", json!({"limit": 1})).await.unwrap()["records"][0]["values"]["details"].take();
    assert_eq!(details["ext"], "123456789012345678901234");
    details["n"] = json!(2);
    refused(
        gate.agent().prepare(request("update", json!({"id": 1, "patch": {"details": details}}))).await,
        Code::InvalidInput,
    );
    assert_eq!(gate.run("update", set_price(1, 20)).await.status, Status::Confirmed);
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
