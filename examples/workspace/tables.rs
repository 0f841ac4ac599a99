use countersign_client::module::{Call, ReadTool, ToolResult, WriteTool};
use countersign_client::types::{Code, DomainEvent, FieldDiff, IntentKind, Preview, Receipt, ToolDescription};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::{creation, description, written};

pub struct CreateTable;

#[derive(Deserialize)]
pub struct NewTable {
    name: String,
}

impl WriteTool for CreateTable {
    type Input = NewTable;

    fn describe(&self) -> ToolDescription {
        description(IntentKind::Create, "Creates an empty table.", json!({"name": {"type": "string", "minLength": 1}}))
    }

    async fn preview(&self, _: &mut PgConnection, _: &Call, table: NewTable) -> ToolResult<Preview> {
        Ok(creation("workspace.table", &table.name, vec![FieldDiff::new("name", Value::Null, &*table.name)]))
    }

    async fn execute(&self, db: &mut PgConnection, call: &Call, table: NewTable) -> ToolResult<Receipt> {
        let insert = sqlx::query_scalar("INSERT INTO workspace.tables (tenant_id, name) VALUES ($1, $2) RETURNING id");
        let id: i64 = insert.bind(&call.requester.tenant_id).bind(&table.name).fetch_one(&mut *db).await?;
        sqlx::query(AssertSqlSafe(format!(
            "CREATE TABLE workspace.t{id} (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY)"
        )))
        .execute(db)
        .await?;

        let approved_by = call.approval.as_ref().map(|approval| &approval.approved_by);
        let payload = Map::from_iter([("tableId".into(), json!(id)), ("approvedBy".into(), json!(approved_by))]);
        Ok(Receipt {
            events: vec![DomainEvent { subject: "workspace.table.created".into(), payload }],
            ..written(id, json!({"tableId": id}))
        })
    }
}

pub struct ListTables;

impl ReadTool for ListTables {
    type Input = Value;

    fn describe(&self) -> ToolDescription {
        description(IntentKind::default(), "Lists the tables and their fields.", json!({}))
    }

    async fn read(&self, db: &mut PgConnection, call: &Call, _: Value) -> ToolResult<Value> {
        let query = sqlx::query_scalar(
            "SELECT to_json(ARRAY(
                 SELECT json_build_object('tableId', t.id, 'name', t.name, 'fields', ARRAY(
                     SELECT json_build_object('fieldId', f.id, 'name', f.name) FROM workspace.fields f WHERE f.table_id = t.id ORDER BY f.id))
                 FROM workspace.tables t WHERE t.tenant_id = $1 ORDER BY t.id))",
        );
        Ok(query.bind(&call.requester.tenant_id).fetch_one(db).await?)
    }
}

/// The table's name. Another tenant's table doesn't exist.
pub async fn name_of(db: &mut PgConnection, call: &Call, table_id: i64) -> ToolResult<String> {
    let query = sqlx::query_scalar("SELECT name FROM workspace.tables WHERE id = $1 AND tenant_id = $2");
    let name = query.bind(table_id).bind(&call.requester.tenant_id).fetch_optional(db).await?;
    Ok(name.ok_or_else(|| Code::RecordNotFound.error("there is no such table").at("/tableId"))?)
}

/// The line of a diff that says which table. In a plan, an earlier call may have yet to create it.
pub async fn table_diff(db: &mut PgConnection, call: &Call, table_id: Option<i64>) -> ToolResult<FieldDiff> {
    let diff = FieldDiff { field_label: Some("table".into()), ..FieldDiff::new("tableId", Value::Null, table_id) };
    Ok(match table_id {
        Some(id) => FieldDiff { after_display: Some(name_of(db, call, id).await?), ..diff },
        None => FieldDiff { bound_at: Some("/tableId".into()), ..diff },
    })
}
