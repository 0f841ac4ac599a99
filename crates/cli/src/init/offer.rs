//! What of a table is offered to the agent.

use countersign_domain::config::Operation;
use countersign_providers::{ColumnSurvey, TableSurvey};
use toml::{Table, Value};

use super::draft::{Keys, key};
use super::secrets::looks_secret;

/// Best first.
const LABELS: [&str; 9] =
    ["name", "displayname", "fullname", "username", "email", "lastname", "title", "subject", "label"];

/// `TenantId` and `tenant_id` are one name.
pub fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', ' ', '"'], "")
}

pub struct Offer<'a> {
    pub table: &'a TableSurvey,
    pub tenant_column: Option<&'a str>,
    /// All of the database's.
    pub tables: &'a [TableSurvey],
}

pub fn names(columns: &[&ColumnSurvey]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

impl<'a> Offer<'a> {
    fn own(&self) -> impl Iterator<Item = &'a ColumnSurvey> {
        self.table.columns.iter().filter(|column| column.is_readable && Some(&*column.name) != self.tenant_column)
    }

    /// Why the operation doesn't get a column that it otherwise would.
    fn withheld(column: &ColumnSurvey, operation: Operation) -> Option<&'static str> {
        match column {
            _ if looks_secret(&column.name) => Some("they look like secrets"),
            _ if column.is_embedding && !(operation == Operation::Insert && column.needs_value) => {
                Some("vectors are long")
            }
            _ if column.overwritten_on.contains(&operation) => Some("a trigger sets them"),
            _ => None,
        }
    }

    /// Those that the operation may set, or for the others, show.
    pub fn columns(&self, operation: Operation) -> Vec<&'a ColumnSurvey> {
        let fits = |column: &&ColumnSurvey| match operation {
            Operation::Insert => !column.is_set_by_database,
            Operation::Update => !column.is_set_by_database && !self.table.key.contains(&column.name),
            Operation::Select | Operation::Delete => true,
        };
        self.own().filter(fits).filter(|column| Self::withheld(column, operation).is_none()).collect()
    }

    /// Each reason to withhold columns from the operation, with their names.
    pub fn omissions(&self, operation: Operation) -> Vec<String> {
        let mut reasons: Vec<_> = self.own().filter_map(|column| Self::withheld(column, operation)).collect();
        reasons.sort_unstable();
        reasons.dedup();
        let told = reasons.into_iter().map(|reason| {
            let columns: Vec<_> =
                self.own().filter(|column| Self::withheld(column, operation) == Some(reason)).collect();
            format!("as {reason}: {}", names(&columns).join(", "))
        });
        told.collect()
    }

    pub fn owner(&self, tenant: &str) -> (String, Value) {
        self.tenant_column.map_or_else(|| key("tenant", tenant), |column| key("tenant_column", column))
    }

    /// Lets a card show the row, and these columns' foreign keys, by name. `is_open` says whose names may be shown.
    pub fn labels(&self, columns: &[&ColumnSurvey], is_open: impl Fn(&TableSurvey) -> bool) -> Keys {
        let labelled = columns.iter().filter_map(|column| {
            let target =
                self.tables.iter().find(|table| Some(&table.sql) == column.points_at.as_ref() && is_open(table))?;
            Some((column.name.clone(), Value::Table(Table::from_iter([key("label_column", label(target)?)]))))
        });
        let references = Some(labelled.collect::<Table>()).filter(|all| !all.is_empty());
        label(self.table)
            .map(|column| key("label_column", column))
            .into_iter()
            .chain(references.map(|all| key("references", all)))
            .collect()
    }
}

fn label(table: &TableSurvey) -> Option<&str> {
    let texts =
        table.columns.iter().filter(|column| column.is_text && column.is_readable && !looks_secret(&column.name));
    let texts = texts.map(|column| column.name.as_str());
    let by_rank = LABELS.iter().find_map(|wanted| texts.clone().find(|name| plain(name) == *wanted));
    by_rank.or_else(|| texts.clone().find(|name| plain(name).ends_with("name")))
}
