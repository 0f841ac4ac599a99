//! A table tool's configuration, checked against the catalog.

use std::sync::Arc;

use countersign_domain::config::{Config, Operation, Problem, TableTool, Tool, suggestion};
use countersign_types::{IntentKind, RecordChange, Result, ToolDescription};
use serde_json::{Map, Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use super::catalog::{self, Relation, Watched};
use super::column::{Column, shown_array, text_of};
use super::links::Links;
use super::roles::{Checker, Roles};
use super::rows::{Values, inexact, named};
use super::{Fallible, input_schema};
use crate::{Contract, Privilege};

#[derive(Debug)]
pub struct Table {
    pub contract: Arc<Contract>,
    pub(super) signature: String,
    pub(super) watched: Watched,
    pub(super) spec: TableTool,
    pub(super) relation: Relation,
    pub(super) roles: Roles,
    pub(super) links: Links,
}

impl Table {
    pub(super) async fn load(
        db: &mut PgConnection,
        tool: &Tool,
        spec: &TableTool,
        config: &Config,
        privilege: Privilege,
    ) -> Fallible<Result<Self, Vec<Problem>>> {
        let mut checker = Checker { tool: &tool.name, problems: Vec::new() };
        let Some(oid) = catalog::resolve(db, &spec.table).await? else {
            let fix = suggestion(&spec.table, catalog::table_names(db).await?);
            checker.report(
                &["table"],
                format!("there is no table {:?}", spec.table),
                fix.unwrap_or_else(|| "create it, or check the provider's URL".into()),
            );
            return Ok(Err(checker.problems));
        };
        // The signature is taken before the definition that is kept, so a change in between shows at the next use.
        let watched = Watched::new(&catalog::relation(db, oid).await?);
        let signature = catalog::signature(db, &watched).await?;
        let relation = catalog::relation(db, oid).await?;
        // A link or a partition that came in between is not watched, so the next use must load the table again.
        let signature = if Watched::new(&relation) == watched { signature } else { String::new() };

        let roles = Roles::assign(spec, &relation, &mut checker);
        roles.check(spec.operation, &relation, privilege, &mut checker);
        let links = Links::load(db, tool, spec, &relation, config, &mut checker).await?;
        if !checker.problems.is_empty() {
            return Ok(Err(checker.problems));
        }

        // A trigger may wait for a default in order to replace it, which would then be a mismatch.
        let shows_defaults = spec.operation == Operation::Insert && !relation.fills_new_rows;
        let defaults = if shows_defaults { constant_defaults(db, &roles.exposed).await? } else { Map::new() };
        let max_records = tool.max_records.unwrap_or(usize::MAX).min(config.limits.records);
        let key: Vec<_> = roles.key.iter().map(|column| &column.name).collect();
        let target = json!([relation.database, relation.sql, key, spec.tenant_column, spec.organization_column]);
        let description = ToolDescription {
            description: input_schema::description(spec.operation, &relation),
            input_schema: input_schema::schema(spec.operation, &relation, &roles, &defaults, max_records),
            intent: match spec.operation {
                Operation::Insert => IntentKind::Create,
                Operation::Delete => IntentKind::Delete,
                Operation::Update | Operation::Select => IntentKind::Update,
            },
            keeps_receipts: true,
            skips_records: true,
            revision: target.to_string(),
        };
        let contract = Arc::new(Contract::new(tool, description)?);
        Ok(Ok(Self { contract, signature, watched, spec: spec.clone(), relation, roles, links }))
    }

    pub(super) fn entity_type(&self) -> &str {
        self.spec.entity.as_deref().unwrap_or(&self.relation.name)
    }

    /// A record's id as the input takes it: the key's value, or an object for a composite key.
    pub(super) fn id_value(&self, values: &Values) -> Value {
        let value_of = |column: &Column| values.get(&column.name).cloned().unwrap_or_default();
        match self.roles.key.as_slice() {
            [only] => value_of(only),
            key => key.iter().map(|column| (column.name.clone(), value_of(column))).collect(),
        }
    }

    pub(super) fn record_id(&self, values: &Values) -> String {
        text_of(&self.id_value(values))
    }

    pub(super) fn key_of(&self, record_id: &str) -> Values {
        match self.roles.key.as_slice() {
            [only] => Values::from_iter([(only.name.clone(), record_id.into())]),
            _ => serde_json::from_str(record_id).unwrap_or_default(),
        }
    }

    pub fn qualified_name(&self) -> &str {
        &self.relation.sql
    }

    pub fn is_undoable(&self) -> bool {
        self.spec.operation == Operation::Update
    }

    pub fn inverse<'a>(&self, records: impl Iterator<Item = &'a RecordChange>) -> Value {
        let entry = |record: &RecordChange| {
            let patch: Values =
                record.field_diff.iter().map(|diff| (diff.field.clone(), diff.before.clone())).collect();
            json!({"id": self.id_value(&self.key_of(&record.record_id)), "patch": patch})
        };
        let mut entries: Vec<_> = records.map(entry).collect();
        if entries.len() == 1 { entries.swap_remove(0) } else { json!({"records": entries}) }
    }
}

/// These become the input schema's defaults, so the card shows them and the insert writes what was shown.
async fn constant_defaults(db: &mut PgConnection, exposed: &[Column]) -> Fallible<Values> {
    let columns: Vec<_> = exposed.iter().filter(|column| column.has_constant_default).collect();
    let default =
        |column: &Column| format!("({})::{}", column.default.as_deref().unwrap_or("NULL"), column.declared_type);
    let sql = format!("SELECT {}", shown_array(columns.iter().copied(), default));
    let text: String = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).fetch_one(db).await?;
    let mut defaults = named(columns.iter().copied(), &text)?;
    for name in inexact(columns, &text) {
        defaults.remove(&name);
    }
    Ok(defaults)
}
