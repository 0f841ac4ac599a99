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
fn a_value_that_the_input_sets_by_name_follows_it_and_a_derived_one_is_named_and_not_shown() {
    let limit = FieldDiff { after_display: Some("€250".into()), ..FieldDiff::new("limit", 100, 250) };
    let diff = vec![limit, FieldDiff::new("fee", 1, 3), FieldDiff::new("reviewed", false, true)];
    let input = |amount| json!({"account": "a", "limit": amount, "notify": true});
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
fn a_value_that_only_happens_to_be_in_the_input_is_not_followed() {
    let withdraw = |amount| json!({"account": "a", "amount": amount});
    let preview = carried(vec![record("a", vec![FieldDiff::new("balance", 100, 50)])], withdraw(50), withdraw(20));
    assert_eq!(preview.unwrap().records, [record("a", vec![])]);

    let add = |add| json!({"id": 7, "add": add});
    let preview = carried(vec![record("7", vec![FieldDiff::new("count", 5, 7)])], add(2), add(100));
    assert_eq!(preview.unwrap().records, [record("7", vec![])]);
}

#[test]
fn a_revision_that_names_other_records_is_refused() {
    let shown = || vec![record("1", vec![FieldDiff::new("count", 0, 1)]), record("b", vec![])];
    for (old, new) in [
        (json!({"id": 1, "count": 1}), json!({"id": 2, "count": 1})),
        (json!({"sku": "b"}), json!({"sku": "c"})),
        (json!({"skus": ["b"]}), json!({"skus": ["b", "c"]})),
        (json!({"lines": [{"sku": "b"}]}), json!({"lines": [{"sku": "b"}, {"sku": "c"}]})),
        (json!({"prices": {"b": 2}}), json!({"prices": {"b": 2, "c": 2}})),
        (json!({"from": 1, "to": "b"}), json!({"from": "b", "to": 1})),
    ] {
        assert!(carried(shown(), old, new.clone()).is_err(), "{new}");
    }
    for (old, new) in [
        (json!({"item": 1, "count": 1}), json!({"item": 1, "count": 2})),
        (json!({"id": 1, "add": 1}), json!({"id": 1, "add": 2, "note": "more"})),
        (json!({"skus": [1, "b"]}), json!({"skus": ["b", 1]})),
    ] {
        assert!(carried(shown(), old, new.clone()).is_ok(), "{new}");
    }
}

#[test]
fn a_new_record_is_never_named_after_the_earlier_input() {
    let to = vec![FieldDiff::new("to", Value::Null, "a@example.com")];
    let new = |label: &str| RecordChange { label: label.into(), field_diff: to.clone(), ..Default::default() };
    let mail = |to| json!({"to": to});
    let preview = carried(vec![new("a@example.com"), new("Mail to a")], mail("a@example.com"), mail("b@example.com"));
    assert_eq!(Vec::from_iter(preview.unwrap().records.into_iter().map(|record| record.label)), ["b@example.com", ""]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The numbers are so few that ids and values often coincide.
    #[test]
    fn a_value_that_is_shown_is_the_one_that_will_be_written(counts in prop::collection::vec((0..4_u8, 0..4_u8), 1..5), turn in 0..3_usize) {
        let (old, new): (Vec<_>, Vec<_>) = counts.into_iter().unzip();
        let lines = |counts: &[u8]| Vec::from_iter(counts.iter().zip(0..).map(|(count, id)| json!({"count": count, "id": id})));
        let mut reordered = lines(&new);
        reordered.rotate_left(turn % new.len());
        let shown = old.iter().zip(0..).map(|(count, id)| record(&id.to_string(), vec![FieldDiff::new("count", 9, *count)]));
        let preview = carried(shown.collect(), json!({"lines": lines(&old)}), json!({"lines": reordered})).unwrap();
        prop_assert!(turn > 0 || preview.records.iter().all(|record| record.field_diff.len() == 1));
        prop_assert_eq!(preview.records.len(), new.len());
        for (record, count) in preview.records.iter().zip(new) {
            prop_assert!(record.field_diff.iter().all(|diff| diff.after == count), "{record:?}");
        }
    }
}
