use countersign_domain::action::Proposal;
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Caller;
use countersign_domain::ids::ProposalId;
use countersign_domain::intake::check_id;
use countersign_store::Viewer;
use countersign_types::{ActionPage, Code, ListFilter, Result};

use crate::Execution;

impl Execution {
    pub async fn visible(&self, caller: &Caller, id: ProposalId) -> Result<Proposal> {
        let proposal = self.gate.store.load(caller.tenant_id(), id).await?;
        Approvers::of(&proposal, &self.gate.config).check_visible_to(caller)?;
        Ok(proposal)
    }

    pub async fn list(&self, caller: &Caller, filter: ListFilter) -> Result<ActionPage> {
        for (name, value) in [
            ("agentId", &filter.agent_id),
            ("toolName", &filter.tool_name),
            ("conversationId", &filter.conversation_id),
        ] {
            value.as_deref().map(|value| check_id(name, value)).transpose()?;
        }
        let before = filter.page_token.as_deref().map(str::parse).transpose();
        let before =
            before.map_err(|_| Code::InvalidRequest.error("the page token is not one that the gate gave out"))?;
        let (mut stored, has_more) =
            self.gate.store.list(&Viewer::new(caller, &self.gate.config), &filter, before).await?;
        let next_page_token = stored.last().filter(|_| has_more).map(|last| last.id().to_string());
        // The query goes by the staged approval rule, and the current one may be stricter.
        stored.retain(|action| Approvers::of_action(action, &self.gate.config).check_visible_to(caller).is_ok());
        Ok(ActionPage {
            actions: stored.into_iter().map(|action| self.gate.views.action(action)).collect(),
            next_page_token,
        })
    }
}
