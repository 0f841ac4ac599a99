use std::collections::BTreeMap;

use countersign_client::module::{Call, ToolResult, WriteTool};
use countersign_client::types::{Code, FieldDiff, IntentKind, Preview, Receipt, ToolDescription};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use crate::tables::{name_of, table_diff};
use crate::{creation, description, written};

pub struct AddRow;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewRow {
    table_id: Option<i64>,
    values: BTreeMap<String, String>,
}

impl WriteTool for AddRow {
    type Input = NewRow;

    fn describe(&self) -> ToolDescription {
        let values = json!({"type": "object", "minProperties": 1, "additionalProperties": {"type": "string"}});
        description(
            IntentKind::Create,
            "Adds a row. Its values go by field name.",
            json!({"tableId": {"type": "integer"}, "values": values}),
        )
    }

    async fn preview(&self, db: &mut PgConnection, call: &Call, row: NewRow) -> ToolResult<Preview> {
        let mut diff = vec![table_diff(db, call, row.table_id).await?];
        diff.extend(row.values.into_iter().map(|(name, value)| FieldDiff::new(name, Value::Null, value)));
        Ok(creation("workspace.row", "", diff))
    }

    async fn execute(&self, db: &mut PgConnection, call: &Call, row: NewRow) -> ToolResult<Receipt> {
        let table_id = row.table_id.unwrap_or_default();
        name_of(db, call, table_id).await?;
        let mut by_column = Map::new();
        for (name, value) in row.values {
            let query = sqlx::query_scalar("SELECT id FROM workspace.fields WHERE table_id = $1 AND name = $2");
            let field_id: Option<i64> = query.bind(table_id).bind(&name).fetch_optional(&mut *db).await?;
            let field_id =
                field_id.ok_or_else(|| Code::InvalidInput.error(format_args!("the table has no field {name:?}")))?;
            by_column.insert(format!("f{field_id}"), value.into());
        }
        let columns = by_column.keys().cloned().collect::<Vec<_>>().join(", ");
        let sql = format!(
            "INSERT INTO workspace.t{table_id} ({columns}) SELECT {columns} FROM jsonb_populate_record(NULL::workspace.t{table_id}, $1) RETURNING id"
        );
        let id: i64 = sqlx::query_scalar(AssertSqlSafe(sql)).bind(Value::Object(by_column)).fetch_one(db).await?;
        Ok(written(id, Value::Null))
    }
}
