//! Three tools that take SQL, and a grant for each table.

use countersign_domain::config::Operation;

use super::draft::{Draft, Section, key};
use super::offer::{Offer, names};

const MAX_DANGER_RECORDS: i64 = 1000;

/// `views` are listed, commented out.
pub fn add(draft: &mut Draft, offers: &[Offer<'_>], views: &[Offer<'_>]) {
    let is_open = |table: &countersign_providers::TableSurvey| offers.iter().any(|offer| offer.table.sql == table.sql);
    for (offer, is_chosen) in offers.iter().map(|offer| (offer, true)).chain(views.iter().map(|view| (view, false))) {
        let (shown, hidden) = (offer.columns(Operation::Select), offer.omissions(Operation::Select));
        let mut comments: Vec<_> = hidden.iter().map(|omission| format!("Hidden, {omission}.")).collect();
        let mut keys = vec![offer.owner(&draft.tenant), key("select", names(&shown))];
        if !offer.table.is_view {
            for (operation, verb) in [(Operation::Insert, "insert"), (Operation::Update, "update")] {
                let mut columns = offer.columns(operation);
                columns.retain(|column| !column.is_embedding);
                keys.extend((!columns.is_empty()).then(|| key(verb, names(&columns))));
                let unset = offer.omissions(operation).into_iter().filter(|omission| !hidden.contains(omission));
                comments.extend(unset.map(|omission| format!("Not in {verb}, {omission}.")));
            }
            keys.push(key("delete", true));
            keys.extend(offer.labels(&shown, is_open));
        }
        let misfit = match is_chosen {
            false => Some("a view can show what a table hides".into()),
            true => shown.is_empty().then(|| "it has no column to show".into()),
        };
        draft.tables.push(Section { name: offer.table.sql.clone(), comments, keys, misfit });
    }
    for (operation, tier) in
        [("describe", "read"), ("query", "read"), ("change", "write")].into_iter().filter(|_| !offers.is_empty())
    {
        let (name, keys) =
            (format!("{}.{operation}", draft.provider), vec![key("tier", tier), key("operation", operation)]);
        draft.add(Section { name, keys, ..Section::default() });
    }
    draft.agent_keys.push(key("max_danger_records", MAX_DANGER_RECORDS));
}
