//! New rows, and stand-ins for the values that the database will only choose at the write.
//!
//! A script that reads such a value is planned twice, with different stand-ins. Where the two plans differ, it flows.

use std::collections::{BTreeSet, HashMap};

use countersign_connect::{Params, literal};
use countersign_domain::config::Operation;
use countersign_types::{Code, Error};
use serde_json::Value;

use super::{Draft, Entry};
use crate::postgres::Fallible;
use crate::postgres::catalog::{Column, Kind, text_of};
use crate::postgres::encoding::{Values, encoded, shown_array, values_in};
use crate::postgres::table::{Scoped, Sketch};
use crate::postgres::write::Link;

#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    /// Values that no other cell has, so each can be told wherever it turns up.
    Distant,
    /// What a write at this moment would get.
    Likely,
}

pub struct Unknowns {
    guess: Guess,
    /// Each stand-in, in the order that they were made.
    pub all: Vec<(Link, Value)>,
    /// Some SQL has seen one. Until then, a value that looks like one is just a value.
    pub were_read: bool,
    by_text: HashMap<String, usize>,
    /// The columns, by table, that have no stand-in which behaves like the real value.
    pub opaque: BTreeSet<(usize, String)>,
    next_numbers: HashMap<(usize, String), i64>,
}

impl Unknowns {
    pub fn new(guess: Guess) -> Self {
        Self {
            guess,
            all: Vec::new(),
            were_read: false,
            by_text: HashMap::new(),
            opaque: BTreeSet::new(),
            next_numbers: HashMap::new(),
        }
    }

    /// Which stand-in this is, if it is one.
    pub fn position(&self, value: &Value) -> Option<usize> {
        if !self.were_read || value.is_null() { None } else { self.by_text.get(&text_of(value)).copied() }
    }

    pub fn link(&self, value: &Value) -> Option<&Link> {
        self.position(value).map(|at| &self.all[at].0)
    }

    pub fn misused(what: &str) -> Error {
        Code::SqlNotAllowed.error(format_args!(
            "the SQL depends on {what}, which the database only chooses at the write. A new key can be put in a foreign key, \
             and any new value can be returned. For any other use, give the value yourself, or make a second change"
        ))
    }
}

