//! Finds the records of one version of an action among those of the next.
//!
//! A row that is yet to be created may have only its position for an id, so it is told by its values.

use std::collections::{BTreeSet, HashMap, VecDeque};

use countersign_types::RecordChange;
use serde_json::{Value, json};

pub struct Found<'a> {
    /// Of the later version.
    pub present: Vec<&'a RecordChange>,
    /// Of the earlier ones.
    pub absent: Vec<&'a RecordChange>,
}

#[derive(Clone, Copy, PartialEq)]
enum Was {
    LeftOut,
    Absent,
    Kept,
}

/// What has yet to be paired, and the later records that were paired with one that is left out.
struct Pairing<'a> {
    earlier: Vec<(&'a RecordChange, Was)>,
    later: Vec<&'a RecordChange>,
    present: Vec<&'a RecordChange>,
}

/// Where those that were `left_out` or `absent` are among `later`. In doubt, a record counts as left out.
pub fn find_again<'a>(
    left_out: &[&'a RecordChange],
    kept: &[&'a RecordChange],
    absent: &'a [RecordChange],
    later: &'a [RecordChange],
) -> Found<'a> {
    let earlier = (left_out.iter().map(|record| (*record, Was::LeftOut)))
        .chain(kept.iter().map(|record| (*record, Was::Kept)))
        .chain(absent.iter().map(|record| (record, Was::Absent)));
    let mut pairing = Pairing { earlier: earlier.collect(), later: later.iter().collect(), present: Vec::new() };

    pairing.pair_by(|record| has_real_id(record).then(|| json!(record.record_id)));
    pairing.pair_by(|record| is_new(record).then(|| json!([record.record_id, values(record)])));
    pairing.pair_by(|record| is_new(record).then(|| values(record)));
    // What is left was edited, added or removed. An edited row still has most of its values.
    pairing.pair_by_likeness();

    let Pairing { earlier, later, mut present } = pairing;
    if earlier.iter().any(|(record, was)| *was == Was::LeftOut && is_new(record)) {
        present.extend(later.into_iter().filter(|record| is_new(record)));
    }
    Found {
        present,
        absent: earlier.into_iter().filter(|(_, was)| *was != Was::Kept).map(|(record, _)| record).collect(),
    }
}

fn is_new(record: &RecordChange) -> bool {
    record.record_version.is_none()
}

/// The gate numbers new rows as `new-1`, or as `table:new-1`.
fn has_real_id(record: &RecordChange) -> bool {
    let number = record.record_id.rsplit_once("new-").map(|(_, number)| number.parse::<u32>());
    !is_new(record) || !matches!(number, Some(Ok(_)))
}

fn values(record: &RecordChange) -> Value {
    let mut values: Value = record.field_diff.iter().map(|diff| (diff.field.as_str(), diff.after.clone())).collect();
    values.sort_all_objects();
    values
}

/// Each value of a new record, with its field.
fn cells(record: &RecordChange) -> BTreeSet<String> {
    let diffs = record.field_diff.iter().filter(|_| is_new(record));
    diffs.map(|diff| json!([record.entity_type, diff.field, diff.after]).to_string()).collect()
}

impl Pairing<'_> {
    /// Pairs records of one type whose keys are equal, first with first.
    fn pair_by(&mut self, key: impl Fn(&RecordChange) -> Option<Value>) {
        let key = |record: &RecordChange| Some(json!([record.entity_type, key(record)?]).to_string());
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for (index, (record, _)) in self.earlier.iter().enumerate() {
            key(record).into_iter().for_each(|key| waiting.entry(key).or_default().push_back(index));
        }
        let partner =
            |(index, record): (usize, &&RecordChange)| Some((waiting.get_mut(&key(record)?)?.pop_front()?, index));
        self.settle(self.later.iter().enumerate().filter_map(partner).collect());
    }

    /// Only a value that one earlier record alone has says anything.
    fn pair_by_likeness(&mut self) {
        let mut owners = HashMap::new();
        for (index, (record, _)) in self.earlier.iter().enumerate() {
            for cell in cells(record) {
                owners.entry(cell).and_modify(|owner| *owner = None).or_insert(Some(index));
            }
        }
        let mut shared = HashMap::<_, usize>::new();
        for (index, record) in self.later.iter().enumerate() {
            for owner in cells(record).iter().filter_map(|cell| *owners.get(cell)?) {
                *shared.entry((owner, index)).or_default() += 1;
            }
        }
        let mut pairs: Vec<_> = shared.keys().copied().collect();
        pairs.sort_by_key(|pair| (std::cmp::Reverse(shared[pair]), *pair));
        self.settle(pairs);
    }

    /// Takes each pair of positions whose records are both still free.
    fn settle(&mut self, pairs: Vec<(usize, usize)>) {
        let mut earlier: Vec<_> = self.earlier.drain(..).map(Some).collect();
        let mut later: Vec<_> = self.later.drain(..).map(Some).collect();
        for (old, new) in pairs {
            if let (Some((_, was)), Some(record)) = (earlier[old], later[new]) {
                self.present.extend((was != Was::Kept).then_some(record));
                (earlier[old], later[new]) = (None, None);
            }
        }
        (self.earlier, self.later) = (earlier.into_iter().flatten().collect(), later.into_iter().flatten().collect());
    }
}

#[cfg(test)]
mod tests {
    use countersign_types::FieldDiff;
    use proptest::prelude::*;
    use proptest::sample::subsequence;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn new_rows(rows: impl IntoIterator<Item = (u32, u32)>) -> Vec<RecordChange> {
        let row = |((name, price), number)| RecordChange {
            record_id: format!("new-{number}"),
            label: format!("{name}"),
            field_diff: vec![FieldDiff::new("name", Value::Null, name), FieldDiff::new("price", Value::Null, price)],
            ..RecordChange::default()
        };
        rows.into_iter().zip(1..).map(row).collect()
    }

    #[test]
    fn a_left_out_row_whose_every_value_was_edited_stays_out() {
        let (earlier, later) = (new_rows([(1, 10), (2, 20)]), new_rows([(1, 10), (3, 30)]));
        assert_eq!(find_again(&[&earlier[1]], &[&earlier[0]], &[], &later).present, [&later[1]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_untick_follows_its_row_through_removals_edits_and_a_new_order(
            unticked in subsequence(vec![0_u32, 1, 2, 3, 4, 5], 0..=6),
            left in subsequence(vec![0_u32, 1, 2, 3, 4, 5], 1..=6).prop_shuffle(),
            prices in prop::collection::vec(10..13_u32, 6),
        ) {
            let earlier = new_rows((0..6).map(|name| (name, 10)));
            let later = new_rows(left.iter().copied().zip(prices));
            let names = |records: &[&RecordChange]| records.iter().map(|row| row.label.parse().unwrap()).collect::<BTreeSet<u32>>();
            let (out, kept): (Vec<_>, Vec<_>) = earlier.iter().partition(|row| unticked.contains(&row.label.parse().unwrap()));
            let found = find_again(&out, &kept, &[], &later);
            let (present, absent): (BTreeSet<_>, BTreeSet<_>) = unticked.iter().partition(|name| left.contains(name));
            prop_assert_eq!((names(&found.present), names(&found.absent)), (present, absent));
        }
    }
}
