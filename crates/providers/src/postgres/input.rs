//! A write's input as a list of records, each with its values as the columns will store them.

use countersign_domain::bindings::is_within;
use countersign_domain::config::Operation;
use countersign_types::json::pointer_to;
use countersign_types::{Code, Error, Result};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgConnection};

use super::rows::Values;
use super::{Fallible, Table, cause};

/// The savepoint at the start of each read-only transaction.
pub const START: &str = "start_of_read";

pub struct Requested {
    /// Where the record is in the input: empty, or `/records/3`.
    pub pointer: String,
    /// Its key, and the fields to set.
    pub values: Values,
    /// The fields that a plan fills in later, each with what the input holds for now.
    pub bound: Values,
}

impl Table {
    fn fields_key(&self) -> &'static str {
        if self.spec.operation == Operation::Insert { "values" } else { "patch" }
    }

    pub(super) fn field_pointer(&self, record: &Requested, name: &str) -> String {
        let is_in_id =
            self.spec.operation != Operation::Insert && self.roles.key.iter().any(|column| column.name == name);
        match (is_in_id, self.roles.key.len()) {
            (true, 1) => format!("{}/id", record.pointer),
            (true, _) => pointer_to(&format!("{}/id", record.pointer), name),
            (false, _) => pointer_to(&format!("{}/{}", record.pointer, self.fields_key()), name),
        }
    }

    /// `input` has passed the schema.
    pub(super) async fn requested(
        &self,
        db: &mut PgConnection,
        input: &Value,
        bound_pointers: &[String],
    ) -> Fallible<Vec<Requested>> {
        let mut records = self.split(input)?;
        for bound in bound_pointers {
            self.set_aside(&mut records, bound)?;
        }
        let given: Vec<_> = records.iter().map(|record| &record.values).collect();
        let stored = match self.try_cast(db, &given).await? {
            Ok(stored) => stored,
            Err(cause) => return Err(self.blame(db, &records, cause).await?.into()),
        };
        for (record, values) in records.iter_mut().zip(stored) {
            record.values = values;
        }
        Ok(records)
    }

    fn split(&self, input: &Value) -> Result<Vec<Requested>> {
        let own_keys: &[&str] = match self.spec.operation {
            Operation::Insert => &["values"],
            Operation::Update => &["id", "patch"],
            Operation::Delete | Operation::Select => &["id"],
        };
        let given = own_keys.iter().filter(|key| input.get(key).is_some()).count();
        let entries: Vec<_> = match input["records"].as_array() {
            Some(records) if given == 0 => {
                records.iter().enumerate().map(|(index, record)| (format!("/records/{index}"), record)).collect()
            }
            None if given == own_keys.len() => vec![(String::new(), input)],
            _ => {
                return Err(
                    Code::InvalidInput.error(format_args!("send either {}, or records", own_keys.join(" and ")))
                );
            }
        };
        let requested = entries.into_iter().map(|(pointer, entry)| {
            let mut values = match (entry.get("id"), self.roles.key.as_slice()) {
                (Some(id), [only]) => Values::from_iter([(only.name.clone(), id.clone())]),
                (id, _) => id.and_then(Value::as_object).cloned().unwrap_or_default(),
            };
            values.extend(entry[self.fields_key()].as_object().cloned().unwrap_or_default());
            Requested { pointer, values, bound: Values::new() }
        });
        Ok(requested.collect())
    }

    fn set_aside(&self, records: &mut [Requested], bound: &str) -> Result<()> {
        for record in records {
            let settable = self.roles.exposed.iter().filter(|_| self.spec.operation != Operation::Delete);
            if let Some(column) =
                settable.into_iter().find(|column| is_within(bound, &self.field_pointer(record, &column.name)))
            {
                record.bound.extend(record.values.shift_remove_entry(&column.name));
                return Ok(());
            }
        }
        Err(Code::InvalidInput
            .error("a binding can fill a column's value, but not an id: a row must exist to be shown")
            .at(bound))
    }

    /// The inner error is Postgres's complaint about a value; the transaction goes on after it.
    async fn try_cast(&self, db: &mut PgConnection, rows: &[&Values]) -> Fallible<Result<Vec<Values>, String>> {
        match self.cast(db, rows).await {
            Ok(stored) => Ok(Ok(stored)),
            // The statement only casts, and extensions' input functions complain with all sorts of codes.
            Err(error) if !countersign_receipts::is_transient(&error) => {
                sqlx::raw_sql(AssertSqlSafe(format!("ROLLBACK TO {START}"))).execute(db).await?;
                Ok(Err(cause(&error)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Postgres doesn't say which value it refused, so this halves the records and then tries each field.
    async fn blame(&self, db: &mut PgConnection, mut suspects: &[Requested], cause: String) -> Fallible<Error> {
        while suspects.len() > 1 {
            let (front, back) = suspects.split_at(suspects.len() / 2);
            let rows: Vec<_> = front.iter().map(|record| &record.values).collect();
            suspects = if self.try_cast(db, &rows).await?.is_err() { front } else { back };
        }
        for record in suspects {
            for (name, value) in &record.values {
                if let Err(cause) = self.try_cast(db, &[&Values::from_iter([(name.clone(), value.clone())])]).await? {
                    return Ok(Code::InvalidInput.error(cause).at(&self.field_pointer(record, name)));
                }
            }
        }
        Ok(Code::InvalidInput.error(cause))
    }
}
