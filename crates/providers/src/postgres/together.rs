//! Small updates of one table share a transaction, each with its own receipt, where nothing of the user's can tell.
//!
//! A group either commits every write in full or rolls back. Its members are then written alone, which is where a
//! stale record is skipped, a refusal is explained, a lock is waited for and an earlier receipt is found.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use countersign_connect::Session;
use countersign_domain::config::Operation;
use countersign_domain::ids::ActionId;
use countersign_sharing::Combiner;
use countersign_store::Approved;
use countersign_types::{Receipt, Result};

use super::definition::Usage;
use super::table::{Focus, Table};
use super::write::Writer;
use super::{Database, Definition, Fallible, User, receipts, tool};

const MAX_RECORDS: usize = 8;
/// A locked row holds the others up for no longer than this.
const LOCK_TIMEOUT: Duration = Duration::from_millis(20);

/// Work that is alike in all of this can be done in one statement.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    /// Its address. A running group keeps it alive, so no other can have the same.
    definition: usize,
    tenant_id: String,
    organization_id: Option<String>,
    /// The statements that say who acts.
    acting: String,
    focus: Focus,
}

impl Scope {
    pub(super) fn new(user: User<'_>, acting: String, focus: Focus) -> Self {
        let (tenant_id, organization_id) = (user.requester.tenant_id.clone(), user.requester.organization_id.clone());
        Self { definition: std::ptr::from_ref(user.definition).addr(), tenant_id, organization_id, acting, focus }
    }

    pub fn focus(&self) -> &Focus {
        &self.focus
    }
}

pub type Updates = Combiner<Scope, Arc<Approved>, Result<Option<Receipt>>>;

/// Whether setting these columns concerns no other row, and runs no code that could see the transaction.
fn is_self_contained(Table { relation, .. }: &Table, focus: &Focus) -> bool {
    let keys = relation.references.iter().map(|key| &key.from).chain(relation.dependents.iter().map(|key| &key.to));
    let mut tied = keys.map(|end| &end.columns).chain(relation.uniques.iter().map(|unique| &unique.columns));
    relation.is_table()
        && !relation.has_parts()
        && !relation.has_exclusions
        && relation.policies.is_none()
        && relation.triggers_on(Operation::Update).next().is_none()
        && !tied.any(|columns| relation.affects(columns, |name| focus.has(name)))
}

impl Database {
    /// None if the write is left to be made alone. After an error, it may or may not have been made.
    pub async fn write_together(
        self: &Arc<Self>,
        definition: &Arc<Definition>,
        approved: &Arc<Approved>,
    ) -> Result<Option<Receipt>> {
        let is_small_update = definition.usage == Usage::Table(Operation::Update)
            && approved.plan().is_none()
            && (1..=MAX_RECORDS).contains(&approved.records().len());
        let focus = is_small_update.then(|| Focus::on_card(approved.records()));
        let focus = focus.filter(|focus| is_self_contained(&definition.tables[0], focus));
        let (Some(focus), Ok(acting)) = (focus, self.acting(approved)) else { return Ok(None) };

        let scope = Scope::new(User { definition, requester: approved.requester() }, acting, focus);
        let shared = Arc::new((self.clone(), definition.clone(), scope.clone()));
        let run = move |members: Vec<Arc<Approved>>| {
            let shared = shared.clone();
            async move { shared.0.write_group(&shared.1, &shared.2, &members).await }
        };
        self.in_time(self.updates.join(scope, approved.clone(), run)).await?
    }

    async fn write_group(
        &self,
        definition: &Definition,
        scope: &Scope,
        members: &[Arc<Approved>],
    ) -> Vec<Result<Option<Receipt>>> {
        let user = User { definition, requester: members[0].requester() };
        let written = self.run(Some(user), async |db| {
            // Of two writes to one row, the second must see what the first has done.
            let mut rows = HashSet::new();
            let mut group: Vec<_> = members.iter().map(Arc::as_ref).collect();
            group.retain(|own| {
                own.check_deadline().is_ok() && own.records().iter().all(|record| rows.insert(&record.record_id))
            });

            db.run(&(self.preamble.write(LOCK_TIMEOUT) + &scope.acting)).await?;
            match self.write_all(db, user, scope, &group).await {
                Ok(Some(receipts)) => self.commit(db).await.map(|()| receipts),
                _ => Ok(db.run("ROLLBACK").await.map(|()| Vec::new())?),
            }
        });
        let written = written.await;
        let answer = |member: &Arc<Approved>| match &written {
            Ok(receipts) => Ok(receipts.iter().find(|(id, _)| *id == member.action_id()).map(|(_, own)| own.clone())),
            Err(error) if error.code.is_transient() => Err(error.clone()),
            Err(_) => Ok(None),
        };
        members.iter().map(answer).collect()
    }

    /// None unless every record was written.
    async fn write_all(
        &self,
        db: &Session,
        User { definition, requester }: User<'_>,
        scope: &Scope,
        group: &[&Approved],
    ) -> Fallible<Option<Vec<(ActionId, Receipt)>>> {
        let tables = definition.focused(db, requester, Some(&scope.focus));
        let records: Vec<_> = group.iter().flat_map(|approved| approved.records()).collect();
        let plan = tool::plan(tables[0], Operation::Update, records).await?;
        plan.check_grants(&definition.tables)?;
        let Some(whole) = Writer::new(db, &tables, &plan).write_all_or_fail().await? else { return Ok(None) };

        let (mut written, mut events) = (whole.written.into_iter(), whole.events.into_iter());
        let own = |approved: &&Approved| {
            let count = approved.records().len();
            let (written, events) = (written.by_ref().take(count).collect(), events.by_ref().take(count).collect());
            (approved.action_id(), Receipt { written, events, ..Receipt::default() })
        };
        let receipts: Vec<_> = group.iter().map(own).collect();
        let (holds, ()) =
            tokio::try_join!(biased; self.ground_holds(db, definition), receipts::insert_all(db, &receipts))?;
        Ok(holds.then_some(receipts))
    }
}
