//! The approved write, inside the transaction that holds its receipt.
//!
//! What is written is the diff that was shown, not the input. All records go in one statement;
//! only if that fails is each tried alone, to find whose fault it is.

use countersign_domain::config::Operation;
use countersign_receipts::{is_transient, sql_state};
use countersign_types::{Code, DomainEvent, Error, FailedRecord, Receipt, RecordChange, RecordVersion};
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::column::{Column, POSITION, list, quoted, row_set, shown_array};
use super::links::Target;
use super::rows::{Lock, Row, Scoped, Values, named};
use super::{Fallible, Fault, Table, cause};

/// A record whose statement ran.
struct Applied<'a> {
    record: &'a RecordChange,
    key: Values,
    /// The values that the row must now have.
    expected: Values,
}

/// The usual case, with no savepoint. None if some record failed, after which the transaction must be rolled back.
pub async fn write_all(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    records: &[RecordChange],
) -> Fallible<Option<Receipt>> {
    let mut stale = Vec::new();
    let fresh = lock_fresh(db, scoped, records, &mut stale).await?;
    if fresh.is_empty() {
        return Ok(Some(Receipt::all_failed(stale)));
    }
    let applied = match apply(db, scoped, &fresh).await {
        Ok(applied) => applied,
        Err(Fault::Sql(error)) if is_transient(&error) => return Err(error.into()),
        Err(_) => return Ok(None),
    };
    let (rows, faults) = read_back(db, scoped, &applied).await?;
    Ok(faults.iter().all(Option::is_none).then(|| receipt(scoped.table, &applied, rows, stale)))
}

/// Finds the records that fail, and writes the rest.
pub async fn write_each(db: &mut PgConnection, scoped: &Scoped<'_>, records: &[RecordChange]) -> Fallible<Receipt> {
    let mut failed = Vec::new();
    let mut remaining = lock_fresh(db, scoped, records, &mut failed).await?;
    // A record that fails its read-back can only be undone with all the others, which then go again.
    while !remaining.is_empty() {
        let mut savepoint = db.begin().await?;
        let applied = apply_all(&mut savepoint, scoped, &remaining, &mut failed).await?;
        let (rows, faults) = read_back(&mut savepoint, scoped, &applied).await?;
        if applied.is_empty() {
            break;
        }
        if faults.iter().all(Option::is_none) {
            savepoint.commit().await?;
            return Ok(receipt(scoped.table, &applied, rows, failed));
        }
        savepoint.rollback().await?;
        remaining.clear();
        for (Applied { record, .. }, fault) in applied.into_iter().zip(faults) {
            match fault {
                Some(error) => failed.push(FailedRecord::new(&record.record_id, error)),
                None => remaining.push(record),
            }
        }
    }
    Ok(Receipt::all_failed(failed))
}

/// Locks the rows, and keeps the records that are still as they were shown.
async fn lock_fresh<'a>(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    records: &'a [RecordChange],
    failed: &mut Vec<FailedRecord>,
) -> Fallible<Vec<&'a RecordChange>> {
    if scoped.table.spec.operation == Operation::Insert {
        return Ok(records.iter().collect());
    }
    let keys: Vec<_> = records.iter().map(|record| scoped.table.key_of(&record.record_id)).collect();
    let mut fresh = Vec::new();
    for (record, row) in records.iter().zip(scoped.fetch(db, &keys, Lock::ForUpdate).await?) {
        let befores = record.field_diff.iter().map(|diff| (diff.field.as_str(), &diff.before));
        if row.is_some_and(|row| row.has(record.record_version.as_deref(), befores)) {
            fresh.push(record)
        } else {
            failed.push(FailedRecord::stale(&record.record_id))
        }
    }
    Ok(fresh)
}

async fn apply_all<'a>(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    records: &[&'a RecordChange],
    failed: &mut Vec<FailedRecord>,
) -> Fallible<Vec<Applied<'a>>> {
    if records.len() > 1
        && let Ok(applied) = try_apply(db, scoped, records).await?
    {
        return Ok(applied);
    }
    let mut applied = Vec::new();
    for &record in records {
        match try_apply(db, scoped, &[record]).await? {
            Ok(one) => applied.extend(one),
            Err(error) => failed.push(FailedRecord::new(&record.record_id, error)),
        }
    }
    Ok(applied)
}

