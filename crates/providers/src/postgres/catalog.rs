//! What the system catalogs say of a table.

use std::sync::Arc;

use serde::Deserialize;
use sqlx::postgres::types::Oid;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, PgConnection};

use super::column::Column;

#[derive(Debug, Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub database: String,
    pub name: String,
    /// Qualified and quoted.
    pub sql: String,
    kind: char,
    /// The table and its partitions.
    family: Vec<u32>,
    pub comment: Option<String>,
    pub is_readable: bool,
    pub is_insertable: bool,
    pub is_updatable: bool,
    pub is_deletable: bool,
    /// Row-level security applies to this role.
    pub hides_rows: bool,
    /// Other tables inherit from it. Partitions don't count.
    pub has_heirs: bool,
    /// Or rules.
    pub has_triggers: bool,
    /// A trigger runs before each insert, and may set values.
    pub fills_new_rows: bool,
    pub key: Vec<String>,
    pub columns: Vec<Column>,
    pub references: Vec<ForeignKey>,
    pub dependents: Vec<ForeignKey>,
}

#[derive(Debug, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub from: KeyEnd,
    pub to: KeyEnd,
    pub cascades_delete: bool,
    pub cascades_update: bool,
}

#[derive(Debug, Deserialize)]
pub struct KeyEnd {
    pub oid: u32,
    pub columns: Vec<String>,
}

impl Relation {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, 'r' | 'p')
    }

    /// For a FROM clause that goes by a key. No key covers inheriting tables, so those are left out; partitions are not.
    pub fn source(&self) -> String {
        if self.kind == 'r' { format!("ONLY {}", self.sql) } else { self.sql.clone() }
    }
}

pub async fn relation(db: &mut PgConnection, oid: u32) -> sqlx::Result<Relation> {
    let Json(relation) = sqlx::query_scalar(include_str!("catalog.sql")).bind(Oid(oid)).fetch_one(db).await?;
    Ok(relation)
}

/// Finds a table by a name with or without its schema, quoted as in SQL or just as it is spelled.
pub async fn resolve(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<u32>> {
    let query = sqlx::query_scalar(
        r#"SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
               unnest(ARRAY[c.relname::text, '"' || replace(c.relname, '"', '""') || '"']) AS own,
               unnest(ARRAY[n.nspname || '.', '"' || replace(n.nspname, '"', '""') || '".', '']) AS prefix
           WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND (prefix <> '' OR pg_table_is_visible(c.oid))
             AND (prefix || own = $1 OR (prefix || own = lower($1) AND $1 NOT LIKE '%"%'))
           ORDER BY prefix || own = $1 DESC LIMIT 1"#,
    );
    Ok(query.bind(name).fetch_optional(db).await?.map(|Oid(oid)| oid))
}

pub async fn table_names(db: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "SELECT unnest(ARRAY[table_schema || '.' || table_name, table_name::text]) FROM information_schema.tables
         WHERE table_schema NOT IN ('pg_catalog', 'information_schema')",
    )
    .fetch_all(db)
    .await
}

/// A query on the catalog entries that a loaded table depends on. It has no parameters, so it is planned only once.
#[derive(Debug, PartialEq)]
pub struct Watched(Arc<str>);

impl Watched {
    pub fn new(relation: &Relation) -> Self {
        let linked =
            relation.references.iter().map(|key| key.to.oid).chain(relation.dependents.iter().map(|key| key.from.oid));
        let enums = relation.columns.iter().filter(|column| column.labels.is_some()).map(|column| column.base_oid);
        let tables: Vec<_> = linked.chain([relation.oid]).collect();
        let lists =
            [(":family", [&tables[..], &relation.family].concat()), (":tables", tables), (":enums", enums.collect())];
        let fill = |sql: String, (name, oids): (&str, Vec<u32>)| sql.replace(name, &format!("ARRAY{oids:?}::oid[]"));
        Self(lists.into_iter().fold(include_str!("signature.sql").into(), fill).into())
    }
}

pub async fn signature(db: &mut PgConnection, watched: &Watched) -> sqlx::Result<String> {
    sqlx::query_scalar(AssertSqlSafe(watched.0.clone())).fetch_one(db).await
}
