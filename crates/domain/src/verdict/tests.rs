use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::*;
use crate::ids::BatchId;
use crate::samples::{action, config, person, proposal, rule};

const RECORDS: [&str; 4] = ["1", "2", "3", "4"];

fn owned(ids: &[&str]) -> Vec<String> {
    ids.iter().map(|id| (*id).into()).collect()
}

fn verdict<'a>(proposal: &'a Proposal, person: &'a Person, selection: Selection) -> Result<Verdict<'a>> {
    Verdict::new(proposal, &Approvers::of(proposal, &config("")), person, &selection)
}

fn two_calls(write_gate: WriteGate) -> Proposal {
    let calls = ["a", "b"].into_iter().zip(0..).map(|(call_id, position)| {
        let mut call = action(&[call_id]);
        (call.staged.call_id, call.staged.write_gate) = (Some(call_id.into()), write_gate);
        (call.staged.batch_id, call.staged.batch_position) = (Some(BatchId(Uuid::nil())), position);
        call
    });
    proposal(calls.collect())
}

#[test]
fn a_call_that_is_not_named_is_cancelled_in_a_batch_and_runs_in_a_plan() {
    use Status::*;
    let requester = person("requester", &[]);
    for (gate, expected, first) in
        [(WriteGate::PerWrite, [Cancelled, Executing], 1), (WriteGate::PlanReviewed, [Executing; 2], 0)]
    {
        let batch = two_calls(gate);
        let decided = verdict(&batch, &requester, Selection::Calls(owned(&["b"]))).unwrap();
        assert_eq!(decided.calls().iter().map(|call| call.status).collect::<Vec<_>>(), expected);
        assert_eq!(decided.first_to_run(), Some(batch.actions()[first].id()));
        assert!(verdict(&batch, &requester, Selection::Calls(owned(&["c"]))).is_err());
    }
}

#[test]
fn a_stale_record_is_skipped_only_where_another_is_left_and_the_tool_can_skip() {
    let requester = person("requester", &[]);
    for (skips_records, stale, is_allowed) in
        [(true, &["1"][..], true), (true, &["1", "2"], false), (false, &["1"], false)]
    {
        let mut staged = action(&["1", "2"]);
        staged.staged.skips_records = skips_records;
        let staged = proposal(vec![staged]);
        let mut decided = verdict(&staged, &requester, Selection::Whole).unwrap();
        let (action, call) = decided.approved_calls().pop().unwrap();
        assert_eq!(call.rechecked(action, owned(stale), true).is_ok(), is_allowed);
        assert_eq!(call.failed_records.len(), usize::from(is_allowed));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn only_what_every_approver_ticked_runs_once_enough_people_have_approved(
        count in 1..4_u32,
        votes in prop::collection::vec((0..3, subsequence(&RECORDS, 1..=4)), 1..6),
    ) {
        let mut pending = action(&RECORDS);
        pending.staged.approval_rule = Some(rule("approve", count, false));
        let (mut people, mut kept) = (HashSet::new(), Vec::from(RECORDS));
        for (user, ticked) in votes {
            let (staged, approver) = (proposal(vec![pending.clone()]), person(&format!("user {user}"), &["approve"]));
            let decided = verdict(&staged, &approver, Selection::Records(owned(&ticked))).unwrap();
            let call = &decided.calls()[0];
            people.insert(user);
            kept.retain(|id| ticked.contains(id));
            prop_assert_eq!(call.status == Status::Executing, people.len() >= count as usize);
            if call.status == Status::Executing {
                let runs = |id: &&str| !call.failed_records.iter().any(|record| record.record_id == *id);
                prop_assert_eq!(RECORDS.into_iter().filter(runs).collect::<Vec<_>>(), kept);
                break;
            }
            pending.approvals.clone_from(&call.approvals);
        }
    }
}
