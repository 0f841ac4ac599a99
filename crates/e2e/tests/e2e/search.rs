//! Who changed this record?

use countersign_e2e::*;
use countersign_types::Search;
use serde_json::{Value, json};
use uuid::Uuid;

fn auditor() -> Who {
    Who::person("auditor", &["ai_assistant.audit"])
}

async fn found(gate: &Cluster, query: &str) -> Vec<Uuid> {
    let (status, page) = gate.api(&auditor(), &format!("GET /api/ai/search?{query}"), "").await;
    assert_eq!(status, 200, "{page}");
    let ids: Vec<_> =
        page["actions"].as_array().unwrap().iter().map(|one| one["id"].as_str().unwrap().parse().unwrap()).collect();
    assert_eq!((&page["total"], &page["totalIsExact"]), (&json!(ids.len()), &json!(true)), "{query}");
    ids
}

#[tokio::test]
async fn each_filter_finds_its_actions_with_the_latest_ending_first() {
    let setup = crate::tables::sales().set("tools.create", "label_column = 'name'");
    let gate = setup.set("tools.delete", "approval = { feature = 'approve', count = 2 }").start().await;
    let late = gate.stage("update", json!({"records": [set_price(1, 20), set_price(2, 20)]})).await.id;
    let created = gate.run("create", json!({"values": {"name": "Crème Mug, 大"}})).await.id;
    let script = "UPDATE customers SET tier = 'gold' WHERE id = 1; INSERT INTO customers (name) VALUES ('third'); \
                  UPDATE orders SET customer_id = 1 WHERE id = 2";
    let change = gate.run("change", json!({"sql": script})).await.id;
    let endorsed = gate.stage("delete", json!({"id": 3})).await;
    gate.client(Who::person("approver", &["ai_assistant.view", "approve"])).confirm(endorsed.id).await.unwrap();
    gate.person().cancel(late, None).await.unwrap();
    gate.client(Who::agent().with("tenant", "globex")).prepare(request("update", set_price(5000, 20))).await.unwrap();

    let (staged_at, today) = (json!(endorsed)["createdAt"].as_str().unwrap().to_owned(), endorsed.created_at.date());
    let endorsed = endorsed.id;
    for (query, expected) in [
        ("recordId=&entityType=&userId=&from=&to=", vec![late, endorsed, change, created]),
        ("recordId=1", vec![late, change]),
        ("recordId=1&entityType=products", vec![late]),
        ("recordId=1&entityType=sales.customer", vec![change]),
        ("recordId=2&entityType=customers", vec![]),
        ("recordId=4&entityType=sales.customer", vec![change]),
        ("recordId=10000&entityType=products", vec![created]),
        ("recordId=5000", vec![]),
        ("entityType=orders", vec![change]),
        ("userId=approver", vec![endorsed]),
        ("userId=requester&toolName=create&agentId=assistant", vec![created]),
        ("status=pending", vec![endorsed]),
        ("status=executing", vec![]),
        ("status=confirmed", vec![change, created]),
        ("past=true", vec![late, change, created]),
        ("label=MUG+cr%C3%A8me+%E5%A4%A7", vec![created]),
        ("label=%25", vec![]),
        (&format!("from={staged_at}"), vec![late, endorsed]),
        (&format!("to={staged_at}"), vec![change, created]),
        (&format!("status=pending&from={today}&to={today}"), vec![endorsed]),
    ] {
        assert_eq!(found(&gate, query).await, expected, "{query}");
    }
    for (query, cause) in
        [("from=monday", "from"), ("recordid=1", "recordid"), ("pageToken=x", "page token"), ("label=%00", "label")]
    {
        let (status, refusal) = gate.api(&auditor(), &format!("GET /api/ai/search?{query}"), "").await;
        assert!(status == 400 && refusal["error"].as_str().unwrap().contains(cause), "{refusal}");
    }
    let shown = crate::cli::printed(gate.cli(&auditor().token(), &["actions", "search", "--record", "10000"]).await);
    assert!(shown.contains(&created.to_string()) && shown.contains("decided by requester\nFound: 1"), "{shown}");
}

#[tokio::test]
async fn pages_follow_one_another_whether_or_not_all_matches_are_counted() {
    let gate = Cluster::start().await;
    gate.stage("update", set_price(1, 20)).await;
    // Many share a time, so the id must break the tie.
    let copy = "INSERT INTO ai_pending_actions SELECT (jsonb_populate_record(a, jsonb_build_object(
            'id', gen_random_uuid(), 'idempotency_key', n, 'conversation_id', n % 2, 'created_at', now() - n / 7 * interval '1 s'))).*
        FROM ai_pending_actions a, generate_series(1, 10000) n";
    Held::new(&gate.store, copy).await.release().await;

    for (conversation, total, is_exact) in [(None, 10_000, false), (Some("1"), 5000, true)] {
        let (mut search, mut ids) = (Search::default(), Vec::new());
        (search.conversation_id, search.tool_name) = (conversation.map(Into::into), Some("update".into()));
        for _ in 0..3 {
            let page = gate.person().search(search.clone()).await.unwrap();
            assert_eq!((page.total, page.total_is_exact), (total, is_exact));
            ids.extend(page.actions.iter().map(|action| action.id));
            search.page_token = page.next_page_token;
        }
        let condition = conversation.map_or("true".into(), |id| format!("conversation_id = '{id}'"));
        let newest =
            format!("SELECT id FROM ai_pending_actions WHERE {condition} ORDER BY created_at DESC, id DESC LIMIT 150");
        let expected: Value = serde_json::from_str(&gate.stored(&format!("to_json(ARRAY({newest}))")).await).unwrap();
        assert_eq!(json!(ids), expected);
    }
}
