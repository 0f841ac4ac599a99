//! The diff of a table write, by reading only.

use std::collections::HashSet;

use countersign_domain::config::Operation;
use countersign_types::{Code, FieldDiff, Preview, RecordChange, Result};
use serde_json::Value;
use sqlx::PgConnection;

use super::column::text_of;
use super::input::Requested;
use super::links::Target;
use super::rows::{Lock, Row, Scoped, Values};
use super::{Fallible, Table};
use crate::PreviewRequest;

/// One record on its way to the card.
struct Draft {
    requested: Requested,
    before: Values,
    after: Values,
    change: RecordChange,
}

pub async fn preview(db: &mut PgConnection, scoped: &Scoped<'_>, request: &PreviewRequest<'_>) -> Fallible<Preview> {
    let table = scoped.table;
    let mut requested = table.requested(db, request.input, request.bound_pointers).await?;
    if let Some(only) = request.only.filter(|_| table.spec.operation != Operation::Insert) {
        requested.retain(|record| only.contains(&table.record_id(&record.values)));
    }
    let asked = requested.len();
    let mut drafts = match table.spec.operation {
        Operation::Insert => new_rows(scoped, requested)?,
        _ => existing_rows(db, scoped, requested, request.only.is_some()).await?,
    };

    let mut seen = HashSet::new();
    if let Some(Draft { requested, change, .. }) = drafts.iter().find(|draft| !seen.insert(&draft.change.record_id)) {
        return Err(Code::OverlappingRecords
            .error(format_args!("record {} is listed twice", change.record_id))
            .at(&requested.pointer)
            .into());
    }

    if table.spec.operation == Operation::Update {
        drafts.retain(|draft| !draft.change.field_diff.is_empty());
    }
    if drafts.is_empty() {
        return Err(Code::NoChange.error("the values are already as asked").into());
    }

    follow_references(db, scoped, &mut drafts, request.follows_other_calls).await?;
    // In a batch an earlier call may remove the dependents, so only the write can tell.
    if !request.follows_other_calls && !table.links.dependents.is_empty() {
        let changed: Vec<_> = drafts.iter().map(|draft| table.key_and_changes(&draft.change)).collect();
        if let Some((index, error)) = scoped.find_dependents(db, &changed.iter().collect::<Vec<_>>(), false).await? {
            return Err(error.at(&drafts[index].requested.pointer).into());
        }
    }
    let side_effects_summary = side_effects(table, &drafts, asked - drafts.len());
    Ok(Preview { records: drafts.into_iter().map(|draft| draft.change).collect(), side_effects_summary })
}

fn new_rows(scoped: &Scoped<'_>, requested: Vec<Requested>) -> Result<Vec<Draft>> {
    let Table { roles, .. } = scoped.table;
    let organization_fits = roles
        .organization
        .as_ref()
        .is_none_or(|column| scoped.organization.map_or(!column.is_required, |id| column.can_hold(id)));
    if scoped.tenant.is_none() || !organization_fits {
        return Err(Code::Forbidden.error("the table has no place for this token's tenant or organization"));
    }
    let drafts = requested.into_iter().zip(1..).map(|(requested, number)| {
        let has_key = roles.key.iter().all(|column| requested.values.contains_key(&column.name));
        let label =
            roles.label.as_ref().and_then(|column| requested.values.get(&column.name)).filter(|value| !value.is_null());
        let change = RecordChange {
            record_id: if has_key { scoped.table.record_id(&requested.values) } else { format!("new-{number}") },
            entity_type: scoped.table.entity_type().into(),
            label: label.map(text_of).unwrap_or_default(),
            field_diff: diff(scoped.table, &requested, &Values::new()),
            record_version: None,
        };
        let after = scoped.ownership().into_iter().chain(requested.values.clone()).collect();
        Draft { requested, before: Values::new(), after, change }
    });
    Ok(drafts.collect())
}

