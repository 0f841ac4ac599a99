//! A table tool's configuration, checked against the catalog.

use std::sync::Arc;

use countersign_domain::config::{Config, Operation, Problem, TableTool, Tool, suggestion};
use countersign_types::{Code, IntentKind, RecordChange, Result, ToolDescription};
use serde_json::{Map, Value, json};
use sqlx::{AssertSqlSafe, PgConnection};

use super::catalog::{self, Relation, Watched};
use super::column::{Column, Kind, shown_array, text_of};
use super::links::Links;
use super::rows::{Values, named};
use super::{Fallible, input_schema};
use crate::Contract;

/// The columns that play a part in a tool.
#[derive(Debug)]
pub struct Roles {
    /// What names a record. The tenant column is left out, since it comes from the token.
    pub key: Vec<Column>,
    /// What the agent may set, or see.
    pub exposed: Vec<Column>,
    pub tenant: Option<Column>,
    pub organization: Option<Column>,
    pub label: Option<Column>,
    pub version: Vec<Column>,
}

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

/// Collects what is wrong with one tool.
pub struct Checker<'a> {
    tool: &'a str,
    pub problems: Vec<Problem>,
}

impl Checker<'_> {
    pub fn report(&mut self, path: &[&str], message: String, fix: impl Into<String>) {
        self.problems.push(Problem::new(&[&["tools", self.tool], path].concat(), message, fix));
    }

    pub fn column(&mut self, relation: &Relation, path: &[&str], name: &str) -> Option<Column> {
        let column = relation.column(name).cloned();
        if column.is_none() {
            let names: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
            let fix = suggestion(name, &names).unwrap_or_else(|| format!("use one of: {}", names.join(", ")));
            self.report(&[path, &[name]].concat(), format!("{} has no column {name:?}", relation.sql), fix);
        }
        column
    }
}

impl Table {
    pub(super) async fn load(
        db: &mut PgConnection,
        tool: &Tool,
        spec: &TableTool,
        config: &Config,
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

        let roles = Roles::assign(spec, &relation, &mut checker);
        roles.check(spec.operation, &relation, &mut checker);
        let links = Links::load(db, tool, spec, &relation, config, &mut checker).await?;
        if !checker.problems.is_empty() {
            return Ok(Err(checker.problems));
        }

        let defaults =
            if spec.operation == Operation::Insert { constant_defaults(db, &roles.exposed).await? } else { Map::new() };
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

    pub fn inverse<'a>(&self, records: impl Iterator<Item = &'a RecordChange>) -> Result<Value> {
        let mut entries = Vec::new();
        for record in records {
            let patch: Values =
                record.field_diff.iter().map(|diff| (diff.field.clone(), diff.before.clone())).collect();
            let is_json = |name: &str| self.relation.column(name).is_some_and(|column| column.kind() == Kind::Json);
            if let Some((field, _)) = patch.iter().find(|(name, before)| is_json(name) && may_be_altered(before)) {
                return Err(
                    Code::NotUndoable.error(format_args!("{field:?} held a number too long to restore exactly"))
                );
            }
            entries.push(json!({"id": self.id_value(&self.key_of(&record.record_id)), "patch": patch}));
        }
        Ok(if entries.len() == 1 { entries.swap_remove(0) } else { json!({"records": entries}) })
    }
}

/// Whether a shown JSON value holds a string that may stand for a number that no float can hold.
fn may_be_altered(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            use countersign_types::json::{parse_exact, parse_lossless};
            parse_exact(text, 0).is_err() && text.parse::<f64>().is_ok() && parse_lossless(text).is_ok()
        }
        Value::Array(items) => items.iter().any(may_be_altered),
        Value::Object(members) => members.values().any(may_be_altered),
        _ => false,
    }
}

impl Roles {
    fn assign(spec: &TableTool, relation: &Relation, checker: &mut Checker<'_>) -> Self {
        let mut all = |key: &str, names: &[String]| {
            names.iter().filter_map(|name| checker.column(relation, &[key], name)).collect::<Vec<_>>()
        };
        let mut key = all("table", &relation.key);
        if key.len() > 1 {
            key.retain(|column| Some(&column.name) != spec.tenant_column.as_ref());
        }
        Self {
            key,
            exposed: all("columns", &spec.columns),
            tenant: all("tenant_column", spec.tenant_column.as_slice()).pop(),
            organization: all("organization_column", spec.organization_column.as_slice()).pop(),
            label: all("label_column", spec.label_column.as_slice()).pop(),
            version: if spec.version_columns.is_empty() {
                relation.columns.clone()
            } else {
                all("version_columns", &spec.version_columns)
            },
        }
    }

    fn check(&self, operation: Operation, relation: &Relation, checker: &mut Checker<'_>) {
        if operation == Operation::Select {
            return;
        }
        let table = &relation.sql;
        if !relation.is_table() {
            return checker.report(
                &["table"],
                format!("{table} is not a table, so its rows can't be locked"),
                "write to the table behind it",
            );
        }
        if self.key.is_empty() || self.key.iter().any(|column| column.is_array || column.kind() == Kind::Json) {
            checker.report(
                &["table"],
                format!("{table} has no key of plain values to name its rows by"),
                "add a primary key",
            );
        }
        if operation == Operation::Delete {
            return;
        }
        for Column { name, is_generated, is_always_identity, .. } in &self.exposed {
            if *is_generated || *is_always_identity {
                checker.report(
                    &["columns", name],
                    format!("the database generates {name:?}"),
                    "remove it from columns",
                );
            } else if operation == Operation::Update && relation.key.contains(name) {
                checker.report(
                    &["columns", name],
                    format!("{name:?} is part of the key, which an update can't change"),
                    "remove it from columns",
                );
            }
        }
        let is_set = |name: &str| {
            self.exposed.iter().chain(&self.tenant).chain(&self.organization).any(|column| column.name == name)
        };
        for column in &relation.columns {
            // A column that is misspelled in the configuration would be reported twice.
            if operation == Operation::Insert
                && checker.problems.is_empty()
                && needs_value(relation, column)
                && !is_set(&column.name)
            {
                checker.report(
                    &["columns"],
                    format!("{:?} is NOT NULL and has no default, so no insert could succeed", column.name),
                    "add it to columns",
                );
            }
        }
    }
}

/// Whether an insert must give the column a value. A trigger might, so with triggers none must.
pub fn needs_value(relation: &Relation, column: &Column) -> bool {
    column.is_required && column.default.is_none() && !column.is_identity && !relation.has_triggers
}

/// These become the input schema's defaults, so the card shows them and the insert writes what was shown.
async fn constant_defaults(db: &mut PgConnection, exposed: &[Column]) -> Fallible<Values> {
    let columns: Vec<_> = exposed.iter().filter(|column| column.has_constant_default).collect();
    let default =
        |column: &Column| format!("({})::{}", column.default.as_deref().unwrap_or("NULL"), column.declared_type);
    let sql = format!("SELECT {}", shown_array(columns.iter().copied(), default));
    let text: String = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).fetch_one(db).await?;
    Ok(named(columns, &text)?)
}
