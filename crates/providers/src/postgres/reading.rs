//! What a database does for an open tool by reading only, each in a transaction of its own.
//!
//! The futures are boxed. Otherwise each service compiles its own copy of the planner, as one huge function.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_connect::Session;
use countersign_domain::action::{Expected, StoredAction};
use countersign_domain::caller::{Agent, Requester};
use countersign_domain::config::{Operation, SqlOperation};
use countersign_domain::policy::deleted_count;
use countersign_types::{Code, RecordChange, Result, Status};
use futures::future::BoxFuture;
use serde_json::Value;
use time::OffsetDateTime;

use super::definition::Usage;
use super::draft::{self, Draft, Guess};
use super::sql::Script;
use super::table::{Lock, Row, Scoped};
use super::write::{Plan, Writer};
use super::{Database, Definition, Fallible, deleted_rows, sql, tool};
use crate::{PreviewRequest, Previewed};

impl Database {
    pub fn read_tool<'f>(
        &'f self,
        definition: &'f Arc<Definition>,
        agent: &'f Agent,
        input: &'f Value,
    ) -> BoxFuture<'f, Result<Value>> {
        Box::pin(async move {
            let Agent { requester, features } = agent;
            match definition.usage {
                Usage::Table(_) => {
                    self.read(Some(requester), async |db| {
                        tool::page(definition.tables[0].scoped(db, requester), input).await
                    })
                    .await
                }
                Usage::Sql(SqlOperation::Describe) => {
                    self.read(Some(requester), async |db| {
                        sql::describe(&definition.scoped(db, requester), features, input).await
                    })
                    .await
                }
                Usage::Sql(_) => {
                    let (script, max_bytes) =
                        (sql::check(definition, requester, features, input).await?, self.config.limits.result_bytes);
                    self.read_sql(definition, requester, &script, async |db| {
                        sql::query(db, &definition.scoped(db, requester), &script, definition.max_records, max_bytes)
                            .await
                    })
                    .await
                }
            }
        })
    }

    pub fn preview<'f>(
        &'f self,
        definition: &'f Arc<Definition>,
        request: &'f PreviewRequest<'f>,
    ) -> BoxFuture<'f, Result<Previewed>> {
        Box::pin(async move {
            let PreviewRequest { requester, features, input, .. } = *request;
            match (definition.usage, request.undoes) {
                (_, Some(original)) => {
                    self.read(Some(requester), async |db| self.preview_undo(db, definition, original).await).await
                }
                (Usage::Table(operation), None) => {
                    self.read(Some(requester), async |db| {
                        let scoped = definition.tables[0].scoped(db, requester);
                        let is_undoable = operation != Operation::Delete || self.keeps_deleted_rows(db).await?;
                        Ok(Previewed {
                            is_undoable,
                            ..tool::preview(scoped, operation, request, self.config.limits.preview_bytes).await?
                        })
                    })
                    .await
                }
                (Usage::Sql(_), None) if let Some(pointer) = request.bound_pointers.first() => Err(Code::InvalidInput
                    .error("a binding can't fill in SQL, whose rows must be shown first. Put both steps in one change")
                    .at(pointer)),
                (Usage::Sql(_), None) => {
                    let (script, max_bytes) =
                        (sql::check(definition, requester, features, input).await?, self.config.limits.preview_bytes);
                    self.read_sql(definition, requester, &script, async |db| {
                        self.with_undo(
                            db,
                            sql::plan(
                                db,
                                &definition.scoped(db, requester),
                                &script,
                                definition.max_records,
                                max_bytes,
                            )
                            .await?,
                        )
                        .await
                    })
                    .await
                }
            }
        })
    }

    /// Stops an agent's SQL before the database would count as unavailable, and says so.
    async fn read_sql<T>(
        &self,
        definition: &Definition,
        requester: &Requester,
        script: &Script,
        work: impl AsyncFnOnce(&Session) -> Fallible<T>,
    ) -> Result<T> {
        let (started, patience) = (Instant::now(), self.timeout.mul_f32(0.8));
        let done = self.read(Some(requester), async |db| {
            db.run(&format!("SET LOCAL statement_timeout = {}", patience.as_millis() + 1)).await?;
            sql::Functions::refuse_calls_among(db, &definition.tables, &script.unproven_fields).await?;
            work(db).await.map_err(sql::blame)
        });
        done.await.map_err(|error| match error.code.is_transient() && started.elapsed() >= patience {
            true => Code::LimitExceeded.error(format_args!(
                "the SQL ran for too long, and was stopped after {:.1} s. Make it read fewer rows",
                patience.as_secs_f32()
            )),
            false => error,
        })
    }

    /// Only the writing role can tell whether it may read the whole of each row, and keep it.
    async fn keeps_deleted_rows(&self, db: &Session) -> Fallible<bool> {
        Ok(self.config.retention.undo() > Duration::ZERO && deleted_rows::is_usable(db, &[]).await?)
    }

    async fn with_undo(&self, db: &Session, previewed: Previewed) -> Fallible<Previewed> {
        Ok(Previewed {
            is_undoable: deleted_count(&previewed.groups) == 0 || self.keeps_deleted_rows(db).await?,
            ..previewed
        })
    }

    async fn preview_undo(
        &self,
        db: &Session,
        definition: &Definition,
        original: &StoredAction,
    ) -> Fallible<Previewed> {
        let tables = definition.scoped(db, &original.staged.requester);
        let plan = plan_of(definition, &tables, original.staged.plan.as_deref(), original.written_records()).await?;
        let is_too_late =
            original.resolved_at.is_some_and(|ended| ended + self.config.retention.undo() < OffsetDateTime::now_utc());
        if is_too_late && plan.records.iter().any(|record| record.is_deleted) {
            return Err(Code::NotUndoable.error("its deleted rows were kept only for retention.undo_days").into());
        }
        let mut draft = Draft::new(db, &tables, plan.records.len(), Guess::Distant);
        draft::reverse(&mut draft, &plan, &original.written_versions).await?;
        self.with_undo(db, draft.finish(Some(original.id())).await?).await
    }

    /// The ids of the records that are no longer as the action left them, or as it showed them if it hasn't written.
    pub fn changed_since<'f>(
        &'f self,
        definition: &'f Definition,
        action: &'f StoredAction,
    ) -> BoxFuture<'f, Result<Vec<String>>> {
        Box::pin(async move {
            let (requester, records) = (&action.staged.requester, &action.staged.records);
            let changed = self.read(Some(requester), async |db| {
                let tables = definition.scoped(db, requester);
                match &action.staged.plan {
                    None => changed_among(tables[0], &action.expected_records()).await,
                    Some(plan) if action.status == Status::Confirmed => {
                        let (plan, written) = (
                            Plan::resume(plan, &definition.tables, action.written_records())?,
                            &action.written_versions,
                        );
                        let found =
                            draft::as_left(&mut Draft::new(db, &tables, 0, Guess::Distant), &plan, written).await?;
                        let changed = found
                            .into_iter()
                            .filter(|(_, entry)| entry.is_none())
                            .map(|(record, _)| written[record].record_id.clone());
                        Ok(changed.chain(back_again(&tables, &plan).await?).collect())
                    }
                    Some(plan) => {
                        let plan = Plan::resume(plan, &definition.tables, records)?;
                        plan.check_grants(&definition.tables)?;
                        Writer::new(db, &tables, &plan).recheck().await
                    }
                }
            });
            changed.await
        })
    }

    pub fn inverse(definition: &Definition, action: &StoredAction, record_ids: &HashSet<&str>) -> Result<Value> {
        let records = action.staged.records.iter().filter(|record| record_ids.contains(record.record_id.as_str()));
        tool::inverse(&definition.tables[0], records)
    }
}