/// The inner error is the records' own fault, and leaves the transaction as it was.
async fn try_apply<'a>(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    records: &[&'a RecordChange],
) -> Fallible<Result<Vec<Applied<'a>>, Error>> {
    let mut savepoint = db.begin().await?;
    let error = match apply(&mut savepoint, scoped, records).await {
        Ok(applied) => {
            savepoint.commit().await?;
            return Ok(Ok(applied));
        }
        Err(Fault::Refused(error)) => error,
        Err(Fault::Sql(error)) if is_transient(&error) => return Err(error.into()),
        Err(Fault::Sql(error)) => record_error(scoped.table, &error),
    };
    savepoint.rollback().await?;
    Ok(Err(error))
}

fn record_error(table: &Table, error: &sqlx::Error) -> Error {
    let constraint = error.as_database_error().and_then(|error| error.constraint());
    // A row that doesn't exist must sound the same as one of another tenant, which the read-back refuses.
    if table.spec.operation != Operation::Delete
        && let Some(reference) =
            table.links.references.iter().find(|reference| Some(reference.constraint.as_str()) == constraint)
    {
        return Code::ConstraintViolation.error(reference.dangling());
    }
    let is_violation = sql_state(error).is_some_and(|state| state.starts_with("23"));
    if is_violation { Code::ConstraintViolation } else { Code::ProviderError }.error(cause(error))
}

async fn apply<'a>(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    records: &[&'a RecordChange],
) -> Fallible<Vec<Applied<'a>>> {
    let table = scoped.table;
    let mut applied = Vec::new();
    for &record in records {
        let mut expected = table.changes(record);
        if let Some(gone) = expected.keys().find(|name| !table.roles.exposed.iter().any(|column| column.name == **name))
        {
            return Err(Code::SchemaDrift.error(format_args!("the tool can no longer set {gone:?}")).into());
        }
        // A bound value was never previewed, so it has yet to take the column's form.
        if record.field_diff.iter().any(|diff| diff.bound_at.is_some()) {
            expected = table.cast(db, &[&expected]).await?.pop().unwrap_or_default();
        }
        let key = if table.spec.operation == Operation::Insert {
            scoped.ownership()
        } else {
            table.key_of(&record.record_id)
        };
        applied.push(Applied { record, key, expected });
    }
    let rows: Vec<Values> =
        applied.iter().map(|one| one.key.clone().into_iter().chain(one.expected.clone()).collect()).collect();
    let rows: Vec<_> = rows.iter().collect();
    if let Some((_, error)) = scoped.find_dependents(db, &rows, true).await? {
        return Err(error.into());
    }

    let shapes = table.by_shape(&rows);
    // Records that set different columns take a statement each, but a deferrable constraint must judge them together.
    let defers = shapes.len() > 1;
    if defers {
        sqlx::raw_sql("SET CONSTRAINTS ALL DEFERRED").execute(&mut *db).await?;
    }
    for (columns, members) in shapes {
        let given: Vec<_> = members.iter().map(|&index| rows[index]).collect();
        let keys: Vec<(String,)> = scoped.query(statement(scoped, &columns), &given).fetch_all(&mut *db).await?;
        if keys.len() != members.len() {
            return Err(Code::DiffMismatch.error("a trigger or a row policy skipped the write").into());
        }
        if table.spec.operation == Operation::Insert {
            for (index, (key,)) in members.into_iter().zip(keys) {
                applied[index].key = named(&table.roles.key, &key)?;
            }
        }
    }
    if defers {
        sqlx::raw_sql("SET CONSTRAINTS ALL IMMEDIATE").execute(db).await?;
    }
    Ok(applied)
}

