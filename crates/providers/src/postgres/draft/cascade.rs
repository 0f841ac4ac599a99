//! What a step does to the rows that point at its own.

use std::collections::VecDeque;

use countersign_domain::config::Operation;
use countersign_types::{Code, Error};
use serde_json::Value;

use super::Draft;
use super::apply::Rows;
use crate::postgres::Fallible;
use crate::postgres::catalog::{Reaction, text_of};
use crate::postgres::encoding::Values;
use crate::postgres::table::{Dependent, Sketch};

/// A row as it was before a step.
#[derive(Clone)]
pub struct Former {
    pub entry: usize,
    pub sketch: Sketch,
    pub changed: Vec<String>,
}

/// Rows whose values a foreign key must no longer need.
pub struct Vacated {
    table: usize,
    dependent: usize,
    formers: Vec<Former>,
}

impl Draft<'_> {
    pub(super) async fn cascade(&mut self, table: usize, operation: Operation, formers: Vec<Former>) -> Fallible<()> {
        let (mut queue, mut vacated) = (VecDeque::from([(table, operation, formers)]), Vec::new());
        while let Some((table, operation, formers)) = queue.pop_front() {
            let own = self.tables[table].table;
            let mut blocked = Vec::new();
            for (index, dependent) in own.dependents.iter().enumerate() {
                let (formers, afters) = self.moved(table, dependent, operation, &formers).await?;
                if formers.is_empty() {
                    continue;
                }
                if dependent.key.cascades(operation) {
                    match self.reach(table, dependent, operation, (&formers, &afters)).await? {
                        Ok(reached) => queue.extend(reached),
                        Err(entry) => blocked.push((entry, dependent)),
                    }
                } else if !own.relation.may_put_right(operation, &[]) {
                    let all = if dependent.key.is_deferred { &mut self.vacated } else { &mut vacated };
                    all.push(Vacated { table, dependent: index, formers });
                }
            }
            self.refuse_blocked(blocked)?;
        }
        self.refuse_orphans(&vacated).await
    }

    /// The rows that lose the values which the key points at, and after an update, their new values.
    async fn moved(
        &self,
        table: usize,
        dependent: &Dependent,
        operation: Operation,
        formers: &[Former],
    ) -> Fallible<(Vec<Former>, Vec<Values>)> {
        if operation == Operation::Delete {
            return Ok((formers.to_vec(), Vec::new()));
        }
        let (scoped, names) = (self.tables[table], &dependent.key.to.columns);
        let relation = &scoped.table.relation;
        let affected: Vec<_> = formers
            .iter()
            .filter(|former| relation.affects(names, |name| former.changed.iter().any(|own| own == name)))
            .collect();
        let columns: Vec<_> = relation.columns_named(names).collect();
        let befores =
            scoped.evaluate(&affected.iter().map(|former| &former.sketch).collect::<Vec<_>>(), &columns).await?;
        let afters = scoped
            .evaluate(&affected.iter().map(|former| &self.entries[former.entry].sketch).collect::<Vec<_>>(), &columns)
            .await?;
        let moved = affected.into_iter().zip(befores).zip(afters).filter(|((_, before), after)| before != after);
        Ok(moved.map(|((former, _), after)| (former.clone(), after)).unzip())
    }

    /// Plans what the key's action does to the children, and gives that step. If their table doesn't grant it, or
    /// they aren't all the caller's, it gives a parent that they depend on.
    async fn reach(
        &mut self,
        table: usize,
        dependent: &Dependent,
        operation: Operation,
        (formers, afters): (&[Former], &[Values]),
    ) -> Fallible<Result<Vec<(usize, Operation, Vec<Former>)>, usize>> {
        let (scoped, key) = (self.tables[table], &dependent.key);
        let own = self.tables.iter().position(|other| {
            other.table.relation.oid == dependent.source.oid && other.table.grant.serves(&scoped.requester.tenant_id)
        });
        let parents: Vec<_> = formers.iter().map(|former| &former.sketch).collect();
        let children = scoped
            .children(
                dependent,
                &parents,
                (own.map(|own| self.tables[own]), &self.overlays()),
                (self.max_records + 1, false),
            )
            .await?;
        let Some(first) = children.first() else { return Ok(Ok(Vec::new())) };
        let blocked = |parent: usize| Ok(Err(formers[parent].entry));
        let (Some(own), Some(keys)) =
            (own, children.iter().map(|child| child.key.as_ref()).collect::<Option<Vec<_>>>())
        else {
            return blocked(children.iter().find(|child| child.key.is_none()).unwrap_or(first).parent);
        };
        let (grant, is_undo) = (&self.tables[own].table.grant, self.reachable.is_some());
        let deletes = operation == Operation::Delete && key.reaction(operation) == Reaction::Cascade;
        if !is_undo && !grant.allows(if deletes { Operation::Delete } else { Operation::Update }) {
            return blocked(first.parent);
        }
        if children.len() > self.max_records {
            return Err(self.too_many().into());
        }
        let entries = self.load(own, &keys).await?;
        if let Some((child, _)) = children
            .iter()
            .zip(&entries)
            .find(|(_, entry)| self.reachable.as_ref().is_some_and(|all| !all.contains(entry)))
        {
            return blocked(child.parent);
        }
        if deletes {
            let rows = entries.into_iter().map(|entry| (entry, Values::new())).collect();
            return Ok(Ok(vec![(own, Operation::Delete, self.record(own, Operation::Delete, rows, Some(table))?)]));
        }

        let Some(values) =
            self.new_keys(own, dependent, operation, children.iter().map(|child| afters.get(child.parent))).await?
        else {
            return blocked(first.parent);
        };
        let mut rows: Rows = entries.iter().copied().zip(values).collect();
        let ownership = self.tables[own].ownership()?;
        rows.iter_mut().for_each(|(_, values)| {
            values.retain(|name, value| ownership.get(name).is_none_or(|own| text_of(own) != text_of(value)))
        });
        let rows: Rows = self.waves(own, rows).await?.into_iter().flatten().collect();
        if !is_undo && rows.iter().flat_map(|(_, values)| values.keys()).any(|name| !grant.update.contains(name)) {
            return blocked(first.parent);
        }
        let formers = self.record(own, Operation::Update, rows, Some(table))?;
        if key.reaction(operation) == Reaction::SetDefault {
            self.refuse_missing_parents(own, Operation::Update, &entries, false).await?;
        }
        Ok(Ok(vec![(own, Operation::Update, formers)]))
    }

    /// What the action sets in each child, given its parent's new values. None if that can't be known, or shown.
    async fn new_keys<'v>(
        &self,
        table: usize,
        Dependent { key, source, .. }: &Dependent,
        operation: Operation,
        parents: impl Iterator<Item = Option<&'v Values>>,
    ) -> Fallible<Option<Vec<Values>>> {
        let scoped = self.tables[table];
        let names = key.cleared.as_ref().filter(|_| operation == Operation::Delete).unwrap_or(&key.from.columns);
        let columns: Vec<_> = source.columns_named(names).collect();
        let cleared: Values = match key.reaction(operation) {
            _ if !scoped.table.shows_all(names) => return Ok(None),
            Reaction::SetDefault if columns.iter().any(|column| column.is_unforeseeable()) => return Ok(None),
            Reaction::SetDefault => scoped.evaluate(&[&Sketch::default()], &columns).await?.pop().unwrap_or_default(),
            Reaction::SetNull => names.iter().map(|name| (name.clone(), Value::Null)).collect(),
            Reaction::Cascade | Reaction::Refuse => {
                let copied =
                    parents.flatten().map(|parent| names.iter().cloned().zip(parent.values().cloned()).collect());
                return scoped.cast(copied.collect()).await.map(Some);
            }
        };
        Ok(Some(parents.map(|_| cleared.clone()).collect()))
    }

    pub(super) async fn refuse_orphans(&self, vacated: &[Vacated]) -> Fallible<()> {
        let mut blocked = Vec::new();
        for Vacated { table, dependent, formers } in vacated {
            let (scoped, parents) =
                (self.tables[*table], formers.iter().map(|former| &former.sketch).collect::<Vec<_>>());
            let dependent = &scoped.table.dependents[*dependent];
            let orphans = scoped.children(dependent, &parents, (None, &self.overlays()), (1, true)).await?;
            blocked.extend(orphans.first().map(|orphan| (formers[orphan.parent].entry, dependent)));
        }
        Ok(self.refuse_blocked(blocked)?)
    }

    fn refuse_blocked(&self, blocked: Vec<(usize, &Dependent)>) -> Result<(), Error> {
        let mut reasons: Vec<_> = blocked
            .iter()
            .map(|(entry, dependent)| {
                format!("rows in {} depend on {}", dependent.source_name(), self.describe(*entry))
            })
            .collect();
        reasons.dedup();
        if reasons.is_empty() { Ok(()) } else { Err(Code::HasDependents.error(reasons.join("; "))) }
    }
}
