use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn record(id: &str, field_diff: Vec<FieldDiff>) -> RecordChange {
    RecordChange { record_id: id.into(), field_diff, record_version: Some("1".into()), ..Default::default() }
}

fn carried(records: Vec<RecordChange>, old: Value, new: Value) -> Result<Preview> {
    carry_over(Preview { records, side_effects_summary: None }, IntentKind::Update, &old, &new)
}

#[test]
fn a_value_from_the_input_follows_it_and_a_derived_one_is_named_and_not_shown() {
    let limit = FieldDiff { after_display: Some("€250".into()), ..FieldDiff::new("limit", 100, 250) };
    let diff = vec![limit, FieldDiff::new("fee", 1, 3), FieldDiff::new("reviewed", false, true)];
    let input = |amount| json!({"account": "a", "amount": amount, "notify": true});
    let preview = carried(vec![record("a", diff)], input(250), input(200)).unwrap();
    assert_eq!(preview.records, [record("a", vec![FieldDiff::new("limit", 100, 200)])]);
    assert!(preview.side_effects_summary.as_ref().unwrap().ends_with("only it knows: fee, reviewed."));

    let again = carry_over(preview.clone(), IntentKind::Update, &input(200), &input(150)).unwrap();
    assert_eq!(
        (&again.records[0].field_diff[0].after, again.side_effects_summary),
        (&json!(150), preview.side_effects_summary)
    );
}

#[test]
fn a_revision_to_another_record_is_refused_though_the_old_id_stays_as_a_value() {
    let shown = || vec![record("1", vec![FieldDiff::new("count", 0, 1)])];
    assert!(carried(shown(), json!({"id": 1, "count": 1}), json!({"id": 2, "count": 1})).is_err());
    assert!(carried(shown(), json!({"id": 1, "count": 1}), json!({"id": 1, "count": 2})).is_ok());
    assert!(carried(vec![record("A-1", vec![])], json!({"sku": "A-1"}), json!({"sku": "B-2"})).is_err());
}

#[test]
fn a_new_record_is_never_named_after_the_earlier_input() {
    let new = |label: &str| RecordChange { record_id: label.into(), label: label.into(), ..Default::default() };
    let preview = carried(
        vec![new("a@example.com"), new("Mail to a")],
        json!({"to": "a@example.com"}),
        json!({"to": "b@example.com"}),
    );
    assert_eq!(Vec::from_iter(preview.unwrap().records.into_iter().map(|record| record.label)), ["b@example.com", ""]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The numbers are so few that ids and values often coincide.
    #[test]
    fn a_value_that_is_shown_is_the_one_that_will_be_written(counts in prop::collection::vec((0..4_u8, 0..4_u8), 1..5)) {
        let (old, new): (Vec<_>, Vec<_>) = counts.into_iter().unzip();
        let input = |counts: &[u8]| json!({"lines": Vec::from_iter(counts.iter().zip(0..).map(|(count, id)| json!({"count": count, "id": id})))});
        let shown = old.iter().zip(0..).map(|(count, id)| record(&id.to_string(), vec![FieldDiff::new("count", 9, *count)]));
        let preview = carried(shown.collect(), input(&old), input(&new)).unwrap();
        prop_assert_eq!(preview.records.len(), new.len());
        for (record, count) in preview.records.iter().zip(new) {
            prop_assert!(record.field_diff.iter().all(|diff| diff.after == count), "{record:?}");
        }
    }
}
