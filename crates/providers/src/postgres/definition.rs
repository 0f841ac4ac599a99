//! A tool's configuration, checked against the catalog.

use std::sync::Arc;

use countersign_connect::Session;
use countersign_domain::caller::Requester;
use countersign_domain::config::{
    Config, DeclaredTable, Operation, Problem, SqlOperation, SqlTool, TableGrant, Tool, ToolKind,
};
use countersign_types::Code;

use super::catalog::{Catalog, Signature};
use super::sql::{self, Functions};
use super::table::{Checker, Focus, Scoped, Table};
use super::{Fallible, tool};
use crate::{Contract, Privilege};

#[derive(Debug)]
pub struct Definition {
    pub contract: Arc<Contract>,
    /// What its calls wait for together, if it is locked or slow: its table, or else the tool.
    pub(super) subject: String,
    pub(super) signature: Signature,
    pub(super) usage: Usage,
    pub(super) tables: Vec<Table>,
    pub(super) functions: Functions,
    pub(super) max_records: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Usage {
    Table(Operation),
    Sql(SqlOperation),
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
        let (db, max_records, mut problems) = (loader.catalog.db, config.max_records(tool), Vec::new());
        let (usage, tables, functions) = match &tool.kind {
            ToolKind::Table(own) => {
                let mut checker = Checker::new(&["tools", &tool.name], ["columns"; 3]);
                let table = Table::load(&mut loader, &own.grant, &mut checker).await?;
                table.iter().for_each(|table| tool::check(table, &mut checker));
                problems = checker.problems;
                (Usage::Table(own.operation), Vec::from_iter(table), Functions::default())
            }
            ToolKind::Sql(own) => {
                let tables = loader.declared_tables(&tool.provider, own, &mut problems).await?;
                let mut checker = Checker::new(&["providers", &tool.provider], [""; 3]);
                let functions = Functions::load(db, &own.access.functions, &mut checker).await?;
                problems.extend(checker.problems);
                (Usage::Sql(own.operation), tables, functions)
            }
            _ => return Err(Code::Internal.error("the tool has no table").into()),
        };
        if !problems.is_empty() {
            return Ok(Err(problems));
        }
        let description = match usage {
            Usage::Table(operation) => tool::describe(db, &tables[0], operation, max_records).await?,
            Usage::Sql(operation) => sql::description(operation, max_records),
        };
        let (contract, signature) = (Arc::new(Contract::new(tool, description)?), loader.catalog.signature().await?);
        let subject = if let Usage::Table(_) = usage { tables[0].relation.sql.clone() } else { tool.name.clone() };
        Ok(Ok(Self { contract, subject, signature, usage, tables, functions, max_records }))
    }

    pub(super) fn scoped<'a>(&'a self, db: &'a Session, requester: &'a Requester) -> Vec<Scoped<'a>> {
        self.focused(db, requester, None)
    }

    pub(super) fn focused<'a>(
        &'a self,
        db: &'a Session,
        requester: &'a Requester,
        focus: Option<&'a Focus>,
    ) -> Vec<Scoped<'a>> {
        self.tables.iter().map(|table| Scoped { db, table, requester, focus }).collect()
    }

    /// The record's table, and its id there.
    pub fn identity_of<'a>(&'a self, record_id: &'a str) -> [&'a str; 2] {
        let found = self.tables.iter().find_map(|table| match self.usage {
            Usage::Table(_) => Some([table.relation.sql.as_str(), record_id]),
            Usage::Sql(_) => Some([table.relation.sql.as_str(), table.own_id(record_id)?]),
        });
        found.unwrap_or(["", record_id])
    }
}

impl Loader<'_> {
    async fn declared_tables(
        &mut self,
        provider: &str,
        tool: &SqlTool,
        problems: &mut Vec<Problem>,
    ) -> Fallible<Vec<Table>> {
        let mut tables = Vec::<Table>::new();
        for DeclaredTable { grant, .. } in &tool.access.tables {
            let mut checker =
                Checker::new(&["providers", provider, "tables", &grant.table], ["select", "insert", "update"]);
            let mut grant = self.as_sql_sees(grant).await?;
            if tool.operation == SqlOperation::Query {
                (grant.insert, grant.update, grant.delete) = (Vec::new(), Vec::new(), false);
            }
            if let Some(table) = Table::load(self, &grant, &mut checker).await? {
                if let Some(twin) = tables.iter().find(|other| other.relation.overlaps(&table.relation)) {
                    checker.report(
                        &[],
                        format!("its rows are also declared as {:?}", twin.grant.table),
                        "remove one of the two",
                    );
                }
                tables.push(table);
            }
            problems.extend(checker.problems);
        }
        let declared: Vec<_> = tables.iter().map(|table| table.relation.clone()).collect();
        for table in &mut tables {
            if declared.iter().filter(|other| other.name == table.relation.name).count() > 1 {
                table.name = format!("{}.{}", table.relation.schema, table.relation.name);
            }
            for dependent in &mut table.dependents {
                dependent.is_source_hidden = !declared.iter().any(|other| other.oid == dependent.source.oid);
            }
            for reference in &mut table.references {
                reference.is_target_hidden = !declared.iter().any(|other| other.oid == reference.target.oid);
            }
        }
        Ok(tables)
    }

    /// With the key among its columns, and those in the table's order, as `*` gives them.
    async fn as_sql_sees(&mut self, grant: &TableGrant) -> Fallible<TableGrant> {
        let mut grant = grant.clone();
        if let Some(oid) = self.catalog.resolve(&grant.table).await? {
            let relation = self.catalog.relation(oid).await?;
            let is_implied = |name: &&String| relation.key.len() == 1 || Some(*name) != grant.tenant_column.as_ref();
            let unlisted: Vec<_> =
                relation.key.iter().filter(is_implied).filter(|name| !grant.select.contains(name)).cloned().collect();
            grant.select.extend(unlisted);
            grant.select.sort_by_key(|name| relation.columns.iter().position(|column| column.name == *name));
        }
        Ok(grant)
    }
}