/// Returns each written row's key; for an insert, in the order given.
fn statement(scoped: &Scoped<'_>, columns: &[&Column]) -> String {
    let Table { relation, roles, spec, .. } = scoped.table;
    let columns = || columns.iter().copied();
    let (given, matches) = (row_set(columns()), scoped.matches("t"));
    let write = match spec.operation {
        Operation::Insert => {
            let names = list(columns(), |column| quoted(&column.name));
            let names = if names.is_empty() { names } else { format!("({names})") };
            format!(
                "INSERT INTO {} AS t {names} SELECT {} FROM {given} ORDER BY {POSITION}",
                relation.sql,
                list(columns(), Column::given)
            )
        }
        Operation::Update => {
            let changed = columns().filter(|column| !relation.key.contains(&column.name));
            let assignments = list(changed, |column| format!("{} = {}", quoted(&column.name), column.given()));
            format!("UPDATE {} t SET {assignments} FROM {given} WHERE {matches}", relation.source())
        }
        Operation::Delete => format!("DELETE FROM {} t USING {given} WHERE {matches}", relation.source()),
        // No action is ever staged for a read tool.
        Operation::Select => return String::new(),
    };
    format!("{write} RETURNING {}", shown_array(&roles.key, |column| column.of("t")))
}

/// The rows as every trigger has left them, and what is wrong with each.
async fn read_back(
    db: &mut PgConnection,
    scoped: &Scoped<'_>,
    applied: &[Applied<'_>],
) -> Fallible<(Vec<Option<Row>>, Vec<Option<Error>>)> {
    let keys: Vec<_> = applied.iter().map(|one| one.key.clone()).collect();
    let rows = scoped.fetch(db, &keys, Lock::None).await?;
    let is_delete = scoped.table.spec.operation == Operation::Delete;
    let mismatch = |(one, row): (&Applied<'_>, &Option<Row>)| match (row, is_delete) {
        (None, true) => None,
        (Some(_), true) => Some(Code::DiffMismatch.error("a trigger put the row back")),
        (None, false) => Some(Code::DiffMismatch.error("a trigger removed the row, or changed its key or its owner")),
        (Some(row), false) => {
            let (field, _) = one.expected.iter().find(|(name, value)| row.values.get(*name) != Some(value))?;
            Some(Code::DiffMismatch.error(format_args!("a trigger changed the approved value of {field:?}")))
        }
    };
    let mut faults: Vec<_> = applied.iter().zip(&rows).map(mismatch).collect();

    let untouched = Values::new();
    for reference in &scoped.table.links.references {
        let values = applied.iter().zip(&rows).map(|(one, row)| {
            row.as_ref().filter(|_| reference.is_touched_by(one.record)).map_or(&untouched, |row| &row.values)
        });
        let values: Vec<_> = values.collect();
        for (fault, target) in faults.iter_mut().zip(scoped.follow(db, reference, &values).await?) {
            if target == Target::Missing {
                *fault = Some(Code::ConstraintViolation.error(reference.dangling()));
            }
        }
    }
    Ok((rows, faults))
}

fn receipt(
    table: &Table,
    applied: &[Applied<'_>],
    rows: Vec<Option<Row>>,
    failed_records: Vec<FailedRecord>,
) -> Receipt {
    let version_of = |(one, row): (&Applied<'_>, Option<Row>)| match row {
        Some(row) => RecordVersion { record_id: row.record_id, version: Some(row.version) },
        None => RecordVersion { record_id: one.record.record_id.clone(), version: None },
    };
    let written: Vec<_> = applied.iter().zip(rows).map(version_of).collect();
    let verb = match table.spec.operation {
        Operation::Insert => "created",
        Operation::Delete => "deleted",
        Operation::Update | Operation::Select => "updated",
    };
    let event = |entity: &String, (one, record): (&Applied<'_>, &RecordVersion)| DomainEvent {
        subject: format!("{entity}.{verb}"),
        payload: Values::from_iter([
            ("recordId".into(), json!(record.record_id)),
            ("fields".into(), one.expected.keys().cloned().collect()),
        ]),
    };
    let events = table
        .spec
        .entity
        .iter()
        .flat_map(|entity| applied.iter().zip(&written).map(move |pair| event(entity, pair)))
        .collect();
    Receipt { written, failed_records, events, ..Receipt::default() }
}

impl Table {
    /// The values that a record's diff sets.
    fn changes(&self, record: &RecordChange) -> Values {
        let diffs = record.field_diff.iter().filter(|_| self.spec.operation != Operation::Delete);
        diffs.map(|diff| (diff.field.clone(), diff.after.clone())).collect()
    }

    pub(super) fn key_and_changes(&self, record: &RecordChange) -> Values {
        self.key_of(&record.record_id).into_iter().chain(self.changes(record)).collect()
    }
}