async fn existing_rows(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    requested: Vec<Requested>,
    skips_missing: bool,
) -> Fallible<Vec<Draft>> {
    let table = scoped.table;
    let keys: Vec<_> = requested.iter().map(|record| table.key_of(&table.record_id(&record.values))).collect();
    let rows = scoped.fetch(db, &keys, Lock::None).await?;
    let skips_missing = skips_missing && rows.iter().any(Option::is_some);
    let drafts = requested.into_iter().zip(rows).filter(|(_, row)| row.is_some() || !skips_missing).map(|(requested, row)| {
        let Some(Row { record_id, label, version, values: before, inexact }) = row else {
            let problem = format_args!("{} has no record {}", table.relation.name, table.record_id(&requested.values));
            return Err(Code::RecordNotFound.error(problem).at(&format!("{}/id", requested.pointer)).into());
        };
        // A document that is read and sent back would have its long numbers turned into strings, and no diff would show it.
        if let Some(name) = inexact.iter().find(|name| requested.values.contains_key(*name) || requested.bound.contains_key(*name)) {
            let problem = "the stored document has a number, a key or text that a diff can't show exactly, so it can't be replaced here";
            return Err(Code::InvalidInput.error(problem).at(&table.field_pointer(&requested, name)).into());
        }
        let mut after = Values::new();
        if table.spec.operation == Operation::Update {
            after = before.clone().into_iter().chain(requested.values.clone()).collect();
            after.retain(|name, _| !requested.bound.contains_key(name));
        }
        let change = RecordChange {
            label: label.unwrap_or_else(|| record_id.clone()),
            record_id,
            entity_type: table.entity_type().into(),
            field_diff: diff(table, &requested, &before),
            record_version: Some(version),
        };
        Ok(Draft { requested, before, after, change })
    });
    drafts.collect()
}

fn diff(table: &Table, requested: &Requested, before: &Values) -> Vec<FieldDiff> {
    let diffs = table.roles.exposed.iter().filter_map(|column| {
        let name = &column.name;
        let old = before.get(name).cloned().unwrap_or_default();
        if let Some(partial) = requested.bound.get(name) {
            return Some(FieldDiff {
                bound_at: Some(table.field_pointer(requested, name)),
                ..FieldDiff::new(name, old, partial.clone())
            });
        }
        match (table.spec.operation, requested.values.get(name)) {
            (Operation::Delete, _) => Some(FieldDiff::new(name, old, Value::Null)),
            (Operation::Update, Some(new)) if *new == old => None,
            (_, new) => Some(FieldDiff::new(name, old, new?.clone())),
        }
    });
    diffs.collect()
}

/// Adds labels, and refuses a key that points at nothing that the tenant may see.
async fn follow_references(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    drafts: &mut [Draft],
    follows_other_calls: bool,
) -> Fallible<()> {
    let table = scoped.table;
    let inserts_several = table.spec.operation == Operation::Insert && drafts.len() > 1;
    for reference in &table.links.references {
        let mut touched: Vec<_> = drafts.iter_mut().filter(|draft| reference.is_touched_by(&draft.change)).collect();
        let afters =
            scoped.follow(db, reference, &touched.iter().map(|draft| &draft.after).collect::<Vec<_>>()).await?;
        let befores = match reference.has_label() {
            true => {
                scoped.follow(db, reference, &touched.iter().map(|draft| &draft.before).collect::<Vec<_>>()).await?
            }
            false => vec![Target::Unset; touched.len()],
        };
        // The write checks again, once the earlier calls or the other new rows exist.
        let may_come_later = follows_other_calls || (inserts_several && reference.is_own_table);
        for ((draft, before), after) in touched.iter_mut().zip(befores).zip(afters) {
            if after == Target::Missing && !may_come_later {
                return Err(Code::RecordNotFound
                    .error(reference.dangling())
                    .at(&table.field_pointer(&draft.requested, &reference.shown_on))
                    .into());
            }
            if let Some(diff) = draft.change.field_diff.iter_mut().find(|diff| diff.field == reference.shown_on) {
                (diff.before_display, diff.after_display) = (before.into_label(), after.into_label());
            }
        }
    }
    Ok(())
}

fn side_effects(table: &Table, drafts: &[Draft], unchanged: usize) -> Option<String> {
    let is_shown =
        |name: &str| drafts.iter().all(|draft| draft.change.field_diff.iter().any(|diff| diff.field == name));
    let set_by_database = table.relation.columns.iter().filter(|column| match table.spec.operation {
        Operation::Insert => {
            (column.default.is_some() || column.is_identity)
                && !is_shown(&column.name)
                && !drafts[0].after.contains_key(&column.name)
        }
        Operation::Update => column.is_generated,
        Operation::Delete | Operation::Select => false,
    });
    let set_by_database: Vec<_> = set_by_database.map(|column| column.name.as_str()).collect();
    let sentences = [
        (unchanged > 0)
            .then(|| format!("Left out, because there is nothing to change: {unchanged} of the records asked for.")),
        (!set_by_database.is_empty()).then(|| format!("The database sets {} itself.", set_by_database.join(", "))),
        table
            .relation
            .has_triggers
            .then(|| "The table has triggers or rules, which may do more than is shown.".to_owned()),
    ];
    let summary = sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
    (!summary.is_empty()).then_some(summary)
}