impl Draft<'_> {
    /// A default such as `now()` is fixed here like the call itself, where the agent could have given the value.
    pub async fn fix_moments(&self, table: usize, rows: &mut [Values]) -> Fallible<()> {
        let own = self.tables[table].table;
        for column in own.relation.columns_named(&own.grant.insert) {
            let is_moment = column.kind() == Kind::Date
                && !column.is_array
                && column.is_unforeseeable()
                && !column.has_volatile_default;
            let is_lacking = rows.iter().any(|row| !row.contains_key(&column.name));
            if is_moment
                && is_lacking
                && !own.relation.may_put_right(Operation::Insert, std::slice::from_ref(&column.name))
            {
                let now = self.moment(column, Guess::Likely).await?;
                rows.iter_mut().for_each(|row| _ = row.entry(&column.name).or_insert_with(|| now.clone()));
            }
        }
        Ok(())
    }

    /// Makes an entry for each new row. It isn't in the table until a step inserts it.
    pub async fn propose(&mut self, table: usize, rows: &[Values]) -> Fallible<Vec<usize>> {
        let (scoped, first) = (self.tables[table], self.entries.len());
        let (own, ownership) = (scoped.table, scoped.ownership()?);
        let sketch = |row: &Values| Sketch {
            key: None,
            values: ownership.clone().into_iter().chain(row.clone()).collect(),
            unknown: Vec::new(),
        };
        self.entries.extend(rows.iter().map(|row| Entry::new(table, None, sketch(row))));
        let entries: Vec<_> = (first..self.entries.len()).collect();

        for column in own.roles.visible().filter(|column| !column.is_generated) {
            let lacking: Vec<_> =
                entries.iter().copied().filter(|&entry| self.entries[entry].value(&column.name).is_none()).collect();
            let may_be_set = own.relation.may_put_right(Operation::Insert, std::slice::from_ref(&column.name));
            if lacking.is_empty() {
                continue;
            }
            if column.is_unforeseeable() || (own.roles.is_key(&column.name) && may_be_set) {
                self.stand_in(table, column, &lacking).await?;
            } else if column.has_constant_default && !may_be_set {
                let default = scoped.evaluate(&[&Sketch::default()], &[column]).await?.pop().unwrap_or_default();
                lacking.iter().for_each(|&entry| self.entries[entry].sketch.values.extend(default.clone()));
            }
        }
        let generated: Vec<_> = own.roles.key.iter().filter(|column| column.is_generated).collect();
        for (key, &entry) in scoped.evaluate(&self.sketches(&entries), &generated).await?.into_iter().zip(&entries) {
            self.entries[entry].sketch.values.extend(key);
        }
        Ok(entries)
    }

    async fn stand_in(&mut self, table: usize, column: &Column, entries: &[usize]) -> Fallible<()> {
        let (scoped, count) = (self.tables[table], entries.len());
        let is_key = scoped.table.roles.is_key(&column.name);
        let random = || hex::encode(rand::random::<[u8; 4]>());
        let (values, is_faithful): (Vec<Value>, _) = match column.kind() {
            _ if column.is_array => (vec![Value::Null; count], false),
            Kind::Integer | Kind::BigInteger | Kind::Decimal if is_key || sequence_of(scoped, column).is_some() => {
                let first = self.next_number(table, column).await?;
                let numbers = (first..).take(count);
                self.unknowns
                    .next_numbers
                    .insert((table, column.name.clone()), first.saturating_add_unsigned(count as u64));
                (
                    numbers
                        .map(
                            |number| {
                                if column.kind() == Kind::Integer { number.into() } else { number.to_string().into() }
                            },
                        )
                        .collect(),
                    true,
                )
            }
            Kind::Date => {
                (vec![self.moment(column, self.unknowns.guess).await?; count], is_key || !column.has_volatile_default)
            }
            Kind::Other if column.base_name == "uuid" => {
                let uuids =
                    (0..count).map(|_| uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string().into());
                (uuids.collect(), is_key || column.has_volatile_default)
            }
            Kind::Text if is_key => ((0..count).map(|_| random().into()).collect(), true),
            _ if is_key => {
                let problem = format_args!(
                    "the database chooses {} of {}, and a key of its type can't be planned for. Give it a value",
                    column.name, scoped.table.name
                );
                return Err(Code::SqlNotAllowed.error(problem).into());
            }
            _ => (vec![Value::Null; count], false),
        };
        let unknowns = &mut self.unknowns;
        if !is_faithful {
            let generated = scoped.table.roles.visible().filter(|other| other.inputs.contains(&column.name));
            unknowns.opaque.extend(generated.chain([column]).map(|column| (table, column.name.clone())));
        }
        for (&record, value) in entries.iter().zip(values) {
            let sketch = &mut self.entries[record].sketch;
            sketch.values.insert(column.name.clone(), value.clone());
            sketch.unknown.push(column.name.clone());
            if !value.is_null() {
                unknowns.by_text.entry(text_of(&value)).or_insert(unknowns.all.len());
            }
            unknowns.all.push((Link { record, column: column.name.clone() }, value));
        }
        Ok(())
    }

    async fn next_number(&self, table: usize, column: &Column) -> Fallible<i64> {
        let (scoped, unknowns) = (self.tables[table], &self.unknowns);
        if let Some(next) = unknowns.next_numbers.get(&(table, column.name.clone())) {
            return Ok(*next);
        }
        let sql = format!(
            "SELECT (SELECT coalesce(max({})::int8, 0) + 1 FROM {}), (
                 SELECT CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
                     THEN pg_sequence_last_value(seqrelid) + seqincrement END
                 FROM pg_sequence WHERE seqrelid = {})",
            column.quoted(),
            scoped.table.relation.source(),
            sequence_of(scoped, column).unwrap_or("NULL".into()),
        );
        let row = self.db.row(&sql, &Params::default()).await?;
        let after_all: i64 = row.get(0)?;
        let likely = row.get::<Option<i64>>(1)?.unwrap_or(after_all);
        let (far, apart) = if column.base_name == "int2" { (27_000, 500) } else { (1_900_000_000, 1_000_000) };
        let far = likely
            .max(after_all)
            .saturating_add(apart)
            .max(far + apart * i64::try_from(unknowns.next_numbers.len()).unwrap_or(0));
        // The two guesses leave different remainders by 2, 3, 5 and 7.
        Ok(if unknowns.guess == Guess::Likely {
            likely
        } else {
            far.saturating_add((likely.saturating_sub(far) + 1).rem_euclid(210))
        })
    }

    async fn moment(&self, column: &Column, guess: Guess) -> Fallible<Value> {
        let default = column.default.as_deref().filter(|_| !column.has_volatile_default).unwrap_or("now()");
        let shift = if guess == Guess::Likely { "0" } else { "1 day 1.000001 seconds" };
        let value = format!("(({default})::{0} + interval '{shift}')::{0}", column.declared_type);
        let sql = encoded(&format!("SELECT {}", column.named(&value)), &shown_array([column]));
        Ok(values_in(self.db.row(&sql, &Params::default()).await?.text(0)?)?.pop().unwrap_or_default())
    }
}

/// An expression for the sequence that numbers the column, if one plainly does.
fn sequence_of(scoped: Scoped<'_>, column: &Column) -> Option<String> {
    if column.is_identity {
        return Some(format!(
            "pg_get_serial_sequence({}, {})::regclass",
            literal(&scoped.table.relation.sql),
            literal(&column.name)
        ));
    }
    let argument = column.default.as_deref()?.strip_prefix("nextval(")?.strip_suffix(')')?;
    (argument.ends_with("::regclass") && !argument.contains('(')).then(|| argument.into())
}
