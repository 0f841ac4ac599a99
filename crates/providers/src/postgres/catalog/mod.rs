//! What the system catalogs say of tables.

mod column;
mod constraint;
mod foreign_key;
mod relation;
mod trigger;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use column::{Column, Kind, list, text_of};
pub use constraint::Unique;
use countersign_connect::{Params, Row, Session};
use countersign_types::Code;
pub use foreign_key::{ForeignKey, Reaction};
pub use relation::Relation;

use super::Fallible;

const TYPE: &str = concat!("(\n", include_str!("type.sql"), ")");

/// A column for each of these types, for values that belong to no table.
pub async fn columns_of_types(db: &Session, oids: &[u32]) -> Fallible<Vec<Column>> {
    let sql = format!(
        "SELECT {TYPE}::text FROM unnest($1::oid[]) WITH ORDINALITY AS u (oid, n),
             LATERAL (SELECT oid AS atttypid, -1 AS atttypmod, 0::oid AS attcollation) AS a ORDER BY n"
    );
    let params = Params::of([format!("{{{}}}", list(oids, u32::to_string)), "true".into()]);
    let column =
        |row: &Row| Ok(serde_json::from_str(&row.get::<String>(0)?).map_err(|error| Code::Internal.error(error))?);
    db.rows(&sql, &params).await?.iter().map(column).collect()
}

/// Reads each table once, and remembers which it has read.
///
/// Its transaction must be REPEATABLE READ, so that the signature is never newer than what was read.
pub struct Catalog<'a> {
    pub db: &'a Session,
    assumes_rights: bool,
    read: BTreeMap<u32, Arc<Relation>>,
    found: BTreeMap<String, Option<u32>>,
}

impl<'a> Catalog<'a> {
    /// `assumes_rights` is for a role that depends on the caller, and so isn't this session's.
    pub fn new(db: &'a Session, assumes_rights: bool) -> Self {
        Self { db, assumes_rights, read: BTreeMap::new(), found: BTreeMap::new() }
    }

    pub async fn relation(&mut self, oid: u32) -> Fallible<Arc<Relation>> {
        if let Some(known) = self.read.get(&oid) {
            return Ok(known.clone());
        }
        let params = Params::of([oid.to_string(), self.assumes_rights.to_string()]);
        let text: String =
            self.db.row(&include_str!("relation.sql").replace("(:type)", TYPE), &params).await?.get(0)?;
        let relation: Arc<_> =
            serde_json::from_str::<Relation>(&text).map_err(|error| Code::Internal.error(error))?.into();
        self.read.insert(oid, relation.clone());
        Ok(relation)
    }

    /// Finds a table by a name with or without its schema, quoted as in SQL or just as it is spelled.
    pub async fn resolve(&mut self, name: &str) -> Fallible<Option<u32>> {
        if let Some(known) = self.found.get(name) {
            return Ok(*known);
        }
        let sql = r#"
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
                unnest(ARRAY[c.relname::text, '"' || replace(c.relname, '"', '""') || '"']) AS own,
                unnest(ARRAY[n.nspname || '.', '"' || replace(n.nspname, '"', '""') || '".', '']) AS prefix
            WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND strpos(lower($1), lower(replace(c.relname, '"', '""'))) > 0
              AND (prefix <> '' OR pg_table_is_visible(c.oid))
              AND (prefix || own = $1 OR (prefix || own = lower($1) AND $1 NOT LIKE '%"%'))
            ORDER BY prefix || own = $1 DESC LIMIT 1"#;
        let oid = self.db.rows(sql, &Params::of([name.into()])).await?.first().map(|row| row.get(0)).transpose()?;
        self.found.insert(name.into(), oid);
        Ok(oid)
    }

    pub async fn table_names(&self) -> Fallible<Vec<String>> {
        let sql = "SELECT ARRAY(
            SELECT unnest(ARRAY[table_schema || '.' || table_name, table_name::text]) FROM information_schema.tables
            WHERE table_schema NOT IN ('pg_catalog', 'information_schema'))";
        Ok(self.db.row(sql, &Params::default()).await?.get(0)?)
    }

    pub async fn signature(&self) -> Fallible<Signature> {
        /// Postgres's own objects have lower ids, and never change.
        const FIRST_USER_OID: u32 = 16384;
        let relations = || self.read.values();
        let types = relations().flat_map(|relation| &relation.columns).flat_map(|column| &column.type_oids);
        let lists: [(_, BTreeSet<_>); 3] = [
            (":family", relations().flat_map(|relation| &relation.family).collect()),
            (":tables", self.read.keys().collect()),
            (":types", types.filter(|oid| **oid >= FIRST_USER_OID).collect()),
        ];
        let fill = |sql: String, (name, oids)| sql.replace(name, &format!("'{oids:?}'::oid[]"));
        let query = lists.into_iter().fold(include_str!("signature.sql").into(), fill);
        Ok(Signature { value: self.db.row(&query, &Params::default()).await?.get(0)?, query })
    }
}

/// The state of the catalog entries that a definition was made from.
#[derive(Debug)]
pub struct Signature {
    /// It has no parameters, so it is planned only once.
    query: String,
    value: String,
}

impl Signature {
    pub async fn holds(&self, db: &Session) -> Fallible<bool> {
        Ok(db.row(&self.query, &Params::default()).await?.text(0)? == Some(&self.value))
    }
}
