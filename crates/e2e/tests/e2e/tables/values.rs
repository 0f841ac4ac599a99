//! Types, and how their values show.

use super::*;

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
async fn a_string_that_spells_a_document_is_called_a_string() {
    let gate = Cluster::start().await;
    let stage = async |details| {
        gate.agent().prepare(request("update", json!({"id": 1, "patch": {"details": details}}))).await.unwrap()
    };
    let staged = stage(json!(r#"{"a":1}"#)).await;
    let told = "details is stored as a JSON string";
    assert!(staged.model_message.contains(told), "{}", staged.model_message);
    assert!(staged.pending_action.side_effects_summary.unwrap().contains(told));
    assert!(gate.person().confirm(staged.pending_action.id).await.unwrap().model_message.contains(told));
    assert_eq!(gate.value("SELECT jsonb_typeof(details) FROM products WHERE id = 1").await, "string");
    assert!(!stage(json!({"a": 1})).await.model_message.contains(told));
}

#[tokio::test]
async fn extension_types_work_off_the_search_path() {
    let sql = "CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE EXTENSION hstore SCHEMA ext;
               CREATE EXTENSION ltree SCHEMA ext; CREATE EXTENSION postgis SCHEMA ext;
               CREATE TABLE places (code ext.citext PRIMARY KEY, tags ext.hstore, path ext.ltree, spot ext.geometry(Point, 4326), area ext.geography);
               CREATE TABLE visits (place ext.citext REFERENCES places ON DELETE CASCADE);
               INSERT INTO places VALUES ('Berlin'), ('Rome'); INSERT INTO visits VALUES ('ROME');";
    let setup = ["places.select", "places.update", "places.delete"]
        .iter()
        .fold(Setup::default().sql(sql), |setup, name| setup.table_tool(name, &on("places", "tags path spot area")));
    let gate = setup.start().await;
    let patch = json!({"tags": "a=>1", "path": "eu.de", "spot": "SRID=4326;POINT(13.4 52.5)", "area": "POINT(0.1 2)"});
    let action = gate.run("places.update", json!({"id": "BERLIN", "patch": patch})).await;
    let shown = json!({"tags": r#""a"=>"1""#, "path": "eu.de", "spot": "SRID=4326;POINT(13.4 52.5)", "area": "SRID=4326;POINT(0.1 2)"});
    assert_eq!((action.status, afters(&action)), (Status::Confirmed, shown.clone()));

    for (column, value) in [("id", "berlin"), ("path", "eu.de")] {
        let filter = json!({"column": column.replace("id", "code"), "value": value});
        let found = gate.agent().read("places.select", json!({"filters": [filter], "orderBy": "path"})).await.unwrap();
        assert_eq!(found["records"], json!([{"id": "Berlin", "values": shown}]));
    }
    refusal(&gate, "places.update", json!({"id": "Rome", "patch": {"spot": "nowhere"}}), Code::InvalidInput).await;
    refusal(&gate, "places.delete", json!({"id": "rome"}), Code::HasDependents).await;
}
