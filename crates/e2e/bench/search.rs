//! Searches of a store with a million actions.

use countersign_e2e::*;
use sqlx::AssertSqlSafe;

use crate::bulk::milliseconds;
use crate::{TOOL, median};

const ACTIONS: u32 = 1_000_000;
const REPEATS: usize = 9;

/// A year of one tenant's actions: 100,000 records in 20 tables, by 1,000 users, of whom one asked for half.
/// One in ten was cancelled, and the tool `retired` was used only in the first month.
async fn fill(gate: &Cluster) {
    let template = gate.run(TOOL, set_price(1, 1)).await.id;
    let fill = format!(
        "BEGIN; SET LOCAL session_replication_role = replica;
         INSERT INTO ai_pending_actions SELECT copy.* FROM ai_pending_actions a, generate_series(1, {ACTIONS}) n,
         LATERAL (SELECT now() - interval '365 days' * (1 - n / {ACTIONS}.0) AS at, (n::int8 * 7919 % 100000)::text AS record,
                         'user ' || CASE n % 2 WHEN 0 THEN 0 ELSE n / 2 % 1000 END AS person) own,
         jsonb_populate_record(a, jsonb_build_object(
             'id', lpad(to_hex(n), 32, '0'), 'idempotency_key', n, 'created_at', at, 'resolved_at', at,
             'created_by_user_id', person, 'resolved_by_user_id', person, 'approvals', '[]'::json,
             'tool_name', CASE WHEN n < {ACTIONS} / 12 THEN 'retired' ELSE tool_name END,
             'status', CASE n % 10 WHEN 1 THEN 'cancelled' ELSE status END,
             'execution_result', CASE WHEN n % 10 <> 1 THEN execution_result END,
             'intent', json_build_object('kind', 'update', 'label', 'Update “product ' || record || '”'),
             'records', json_build_array(records::jsonb -> 0 || jsonb_build_object(
                 'recordId', record, 'entityType', 'table' || record::int % 20, 'label', 'product ' || record)))) copy
         WHERE a.id = '{template}';
         COMMIT"
    );
    let index = "INSERT INTO ai_action_search
        SELECT id, resolved_at, true, tenant_id, organization_id, NULL, ai_search_terms_now(a, ai_search_staged_terms(a))
        FROM ai_pending_actions a ON CONFLICT DO NOTHING";
    for sql in [&fill, index, "VACUUM ANALYZE", "CHECKPOINT"] {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&gate.store).await.unwrap();
    }
}

pub async fn time_searches(gate: Cluster) {
    fill(&gate).await;
    let day = async |ago: u32| gate.stored(&format!("current_date - {ago}")).await;
    let week = format!("from={}&to={}", day(200).await, day(194).await);
    let (auditor, user) =
        (Who::person("auditor", &["ai_assistant.audit"]), |name| Who::person(name, &["ai_assistant.view"]));
    let of_auditor = [
        "recordId=4242&entityType=table2",
        "label=product+4242",
        "userId=user+7",
        "userId=user+0",
        &week,
        &format!("userId=user+0&{week}"),
        "entityType=table2",
        "status=confirmed",
        "status=pending",
        "past=true",
        "toolName=retired",
        "userId=user+0&status=cancelled",
        "agentId=assistant&status=confirmed&label=update+product",
    ];
    let of_others = [(user("user 7"), "past=true"), (user("user 0"), "past=true"), (user("user 0"), "status=pending")];
    println!("Searches of {ACTIONS} actions:");
    for (who, query) in of_auditor.map(|query| (auditor.clone(), query)).into_iter().chain(of_others) {
        let (route, mut times) = (format!("GET /api/ai/search?{query}"), Vec::new());
        let (status, page) = gate.api(&who, &route, "").await;
        assert_eq!(status, 200, "{page}");
        for _ in 0..REPEATS {
            times.push(milliseconds(gate.api(&who, &route, "")).await);
        }
        println!(
            "  {:4.0} ms, {:5} found, by {}: {query}",
            median(times),
            page["total"].to_string(),
            who.claims["sub"]
        );
    }
}
