use countersign_domain::approval::Approvers;
use countersign_domain::caller::Person;
use countersign_domain::ids::ProposalId;
use countersign_domain::intake::note;
use countersign_types::{Code, HistoryEntry, Result, Step};
use serde_json::json;

use crate::Execution;

impl Execution {
    /// The action has had its event, so it stays failed, and only its history grows.
    pub async fn record_finding(
        &self,
        person: &Person,
        id: ProposalId,
        written: bool,
        text: Option<String>,
    ) -> Result<Vec<HistoryEntry>> {
        let store = &self.gate.store;
        let proposal = store.load(&person.tenant_id, id).await?;
        Approvers::of(&proposal, &self.gate.config).check_involved(person)?;
        let action = proposal.first();
        if !action.is_in_doubt() {
            return Err(Code::InvalidStatus.error("only an action whose outcome is unknown takes a finding"));
        }
        let (text, detail) = (note("note", text)?, json!({"written": written}));
        store.note(&[action.id()], Step::Checked, Some(&person.user_id), text.as_deref(), Some(detail)).await?;
        self.gate.bus.changed(&action.staged);
        store.history(action.id()).await
    }
}
