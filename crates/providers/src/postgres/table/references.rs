//! What a row points at, and whose that is.

use std::sync::Arc;

use countersign_domain::config::{Operation, TableGrant};

use super::{Checker, Overlays, Scoped, Sketch};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, ForeignKey, Relation, list};
use crate::postgres::definition::Loader;
use crate::postgres::encoding::index_of;

/// A foreign key among the columns that the agent sees, or that it can affect.
#[derive(Debug)]
pub struct Reference {
    pub key: ForeignKey,
    pub target: Arc<Relation>,
    /// The column whose diff shows the label.
    pub shown_on: String,
    /// SQL can't see the target, so messages don't name it.
    pub is_target_hidden: bool,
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
    NamedBy(Box<Column>),
    Tenants(Vec<String>),
}

/// Where a row's foreign key leads.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// The key is null, is not yet known, or doesn't apply to the row's partition.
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

impl Reference {
    pub async fn load_all(
        loader: &mut Loader<'_>,
        grant: &TableGrant,
        relation: &Relation,
        checker: &mut Checker,
    ) -> Fallible<Vec<Self>> {
        for name in grant.references.keys() {
            if !grant.select.contains(name) || !relation.references.iter().any(|key| key.from.columns.contains(name)) {
                let message = format!("{name:?} is not a foreign key among the listed columns");
                checker.report(&["references", name], message, "remove it, or list that column");
            }
        }
        let mut references = Vec::new();
        for key in &relation.references {
            let is_in_key = |name: &&String| relation.affects(&key.from.columns, |own| own == *name);
            let Some(listed) = grant.select.iter().find(is_in_key) else { continue };
            let target = loader.catalog.relation(key.to.oid).await?;
            let (key, shown_on) = (key.clone(), listed.clone());
            let mut reference = Self {
                key,
                target,
                shown_on,
                is_target_hidden: false,
                label: None,
                owner: Owner::Everyone,
                organization: None,
            };
            if grant.writes() {
                reference.guard(loader, grant, relation, checker).await?;
            }
            references.push(reference);
        }
        Ok(references)
    }

    async fn guard(
        &mut self,
        loader: &mut Loader<'_>,
        grant: &TableGrant,
        relation: &Relation,
        checker: &mut Checker,
    ) -> Fallible<()> {
        let (target, columns) = (self.target.clone(), &self.key.from.columns);
        let declared = columns.iter().find_map(|name| grant.references.get_key_value(name));
        let mut tenant = None;
        if let Some((name, declared)) = declared {
            let mut column =
                |key, value: &Option<String>| checker.column(&target, &["references", name, key], value.as_ref()?);
            (self.label, tenant) =
                (column("label_column", &declared.label_column), column("tenant_column", &declared.tenant_column));
            self.shown_on = name.clone();
        }
        let name = &self.shown_on;
        self.owner = match tenant {
            Some(column) => Owner::NamedBy(column.into()),
            None if declared.is_some_and(|(_, declared)| declared.shared) => Owner::Everyone,
            None => Owner::infer(loader, grant, &target).await?.unwrap_or_else(|| {
                let message = format!("{name:?} points at {}, whose rows seem to belong to tenants, and nothing says how", target.sql);
                let fix = format!("add references.{name}.tenant_column = \"...\", or references.{name}.shared = true if any tenant may use any row");
                checker.report(&[checker.lists[0], name], message, fix);
                Owner::Everyone
            }),
        };
        self.organization = grant.organization_column.as_ref().and_then(|name| target.column(name)).cloned();
        if self.is_guarded()
            && !(target.is_readable && relation.columns_named(columns).all(|column| column.is_readable))
        {
            let message = format!("the role can't see which row of {} {name:?} points at", target.sql);
            checker.report(
                &[checker.lists[0], name],
                message,
                "grant SELECT on that table, and on the whole foreign key",
            );
        }
        Ok(())
    }

    /// The gate asks more of it than Postgres does, or has a label to show.
    pub fn is_guarded(&self) -> bool {
        self.label.is_some() || self.organization.is_some() || !matches!(self.owner, Owner::Everyone)
    }

    pub fn has_label(&self) -> bool {
        self.label.is_some()
    }

    /// Whether the preview can tell that the parent is missing. A trigger may yet supply it, or point the row elsewhere.
    pub fn is_foreseeable(&self, relation: &Relation, operation: Operation) -> bool {
        let is_readable =
            self.target.is_readable && self.target.columns_named(&self.key.to.columns).all(|column| column.is_readable);
        let is_seen = self.is_guarded() || (is_readable && self.target.policies.is_none());
        let may_be_met_later = relation.may_put_right(operation, &self.key.from.columns)
            || (self.key.is_deferred && relation.triggers_on(operation).any(|trigger| !trigger.edits_rows));
        is_seen && !may_be_met_later
    }

