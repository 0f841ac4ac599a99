//! What a database holds, for `countersign init`.

use sqlx::postgres::types::Oid;
use sqlx::{Connection, PgConnection};

use super::catalog;
use super::column::Kind;

pub struct TableSurvey {
    pub name: String,
    /// Qualified and quoted.
    pub sql: String,
    pub is_view: bool,
    pub key: Vec<String>,
    pub columns: Vec<ColumnSurvey>,
}

pub struct ColumnSurvey {
    pub name: String,
    pub is_text: bool,
    pub is_readable: bool,
    /// It is computed, an identity, or a key with a default.
    pub is_set_by_database: bool,
    /// The `sql` of the table that this column points at.
    pub points_at: Option<String>,
}

/// The tables and views of the database's own schemas: no partitions, nothing of an extension's, nothing of the gate's.
pub async fn survey_database(db: &mut PgConnection) -> sqlx::Result<Vec<TableSurvey>> {
    let mut db = db.begin_with("BEGIN READ ONLY").await?;
    let oids = sqlx::query_scalar(
        r"SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
          WHERE c.relkind IN ('r', 'p', 'v', 'm') AND NOT c.relispartition AND has_schema_privilege(n.oid, 'USAGE')
            AND n.nspname !~ '^(pg_|information_schema$)'
            AND c.relname !~ '^(ai_pending_actions|ai_action_\w+|ai_agent_policy_overrides)$'
            AND (n.nspname, c.relname) NOT IN (('countersign', 'receipts'), ('countersign', 'handled_events'))
            AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
          ORDER BY n.nspname <> 'public', n.nspname, c.relname",
    );
    let mut relations = Vec::new();
    for Oid(oid) in oids.fetch_all(&mut *db).await? {
        relations.push(catalog::relation(&mut db, oid).await?);
    }
    let surveyed = relations.iter().map(|relation| {
        let columns = relation.columns.iter().map(|column| {
            let key = relation.references.iter().find(|key| key.from.columns == [column.name.as_str()]);
            let target = key.and_then(|key| relations.iter().find(|other| other.oid == key.to.oid));
            let is_default_key = column.default.is_some() && relation.key.contains(&column.name);
            ColumnSurvey {
                name: column.name.clone(),
                is_text: column.kind() == Kind::Text && !column.is_array,
                is_readable: column.is_readable,
                is_set_by_database: column.is_generated || column.is_identity || is_default_key,
                points_at: target.map(|target| target.sql.clone()),
            }
        });
        TableSurvey {
            name: relation.name.clone(),
            sql: relation.sql.clone(),
            is_view: !relation.is_table(),
            key: relation.key.clone(),
            columns: columns.collect(),
        }
    });
    Ok(surveyed.collect())
}
