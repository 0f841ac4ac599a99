//! The tables that a provider opens to SQL, and the three tools that take it.

use std::collections::BTreeMap;

use countersign_types::Tier;
use serde::Deserialize;

use super::{ApprovalEntry, Problem, Reference, TableGrant, suggestion};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SqlOperation {
    Describe,
    Query,
    Change,
}

#[derive(Debug, Clone, Default)]
pub struct SqlAccess {
    pub tables: Vec<DeclaredTable>,
    /// Callable besides the built-in list.
    pub functions: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct DeclaredTable {
    pub grant: TableGrant,
    pub(super) approval: Option<ApprovalEntry>,
}

#[derive(Debug)]
pub struct SqlTool {
    pub operation: SqlOperation,
    pub access: SqlAccess,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub(super) struct TableEntry {
    select: Vec<String>,
    insert: Vec<String>,
    update: Vec<String>,
    delete: bool,
    tenant: Option<String>,
    tenant_column: Option<String>,
    organization_column: Option<String>,
    label_column: Option<String>,
    version_columns: Vec<String>,
    entity: Option<String>,
    references: BTreeMap<String, Reference>,
    required_features: Vec<String>,
    approval: Option<ApprovalEntry>,
}

impl TableEntry {
    pub(super) fn check(self, provider: &str, table: &str) -> Result<DeclaredTable, Problem> {
        let grant = TableGrant {
            table: table.into(),
            select: self.select,
            insert: self.insert,
            update: self.update,
            delete: self.delete,
            tenant: self.tenant,
            tenant_column: self.tenant_column,
            organization_column: self.organization_column,
            label_column: self.label_column,
            version_columns: self.version_columns,
            entity: self.entity,
            references: self.references,
            required_features: self.required_features,
        };
        let problem = |(key, message, fix)| Problem::new(&["providers", provider, "tables", table, key], message, fix);
        if grant.select.is_empty() {
            let fix = r#"add select = ["name", ...], with all that SQL may see"#;
            return Err(problem(("select", "a table needs select".into(), fix.into())));
        }
        grant.check(["select", "insert", "update"]).map_err(problem)?;
        Ok(DeclaredTable { grant, approval: self.approval })
    }
}

impl SqlTool {
    /// `chosen` narrows the provider's tables.
    pub(super) fn check(
        name: &str,
        operation: SqlOperation,
        tier: Tier,
        offered: &SqlAccess,
        chosen: Option<&[String]>,
    ) -> Result<Self, Problem> {
        let problem = |path: &[&str], message: &str, fix: &str| {
            Err(Problem::new(&[&["tools", name], path].concat(), message, fix))
        };
        match (operation, tier) {
            (SqlOperation::Change, Tier::Read) => {
                return problem(&["tier"], "this tool writes, and a read needs no approval", r#"use tier = "write""#);
            }
            (SqlOperation::Describe | SqlOperation::Query, Tier::Write | Tier::Danger) => {
                return problem(&["tier"], "this tool only reads", r#"use tier = "read""#);
            }
            _ => {}
        }
        let names = || offered.tables.iter().map(|table| &table.grant.table);
        if let Some(wrong) = chosen.into_iter().flatten().find(|wanted| !names().any(|name| name == *wanted)) {
            let fix = suggestion(wrong, names()).unwrap_or_else(|| "declare it under the provider's tables".into());
            return problem(&["tables", wrong], &format!("{wrong:?} is not among the provider's tables"), &fix);
        }
        let mut access = offered.clone();
        access.tables.retain(|table| chosen.is_none_or(|chosen| chosen.contains(&table.grant.table)));
        if access.tables.is_empty() {
            return problem(
                &["operation"],
                "this tool has no table",
                r#"declare one as [providers.NAME.tables."schema.table"]"#,
            );
        }
        Ok(Self { operation, access })
    }
}
