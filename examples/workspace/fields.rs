use countersign_client::module::{Call, ToolResult, WriteTool};
use countersign_client::types::{Code, FieldDiff, IntentKind, Preview, Receipt, RecordChange, ToolDescription};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::tables::{name_of, table_diff};
use crate::{creation, description, written};

pub struct AddField;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewField {
    table_id: Option<i64>,
    name: String,
    r#type: String,
}

impl WriteTool for AddField {
    type Input = NewField;

    fn describe(&self) -> ToolDescription {
        let properties = json!({"tableId": {"type": "integer"}, "name": {"type": "string", "minLength": 1}, "type": {"enum": ["text", "number"]}});
        description(IntentKind::Create, "Adds a field to a table.", properties)
    }

    async fn preview(&self, db: &mut PgConnection, call: &Call, field: NewField) -> ToolResult<Preview> {
        let table = table_diff(db, call, field.table_id).await?;
        let diff = vec![
            table,
            FieldDiff::new("name", Value::Null, &*field.name),
            FieldDiff::new("type", Value::Null, field.r#type),
        ];
        Ok(creation("workspace.field", &field.name, diff))
    }

    async fn execute(&self, db: &mut PgConnection, call: &Call, field: NewField) -> ToolResult<Receipt> {
        let table_id = field.table_id.unwrap_or_default();
        name_of(db, call, table_id).await?;
        let insert = sqlx::query_scalar("INSERT INTO workspace.fields (table_id, name) VALUES ($1, $2) RETURNING id");
        let id: i64 = insert.bind(table_id).bind(&field.name).fetch_one(&mut *db).await?;
        let sql_type = if field.r#type == "number" { "numeric" } else { "text" };
        sqlx::query(AssertSqlSafe(format!("ALTER TABLE workspace.t{table_id} ADD COLUMN f{id} {sql_type}")))
            .execute(db)
            .await?;
        Ok(written(id, json!({"fieldId": id})))
    }
}

pub struct DropField;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldId {
    field_id: i64,
}

struct Field {
    id: i64,
    table_id: i64,
    table_name: String,
    name: String,
}

impl Field {
    async fn find(db: &mut PgConnection, call: &Call, id: i64) -> ToolResult<Option<Self>> {
        let query = sqlx::query_as(
            "SELECT t.id, t.name, f.name FROM workspace.fields f JOIN workspace.tables t ON t.id = f.table_id WHERE f.id = $1 AND t.tenant_id = $2",
        );
        let row = query.bind(id).bind(&call.requester.tenant_id).fetch_optional(db).await?;
        Ok(row.map(|(table_id, table_name, name)| Self { id, table_id, table_name, name }))
    }

    async fn require(db: &mut PgConnection, call: &Call, id: i64) -> ToolResult<Self> {
        Ok(Self::find(db, call, id)
            .await?
            .ok_or_else(|| Code::RecordNotFound.error("there is no such field").at("/fieldId"))?)
    }

    /// How many values would be lost, and a hash of them. As the version, it makes a new value refuse the drop.
    async fn contents(&self, db: &mut PgConnection) -> ToolResult<(i64, String)> {
        let Self { id, table_id, .. } = self;
        let sql = format!(
            "SELECT count(*), md5(coalesce(array_agg((id, f{id}) ORDER BY id)::text, '')) FROM workspace.t{table_id} WHERE f{id} IS NOT NULL"
        );
        Ok(sqlx::query_as(AssertSqlSafe(sql)).fetch_one(db).await?)
    }
}

impl WriteTool for DropField {
    type Input = FieldId;

    fn describe(&self) -> ToolDescription {
        description(IntentKind::Delete, "Drops a field and all its values.", json!({"fieldId": {"type": "integer"}}))
    }

    async fn preview(&self, db: &mut PgConnection, call: &Call, input: FieldId) -> ToolResult<Preview> {
        let field = Field::require(db, call, input.field_id).await?;
        let (values, version) = field.contents(db).await?;
        let record = RecordChange {
            record_id: field.id.to_string(),
            entity_type: "workspace.field".into(),
            label: format!("{} › {}", field.table_name, field.name),
            field_diff: vec![FieldDiff::new("name", field.name, Value::Null)],
            record_version: Some(version),
        };
        Ok(Preview {
            records: vec![record],
            side_effects_summary: Some(format!("Values that will be lost: {values}.")),
        })
    }

    async fn version(&self, db: &mut PgConnection, call: &Call, record_id: &str) -> ToolResult<Option<String>> {
        let Some(field) = Field::find(db, call, record_id.parse().unwrap_or_default()).await? else { return Ok(None) };
        sqlx::query(AssertSqlSafe(format!("LOCK workspace.t{} IN SHARE ROW EXCLUSIVE MODE", field.table_id)))
            .execute(&mut *db)
            .await?;
        Ok(Some(field.contents(db).await?.1))
    }

    async fn execute(&self, db: &mut PgConnection, call: &Call, input: FieldId) -> ToolResult<Receipt> {
        let Field { id, table_id, .. } = Field::require(db, call, input.field_id).await?;
        sqlx::query("DELETE FROM workspace.fields WHERE id = $1").bind(id).execute(&mut *db).await?;
        sqlx::query(AssertSqlSafe(format!("ALTER TABLE workspace.t{table_id} DROP COLUMN f{id}"))).execute(db).await?;
        Ok(written(id, Value::Null))
    }
}
