//! Four tools for each table.

use countersign_domain::config::Operation;

use super::draft::{Draft, Section, key};
use super::offer::{Offer, names};
use super::platform::foreign_name;

const MAX_RECORDS: i64 = 100;
const TOOLS: [(Operation, &str, &str); 4] = [
    (Operation::Select, "select", "read"),
    (Operation::Insert, "insert", "write"),
    (Operation::Update, "update", "write"),
    (Operation::Delete, "delete", "danger"),
];

pub fn add(draft: &mut Draft, offer: &Offer<'_>) {
    let table = offer.table;
    let mut others = offer.tables.iter().filter(|other| other.sql != table.sql && foreign_name(other).is_none());
    let prefix =
        if others.any(|other| other.name == table.name) { table.sql.replace('"', "") } else { table.name.clone() };
    for (operation, verb, tier) in
        TOOLS.into_iter().filter(|(operation, ..)| *operation == Operation::Select || !table.is_view)
    {
        let columns = offer.columns(operation);
        let mut keys = vec![
            key("tier", tier),
            key("operation", verb),
            key("table", &*table.sql),
            key("columns", names(&columns)),
            offer.owner(&draft.tenant),
        ];
        if operation != Operation::Select {
            keys.extend(offer.labels(&columns, |target| foreign_name(target).is_none()));
            keys.push(key("max_records", MAX_RECORDS));
        }
        if !columns.is_empty() {
            let comments =
                offer.omissions(operation).into_iter().map(|omission| format!("Not in columns, {omission}.")).collect();
            draft.add(Section { name: format!("{prefix}.{verb}"), comments, keys, misfit: None });
        }
    }
}
