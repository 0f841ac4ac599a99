//! Foreign keys, both ways: what a row points at, and what points at it.

use countersign_domain::config::{Config, Operation, TableTool, Tool, ToolKind};
use countersign_types::{Code, Error, RecordChange};
use sqlx::PgConnection;

use super::Fallible;
use super::catalog::{self, ForeignKey, Relation};
use super::column::{Column, POSITION, list, quoted, row_set};
use super::roles::Checker;
use super::rows::{Scoped, Values, by_position};

#[derive(Debug, Default)]
pub struct Links {
    pub references: Vec<Reference>,
    pub dependents: Vec<Dependent>,
}

/// A foreign key whose target has a label to show, or belongs to a tenant.
#[derive(Debug)]
pub struct Reference {
    pub constraint: String,
    pub columns: Vec<Column>,
    /// The column whose diff shows the label.
    pub shown_on: String,
    pub is_own_table: bool,
    target: Relation,
    target_columns: Vec<String>,
    label: Option<Column>,
    owner: Owner,
    /// A row with NULL here is every organization's.
    organization: Option<Column>,
}

/// Whose the rows of a referenced table are.
#[derive(Debug)]
enum Owner {
    Everyone,
    /// A row with NULL here is everyone's.
    NamedBy(Column),
    Tenants(Vec<String>),
}

/// A foreign key that points at the tool's table.
#[derive(Debug)]
pub struct Dependent {
    pub cascades: bool,
    source: Relation,
    source_columns: Vec<String>,
    columns: Vec<String>,
}

impl Links {
    pub async fn load(
        db: &mut PgConnection,
        tool: &Tool,
        spec: &TableTool,
        relation: &Relation,
        config: &Config,
        checker: &mut Checker<'_>,
    ) -> Fallible<Self> {
        for name in spec.references.keys() {
            if !spec.columns.contains(name) || !relation.references.iter().any(|key| key.from.columns.contains(name)) {
                checker.report(
                    &["references", name],
                    format!("{name:?} is not a foreign key among this tool's columns"),
                    "remove it, or add it to columns",
                );
            }
        }
        let mut links = Self::default();
        if spec.operation == Operation::Select {
            return Ok(links);
        }
        for key in &relation.references {
            links.references.extend(Reference::load(db, tool, spec, relation, key, config, checker).await?);
        }
        for key in &relation.dependents {
            let cascades = match spec.operation {
                Operation::Delete => key.cascades_delete,
                Operation::Update if key.to.columns.iter().any(|name| spec.columns.contains(name)) => {
                    key.cascades_update
                }
                _ => continue,
            };
            let source = catalog::relation(db, key.from.oid).await?;
            // A cascade ignores row-level security, so it would reach rows that no check here can see.
            if cascades && (source.hides_rows || !source.is_readable) {
                let message = format!("this write cascades to {}, and the role can't see all of its rows", source.sql);
                checker.report(&["table"], message, "let the role read that whole table, or remove the cascade");
            }
            // Postgres refuses the others by itself; looking ahead only spares a person a doomed approval.
            if cascades || source.is_readable {
                links.dependents.push(Dependent {
                    cascades,
                    source,
                    source_columns: key.from.columns.clone(),
                    columns: key.to.columns.clone(),
                });
            }
        }
        Ok(links)
    }

    pub fn reads(&self, column: &str) -> bool {
        self.references.iter().any(|reference| reference.covers(column))
    }
}