pub(super) async fn plan_of<'r>(
    definition: &Definition,
    tables: &[Scoped<'_>],
    stored: Option<&str>,
    records: impl IntoIterator<Item = &'r RecordChange>,
) -> Fallible<Plan> {
    match (stored, definition.usage) {
        (Some(plan), _) => Ok(Plan::resume(plan, &definition.tables, records)?),
        (None, Usage::Table(operation)) => tool::plan(tables[0], operation, records).await,
        (None, Usage::Sql(_)) => Err(Code::SchemaDrift.error("the action has no plan").into()),
    }
}

async fn changed_among(scoped: Scoped<'_>, expected: &[Expected<'_>]) -> Fallible<Vec<String>> {
    let table = scoped.table;
    let keys: Vec<_> = expected.iter().map(|record| table.key_of(record.record_id)).collect();
    let rows = scoped.fetch(&keys.iter().collect::<Vec<_>>(), Lock::None).await?;
    let holds = |record: &Expected<'_>, row: &Option<Row>| {
        row.as_ref().map_or(record.version.is_none(), |row| {
            table.is_unchanged(row, record.version, &table.to_values(record.fields()))
        })
    };
    Ok(expected
        .iter()
        .zip(rows)
        .filter(|(record, row)| !holds(record, row))
        .map(|(record, _)| record.record_id.into())
        .collect())
}

/// The records that the plan deleted, and whose keys some row has now.
async fn back_again(tables: &[Scoped<'_>], plan: &Plan) -> Fallible<Vec<String>> {
    let mut found = Vec::new();
    for (index, scoped) in tables.iter().enumerate() {
        let deleted: Vec<_> = plan.records.iter().filter(|record| record.table == index && record.is_deleted).collect();
        let rows = scoped
            .fetch(&deleted.iter().filter_map(|record| record.key.as_ref()).collect::<Vec<_>>(), Lock::None)
            .await?;
        found.extend(deleted.iter().zip(rows).filter(|(_, row)| row.is_some()).map(|(record, _)| record.id.clone()));
    }
    Ok(found)
}
