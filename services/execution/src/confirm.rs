//! Confirm: recheck everything by reading only, then approve in one atomic step.

use std::time::Duration;

use countersign_domain::action::{Proposal, expired};
use countersign_domain::approval::Approvers;
use countersign_domain::caller::Person;
use countersign_domain::ids::ProposalId;
use countersign_domain::phase::{NextStep, Phase, next_step};
use countersign_domain::policy::Access;
use countersign_domain::verdict::{Selection, Verdict};
use countersign_events::{Topic, Watch};
use countersign_providers::OpenTool;
use countersign_service::telemetry::{link_to, traceparent};
use countersign_service::{begin_waiting, overloaded, tenant_share};
use countersign_sharing::Place;
use countersign_store::{Lease, for_tenant};
use countersign_types::{Code, MutationPolicy, Result, Status, Step};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, Span};

use crate::write::Begun;
use crate::{Execution, metrics};

const CLAIM_PATIENCE: Duration = Duration::from_secs(1);

/// What the last approval that was needed leads to.
struct Run<'a> {
    lease: Lease,
    begun: Option<Begun<'a>>,
    _place: Place,
}

impl Execution {
    /// Approves, and waits a while for the run.
    pub async fn confirm(
        &self,
        person: Person,
        id: ProposalId,
        selection: Selection,
        wait_seconds: Option<u32>,
    ) -> Result<Proposal> {
        let longest = self.gate.config.timing.confirm_wait();
        let wait = wait_seconds.map_or(longest, |seconds| longest.min(Duration::from_secs(seconds.into())));
        let mut watch = self.gate.bus.waiters.watch(Topic::End(id));

        // tonic drops a handler whose caller has left, and a dropped query still commits. The action would have no run.
        let ((tell, told), this, span) = (oneshot::channel(), self.clone(), Span::current());
        let run = self.gate.tasks.spawn(async move {
            let decided = for_tenant(&person.tenant_id, this.decide(&person, id, &selection));
            let (answer, run) = match decided.instrument(span).await {
                Ok((proposal, run)) => (Ok(proposal), run),
                Err(error) => (Err(error), None),
            };
            _ = tell.send(answer);
            let Run { lease, begun, _place } = run?;
            this.run(lease, begun).await
        });
        let proposal = told.await.map_err(|error| Code::Internal.error(error))??;
        // The approval stands even if there is no room to wait for its outcome.
        if !proposal.any(Status::Executing) || wait.is_zero() || begin_waiting().is_err() {
            return Ok(proposal);
        }
        let deadline = Instant::now() + wait;
        if wait_seconds.is_none() && proposal.actions().iter().any(|action| action.staged.runs_in_runtime) {
            return self.wait_while_claimed(&mut watch, id, proposal, deadline).await;
        }
        // This replica's own run of a single action brings the ending with it, which saves reading it back.
        if let ProposalId::Action(_) = id
            && let Ok(Ok(Some(ended))) = timeout_at(deadline, run).await
        {
            return Ok(Proposal::new(vec![ended], proposal.read_at).unwrap_or(proposal));
        }
        self.wait_until(&mut watch, id, proposal, deadline, Proposal::has_ended).await
    }

    /// A runtime that is waiting claims at once. One that isn't may be waiting for this very answer.
    async fn wait_while_claimed(
        &self,
        watch: &mut Watch,
        id: ProposalId,
        mut proposal: Proposal,
        deadline: Instant,
    ) -> Result<Proposal> {
        loop {
            let look_again = deadline.min(Instant::now() + CLAIM_PATIENCE);
            proposal = self.wait_until(watch, id, proposal, look_again, Proposal::has_ended).await?;
            let is_unclaimed = proposal.actions().iter().any(|action| action.phase == Phase::Offered);
            if proposal.has_ended() || is_unclaimed || look_again == deadline || self.gate.stopping.is_cancelled() {
                return Ok(proposal);
            }
        }
    }

    /// Goes round again only when another request has changed the proposal, which can happen only so often.
    async fn decide(
        &self,
        person: &Person,
        id: ProposalId,
        selection: &Selection,
    ) -> Result<(Proposal, Option<Run<'_>>)> {
        let (store, config) = (&self.gate.store, &self.gate.config);
        let mut put_back_at_first = None;
        loop {
            let (proposal, overrides) = store.load_with_overrides(&person.tenant_id, id).await?;
            Approvers::of(&proposal, config).check_may_approve(person)?;
            let proposal = proposal.decided_by(id)?;
            if proposal.was_approved() {
                return Ok((proposal, None));
            }
            if proposal.actions().iter().any(|action| next_step(action, proposal.read_at) == NextStep::Expire) {
                store.expire_if_overdue(&proposal).await?;
                proposal.actions().iter().for_each(|action| self.gate.bus.ended(&action.staged));
                continue;
            }
            if proposal.any(Status::Expired) {
                return Err(expired());
            }

            let put_back = selection.puts_back(&proposal);
            if !put_back.is_subset(put_back_at_first.get_or_insert_with(|| put_back.clone())) {
                return Err(
                    Code::ConfirmationRequired.error("someone has just left part of this out; look at it again")
                );
            }
            let mut verdict = Verdict::new(&proposal, &Approvers::of(&proposal, config), person, selection)?;
            if verdict.adds_nothing() {
                return Ok((proposal, None));
            }
            let place = self.runs.try_take(&[tenant_share(&person.tenant_id)]);
            let _place = place.ok_or_else(|| overloaded("too many writes are running"))?;
            link_to(proposal.first().traceparent.as_deref());
            let first_tool = match self.recheck(&mut verdict, selection, &overrides).await {
                Ok(first_tool) => first_tool,
                // What looks stale may be the write of a confirm that won the race.
                Err(_) if !store.load(&person.tenant_id, id).await?.is_pending() => continue,
                Err(refusal) => {
                    store
                        .note(&proposal.ids(), Step::Refused, Some(&person.user_id), Some(&refusal.to_string()), None)
                        .await?;
                    return Err(refusal);
                }
            };
            if let Some(decided) = store.decide(&verdict, &config.timing, traceparent()).await? {
                for action in decided.proposal.actions() {
                    if action.status().has_ended() {
                        self.gate.bus.ended(&action.staged)
                    } else {
                        self.gate.bus.changed(&action.staged)
                    }
                }
                if decided.lease.is_some() {
                    metrics::decided(&decided.proposal, "approved");
                }
                let begun = decided.started.zip(first_tool).map(|(approved, tool)| Begun { approved, tool });
                return Ok((decided.proposal, decided.lease.map(|lease| Run { lease, begun, _place })));
            }
        }
    }

    /// Gives the first approved call's tool.
    async fn recheck(
        &self,
        verdict: &mut Verdict<'_>,
        selection: &Selection,
        overrides: &[MutationPolicy],
    ) -> Result<Option<OpenTool<'_>>> {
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

        let mut first_tool = None;
        for (action, call) in calls {
            let rechecked = async {
                let tool = self.providers.reopen(&action.staged).await?;
                let stale = tool.changed_since(action).await?;
                metrics::stale_records(stale.len(), "recheck");
                call.rechecked(action, stale, tool.contract.described.keeps_receipts).map(|()| tool)
            };
            first_tool.get_or_insert(rechecked.await.map_err(|error| action.staged.blame(error))?);
        }
        Ok(first_tool)
    }
}
