//! A tool's configuration, checked against the catalog.

use std::sync::Arc;

use countersign_connect::Session;
use countersign_domain::caller::Requester;
use countersign_domain::config::{Config, Operation, Problem, TableGrant, Tool, ToolKind};
use countersign_types::Code;

use super::catalog::{Catalog, Signature};
use super::table::{Checker, Scoped, Table};
use super::{Fallible, tool};
use crate::{Contract, Privilege};

#[derive(Debug)]
pub struct Definition {
    pub contract: Arc<Contract>,
    pub(super) signature: Signature,
    pub(super) operation: Operation,
    pub(super) tables: Vec<Table>,
}

pub struct Loader<'a> {
    pub catalog: Catalog<'a>,
    pub privilege: Privilege,
    /// All of the provider's, since one table's may tell whose the rows are that another points at.
    pub grants: Vec<&'a TableGrant>,
}

impl Definition {
    pub(super) async fn load(
        mut loader: Loader<'_>,
        tool: &Tool,
        config: &Config,
    ) -> Fallible<Result<Self, Vec<Problem>>> {
        let ToolKind::Table(spec) = &tool.kind else {
            return Err(Code::Internal.error("the tool has no table").into());
        };
        let mut checker = Checker::new(&["tools", &tool.name], ["columns"; 3]);
        let table = Table::load(&mut loader, &spec.grant, &mut checker).await?;
        table.iter().for_each(|table| tool::check(table, &mut checker));
        let Some(table) = table.filter(|_| checker.problems.is_empty()) else { return Ok(Err(checker.problems)) };

        let description = tool::describe(loader.catalog.db, &table, spec.operation, config.max_records(tool)).await?;
        Ok(Ok(Self {
            contract: Arc::new(Contract::new(tool, description)?),
            signature: loader.catalog.signature().await?,
            operation: spec.operation,
            tables: vec![table],
        }))
    }

    pub(super) fn scoped<'a>(&'a self, db: &'a Session, requester: &'a Requester) -> Vec<Scoped<'a>> {
        self.tables.iter().map(|table| table.scoped(db, requester)).collect()
    }

    pub fn qualified_name(&self) -> &str {
        &self.tables[0].relation.sql
    }

    pub fn is_undoable(&self) -> bool {
        self.operation == Operation::Update
    }
}
