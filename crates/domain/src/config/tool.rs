use std::time::Duration;

use countersign_types::{IntentKind, RecordGroup, Tier};
use serde_json::Value;

use super::{ApprovalEntry, DeclaredTable, HttpTool, McpTool, Operation, SqlTool, TableGrant};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub provider: String,
    pub tier: Tier,
    /// Replaces the provider's description.
    pub description: Option<String>,
    /// Only this tenant may use the tool.
    pub tenant: Option<String>,
    pub required_features: Vec<String>,
    pub max_records: Option<usize>,
    pub ttl: Option<Duration>,
    pub(super) approval: Option<ApprovalEntry>,
    pub kind: ToolKind,
}

impl Tool {
    pub fn writes(&self) -> bool {
        self.tier != Tier::Read
    }

    pub fn grants(&self) -> impl Iterator<Item = &TableGrant> {
        let own = if let ToolKind::Table(tool) = &self.kind { Some(&tool.grant) } else { None };
        own.into_iter().chain(self.declared_tables().iter().map(|table| &table.grant))
    }

    pub fn tables_touched(&self, groups: &[RecordGroup]) -> impl Iterator<Item = &DeclaredTable> {
        self.declared_tables().iter().filter(|table| groups.iter().any(|group| group.table == table.grant.table))
    }

    pub(super) fn declared_tables(&self) -> &[DeclaredTable] {
        if let ToolKind::Sql(tool) = &self.kind { &tool.access.tables } else { &[] }
    }
}

#[derive(Debug)]
pub enum ToolKind {
    Table(Box<TableTool>),
    Sql(SqlTool),
    Module,
    Http(Box<HttpTool>),
    Mcp(McpTool),
    Runtime(RuntimeTool),
}

#[derive(Debug)]
pub struct TableTool {
    pub operation: Operation,
    pub grant: TableGrant,
}

#[derive(Debug)]
pub struct RuntimeTool {
    pub input_schema: Value,
    pub intent: IntentKind,
    /// The card's headline.
    pub label: Option<String>,
    /// The function writes only the records that its claim names.
    pub skips_records: bool,
    pub claim_ttl: Duration,
}
