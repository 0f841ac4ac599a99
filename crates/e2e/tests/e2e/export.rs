use std::collections::HashMap;

use countersign_e2e::*;
use countersign_types::BatchCall;
use serde_json::{Value, json};

async fn export(gate: &Cluster, query: &str) -> String {
    let request = gate.http(&format!("GET /api/ai/export?{query}")).bearer_auth(Who::requester().token());
    request.send().await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn the_export_has_every_page_and_its_csv_is_inert_in_a_spreadsheet() {
    let gate = Cluster::start().await;
    let names = ["=cmd|' /c calc'!A0", " @SUM(1)", "9007199254740993", "a,\"b\"\nc"];
    let records: Value = names.iter().zip(1..).map(|(name, id)| json!({"id": id, "patch": {"name": name}})).collect();
    gate.run("update", json!({"records": records})).await;
    for batch in 0..3 {
        let calls = (0..70).map(|n| BatchCall::new(format!("{batch}-{n}"), "pay", json!({"amount": batch}))).collect();
        gate.agent().prepare_batch(crate::batches::plan(calls)).await.unwrap();
    }
    let lines: Vec<Value> =
        export(&gate, "format=jsonl").await.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), &lines[210]["history"][3]["step"]), (211, &json!("confirmed")));
    let csv = export(&gate, "format=csv&status=confirmed").await;
    let afters: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(|row| row.unwrap()[18].to_owned()).collect();
    assert_eq!(afters, ["'=cmd|' /c calc'!A0", "' @SUM(1)", "'9007199254740993", "a,\"b\"\nc"]);
}

#[tokio::test]
async fn an_export_obeys_the_search_and_has_real_keys_bound_values_and_nulls() {
    let gate = Cluster::start().await;
    gate.run("update", set_price(2, 20)).await;
    let create = BatchCall::new("a", "create", json!({"values": {"name": ""}}));
    let rename = BatchCall::new("b", "update", json!({"id": 1, "patch": {}})).bind("/patch/name", "a", "/recordId");
    let plan = gate.agent().prepare_batch(crate::batches::plan(vec![create, rename])).await.unwrap().batch;
    assert!(gate.person().confirm_batch(plan.id, &["a", "b"]).await.unwrap().ok);

    let cells = async |record_id: &str| {
        let csv = export(&gate, &format!("format=csv&userId=&entityType=products&recordId={record_id}")).await;
        let rows: Vec<HashMap<String, String>> =
            csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
        let [row] = Vec::from_iter(rows.iter().filter(|row| row["field"] == "name"))[..] else { panic!("{csv}") };
        ["recordId", "before", "beforeIsNull", "after", "afterIsNull"].map(|name| row[name].clone())
    };
    assert_eq!(cells("10000").await, ["10000", "", "true", "", "false"]);
    assert_eq!(cells("1").await, ["1", "product 1", "false", "10000", "false"]);
    let line: Value = serde_json::from_str(&export(&gate, "format=jsonl&recordId=1").await).unwrap();
    assert_eq!([&line["input"]["patch"]["name"], &line["fieldDiff"][0]["after"]], ["10000"; 2]);
    assert_eq!(gate.api(&Who::requester(), "GET /api/ai/export?format=csv&from=soon", "").await.0, 400);
}
