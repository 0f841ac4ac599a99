//! Looking at actions, and waiting for them.

use std::time::Duration;

use countersign_proto::{Wire, v1};
use countersign_types::{
    Action, ActionPage, Batch, BatchOutcome, Changes, DomainEventPage, HistoryEntry, Identity, ListFilter, Outcome,
    Result, Search, SearchPage,
};
use uuid::Uuid;

use crate::Client;
use crate::client::{answer, message, patiently, whole_seconds};

pub(crate) const LONG_POLL: Duration = Duration::from_secs(25);

impl Client {
    pub async fn get(&self, action_id: Uuid) -> Result<Action> {
        answer(self.execution_service().get(self.request(v1::GetRequest { action_id: action_id.into() })).await)
    }

    pub async fn get_batch(&self, batch_id: Uuid) -> Result<Batch> {
        answer(
            self.execution_service().get_batch(self.request(v1::GetBatchRequest { batch_id: batch_id.into() })).await,
        )
    }

    pub async fn list(&self, filter: ListFilter) -> Result<ActionPage> {
        answer(self.execution_service().list(self.request(filter.into_wire())).await)
    }

    /// The versions of one of a model's calls, newest first, or the action that the call collapsed onto.
    pub async fn find_call(&self, conversation_id: &str, call_id: &str) -> Result<Vec<Action>> {
        let request = v1::FindCallRequest { conversation_id: conversation_id.into(), call_id: call_id.into() };
        Wire::from_wire(message(self.execution_service().find_call(self.request(request)).await)?.actions)
    }

    /// What a confirmed action's provider published.
    pub async fn domain_events(&self, action_id: Uuid) -> Result<DomainEventPage> {
        let request = v1::ListDomainEventsRequest { action_id: action_id.into() };
        answer(self.execution_service().list_domain_events(self.request(request)).await)
    }

    pub async fn search(&self, search: Search) -> Result<SearchPage> {
        answer(self.execution_service().search(self.request(search.into_wire())).await)
    }

    pub async fn history(&self, action_id: Uuid) -> Result<Vec<HistoryEntry>> {
        let response =
            self.execution_service().history(self.request(v1::HistoryRequest { action_id: action_id.into() })).await;
        Wire::from_wire(message(response)?.entries)
    }

    pub async fn who_am_i(&self) -> Result<Identity> {
        answer(self.execution_service().who_am_i(self.request(v1::WhoAmIRequest {})).await)
    }

    /// Waits until the action has ended, across restarts of the gate. If it was superseded, this is its successor's outcome.
    pub async fn wait(&self, mut action_id: Uuid) -> Result<Outcome> {
        loop {
            let outcome = patiently(|| self.wait_at_most(action_id, LONG_POLL)).await?;
            if outcome.pending_action.status.has_ended() {
                return Ok(outcome);
            }
            action_id = outcome.pending_action.id;
        }
    }

    /// One wait of up to 60 seconds, after which the action may still be pending.
    pub async fn wait_at_most(&self, action_id: Uuid, time: Duration) -> Result<Outcome> {
        self.wait_once(action_id, time, false).await
    }

    /// As [`Client::wait_at_most`], but it also answers as soon as the runtime can claim the action.
    pub async fn wait_until_claimable(&self, action_id: Uuid, time: Duration) -> Result<Outcome> {
        self.wait_once(action_id, time, true).await
    }

    async fn wait_once(&self, action_id: Uuid, time: Duration, until_claimable: bool) -> Result<Outcome> {
        let request =
            v1::WaitRequest { action_id: action_id.into(), wait_seconds: Some(whole_seconds(time)), until_claimable };
        answer(self.execution_service().wait(self.request(request)).await)
    }

    /// Waits until every call of the batch has ended.
    pub async fn wait_batch(&self, mut batch_id: Uuid) -> Result<BatchOutcome> {
        loop {
            let outcome = patiently(|| self.wait_batch_at_most(batch_id, LONG_POLL)).await?;
            if outcome.batch.actions.iter().all(|action| action.status.has_ended()) {
                return Ok(outcome);
            }
            batch_id = outcome.batch.id;
        }
    }

    pub async fn wait_batch_at_most(&self, batch_id: Uuid, time: Duration) -> Result<BatchOutcome> {
        let request = v1::WaitBatchRequest { batch_id: batch_id.into(), wait_seconds: Some(whole_seconds(time)) };
        answer(self.execution_service().wait_batch(self.request(request)).await)
    }

    /// The actions that a person may see and that changed since `cursor`. Without one, it only brings a cursor.
    pub async fn wait_for_changes(&self, cursor: Option<&str>, time: Duration) -> Result<Changes> {
        let request =
            v1::WaitForChangesRequest { cursor: cursor.map(Into::into), wait_seconds: Some(whole_seconds(time)) };
        answer(self.execution_service().wait_for_changes(self.request(request)).await)
    }
}
