//! A write's input as a list of records, each with its values as the columns will store them.

use countersign_domain::bindings::is_within;
use countersign_domain::config::Operation;
use countersign_types::json::pointer_to;
use countersign_types::{Code, Error, Result};
use serde_json::Value;

use super::schema::example;
use crate::postgres::encoding::Values;
use crate::postgres::table::Scoped;
use crate::postgres::transaction::START;
use crate::postgres::{Fallible, Fault};

pub struct Requested {
    /// Where the record is in the input: empty, or `/records/3`.
    pub pointer: String,
    /// Its key, and the fields to set.
    pub values: Values,
    /// The fields that a plan fills in later, each with what the input holds for now.
    pub bound: Values,
}

/// One call of a tool that writes.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub scoped: Scoped<'a>,
    pub operation: Operation,
    /// Of its preview.
    pub max_bytes: usize,
}

impl Call<'_> {
    fn fields_key(&self) -> &'static str {
        if self.operation == Operation::Insert { "values" } else { "patch" }
    }

    pub fn field_pointer(&self, record: &Requested, name: &str) -> String {
        let roles = &self.scoped.table.roles;
        match (self.operation != Operation::Insert && roles.is_key(name), roles.key.len()) {
            (true, 1) => format!("{}/id", record.pointer),
            (true, _) => pointer_to(&format!("{}/id", record.pointer), name),
            (false, _) => pointer_to(&format!("{}/{}", record.pointer, self.fields_key()), name),
        }
    }

    /// `input` has passed the schema.
    pub async fn requested(&self, input: &Value, bound_pointers: &[String]) -> Fallible<Vec<Requested>> {
        let mut records = self.split(input)?;
        for bound in bound_pointers {
            self.set_aside(&mut records, bound)?;
        }
        for record in &mut records {
            record.values =
                self.scoped.table.to_values(record.values.iter().map(|(name, value)| (name.as_str(), value)));
        }
        let stored = match self.try_cast(&records).await? {
            Ok(stored) => stored,
            Err(cause) => return Err(self.blame(&records, cause).await?.into()),
        };
        for (record, values) in records.iter_mut().zip(stored) {
            record.values = values;
        }
        Ok(records)
    }

    fn split(&self, input: &Value) -> Result<Vec<Requested>> {
        let own_keys: &[&str] = match self.operation {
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
            let mut values = match (entry.get("id"), self.scoped.table.roles.key.as_slice()) {
                (Some(id), [only]) => Values::from_iter([(only.name.clone(), id.clone())]),
                (id, _) => id.and_then(Value::as_object).cloned().unwrap_or_default(),
            };
            values.extend(entry[self.fields_key()].as_object().cloned().unwrap_or_default());
            Requested { pointer, values, bound: Values::new() }
        });
        Ok(requested.collect())
    }

    fn set_aside(&self, records: &mut [Requested], bound: &str) -> Result<()> {
        let grant = &self.scoped.table.grant;
        for record in records {
            let mut settable = grant.insert.iter().chain(&grant.update);
            if let Some(name) = settable.find(|name| is_within(bound, &self.field_pointer(record, name))) {
                record.bound.extend(record.values.shift_remove_entry(name));
                return Ok(());
            }
        }
        Err(Code::InvalidInput
            .error("a binding can fill a column's value, but not an id: a row must exist to be shown")
            .at(bound))
    }

    async fn try_cast(&self, records: &[Requested]) -> Fallible<Result<Vec<Values>, String>> {
        self.try_cast_values(records.iter().map(|record| record.values.clone()).collect()).await
    }

    /// The inner error is a complaint about a value; the transaction goes on after it.
    async fn try_cast_values(&self, rows: Vec<Values>) -> Fallible<Result<Vec<Values>, String>> {
        match self.scoped.cast(rows).await {
            Ok(stored) => Ok(Ok(stored)),
            Err(Fault::Refused(error)) => Ok(Err(error.message)),
            // The statement only casts, and extensions' input functions complain with all sorts of codes.
            Err(Fault::Sql(error)) if !error.is_transient() => {
                self.scoped.db.run(&format!("ROLLBACK TO {START}")).await?;
                Ok(Err(error.to_string()))
            }
            Err(fault) => Err(fault),
        }
    }

    /// Postgres doesn't say which value it refused, so this halves the records and then tries each field.
    async fn blame(&self, mut suspects: &[Requested], cause: String) -> Fallible<Error> {
        while suspects.len() > 1 {
            let (front, back) = suspects.split_at(suspects.len() / 2);
            suspects = if self.try_cast(front).await?.is_err() { front } else { back };
        }
        for record in suspects {
            for (name, value) in &record.values {
                if let Err(cause) =
                    self.try_cast_values(vec![Values::from_iter([(name.clone(), value.clone())])]).await?
                {
                    let example = self.scoped.table.relation.column(name).and_then(example);
                    let hint = example.map(|example| format!("; such values look like {example}")).unwrap_or_default();
                    return Ok(Code::InvalidInput
                        .error(format_args!("{cause}{hint}"))
                        .at(&self.field_pointer(record, name)));
                }
            }
        }
        Ok(Code::InvalidInput.error(cause))
    }
}