impl Reference {
    async fn load(
        db: &mut PgConnection,
        tool: &Tool,
        spec: &TableTool,
        relation: &Relation,
        key: &ForeignKey,
        config: &Config,
        checker: &mut Checker<'_>,
    ) -> Fallible<Option<Self>> {
        let Some(exposed) = key.from.columns.iter().find(|name| spec.columns.contains(name)) else { return Ok(None) };
        let target = catalog::relation(db, key.to.oid).await?;
        let declared = key.from.columns.iter().find_map(|name| spec.references.get_key_value(name));
        let (label, tenant) = declared.map_or((None, None), |(name, declared)| {
            let mut column =
                |key, value: &Option<String>| checker.column(&target, &["references", name, key], value.as_ref()?);
            (column("label_column", &declared.label_column), column("tenant_column", &declared.tenant_column))
        });
        let owner = match tenant {
            Some(column) => Owner::NamedBy(column),
            None if declared.is_some_and(|(_, declared)| declared.shared) => Owner::Everyone,
            None => Owner::infer(db, tool, spec, &target, config).await?.unwrap_or_else(|| {
                let message = format!("{exposed:?} points at {}, whose rows seem to belong to tenants, and nothing says how", target.sql);
                let fix = format!("add references.{exposed}.tenant_column = \"...\", or references.{exposed}.shared = true if any tenant may use any row");
                checker.report(&["columns", exposed], message, fix);
                Owner::Everyone
            }),
        };
        let organization = spec.organization_column.as_ref().and_then(|name| target.column(name)).cloned();
        Ok((label.is_some() || organization.is_some() || !matches!(owner, Owner::Everyone)).then(|| Self {
            constraint: key.name.clone(),
            columns: key.from.columns.iter().filter_map(|name| relation.column(name).cloned()).collect(),
            shown_on: declared.map_or(exposed, |(name, _)| name).clone(),
            is_own_table: target.oid == relation.oid,
            target,
            target_columns: key.to.columns.clone(),
            label,
            owner,
            organization,
        }))
    }

    pub fn covers(&self, column: &str) -> bool {
        self.columns.iter().any(|own| own.name == column)
    }

    pub fn is_touched_by(&self, record: &RecordChange) -> bool {
        record.field_diff.iter().any(|diff| self.covers(&diff.field))
    }

    pub fn has_label(&self) -> bool {
        self.label.is_some()
    }

    /// Worded alike for a row that doesn't exist and one of another tenant.
    pub fn dangling(&self) -> String {
        format!("{} points at no row of {} (constraint {})", self.shown_on, self.target.name, self.constraint)
    }
}

impl Owner {
    /// From the other tools on the target table, or else from a column that is named like some tool's tenant column.
    /// None if neither tells, and yet the table looks as if it had tenants.
    async fn infer(
        db: &mut PgConnection,
        tool: &Tool,
        spec: &TableTool,
        target: &Relation,
        config: &Config,
    ) -> Fallible<Option<Self>> {
        let plain = |name: &str| name.to_lowercase().replace('"', "");
        let (mut tenants, mut usual_names) = (Vec::new(), Vec::from_iter(&spec.tenant_column));
        for other in config.tools.values().filter(|other| other.provider == tool.provider) {
            let ToolKind::Table(other_spec) = &other.kind else { continue };
            usual_names.extend(&other_spec.tenant_column);
            if !plain(&other_spec.table).ends_with(&plain(&target.name))
                || catalog::resolve(db, &other_spec.table).await? != Some(target.oid)
            {
                continue;
            }
            if let Some(column) = other_spec.tenant_column.as_ref().and_then(|name| target.column(name)) {
                return Ok(Some(Self::NamedBy(column.clone())));
            }
            tenants.extend(other.tenant.clone());
        }
        if !tenants.is_empty() {
            let is_own = tool.tenant.as_ref().is_some_and(|own| tenants.contains(own));
            return Ok(Some(if is_own { Self::Everyone } else { Self::Tenants(tenants) }));
        }
        let tenant_column = |relation: &Relation| usual_names.iter().find_map(|name| relation.column(name)).cloned();
        if let Some(column) = tenant_column(target) {
            return Ok(Some(Self::NamedBy(column)));
        }
        let mut seems_owned = target.columns.iter().any(|column| plain(&column.name).contains("tenant"));
        for key in &target.references {
            seems_owned |= tenant_column(&catalog::relation(db, key.to.oid).await?).is_some();
        }
        Ok((!seems_owned).then_some(Self::Everyone))
    }
}

/// Where a row's foreign key leads.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// The key is null, or not yet known.
    Unset,
    Missing,
    Found {
        label: Option<String>,
    },
}

impl Target {
    pub fn into_label(self) -> Option<String> {
        if let Self::Found { label } = self { label } else { None }
    }
}

