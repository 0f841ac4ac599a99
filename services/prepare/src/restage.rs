//! Revise, refresh and undo: a person stages a new action from an old one. It needs its own confirm.

use countersign_domain::action::StoredAction;
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Person;
use countersign_domain::ids::{ActionId, ProposalId, parse_id};
use countersign_domain::policy::Access;
use countersign_types::{Code, JsonText, OriginKind, Prepared, Result, Status};
use serde_json::json;

use crate::Prepare;
use crate::lineage::{Keep, Lineage};
use crate::submission::Submission;

/// The only key in the input of an undo that its provider plans.
const UNDO: &str = "undo";

impl Prepare {
    pub async fn revise(&self, person: Person, id: ActionId, input: JsonText) -> Result<Prepared> {
        let original = self.original(&person, id).await?;
        self.restage(Lineage::new(OriginKind::Revise, original, &person), person, input).await
    }

    pub async fn refresh(&self, person: Person, id: ActionId) -> Result<Prepared> {
        let original = self.original(&person, id).await?;
        if let Some(replacement) = original.replacement() {
            let later = self.gate.store.load(&person.tenant_id, ProposalId::Action(replacement)).await?;
            Approvers::of(&later, &self.gate.config).check_involved(&person)?;
            return Ok(self.gate.views.prepared(later.into_first(), true));
        }
        if !original.staged.bindings.is_empty() {
            return Err(Code::InvalidRequest.error("only the agent can make a fresh preview of this action"));
        }
        let stale = || original.stale_record_ids();
        let keep = match original.status() {
            Status::Confirmed if stale().next().is_none() => {
                return Err(Code::InvalidStatus.error("the action ran, and nothing in it went stale"));
            }
            _ if !original.staged.skips_records || original.staged.plan.is_some() => Keep::All,
            Status::Confirmed | Status::Failed if stale().next().is_some() => Keep::Records(stale().cloned().collect()),
            _ => Keep::Records(original.staged.records.iter().map(|record| record.record_id.clone()).collect()),
        };
        let input = original.staged.normalized_input.clone();
        let undoes = match input[UNDO].as_str().filter(|_| original.staged.plan.is_some()) {
            Some(id) => Some(self.gate.store.load_action(&person.tenant_id, ActionId(parse_id(id)?)).await?),
            None => None,
        };
        self.restage(
            Lineage { keep, undoes, ..Lineage::new(OriginKind::Refresh, original, &person) },
            person,
            input.into(),
        )
        .await
    }

    pub async fn undo(&self, person: Person, id: ActionId) -> Result<Prepared> {
        let original = self.original(&person, id).await?;
        if !original.staged.undoable {
            return Err(Code::NotUndoable.error(
                "only a write to tables or an API's update can be undone, and only if what it replaced is known",
            ));
        }
        if original.status() != Status::Confirmed {
            return Err(original.invalid_status());
        }
        let requester = &original.staged.requester;
        Access::new(&self.gate.config, requester, &person.features)?.tool(&original.staged.tool_name)?;

        let tool = self.providers.reopen(&original.staged).await?;
        if !tool.traits().patches_records {
            let (input, undoes) = (json!({UNDO: id}), Some(original.clone()));
            return self
                .restage(Lineage { undoes, ..Lineage::new(OriginKind::Undo, original, &person) }, person, input.into())
                .await;
        }
        let changed = tool.changed_since(&original).await?;
        let as_left: Vec<_> =
            original.written_versions.iter().filter(|record| !changed.contains(&record.record_id)).cloned().collect();
        if as_left.is_empty() {
            return Err(Code::StaleVersion.error("every record has changed since the action wrote it"));
        }
        let input = tool.inverse(&original, &as_left.iter().map(|record| record.record_id.as_str()).collect())?;
        let lineage = Lineage { keep: Keep::AtVersions(as_left), ..Lineage::new(OriginKind::Undo, original, &person) };
        self.restage(lineage, person, input.into()).await
    }

    /// A batch's call stands alone only once it has ended.
    async fn original(&self, person: &Person, id: ActionId) -> Result<StoredAction> {
        let id = ProposalId::Action(id);
        let proposal = self.gate.store.load(&person.tenant_id, id).await?;
        Approvers::of(&proposal, &self.gate.config).check_involved(person)?;
        let original = if proposal.has_ended() { proposal } else { proposal.decided_by(id)? }.into_first();
        if original.status() == Status::Executing { Err(original.invalid_status()) } else { Ok(original) }
    }

    async fn restage(&self, mut lineage: Lineage, person: Person, input: JsonText) -> Result<Prepared> {
        // The versions stay one line, so that each card learns of the newest, and it has the newest ticks.
        if let Some(newest) = lineage.original.dead_end().filter(|_| lineage.kind != OriginKind::Undo) {
            let newest = self.original(&person, newest).await?;
            if newest.superseded_by.is_none() {
                lineage.original = newest;
            }
        }
        self.prepare(&Submission::restaged(person.features, input, lineage)).await
    }
}
