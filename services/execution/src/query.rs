use countersign_domain::action::{Proposal, StoredAction};
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Caller;
use countersign_domain::ids::ProposalId;
use countersign_domain::intake::check_id;
use countersign_domain::keys::call_key;
use countersign_domain::search::{CheckedSearch, Place, bad_page_token, check_filters};
use countersign_store::{Store, Viewer};
use countersign_types::{Action, ActionPage, ListFilter, Result, Search, SearchPage};

use crate::Execution;

impl Execution {
    pub async fn visible(&self, caller: &Caller, id: ProposalId) -> Result<Proposal> {
        self.visible_in(&self.gate.store, caller, id).await
    }

    pub async fn visible_in(&self, store: &Store, caller: &Caller, id: ProposalId) -> Result<Proposal> {
        let proposal = store.load(caller.tenant_id(), id).await?;
        Approvers::of(&proposal, &self.gate.config).check_visible_to(caller)?;
        Ok(proposal)
    }

    pub async fn list(&self, caller: &Caller, filter: ListFilter) -> Result<ActionPage> {
        check_filters([
            ("agentId", &filter.agent_id),
            ("toolName", &filter.tool_name),
            ("conversationId", &filter.conversation_id),
        ])?;
        let before = filter.page_token.as_deref().map(str::parse).transpose().map_err(|_| bad_page_token())?;
        let (stored, has_more) = self.gate.store.list(&Viewer::new(caller, &self.gate.config), &filter, before).await?;
        let next_page_token = stored.last().filter(|_| has_more).map(|last| last.id().to_string());
        Ok(ActionPage { actions: self.shown_to(caller, stored), next_page_token })
    }

    pub async fn find_call(&self, caller: &Caller, conversation_id: &str, call_id: &str) -> Result<Vec<Action>> {
        check_id("conversationId", conversation_id).and(check_id("callId", call_id))?;
        let config = &self.gate.config;
        let requesters = match caller {
            Caller::Agent(agent) => vec![agent.requester.clone()],
            Caller::Person(person) => config.agents.keys().map(|agent_id| person.through(agent_id)).collect(),
        };
        let keys: Vec<_> = requesters.iter().map(|own| call_key(own, Some(conversation_id), call_id)).collect();
        let found = self.gate.store.find_call(&Viewer::new(caller, config), conversation_id, call_id, &keys).await?;
        Ok(self.shown_to(caller, found))
    }

    pub async fn search(&self, caller: &Caller, search: Search) -> Result<SearchPage> {
        let viewer = Viewer::new(caller, &self.gate.config);
        let found = self.gate.store.search(&viewer, &CheckedSearch::new(search)?).await?;
        let mut page = SearchPage::default();
        (page.actions, page.next_page_token) = (self.shown_to(caller, found.actions), found.next.map(Place::token));
        (page.total, page.total_is_exact) = (found.total, found.total_is_exact);
        Ok(page)
    }

    /// The queries go by the staged approval rule, and the current one may be stricter.
    fn shown_to(&self, caller: &Caller, mut stored: Vec<StoredAction>) -> Vec<Action> {
        stored.retain(|action| Approvers::of_action(action, &self.gate.config).check_visible_to(caller).is_ok());
        stored.into_iter().map(|action| self.gate.views.action(action)).collect()
    }
}