impl Scoped<'_> {
    pub async fn follow(
        &self,
        db: &mut PgConnection,
        reference: &Reference,
        rows: &[&Values],
    ) -> sqlx::Result<Vec<Target>> {
        let key_of = |row: &&Values| -> Option<Values> {
            let value_of =
                |name: &String| Some((name.clone(), row.get(name).filter(|value| !value.is_null())?.clone()));
            reference.columns.iter().map(|column| value_of(&column.name)).collect()
        };
        let keys: Vec<_> = rows.iter().map(key_of).collect();
        let set: Vec<_> = keys.iter().flatten().collect();
        if set.is_empty() {
            return Ok(vec![Target::Unset; rows.len()]);
        }
        let is_visible = match &reference.owner {
            Owner::Everyone => "true".to_owned(),
            Owner::NamedBy(column) => format!("({0} IS NULL OR {0}::text = $2)", column.of("r")),
            Owner::Tenants(tenants) => tenants.iter().any(|tenant| Some(tenant.as_str()) == self.tenant).to_string(),
        };
        let in_organization = reference
            .organization
            .as_ref()
            .map_or("true".into(), |column| format!("({0} IS NULL OR {0}::text = $3)", column.of("r")));
        let sql = format!(
            "SELECT {POSITION}, {label}::text FROM {given} JOIN {target} r ON ({theirs}) = ({ours}) AND {is_visible} AND {in_organization}",
            label = reference.label.as_ref().map_or("NULL".into(), |column| column.of("r")),
            given = row_set(&reference.columns),
            target = reference.target.source(),
            theirs = qualified("r", &reference.target_columns),
            ours = list(&reference.columns, Column::given),
        );
        let mut found = by_position(set.len(), self.query(sql, &set).fetch_all(db).await?).into_iter();
        let mut next = || found.next().flatten().map_or(Target::Missing, |label| Target::Found { label });
        Ok(keys.iter().map(|key| if key.is_some() { next() } else { Target::Unset }).collect())
    }

    /// The first of `rows` that other rows depend on, with the refusal. Each row has its key and the fields that change.
    pub async fn find_dependents(
        &self,
        db: &mut PgConnection,
        rows: &[&Values],
        cascading_only: bool,
    ) -> sqlx::Result<Option<(usize, Error)>> {
        let table = self.table;
        let is_delete = table.spec.operation == Operation::Delete;
        let mut hits = Vec::new();
        for dependent in table.links.dependents.iter().filter(|dependent| dependent.cascades || !cascading_only) {
            let is_affected = |row: &Values| {
                is_delete
                    || table
                        .roles
                        .exposed
                        .iter()
                        .any(|column| row.contains_key(&column.name) && dependent.columns.contains(&column.name))
            };
            let affected: Vec<_> = (0..rows.len()).filter(|&index| is_affected(rows[index])).collect();
            let keys = row_set(&table.roles.key);
            // Rows that the same statement deletes are on the card.
            let unless_shown = match is_delete && dependent.source.oid == table.relation.oid {
                true => format!("AND NOT EXISTS (SELECT FROM {keys} WHERE {})", self.matches("d")),
                false => String::new(),
            };
            let sql = format!(
                "SELECT min({POSITION}) FROM {keys} JOIN {table} t ON {matches}
                 WHERE EXISTS (SELECT FROM {source} d WHERE ({theirs}) = ({ours}) {unless_shown})",
                table = table.relation.source(),
                matches = self.matches("t"),
                source = dependent.source.source(),
                theirs = qualified("d", &dependent.source_columns),
                ours = qualified("t", &dependent.columns),
            );
            let given: Vec<_> = affected.iter().map(|&index| rows[index]).collect();
            let (first,): (Option<i64>,) = self.query(sql, &given).fetch_one(&mut *db).await?;
            let first = first.and_then(|n| affected.get(usize::try_from(n - 1).ok()?));
            hits.extend(first.map(|&index| (index, dependent.source.name.as_str())));
        }
        let Some(first) = hits.iter().map(|(index, _)| *index).min() else { return Ok(None) };
        let mut tables: Vec<_> = hits.into_iter().filter(|(index, _)| *index == first).map(|(_, name)| name).collect();
        tables.sort_unstable();
        tables.dedup();
        let problem = format!("rows in {} depend on record {}", tables.join(", "), table.record_id(rows[first]));
        Ok(Some((first, Code::HasDependents.error(problem))))
    }
}

fn qualified(alias: &str, names: &[String]) -> String {
    names.iter().map(|name| format!("{alias}.{}", quoted(name))).collect::<Vec<_>>().join(", ")
}
