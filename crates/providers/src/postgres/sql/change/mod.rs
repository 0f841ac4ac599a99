//! Plans a change by reading only. Each write becomes a SELECT over the tables as the earlier statements left them.

mod assign;
mod compose;
mod insert;
mod modify;
mod returning;
mod twice;

use std::collections::HashSet;

use countersign_connect::{Session, literal};
use countersign_domain::config::Operation;
use countersign_types::Code;
use serde_json::Value;

use super::check::{Body, Script, Statement, Write, WriteKind};
use super::functions::{DRAWS, SEED};
use super::rows::{Rows, Size};
use crate::Previewed;
use crate::postgres::draft::{Draft, Guess, Unknowns};
use crate::postgres::encoding::Values;
use crate::postgres::table::Scoped;
use crate::postgres::write::{Answer, AnswerRow};
use crate::postgres::{Fallible, Fault};

struct Planner<'a> {
    draft: Draft<'a>,
    script: &'a Script,
    max: Size,
    statement: &'a Statement,
    /// The rows of those of the statement's parts that have been run.
    results: Vec<Option<Rows>>,
}

/// What one write of a statement comes to. Nothing of it is in the draft's tables yet.
#[derive(Default)]
struct Effect {
    inserts: Vec<(usize, Values)>,
    updates: Vec<(usize, Values)>,
    deletes: Vec<usize>,
    /// As Postgres counts them, with those that stay as they are.
    row_count: usize,
    /// The entries that RETURNING speaks of, in order.
    returned: Vec<usize>,
    /// For each of those, the columns that RETURNING reads from other tables.
    carried: Rows,
}

