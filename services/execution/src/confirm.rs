//! Confirm: recheck everything by reading only, then approve in one atomic step.

use std::time::Duration;

use countersign_domain::action::{Proposal, ProposalId, expired};
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Person;
use countersign_domain::policy::Access;
use countersign_domain::verdict::{Selection, Verdict};
use countersign_service::overloaded;
use countersign_service::telemetry::{link_to, traceparent};
use countersign_types::{Code, MutationPolicy, Result, Status, Step};
use tokio::time::{Instant, timeout_at};

use crate::runner::Run;
use crate::{Execution, metrics};

/// Recovery, pruning and listening are tasks too.
const BACKGROUND_DUTIES: usize = 3;

impl Execution {
    /// Approves, and waits a while for the run.
    pub async fn approve(
        &self,
        person: Person,
        id: ProposalId,
        selection: Selection,
        wait_seconds: Option<u32>,
    ) -> Result<Proposal> {
        let longest = self.gate.config.timing.confirm_wait();
        let wait = wait_seconds.map_or(longest, |seconds| longest.min(Duration::from_secs(seconds.into())));
        let (notices, this) = (self.gate.bus.subscribe(), self.clone());
        let (proposal, run) = self.detached(async move { this.decide(&person, id, &selection).await }).await?;
        let deadline = Instant::now() + wait;
        // This replica's own run of a single action brings the ending with it, which saves reading it back.
        if let (ProposalId::Action(_), Some(run)) = (id, run)
            && let Ok(Ok(Some(ended))) = timeout_at(deadline, run).await
        {
            return Ok(Proposal::new(vec![ended], proposal.read_at).unwrap_or(proposal));
        }
        self.wait_until(notices, id, proposal, deadline, |proposal| !proposal.any(Status::Executing)).await
    }

    /// Goes round again only when another request has changed the proposal, which can happen only so often.
    async fn decide(&self, person: &Person, id: ProposalId, selection: &Selection) -> Result<(Proposal, Option<Run>)> {
        let (store, config) = (&self.gate.store, &self.gate.config);
        loop {
            let (proposal, overrides) = store.load_with_overrides(&person.tenant_id, id).await?;
            Approvers::of(&proposal, config).check_may_approve(person)?;
            let proposal = proposal.decided_by(id)?;
            if proposal.was_approved() {
                return Ok((proposal, None));
            }
            if proposal.any(Status::Expired) || (proposal.is_pending() && proposal.is_overdue()) {
                if !proposal.any(Status::Pending) {
                    return Err(expired());
                }
                store.expire_if_overdue(&proposal).await?;
                proposal.actions().iter().for_each(|action| self.gate.bus.ended(&action.staged));
                continue;
            }

            let mut verdict = Verdict::new(&proposal, &Approvers::of(&proposal, config), person, selection)?;
            if verdict.adds_nothing() {
                return Ok((proposal, None));
            }
            // A run outlives its request, so the limit on requests alone wouldn't bound the runs.
            if self.gate.tasks.len() > 4 * config.limits.concurrent_requests as usize + BACKGROUND_DUTIES {
                return Err(overloaded("too many writes are running"));
            }
            link_to(proposal.first().traceparent.as_deref());
            if let Err(refusal) = self.recheck(&mut verdict, selection, &overrides).await {
                // What looks stale may be the write of a confirm that won the race.
                if !store.load(&person.tenant_id, id).await?.is_pending() {
                    continue;
                }
                store.note(&proposal.ids(), Step::Refused, Some(&person.user_id), &refusal.to_string(), None).await?;
                return Err(refusal);
            }
            if let Some(decided) = store.decide(&verdict, &config.timing, traceparent()).await? {
                for action in decided.proposal.actions() {
                    if action.status.has_ended() {
                        self.gate.bus.ended(&action.staged)
                    } else {
                        self.gate.bus.changed(&action.staged)
                    }
                }
                if decided.lease.is_some() {
                    metrics::decided(&decided.proposal, "approved");
                }
                return Ok((decided.proposal, decided.lease.map(|lease| self.spawn_run(lease, decided.started))));
            }
        }
    }

    async fn recheck(
        &self,
        verdict: &mut Verdict<'_>,
        selection: &Selection,
        overrides: &[MutationPolicy],
    ) -> Result<()> {
        let (requester, features) = (verdict.proposal().requester().clone(), verdict.person().features.clone());
        let access = Access::new(&self.gate.config, &requester, &features)?;

        let calls = verdict.approved_calls();

        let mut unnamed = Vec::new();
        for (action, _) in &calls {
            let staged = &action.staged;
            let permitted =
                access.write(&staged.tool_name, staged.write_gate, overrides).map_err(|error| match error.code {
                    Code::NotAWrite => Code::SchemaDrift.error("the tool is no longer declared as a write"),
                    _ => staged.blame(error),
                })?;
            access.check_tables(permitted.tool, &staged.record_groups).map_err(|error| staged.blame(error))?;
            if (permitted.approved_by_name || staged.approved_by_name) && !selection.names(action) {
                unnamed.extend(staged.call_id.as_deref());
            }
        }
        if !unnamed.is_empty() {
            return Err(
                Code::ConfirmationRequired.error(format_args!("approvedCallIds must name {}", unnamed.join(", ")))
            );
        }

        for (action, call) in calls {
            let rechecked = async {
                let tool = self.providers.reopen(&action.staged).await?;
                let stale = tool.changed_since(action).await?;
                metrics::stale_records(stale.len(), "recheck");
                call.rechecked(action, stale, tool.contract.described.keeps_receipts)
            };
            rechecked.await.map_err(|error| action.staged.blame(error))?;
        }
        Ok(())
    }
}
