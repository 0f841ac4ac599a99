use countersign_connect::identifier;
use countersign_domain::config::Operation;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub from: KeyEnd,
    pub to: KeyEnd,
    on_delete: Reaction,
    on_update: Reaction,
    /// Of `ON DELETE SET NULL (columns)`.
    pub cleared: Option<Vec<String>>,
    pub is_deferred: bool,
    comparisons: Vec<Comparison>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct KeyEnd {
    pub oid: u32,
    pub columns: Vec<String>,
    /// If the key is on one partition: the condition that its rows meet, on bare column names.
    within: Option<String>,
}

/// What happens to a row whose parent goes, or changes.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Reaction {
    #[serde(rename = "a", alias = "r")]
    Refuse,
    #[serde(rename = "c")]
    Cascade,
    #[serde(rename = "n")]
    SetNull,
    #[serde(rename = "d")]
    SetDefault,
}

#[derive(Debug, Clone, Deserialize)]
struct Comparison {
    operator: String,
    parent_type: Option<String>,
    child_type: Option<String>,
    parent_collation: Option<String>,
    child_collation: Option<String>,
}

impl Reaction {
    /// None for the default.
    pub fn as_sql(self) -> Option<&'static str> {
        match self {
            Self::Refuse => None,
            Self::Cascade => Some("CASCADE"),
            Self::SetNull => Some("SET NULL"),
            Self::SetDefault => Some("SET DEFAULT"),
        }
    }
}

impl ForeignKey {
    pub fn reaction(&self, operation: Operation) -> Reaction {
        if operation == Operation::Delete { self.on_delete } else { self.on_update }
    }

    /// Whether Postgres changes the children by itself.
    pub fn cascades(&self, operation: Operation) -> bool {
        self.reaction(operation) != Reaction::Refuse
    }

    /// The condition by which Postgres looks for a child's parent.
    pub fn finds_parent(&self, parent: &str, child: &str) -> String {
        self.condition(parent, child, |comparison| &comparison.parent_collation)
    }

    /// The condition by which Postgres looks for a parent's children.
    pub fn finds_children(&self, parent: &str, child: &str) -> String {
        self.condition(parent, child, |comparison| &comparison.child_collation)
    }

    fn condition(&self, parent: &str, child: &str, collation: fn(&Comparison) -> &Option<String>) -> String {
        let operand = |alias, column: &String, as_type: &Option<String>| {
            let cast = as_type.as_ref().map(|name| format!("::{name}")).unwrap_or_default();
            format!("{alias}.{}{cast}", identifier(column))
        };
        let pairs = self.to.columns.iter().zip(&self.from.columns).zip(&self.comparisons);
        let conditions = pairs.map(|((to, from), by)| {
            let collate = collation(by).as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
            let (left, right) = (operand(parent, to, &by.parent_type), operand(child, from, &by.child_type));
            format!("{left} {} {right}{collate}", by.operator)
        });
        conditions.collect::<Vec<_>>().join(" AND ")
    }
}

impl KeyEnd {
    pub fn is_partial(&self) -> bool {
        self.within.is_some()
    }

    /// The rows that the key applies to. Their table must be the only one in its FROM clause.
    pub fn applies(&self) -> &str {
        self.within.as_deref().unwrap_or("true")
    }
}
