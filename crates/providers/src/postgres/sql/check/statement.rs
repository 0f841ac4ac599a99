//! A text's statements, and the parts of those that write.

use countersign_types::{Error, Result};
use sqlparser::ast::{self, Query, SetExpr};

use super::names::name_of;
use super::parse::parse;
use super::{Body, Part, Printer, Script, Statement, mistake, not_allowed, unsupported};

const MAX_STATEMENTS: usize = 1000;

pub fn only_reads() -> Error {
    not_allowed("this tool only reads, and takes one SELECT. Send a write to the change tool")
}

impl Printer<'_> {
    pub(super) fn script(mut self) -> Result<Script> {
        let parsed = parse(&self.request.sql)?;
        let statements = match parsed.as_slice() {
            [
                ast::Statement::StartTransaction { statements, .. },
                inner @ ..,
                ast::Statement::Commit { chain: false, .. },
            ] if statements.is_empty() => inner,
            all => all,
        };
        let statements = match statements {
            [] => return Err(mistake("the SQL has no statement")),
            [ast::Statement::Query(query)] if !self.request.is_change => {
                let body = Body::Query(self.query(query)?);
                vec![Statement { is_recursive: false, parts: vec![self.part(String::new(), Vec::new(), body)] }]
            }
            _ if !self.request.is_change => return Err(only_reads()),
            _ if statements.len() > MAX_STATEMENTS => {
                return Err(countersign_types::Code::LimitExceeded
                    .error(format_args!("a change may have {MAX_STATEMENTS} statements")));
            }
            _ => statements.iter().map(|statement| self.statement(statement)).collect::<Result<_>>()?,
        };
        let mut parts = statements.iter().flat_map(|statement| &statement.parts);
        if self.request.is_change && !parts.any(|part| matches!(part.body, Body::Write(_))) {
            return Err(not_allowed("this SQL writes nothing. Send a SELECT to the query tool"));
        }
        Ok(Script { statements, uses: self.uses, unproven_fields: self.unproven_fields })
    }

    fn part(&mut self, name: String, columns: Vec<String>, body: Body) -> Part {
        Part { name, columns, body, traits: std::mem::take(&mut self.traits) }
    }

    fn statement(&mut self, statement: &ast::Statement) -> Result<Statement> {
        self.ctes.clear();
        let (mut parts, mut is_recursive) = (Vec::new(), false);
        let body = match statement {
            ast::Statement::Query(query) => {
                if let Some(with) = &query.with {
                    is_recursive = with.recursive;
                    parts = self.with(with, |this, cte, name| {
                        let columns: Vec<_> =
                            cte.alias.columns.iter().map(|column| name_of(&column.name)).collect::<Result<_>>()?;
                        let body = match write_in(&cte.query).filter(|_| cte.query.with.is_none()) {
                            Some(write) => this.write(write)?,
                            None => Body::Query(this.query(&cte.query)?),
                        };
                        Ok(this.part(name.into(), columns, body))
                    })?;
                }
                match write_in(query) {
                    Some(write) => self.write(write)?,
                    None => Body::Query(self.query_without_with(query)?),
                }
            }
            ast::Statement::StartTransaction { .. } | ast::Statement::Commit { .. } => {
                return Err(not_allowed(
                    "a change is one transaction, so BEGIN and COMMIT can only stand together around all of it",
                ));
            }
            write => self.write(write)?,
        };
        parts.push(self.part(String::new(), Vec::new(), body));
        Ok(Statement { is_recursive, parts })
    }

    fn write(&mut self, statement: &ast::Statement) -> Result<Body> {
        let write = self.in_scope(|this| match statement {
            ast::Statement::Insert(insert) => this.insert(insert),
            ast::Statement::Update(update) => this.update(update),
            ast::Statement::Delete(delete) => this.delete(delete),
            _ => Err(unsupported(statement)),
        });
        Ok(Body::Write(write?.into()))
    }
}

/// None if anything follows it that only a SELECT takes.
fn write_in(query: &Query) -> Option<&ast::Statement> {
    let is_bare =
        query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none() && query.locks.is_empty();
    match &*query.body {
        SetExpr::Insert(write) | SetExpr::Update(write) | SetExpr::Delete(write) if is_bare => Some(write),
        _ => None,
    }
}
