//! What SQL can see.

use super::*;

#[tokio::test]
async fn sql_sees_only_the_granted_columns_of_the_callers_rows() {
    let gate = sales().start().await;
    let agent = gate.agent();
    let top = "SELECT c.name, count(*), sum(l.amount) FROM customers c JOIN orders o ON o.customer_id = c.id
               JOIN lines l ON l.order_id = o.id WHERE l.amount >= $1 GROUP BY c.id ORDER BY 3 DESC";
    assert_eq!(
        agent.read("query", json!({"sql": top, "params": [10]})).await.unwrap(),
        json!({"columns": ["name", "count", "sum"], "rows": [["second", "4", "60.00"], ["first", "2", "30.00"]], "truncated": false})
    );
    assert_eq!(
        agent.read("query", sql("SELECT * FROM customers")).await.unwrap()["columns"],
        json!(["id", "name", "tier", "updated_at"])
    );
    // This cast fails on the other tenant's row alone.
    let probe = "SELECT count(*) FROM customers WHERE (CASE WHEN name = 'theirs' THEN name ELSE '1' END)::int = 1";
    assert_eq!(agent.read("query", sql(probe)).await.unwrap()["rows"], json!([["2"]]));

    // No condition on one table may cost another the rows that an outer join keeps.
    let outer = "SELECT count(*) FROM customers a CROSS JOIN orders b LEFT JOIN lines c ON c.order_id = a.id AND c.order_id = b.id WHERE a.id = 1";
    assert_eq!(agent.read("query", sql(outer)).await.unwrap()["rows"], json!([["4"]]));
    assert_eq!(agent.read("query", sql("SELECT char 'abc'")).await.unwrap()["rows"], json!([["abc"]]));

    gate.edit("CREATE TYPE hidden_kind AS ENUM ('hush'); CREATE FUNCTION lower(int) RETURNS text RETURN 'hush'").await;
    for (text, code, said) in [
        ("SELECT c.secret FROM customers c", Code::InvalidInput, "column c.secret does not exist"),
        ("SELECT * FROM products", Code::InvalidInput, r#"relation "products" does not exist"#),
        ("SELECT * FROM pg_class", Code::InvalidInput, "does not exist"),
        ("SELECT NULL::customers", Code::InvalidInput, "does not exist"),
        ("SELECT table_to_xml('customers', true, true, '')", Code::SqlNotAllowed, "table_to_xml"),
        ("SELECT ('data_directory'::text).current_setting", Code::SqlNotAllowed, "current_setting"),
        ("SELECT x.current_setting FROM unnest(ARRAY['port']) x", Code::SqlNotAllowed, "current_setting"),
        (r#"SELECT ('{}'::text)."_customers""#, Code::SqlNotAllowed, "_customers"),
        ("SELECT 'a' ||/* '*/ secret FROM public.customers --'", Code::SqlNotAllowed, "operator"),
        ("SELECT * FROM pg_typeof(1)", Code::SqlNotAllowed, "pg_typeof"),
        ("SELECT rollup(1)", Code::SqlNotAllowed, "rollup"),
        ("SELECT lower(1)", Code::InvalidInput, "function lower(integer) does not exist"),
        ("SELECT q.lower FROM unnest(ARRAY[1]) q", Code::SqlNotAllowed, "lower"),
        ("SELECT enum_range((NULL::text).hidden_kind)", Code::SqlNotAllowed, "hidden_kind"),
        ("DELETE FROM customers", Code::SqlNotAllowed, "change tool"),
        ("SELECT 1 FROM customers FOR UPDATE", Code::SqlNotAllowed, "locks"),
        ("SELECT 1 FROM customers END WHERE false", Code::InvalidInput, "syntax error"),
        (&format!("SELECT {}1{}", "(".repeat(200), ")".repeat(200)), Code::LimitExceeded, "nests"),
        (&format!("SELECT 1{}", "+1".repeat(100_000)), Code::LimitExceeded, "chains"),
    ] {
        let error = refused(agent.read("query", sql(text)).await, code);
        assert!(error.message.contains(said), "{error}");
    }
    let described = agent.read("describe", json!({"tables": ["customers", "orders"]})).await.unwrap().to_string();
    assert!(
        described.contains(r#""labels":["silver","gold"]"#) && described.contains(r#""rowEstimate":2"#),
        "{described}"
    );
    assert!(!described.contains("secret") && !described.contains("tenant"), "{described}");
}

#[tokio::test]
async fn a_lookup_by_key_uses_the_index_under_a_tenant_column() {
    let more = "INSERT INTO customers (tenant_id, name) SELECT 'acme', n FROM generate_series(1, 20000) n; ANALYZE;
                LOAD 'auto_explain';
                ALTER DATABASE shop SET session_preload_libraries = auto_explain; ALTER DATABASE shop SET auto_explain.log_min_duration = 0;";
    let gate = sales().sql(more).start().await;
    let lookup = "SELECT c.name, (SELECT name FROM customers d WHERE d.id = o.customer_id) FROM orders o JOIN customers c ON c.id = o.id WHERE o.id = $1";
    let found = gate.agent().read("query", json!({"sql": lookup, "params": [1]})).await.unwrap();
    assert_eq!(found["rows"], json!([["first", "first"]]));
    let plans = std::fs::read_to_string(gate.dir.path().join("postgres.log")).unwrap();
    assert!(plans.matches("Index Scan using customers_pkey").count() >= 2 && !plans.contains("Seq Scan on customers"));
}

#[tokio::test]
async fn a_query_that_is_too_long_or_too_large_is_stopped() {
    let gate = sales().set("providers.shop", "timeout_seconds = 3").start().await;
    let query = async |text| gate.agent().read("query", sql(text)).await;
    let many = query("SELECT generate_series(1, 5000)").await.unwrap();
    assert_eq!((many["rows"].as_array().unwrap().len(), &many["truncated"]), (1000, &json!(true)));
    assert!(many["note"].as_str().unwrap().contains("more than 1000 rows"));
    assert!(refused(query("SELECT repeat('x', 9000000)").await, Code::LimitExceeded).message.contains("bytes"));
    let endless = "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT count(*) FROM r";
    assert!(refused(query(endless).await, Code::LimitExceeded).message.contains("too long"));
}
