//! What models are shown, and what they send.

use super::*;

#[tokio::test]
async fn null_is_left_out_where_it_cannot_be_meant() {
    let gate = Cluster::start().await;
    let page = gate
        .agent()
        .read("find", json!({"filters": null, "orderBy": null, "limit": null, "offset": null}))
        .await
        .unwrap();
    assert_eq!(page["nextOffset"], 50);
    let created =
        gate.run("create", json!({"values": {"id": null, "name": "new", "price": null}, "records": null})).await;
    assert_eq!((created.status, gate.price(10000).await), (Status::Confirmed, "1.00".into()));

    let error =
        refusal(&gate, "update", json!({"id": 1, "patch": {"name": null, "price": 2}}), Code::InvalidInput).await;
    assert_eq!(error.field.unwrap(), "/patch/name");
    gate.edit("UPDATE products SET details = '{}'").await;
    gate.run("update", json!({"id": 1, "patch": {"details": null}})).await;
    assert_eq!(gate.value("SELECT details FROM products WHERE id = 1").await, "NULL");
}

#[tokio::test]
async fn a_listing_has_the_real_cap_and_a_refusal_an_example() {
    let sql = "CREATE TABLE sales (id int PRIMARY KEY, product bigint REFERENCES products, day date);";
    let setup = Setup::default().sql(sql).set("tools.delete", "max_records = 100");
    let gate = setup.table_tool("sales.update", &on("sales", "product day")).start().await;
    let tools = gate.agent().list_tools().await.unwrap();
    let tool = |name: &str| tools.iter().find(|tool| tool.name == name).unwrap();
    assert_eq!(tool("delete").input_schema["properties"]["records"]["description"], "At most 10.");
    assert!(tool("sales.update").description.contains("product references products (id)"));

    let error = refusal(&gate, "sales.update", json!({"id": 1, "patch": {"day": "1 May"}}), Code::InvalidInput).await;
    assert_eq!(error.message, r#"/patch/day: the value must look like "2026-01-31""#);
}
