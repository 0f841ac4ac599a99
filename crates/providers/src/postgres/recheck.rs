//! Which of an action's records have changed, found by reading only.

use std::sync::Arc;

use countersign_domain::action::{Expected, StoredAction};
use countersign_domain::caller::Requester;
use countersign_domain::config::Actor;
use countersign_sharing::Combiner;
use countersign_types::{Result, Status};

use super::draft::{self, Draft, Guess};
use super::encoding::Values;
use super::table::{Focus, Lock, Row, Scoped};
use super::together::Scope;
use super::write::{Plan, Writer};
use super::{Database, Definition, Fallible, User};

/// More keys than this would hold the others up.
const MAX_SHARED_KEYS: usize = 8;

type Rows = Vec<Option<Row>>;
pub type Rechecks = Combiner<Scope, Vec<Values>, Result<Rows>>;

impl Database {
    /// The ids of the records that are no longer as the action left them, or as it showed them if it hasn't written.
    pub async fn changed_since(
        self: &Arc<Self>,
        definition: &Arc<Definition>,
        action: &StoredAction,
    ) -> Result<Vec<String>> {
        let (requester, records) = (&action.staged.requester, &action.staged.records);
        let user = User { definition, requester };
        let Some(plan) = &action.staged.plan else {
            let (table, expected) = (&definition.tables[0], action.expected_records());
            let keys = expected.iter().map(|record| table.key_of(record.record_id)).collect();
            let rows = self.fetch(definition, requester, Focus::on_card(records), keys).await?;
            let holds = |record: &Expected<'_>, row: &Option<Row>| match row {
                Some(row) => table.is_unchanged(row, record.version, &table.to_values(record.fields())),
                None => record.version.is_none(),
            };
            let changed = expected.iter().zip(rows).filter(|(record, row)| !holds(record, row));
            return Ok(changed.map(|(record, _)| record.record_id.into()).collect());
        };
        let changed = self.read(Some(user), async |db| {
            let tables = definition.scoped(db, requester);
            if action.status() != Status::Confirmed {
                let plan = Plan::resume(plan, &definition.tables, records)?;
                plan.check_grants(&definition.tables)?;
                return Writer::new(db, &tables, &plan).recheck().await;
            }
            let (plan, written) =
                (Plan::resume(plan, &definition.tables, action.written_records())?, &action.written_versions);
            let found = draft::as_left(&mut Draft::new(db, &tables, 0, Guess::Distant), &plan, written).await?;
            let changed = found.into_iter().filter(|(_, entry)| entry.is_none());
            let mut changed: Vec<_> = changed.map(|(record, _)| written[record].record_id.clone()).collect();
            changed.extend(back_again(&tables, &plan).await?);
            Ok(changed)
        });
        changed.await
    }

    /// A table tool's rows by their keys. Small requests that arrive together share a statement.
    async fn fetch(
        self: &Arc<Self>,
        definition: &Arc<Definition>,
        requester: &Requester,
        focus: Focus,
        keys: Vec<Values>,
    ) -> Result<Rows> {
        let user = User { definition, requester };
        let scope = Scope::new(user, self.preamble.act_as(Some(&Actor { requester, write: None }))?, focus);
        if (1..=MAX_SHARED_KEYS).contains(&keys.len()) {
            let shared = Arc::new((self.clone(), definition.clone(), requester.clone(), scope.clone()));
            let run = move |members: Vec<Vec<Values>>| {
                let shared = shared.clone();
                async move {
                    let (database, definition, requester, scope) = &*shared;
                    let mut rows = database.fetch_now(User { definition, requester }, scope, &members.concat()).await;
                    let own = |keys: &Vec<Values>| {
                        rows.as_mut().map(|rows| rows.drain(..keys.len()).collect()).map_err(|error| error.clone())
                    };
                    members.iter().map(own).collect()
                }
            };
            match self.in_time(self.rechecks.join(scope.clone(), keys.clone(), run)).await? {
                // The cause may be another's key.
                Err(error) if !error.code.is_transient() => {}
                rows => return rows,
            }
        }
        self.fetch_now(user, &scope, &keys).await
    }

    async fn fetch_now(&self, user: User<'_>, scope: &Scope, keys: &[Values]) -> Result<Rows> {
        let keys: Vec<_> = keys.iter().collect();
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let table = &user.definition.tables[0];
        self.read(Some(user), async |db| {
            Scoped { focus: Some(scope.focus()), ..table.scoped(db, user.requester) }.fetch(&keys, Lock::None).await
        })
        .await
    }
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
