//! A tool's reads and previews, each in a read-only transaction of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_connect::Session;
use countersign_domain::action::StoredAction;
use countersign_domain::caller::Agent;
use countersign_domain::config::{Operation, SqlOperation};
use countersign_domain::policy::deleted_count;
use countersign_types::{Code, RecordChange, Result};
use serde_json::Value;
use time::OffsetDateTime;

use super::definition::Usage;
use super::draft::{self, Draft, Guess};
use super::sql::Script;
use super::table::{Focus, Scoped};
use super::write::Plan;
use super::{Database, Definition, Fallible, User, deleted_rows, sql, tool};
use crate::{PreviewRequest, Previewed};

impl Database {
    pub async fn read_tool(&self, definition: &Arc<Definition>, agent: &Agent, input: &Value) -> Result<Value> {
        let (Agent { requester, features }, max_bytes) = (agent, self.config.limits.result_bytes);
        let user = User { definition, requester };
        match definition.usage {
            Usage::Table(_) => {
                let table = &definition.tables[0];
                self.read(Some(user), async |db| tool::page(table.scoped(db, requester), input, max_bytes).await).await
            }
            Usage::Sql(SqlOperation::Describe) => {
                self.read(Some(user), async |db| {
                    sql::describe(&definition.scoped(db, requester), features, input).await
                })
                .await
            }
            Usage::Sql(_) => {
                let script = sql::check(definition, requester, features, input).await?;
                self.read_sql(user, &script, async |db| {
                    sql::query(db, &definition.scoped(db, requester), &script, definition.max_records, max_bytes).await
                })
                .await
            }
        }
    }

    pub async fn preview(&self, definition: &Arc<Definition>, request: &PreviewRequest<'_>) -> Result<Previewed> {
        let PreviewRequest { requester, features, input, .. } = *request;
        let (user, max_bytes) = (User { definition, requester }, self.config.limits.preview_bytes);
        match (definition.usage, request.undoes) {
            (_, Some(original)) => {
                self.read(Some(user), async |db| self.preview_undo(db, definition, original).await).await
            }
            (Usage::Table(operation), None) => {
                self.read(Some(user), async |db| {
                    let scoped = definition.tables[0].scoped(db, requester);
                    let is_undoable = operation != Operation::Delete || self.keeps_deleted_rows(db).await?;
                    Ok(Previewed { is_undoable, ..tool::preview(scoped, operation, request, max_bytes).await? })
                })
                .await
            }
            (Usage::Sql(_), None) if let Some(pointer) = request.bound_pointers.first() => Err(Code::InvalidInput
                .error("a binding can't fill in SQL, whose rows must be shown first. Put both steps in one change")
                .at(pointer)),
            (Usage::Sql(_), None) => {
                let script = sql::check(definition, requester, features, input).await?;
                self.read_sql(user, &script, async |db| {
                    let focus = Focus::WholeRows { max_bytes: self.config.limits.answer_bytes() };
                    let tables = definition.focused(db, requester, Some(&focus));
                    self.with_undo(db, sql::plan(db, &tables, &script, definition.max_records, max_bytes).await?).await
                })
                .await
            }
        }
    }

    /// Stops an agent's SQL before the database would count as unavailable, and says so.
    async fn read_sql<T>(
        &self,
        user: User<'_>,
        script: &Script,
        work: impl AsyncFnOnce(&Session) -> Fallible<T>,
    ) -> Result<T> {
        let (started, patience) = (Instant::now(), self.timeout.mul_f32(0.8));
        let done = self.read(Some(user), async |db| {
            db.run(&format!("SET LOCAL statement_timeout = {}", patience.as_millis() + 1)).await?;
            sql::Functions::refuse_calls_among(db, &user.definition.tables, &script.unproven_fields).await?;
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
        self.with_undo(db, draft.finish(Some(original.id().0)).await?).await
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
