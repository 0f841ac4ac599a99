use std::time::Duration;

use countersign_domain::action::{Proposal, Staged, StoredAction};
use countersign_domain::ids::ProposalId;
use countersign_domain::left_out::LeftOut;
use countersign_types::{Code, FieldDiff, Result};
use serde::Serialize;
use sqlx::{Connection, PgConnection};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::grouped::{Company, MAX_SHARED_BYTES, Member, column};
use crate::planner::BEGIN;
use crate::{Store, decide, failed, json_text};

pub struct Staging<'a> {
    /// Each with what starts out unticked.
    pub actions: Vec<(Staged, LeftOut)>,
    /// One for each action, or none.
    pub call_keys: &'a [String],
    pub ttl: Duration,
    pub max_pending: u32,
    pub superseded: Option<Superseded<'a>>,
    pub traceparent: Option<String>,
}

/// Pending actions that end in the transaction that stages their successor.
pub struct Superseded<'a> {
    pub actions: Vec<&'a StoredAction>,
    pub by_user_id: Option<&'a str>,
}

#[derive(Serialize)]
struct NewRow<'a> {
    #[serde(flatten)]
    staged: &'a Staged,
    left_out: &'a LeftOut,
    target_entity_type: Option<&'a str>,
    target_record_id: Option<&'a str>,
    field_diff: &'a [FieldDiff],
    record_version: Option<&'a str>,
    traceparent: Option<&'a str>,
}

impl<'a> NewRow<'a> {
    fn new((staged, left_out): &'a (Staged, LeftOut), traceparent: Option<&'a str>) -> Self {
        let only = staged.only_record();
        Self {
            staged,
            left_out,
            target_entity_type: staged.records.first().map(|record| record.entity_type.as_str()),
            target_record_id: only.map(|record| record.record_id.as_str()),
            field_diff: only.map_or(&[], |record| &record.field_diff),
            record_version: only.and_then(|record| record.record_version.as_deref()),
            traceparent,
        }
    }
}

pub fn lost_a_race(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}

pub struct NewRows {
    ids: Vec<Uuid>,
    json: String,
    call_keys: Vec<String>,
    ttl: Duration,
    max_pending: u32,
}

#[derive(Clone, Copy)]
pub struct Inserted {
    id: Uuid,
    created_at: OffsetDateTime,
    expires_at: OffsetDateTime,
}

/// Why nothing was staged.
enum Unstaged {
    NoRoom,
    LostRace,
    Failed(sqlx::Error),
}

impl From<sqlx::Error> for Unstaged {
    fn from(error: sqlx::Error) -> Self {
        if lost_a_race(&error) { Self::LostRace } else { Self::Failed(error) }
    }
}

impl Member for NewRows {
    type Answer = Inserted;

    async fn run(db: &mut PgConnection, members: &[&Self], company: Company) -> sqlx::Result<Vec<Option<Inserted>>> {
        let calls = members.iter().flat_map(|new| new.call_keys.iter().cloned().zip(new.ids.iter().copied()));
        let (call_keys, called): (Vec<_>, Vec<_>) = calls.unzip();
        let query = sqlx::query_file_as!(
            Inserted,
            "queries/stage_if_room.sql",
            column(members, |new| &*new.json) as _,
            &column(members, |new| new.ttl.as_secs_f64()),
            members.iter().map(|new| i64::from(new.max_pending)).min(),
            &call_keys,
            &called,
            company.lock_timeout(),
        );
        let rows = query.fetch_all(db).await?;
        Ok(column(members, |new| rows.iter().find(|row| new.ids.first() == Some(&row.id)).copied()))
    }

    fn is_large(&self) -> bool {
        self.json.len() > MAX_SHARED_BYTES
    }
}

impl Store {
    /// None if another request got there first, in which case nothing has changed.
    pub async fn stage(&self, staging: Staging<'_>) -> Result<Option<Proposal>> {
        let Staging { actions, call_keys, ttl, max_pending, superseded, traceparent } = staging;
        let rows: Vec<_> = actions.iter().map(|staged| NewRow::new(staged, traceparent.as_deref())).collect();
        let ids = actions.iter().map(|(staged, _)| staged.id.0).collect();
        let new = NewRows { ids, json: json_text(&rows), call_keys: call_keys.into(), ttl, max_pending };
        let inserted = match superseded.zip(actions.first()) {
            None => self.insert(new).await,
            Some((superseded, (first, _))) => {
                self.replace(&superseded, ProposalId::of(first.id, first.batch_id), new).await
            }
        };
        match inserted {
            Ok(Inserted { created_at, expires_at, .. }) => {
                let pending = |(staged, left_out)| {
                    StoredAction::pending(staged, left_out, created_at, expires_at, traceparent.clone())
                };
                Ok(Proposal::new(actions.into_iter().map(pending).collect(), created_at))
            }
            Err(Unstaged::NoRoom) => Err(Code::TooManyPending.error(format_args!(
                "limits.pending_actions allows {max_pending} pending actions for one user and agent"
            ))),
            Err(Unstaged::LostRace) => Ok(None),
            Err(Unstaged::Failed(error)) => Err(failed(error)),
        }
    }

    async fn insert(&self, new: NewRows) -> Result<Inserted, Unstaged> {
        self.groups.stagings.ask(&self.pool, new).await?.ok_or(Unstaged::NoRoom)
    }

    /// The race is lost if one of the superseded actions has changed since it was read.
    async fn replace(
        &self,
        superseded: &Superseded<'_>,
        successor: ProposalId,
        new: NewRows,
    ) -> Result<Inserted, Unstaged> {
        let replaced = self.pool.run_untidy(async |db| {
            let mut transaction = db.begin_with(BEGIN).await?;
            if !decide::supersede(&mut transaction, superseded, successor).await? {
                return Ok(Err(Unstaged::LostRace));
            }
            let inserted = NewRows::run(&mut transaction, &[&new], Company::Alone).await?.pop().flatten();
            if inserted.is_some() {
                transaction.commit().await?;
            }
            Ok(inserted.ok_or(Unstaged::NoRoom))
        });
        replaced.await?
    }
}
