//! FROM and its joins.

use countersign_connect::identifier;
use countersign_types::Result;
use sqlparser::ast::{
    Expr, FunctionArg, Join, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableFactor, TableFunctionArgs,
    TableInheritance, TableWithJoins,
};

use super::names::{Item, name_of, parts_of, quoted};
use super::query::known_columns;
use super::script::hole;
use super::{Printer, TableUse, clause, unsupported, word};

impl Printer<'_> {
    /// FROM and WHERE. `printed` is what comes first in FROM.
    pub(super) fn rows(
        &mut self,
        mut printed: Vec<String>,
        from: &[TableWithJoins],
        condition: Option<&Expr>,
    ) -> Result<String> {
        for tables in from {
            printed.push(self.joined(tables)?);
        }
        condition.iter().try_for_each(|condition| self.narrow(condition))?;
        Ok(clause("FROM", &printed.join(", ")) + &clause("WHERE", &self.optional(condition)?))
    }

    fn joined(&mut self, tables: &TableWithJoins) -> Result<String> {
        let mut printed = self.factor(&tables.relation)?;
        for join in &tables.joins {
            let Join { relation, global: false, join_operator } = join else { return Err(unsupported(join)) };
            let (kind, constraint) = match join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) => ("JOIN", on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => ("LEFT JOIN", on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => ("RIGHT JOIN", on),
                JoinOperator::FullOuter(on) => ("FULL JOIN", on),
                JoinOperator::CrossJoin(on) => ("CROSS JOIN", on),
                _ => return Err(unsupported(join)),
            };
            let (mentions_before, table) = (self.uses.len(), self.factor(relation)?);
            printed += &match constraint {
                JoinConstraint::On(condition) => {
                    match kind {
                        "JOIN" => self.note_equalities(condition, None),
                        "LEFT JOIN" => self.note_equalities(condition, Some(mentions_before)),
                        _ => {}
                    }
                    format!(" {kind} {table} ON {}", self.expr(condition)?)
                }
                JoinConstraint::Using(names) => {
                    let names = self.each(names, |_, name| Ok(identifier(&parts_of(name)?.join("."))))?;
                    format!(" {kind} {table} USING ({names})")
                }
                JoinConstraint::Natural => {
                    self.traits.is_wild = true;
                    format!(" NATURAL {kind} {table}")
                }
                JoinConstraint::None => format!(" {kind} {table}"),
                JoinConstraint::UsingAlias(..) => return Err(unsupported(join)),
            };
        }
        Ok(printed)
    }

    pub(super) fn factor(&mut self, factor: &TableFactor) -> Result<String> {
        let ordinality = |has: &bool| word(*has, "WITH ORDINALITY");
        let unknown = |alias: String| Item { alias, columns: Vec::new(), mention: None };
        let own_name = |name: &ObjectName| parts_of(name).map(|mut parts| parts.pop().unwrap_or_default());
        let (printed, item, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version: None,
                with_ordinality,
                partitions,
                json_path: None,
                sample: None,
                index_directives,
                inheritance,
            } if with_hints.len() + partitions.len() + index_directives.len() == 0 => match args {
                None => {
                    let (printed, item) = self.named(name, inheritance.as_ref())?;
                    (printed, item, alias)
                }
                Some(TableFunctionArgs { args, settings: None }) => {
                    (self.table_function(name, args)? + &ordinality(with_ordinality), unknown(own_name(name)?), alias)
                }
                Some(_) => return Err(unsupported(factor)),
            },
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                (self.table_function(name, args)? + &ordinality(with_ordinality), unknown(own_name(name)?), alias)
            }
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset: false,
                with_offset_alias: None,
                with_ordinality,
            } => {
                // Postgres takes several arrays only under the bare name.
                let callee = if array_exprs.len() > 1 { "unnest" } else { "pg_catalog.unnest" };
                (
                    format!("{callee}({}){}", self.exprs(array_exprs)?, ordinality(with_ordinality)),
                    unknown("unnest".into()),
                    alias,
                )
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let printed = format!("{} ({})", word(*lateral, "LATERAL"), self.query(subquery)?);
                // Postgres 16 made the alias optional.
                let unnamed = format!("subquery {}", self.scope().items.len());
                (printed, Item { columns: known_columns(&subquery.body), ..unknown(unnamed) }, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return Ok(format!("({})", self.joined(table_with_joins)?));
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let (before, printed) = (self.scope().items.len(), format!("({})", self.joined(table_with_joins)?));
                self.scope().items.truncate(before);
                (printed, unknown(String::new()), alias)
            }
            _ => return Err(unsupported(factor)),
        };
        Ok(printed + &self.alias(item, alias.as_ref())?)
    }

    fn table_function(&mut self, name: &ObjectName, arguments: &[FunctionArg]) -> Result<String> {
        // Only as an expression is its result made plain text.
        if parts_of(name)?.last().is_some_and(|own| own == "pg_typeof") {
            return Err(unsupported(&"pg_typeof in FROM"));
        }
        let callee = match parts_of(name)?.as_slice() {
            [only] if only == "unnest" && arguments.len() > 1 => only.clone(),
            _ => self.callee(name)?,
        };
        Ok(format!("{callee}({})", self.arguments(arguments)?))
    }

    /// A WITH query, or else a declared table.
    fn named(&mut self, name: &ObjectName, inheritance: Option<&TableInheritance>) -> Result<(String, Item)> {
        let parts = parts_of(name)?;
        if let Some(cte) = self.ctes.iter().rev().find(|cte| std::slice::from_ref(&cte.name) == parts) {
            return Ok((
                cte.printed.clone(),
                Item { alias: cte.name.clone(), columns: cte.columns.clone(), mention: None },
            ));
        }
        self.mention(name, inheritance)
    }

    pub(super) fn mention(
        &mut self,
        name: &ObjectName,
        inheritance: Option<&TableInheritance>,
    ) -> Result<(String, Item)> {
        let table = self.table_named(name)?;
        if matches!(inheritance, Some(TableInheritance::Only { .. })) && self.tables[table].relation.has_parts() {
            return Err(unsupported(&format_args!("ONLY {name}")));
        }
        let mention = self.uses.len();
        self.uses.push(TableUse { table, conditions: Vec::new() });
        Ok((hole(mention), Item { mention: Some(mention), ..self.item_of(table) }))
    }

    pub(super) fn item_of(&self, table: usize) -> Item {
        let columns = self.tables[table].roles.visible().map(|column| column.name.clone()).collect();
        Item { alias: self.tables[table].relation.name.clone(), columns, mention: None }
    }

    /// Brings the item into scope, and prints its alias. Every item gets one, so its name is never Postgres's guess.
    pub(super) fn alias(&mut self, mut item: Item, alias: Option<&TableAlias>) -> Result<String> {
        let mut columns = String::new();
        if let Some(alias) = alias {
            item.alias = name_of(&alias.name)?;
            if alias.at.is_some() {
                return Err(unsupported(alias));
            }
            if !alias.columns.is_empty() {
                item.columns = alias.columns.iter().map(|column| name_of(&column.name)).collect::<Result<_>>()?;
                (item.mention, self.traits.is_wild) = (None, true);
                let definitions = self.each(&alias.columns, |this, column| {
                    let data_type = column.data_type.as_ref().map(|data_type| this.data_type(data_type)).transpose()?;
                    Ok(format!("{} {}", quoted(&column.name)?, data_type.unwrap_or_default()))
                })?;
                columns = format!(" ({definitions})");
            }
        }
        let printed = format!(" AS {}{columns}", identifier(&item.alias));
        self.scope().items.push(item);
        Ok(printed)
    }
}