pub async fn plan(
    db: &Session,
    tables: &[Scoped<'_>],
    script: &Script,
    max_records: usize,
    max_bytes: usize,
) -> Fallible<Previewed> {
    let (max, seed) = (Size { rows: max_records, bytes: max_bytes }, hex::encode(rand::random::<[u8; 16]>()));
    let planner = |guess| Planner {
        draft: Draft::new(db, tables, max_records, guess),
        script,
        max,
        statement: &script.statements[0],
        results: Vec::new(),
    };
    let mut distant = planner(Guess::Distant);
    let planned = distant.run_script(&seed).await;
    if distant.draft.unknowns.were_read && !matches!(planned, Err(Fault::Sql(_))) {
        let mut likely = planner(Guess::Likely);
        match (likely.run_script(&seed).await, &planned) {
            (Err(Fault::Sql(error)), _) => return Err(error.into()),
            (Ok(()), Ok(())) if twice::agree(&distant.draft, &likely.draft) => {}
            // The mistake is the script's own. Only the first message is free of what other tenants' rows bear on.
            (Err(_), Err(_)) => {}
            _ => return Err(Unknowns::misused("a value of a new row").into()),
        }
    }
    planned?;
    distant.draft.finish(None).await
}

impl<'a> Planner<'a> {
    /// Only a passing fault of the database stays one. After a refusal, the transaction can go on.
    async fn run_script(&mut self, seed: &str) -> Fallible<()> {
        let (db, statements) = (self.draft.db, &self.script.statements);
        db.run(&format!("SET LOCAL {SEED} = {}; SET LOCAL {DRAWS} = 0; SAVEPOINT script", literal(seed))).await?;
        for (statement, number) in statements.iter().zip(1..) {
            match self.run(statement).await.map_err(super::blame) {
                Err(Fault::Refused(error)) => {
                    db.run("ROLLBACK TO script").await?;
                    return Err(if statements.len() > 1 {
                        error.context(format_args!("statement {number}"))
                    } else {
                        error
                    }
                    .into());
                }
                ran => ran?,
            }
        }
        self.draft.settle().await
    }

    async fn run(&mut self, statement: &'a Statement) -> Fallible<()> {
        (self.statement, self.results) = (statement, statement.parts.iter().map(|_| None).collect());
        let (main, mut effects, mut answer) = (statement.parts.len() - 1, Vec::new(), Answer::default());
        let has_several_readers = statement.parts.iter().enumerate().any(|(index, part)| {
            let names_a_part = |text: &&str| statement.parts[..main].iter().any(|other| text.contains(&other.name));
            matches!(&part.body, Body::Write(write) if index < main || write.later_texts().iter().any(names_a_part))
        });
        for (index, part) in statement.parts.iter().enumerate() {
            match &part.body {
                Body::Write(write) => {
                    let effect = self.effect(write, index).await?;
                    let returned = self.returning(write, index, &effect).await?;
                    if index == main {
                        answer = returning::answer(write, &effect, returned.as_ref());
                    }
                    self.results[index] = returned;
                    effects.push((write.table, effect));
                }
                Body::Query(sql) if index == main => {
                    let rows = self.read(sql, index, None).await?;
                    let row = |values: Vec<Value>| AnswerRow { record: None, values, late: Default::default() };
                    answer = Answer {
                        row_count: rows.rows.len(),
                        columns: Some(rows.names()),
                        rows: rows.shown().into_iter().map(row).collect(),
                    };
                }
                // All who read it must see the same rows.
                Body::Query(_) if part.traits.is_unsteady && has_several_readers => {
                    self.results[index] = Some(self.read(&format!("SELECT * FROM {}", part.name), index, None).await?);
                }
                Body::Query(_) => {}
            }
        }
        self.apply(effects).await?;
        self.draft.answers.push(answer);
        Ok(())
    }

    async fn effect(&mut self, write: &Write, part: usize) -> Fallible<Effect> {
        match &write.kind {
            WriteKind::Insert { columns, source, on_conflict } => {
                let rows = self.new_rows(write.table, columns.as_deref(), source, part).await?;
                self.insert(write, rows, on_conflict.as_ref(), part).await
            }
            WriteKind::Update { set, rows, is_joined } => self.modify(write, Some(set), (rows, *is_joined), part).await,
            WriteKind::Delete { rows, is_joined } => self.modify(write, None, (rows, *is_joined), part).await,
        }
    }

    /// Postgres checks foreign keys once a whole statement has run, and the writer after each step. So parents are
    /// added before their children, and removed after them.
    async fn apply(&mut self, mut effects: Vec<(usize, Effect)>) -> Fallible<()> {
        refuse_rivals(&effects)?;
        let tables = self.draft.tables;
        let points_at =
            |child: usize, parent: usize| tables[child].table.relation.points_at(&tables[parent].table.relation);
        while !effects.is_empty() {
            let must_wait = |at: usize| {
                let (table, effect) = &effects[at];
                effects.iter().enumerate().filter(|(other, _)| *other != at).any(|(_, (other, others))| {
                    match effect.operation() {
                        Operation::Delete => points_at(*other, *table) && others.operation() != Operation::Insert,
                        _ => points_at(*table, *other) && others.operation() == Operation::Insert,
                    }
                })
            };
            let (table, effect) = effects.remove((0..effects.len()).find(|&at| !must_wait(at)).unwrap_or(0));
            self.draft.update(table, effect.updates).await?;
            self.draft.insert(table, effect.inserts).await?;
            self.draft.delete(table, &effect.deletes).await?;
        }
        Ok(())
    }
}

fn refuse_rivals(effects: &[(usize, Effect)]) -> Fallible<()> {
    let mut seen = HashSet::new();
    let mut changed =
        effects.iter().flat_map(|(_, effect)| effect.updates.iter().map(|(entry, _)| entry).chain(&effect.deletes));
    if changed.all(|entry| seen.insert(entry)) {
        return Ok(());
    }
    let problem =
        "two parts of one statement change the same row, and Postgres doesn't say which wins. Use two statements";
    Err(Code::SqlNotAllowed.error(problem).into())
}

impl Effect {
    fn operation(&self) -> Operation {
        match (self.inserts.is_empty(), self.deletes.is_empty()) {
            (false, _) => Operation::Insert,
            (_, false) => Operation::Delete,
            _ => Operation::Update,
        }
    }
}
