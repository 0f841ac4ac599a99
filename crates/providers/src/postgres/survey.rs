//! What a database holds, for `countersign init`.

use countersign_connect::{Address, Params, Session};
use countersign_domain::config::{Operation, SessionSettings};
use countersign_types::{Code, Result};

use super::Fallible;
use super::catalog::{Catalog, Column, Kind, Relation};
use super::table::needs_value;
use super::transaction::{Preamble, START};

pub struct Survey {
    /// The tables and views of the database's own schemas: no partitions, nothing of an extension's, nothing of the gate's.
    pub tables: Vec<TableSurvey>,
    db: Session,
}

pub struct TableSurvey {
    pub schema: String,
    pub name: String,
    /// Qualified and quoted.
    pub sql: String,
    pub is_view: bool,
    pub key: Vec<String>,
    pub columns: Vec<ColumnSurvey>,
    /// What its row-level security policies read with `current_setting`.
    pub policy_settings: Vec<String>,
}

pub struct ColumnSurvey {
    pub name: String,
    pub is_text: bool,
    pub is_embedding: bool,
    pub is_readable: bool,
    /// It is computed, an identity, or a key with a default.
    pub is_set_by_database: bool,
    /// The operations in which a trigger overwrites whatever is written to it.
    pub overwritten_on: Vec<Operation>,
    /// No insert can leave it out.
    pub needs_value: bool,
    /// The `sql` of the table that this column points at.
    pub points_at: Option<String>,
}

impl Survey {
    pub async fn of(address: &Address) -> Result<Self> {
        let db = address
            .connect()
            .await
            .map_err(|error| Code::ProviderUnavailable.error(format_args!("can't connect to the database: {error}")))?;
        let tables = tables(&db, address)
            .await
            .map_err(|fault| Code::ProviderError.error(format_args!("can't read the database's catalog: {fault}")))?;
        Ok(Self { tables, db })
    }

    /// None if the column has no value that the role may read.
    pub async fn any_value(&self, table: &TableSurvey, column: &str) -> Option<String> {
        let column = countersign_connect::identifier(column);
        let sql = format!("SELECT {column}::text FROM {} WHERE {column} IS NOT NULL LIMIT 1", table.sql);
        self.db.run(&format!("ROLLBACK TO {START}")).await.ok()?;
        self.db.row(&sql, &Params::default()).await.ok()?.get(0).ok()
    }
}

/// Leaves a read-only transaction open.
async fn tables(db: &Session, address: &Address) -> Fallible<Vec<TableSurvey>> {
    let patience = std::time::Duration::from_secs(60);
    db.run(&Preamble::new(SessionSettings::default(), address, patience, patience).read(None)?).await?;
    let sql = "
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm') AND NOT c.relispartition AND has_schema_privilege(n.oid, 'USAGE')
          AND n.nspname !~ '^(pg_|information_schema$)'
          AND c.relname !~ '^(ai_pending_actions|ai_action_[a-z_]+|ai_agent_policy_overrides)$'
          AND NOT (n.nspname = 'countersign' AND c.relname IN ('receipts', 'handled_events', 'deleted_rows'))
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
        ORDER BY n.nspname <> current_schema(), n.nspname, c.relname";
    let (mut catalog, mut relations) = (Catalog::new(db, false), Vec::new());
    for row in db.rows(sql, &Params::default()).await? {
        relations.push(catalog.relation(row.get(0)?).await?);
    }
    let sql_of = |oid| relations.iter().find(|other| other.oid == oid).map(|other| other.sql.clone());
    let surveyed = relations.iter().map(|relation| TableSurvey {
        schema: relation.schema.clone(),
        name: relation.name.clone(),
        sql: relation.sql.clone(),
        is_view: !relation.is_table(),
        key: relation.key.clone(),
        columns: relation.columns.iter().map(|column| survey_column(relation, column, sql_of)).collect(),
        policy_settings: relation.policies.iter().flatten().flat_map(|policy| policy.settings.clone()).collect(),
    });
    Ok(surveyed.collect())
}

fn survey_column(relation: &Relation, column: &Column, sql_of: impl Fn(u32) -> Option<String>) -> ColumnSurvey {
    let key = relation.references.iter().find(|key| key.from.columns == [column.name.as_str()]);
    let is_default_key = column.default.is_some() && relation.key.contains(&column.name);
    let overwritten_on =
        [Operation::Insert, Operation::Update].into_iter().filter(|one| relation.is_owned(column, *one));
    ColumnSurvey {
        name: column.name.clone(),
        is_text: column.kind() == Kind::Text && !column.is_array,
        is_embedding: column.is_embedding(),
        is_readable: column.is_readable,
        is_set_by_database: column.is_generated || column.is_identity || is_default_key,
        overwritten_on: overwritten_on.collect(),
        needs_value: needs_value(relation, column),
        points_at: key.and_then(|key| sql_of(key.to.oid)),
    }
}