    /// Worded alike for a row that doesn't exist and one of another tenant. A partition's constraint is named after it.
    pub fn dangling(&self) -> String {
        let constraint =
            if self.key.from.is_partial() { String::new() } else { format!(" (constraint {})", self.key.name) };
        match self.is_target_hidden {
            true => format!("{} points at no row", self.shown_on),
            false => format!("{} points at no row of {}{constraint}", self.shown_on, self.target.name),
        }
    }

    /// The condition that the caller may point at the row `t`.
    fn admits(&self, tenant: &str) -> String {
        let is_open =
            |column: &Column, own| format!(r#"({0} IS NULL OR {0}::text = {own} COLLATE "C")"#, column.of("t"));
        let owner = match &self.owner {
            Owner::Everyone => "true".into(),
            Owner::NamedBy(column) => is_open(column, "$1"),
            Owner::Tenants(tenants) => tenants.iter().any(|own| own == tenant).to_string(),
        };
        self.organization.iter().fold(owner, |owner, column| format!("{owner} AND {}", is_open(column, "$2")))
    }
}

impl Owner {
    /// From the other grants on the target table, or else from a column that is named like some grant's tenant column.
    /// None if neither tells, and yet the table looks as if it had tenants.
    async fn infer(loader: &mut Loader<'_>, grant: &TableGrant, target: &Relation) -> Fallible<Option<Self>> {
        let plain = |name: &str| name.to_lowercase().replace('"', "");
        let (mut tenants, mut usual_names) = (Vec::new(), Vec::from_iter(&grant.tenant_column));
        for other in loader.grants.clone() {
            usual_names.extend(&other.tenant_column);
            if !plain(&other.table).ends_with(&plain(&target.name))
                || loader.catalog.resolve(&other.table).await? != Some(target.oid)
            {
                continue;
            }
            if let Some(column) = other.tenant_column.as_ref().and_then(|name| target.column(name)) {
                return Ok(Some(Self::NamedBy(column.clone().into())));
            }
            tenants.extend(other.tenant.clone());
        }
        if !tenants.is_empty() {
            let is_own = grant.tenant.as_ref().is_some_and(|own| tenants.contains(own));
            return Ok(Some(if is_own { Self::Everyone } else { Self::Tenants(tenants) }));
        }
        let tenant_column = |relation: &Relation| usual_names.iter().find_map(|name| relation.column(name)).cloned();
        if let Some(column) = tenant_column(target) {
            return Ok(Some(Self::NamedBy(column.into())));
        }
        let mut seems_owned = target.columns.iter().any(|column| plain(&column.name).contains("tenant"));
        for key in &target.references {
            seems_owned |= tenant_column(&*loader.catalog.relation(key.to.oid).await?).is_some();
        }
        Ok((!seems_owned).then_some(Self::Everyone))
    }
}

impl Scoped<'_> {
    pub async fn follow(
        &self,
        reference: &Reference,
        rows: &[&Sketch],
        overlays: &Overlays<'_>,
    ) -> Fallible<Vec<Target>> {
        let (key, relation) = (&reference.key, &self.table.relation);
        let (mut targets, mut params) = (vec![Target::Unset; rows.len()], self.params());
        if rows.is_empty() {
            return Ok(targets);
        }
        let select = format!(
            "{} AS cmax, {}::text AS cmin, {}",
            reference.admits(&self.requester.tenant_id),
            reference.label.as_ref().map_or("NULL".into(), |column| column.as_text(&column.of("t"))),
            list(reference.target.columns_named(&key.to.columns), Column::quoted),
        );
        let parents =
            overlays.parts(&reference.target, &select, key.to.applies(), &mut params).into_iter().map(|part| {
                format!(
                    " UNION ALL SELECT t.cmin, nullif(t.cmax AND r.cmax, false), r.cmin FROM t JOIN {part} r ON {}",
                    key.finds_parent("r", "t")
                )
            });
        let sql = format!(
            "WITH t AS MATERIALIZED (SELECT cmin, ({ours}) AND num_nulls({columns}) = 0 AS cmax, {columns} FROM ({images}) t)
             SELECT cmin, false, NULL::text FROM t WHERE cmax {parents}",
            parents = parents.collect::<String>(),
            images = self.images(&mut params, rows),
            ours = key.from.applies(),
            columns = list(relation.columns_named(&key.from.columns), Column::quoted),
        );
        let mut is_due = vec![false; rows.len()];
        for found in self.db.rows(&sql, &params).await? {
            let index = index_of(found.get(0)?);
            match found.get(1)? {
                _ if !rows.get(index).is_some_and(|row| row.knows(relation, &key.from.columns)) => {}
                Some(true) => targets[index] = Target::Found { label: found.get(2)? },
                Some(false) => is_due[index] = true,
                None => {}
            }
        }
        for (target, _) in
            targets.iter_mut().zip(is_due).filter(|(target, is_due)| *is_due && **target == Target::Unset)
        {
            *target = Target::Missing;
        }
        Ok(targets)
    }
}
