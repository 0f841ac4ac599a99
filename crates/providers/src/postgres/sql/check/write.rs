//! INSERT, UPDATE and DELETE, taken apart into what can be read.

use countersign_connect::identifier;
use countersign_domain::config::Operation;
use countersign_types::Result;
use sqlparser::ast::{
    self, AssignmentTarget, ConflictTarget, Delete, Expr, FromTable, FunctionArg, FunctionArgExpr, FunctionArguments,
    Insert, ObjectName, OnConflictAction, OnInsert, Query, SelectItem, SelectItemQualifiedWildcardKind, SetExpr,
    TableFactor, TableObject, TableWithJoins, Update, UpdateTableFromKind,
};

use super::names::{Item, name_of, parts_of};
use super::query::is_plain;
use super::{
    Arbiter, Assignment, Given, OnConflict, Printer, Returning, Source, Write, WriteKind, mistake, not_allowed,
    unsupported,
};
use crate::postgres::catalog::list;

impl Printer<'_> {
    pub(super) fn insert(&mut self, insert: &Insert) -> Result<Write> {
        let Insert {
            table: TableObject::TableName(name),
            table_alias,
            columns,
            source,
            on,
            returning,
            into: true,
            or: None,
            ignore: false,
            by_name: false,
            overwrite: false,
            partitioned: None,
            overriding: None,
            has_table_keyword: false,
            output: None,
            replace_into: false,
            priority: None,
            insert_alias: None,
            settings: None,
            format_clause: None,
            multi_table_insert_type: None,
            assignments,
            ..
        } = insert
        else {
            return Err(unsupported(insert));
        };
        if !assignments.is_empty() {
            return Err(unsupported(insert));
        }
        let table = self.table_named(name)?;
        self.require(table, Operation::Insert)?;
        let columns = columns.iter().map(|name| self.column_of(table, name)).collect::<Result<Vec<_>>>()?;
        let columns = Some(columns).filter(|columns| !columns.is_empty());
        let source = match source {
            Some(query) => self.source(query, table, columns.as_deref())?,
            None => Source::Values(vec![Vec::new()]),
        };

        let mut target = self.item_of(table);
        if let Some(alias) = table_alias {
            target.alias = name_of(&alias.alias)?;
        }
        let alias = identifier(&target.alias);
        self.scope().items.push(target);
        let on_conflict = match on {
            Some(OnInsert::OnConflict(on_conflict)) => Some(self.on_conflict(table, on_conflict)?),
            Some(other) => return Err(unsupported(other)),
            None => None,
        };
        let returning = self.returning(returning.as_deref())?;
        Ok(Write { table, alias, kind: WriteKind::Insert { columns, source, on_conflict }, returning })
    }

    fn source(&mut self, query: &Query, table: usize, columns: Option<&[String]>) -> Result<Source> {
        let is_bare =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        let names = columns.map_or_else(|| self.item_of(table).columns, Vec::from);
        match &*query.body {
            SetExpr::Values(values) if is_bare && query.locks.is_empty() => {
                self.scope().row_clause = Some("VALUES");
                let rows = values.rows.iter().map(|row| {
                    let cells = row.content.iter().enumerate();
                    cells
                        .map(|(at, cell)| {
                            self.given(cell, names.get(at).is_some_and(|name| self.is_document(table, name)))
                        })
                        .collect()
                });
                Ok(Source::Values(rows.collect::<Result<_>>()?))
            }
            SetExpr::Query(inner) if is_bare && query.locks.is_empty() => self.source(inner, table, columns),
            body => {
                let items = if let SetExpr::Select(select) = body { select.projection.as_slice() } else { &[] };
                let untyped = items.iter().map_while(|item| match item {
                    SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                        Some(matches!(expr, Expr::Value(value) if matches!(self.value(&value.value, false), Ok(Given::Untyped(_)))))
                    }
                    _ => None,
                });
                Ok(Source::Query { untyped: untyped.collect(), sql: self.query(query)? })
            }
        }
    }

    fn on_conflict(&mut self, table: usize, on_conflict: &ast::OnConflict) -> Result<OnConflict> {
        let arbiter = match &on_conflict.conflict_target {
            Some(ConflictTarget::OnConstraint(name)) => Arbiter::Named(parts_of(name)?.join(".")),
            Some(ConflictTarget::Columns { columns, predicate }) => {
                let predicate = predicate.as_ref().map(ToString::to_string);
                Arbiter::Parts { parts: columns.iter().map(|part| part.value.clone()).collect(), predicate }
            }
            None => Arbiter::Any,
        };
        let OnConflictAction::DoUpdate(update) = &on_conflict.action else {
            return Ok(OnConflict { arbiter, update: None });
        };
        if matches!(arbiter, Arbiter::Any) {
            return Err(mistake("ON CONFLICT DO UPDATE requires inference specification or constraint name"));
        }
        self.require(table, Operation::Update)?;
        let excluded = Item { alias: "excluded".into(), ..self.item_of(table) };
        self.scope().items.push(excluded);
        let update = (self.assignments(table, &update.assignments)?, self.optional(update.selection.as_ref())?);
        self.scope().items.pop();
        Ok(OnConflict { arbiter, update: Some(update) })
    }

    pub(super) fn update(&mut self, update: &Update) -> Result<Write> {
        let Update {
            table,
            on_cluster: None,
            assignments,
            from,
            selection,
            returning,
            output: None,
            or: None,
            order_by,
            limit: None,
            settings: None,
            ..
        } = update
        else {
            return Err(not_in_postgres(update));
        };
        let from = match from {
            None if order_by.is_empty() => &[][..],
            Some(UpdateTableFromKind::AfterSet(from)) if order_by.is_empty() => from,
            _ => return Err(not_in_postgres(update)),
        };
        let (table, alias, rows) = self.target(table, Operation::Update, from, selection.as_ref())?;
        let kind = WriteKind::Update { set: self.assignments(table, assignments)?, rows, is_joined: !from.is_empty() };
        Ok(Write { table, alias, kind, returning: self.returning(returning.as_deref())? })
    }

    pub(super) fn delete(&mut self, delete: &Delete) -> Result<Write> {
        let Delete {
            tables,
            from: FromTable::WithFromKeyword(from),
            on_cluster: None,
            using,
            selection,
            returning,
            output: None,
            order_by,
            limit: None,
            settings: None,
            ..
        } = delete
        else {
            return Err(not_in_postgres(delete));
        };
        let ([table], [], []) = (from.as_slice(), tables.as_slice(), order_by.as_slice()) else {
            return Err(not_in_postgres(delete));
        };
        let using = using.as_deref().unwrap_or_default();
        let (table, alias, rows) = self.target(table, Operation::Delete, using, selection.as_ref())?;
        let kind = WriteKind::Delete { rows, is_joined: !using.is_empty() };
        Ok(Write { table, alias, kind, returning: self.returning(returning.as_deref())? })
    }

    /// The written table, its alias, and the FROM and WHERE that give its rows.
    fn target(
        &mut self,
        target: &TableWithJoins,
        operation: Operation,
        others: &[TableWithJoins],
        condition: Option<&Expr>,
    ) -> Result<(usize, String, String)> {
        let (TableFactor::Table { name, alias, args: None, sample: None, inheritance, .. }, []) =
            (&target.relation, target.joins.as_slice())
        else {
            return Err(not_in_postgres(target));
        };
        if alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
            return Err(not_in_postgres(target));
        }
        let table = self.table_named(name)?;
        self.require(table, operation)?;
        let (hole, item) = self.mention(name, inheritance.as_ref())?;
        let first = hole + &self.alias(item, alias.as_ref())?;
        let alias = identifier(&self.scope().items[0].alias);
        Ok((table, alias, self.rows(vec![first], others, condition)?))
    }

    fn require(&self, table: usize, operation: Operation) -> Result<()> {
        let table = &self.tables[table];
        if table.grant.allows(operation) {
            return Ok(());
        }
        let verb = format!("{operation:?}").to_uppercase();
        Err(not_allowed(format_args!(
            "{verb} is not granted on {}. The describe tool says what may be written",
            table.relation.name
        )))
    }

    fn is_document(&self, table: usize, name: &str) -> bool {
        self.tables[table].relation.column(name).is_some_and(|column| column.is_document())
    }

    fn column_of(&self, table: usize, name: &ObjectName) -> Result<String> {
        let (table, parts) = (&self.tables[table], parts_of(name)?);
        match parts.as_slice() {
            [name] if table.roles.is_visible(name) => Ok(name.clone()),
            [name, ..] if table.roles.is_visible(name) => Err(unsupported(&parts.join("."))),
            _ => Err(mistake(format_args!(
                "column {:?} of relation {:?} does not exist{}",
                parts[0],
                table.relation.name,
                if parts.len() > 1 { "; a column that is set takes no table's name" } else { "" }
            ))),
        }
    }

    fn assignments(&mut self, table: usize, assignments: &[ast::Assignment]) -> Result<Vec<Assignment>> {
        self.scope().row_clause = Some("UPDATE");
        let mut all = Vec::new();
        for ast::Assignment { target, value } in assignments {
            let names = match target {
                AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
                AssignmentTarget::Tuple(names) => names,
            };
            let columns = names.iter().map(|name| self.column_of(table, name)).collect::<Result<Vec<_>>>()?;
            let values = match (target, value) {
                (AssignmentTarget::ColumnName(_), _) => vec![self.given(value, self.is_document(table, &columns[0]))?],
                (_, Expr::Subquery(query)) => self.fields_of(query, columns.len())?,
                _ => row_items(value).into_iter().map(|item| self.given(item, false)).collect::<Result<_>>()?,
            };
            if values.len() != columns.len() {
                return Err(mistake("number of columns does not match number of values"));
            }
            all.extend(columns.into_iter().zip(values).map(|(column, value)| Assignment { column, value }));
        }
        self.tables[table]
            .require_settable(Operation::Update, &all.iter().map(|one| one.column.clone()).collect::<Vec<_>>())?;
        Ok(all)
    }

    /// The subquery runs once for each field, so it must give the same row each time.
    fn fields_of(&mut self, query: &Query, count: usize) -> Result<Vec<Given>> {
        let (before, names) = (self.random_calls, list(0..count, |at| format!("c{at}")));
        // The empty half makes Postgres count the columns.
        let printed =
            format!("({}) UNION ALL SELECT {} WHERE false", self.query(query)?, list(0..count, |_| "NULL".into()));
        if self.random_calls > before {
            return Err(not_allowed(
                "a subquery that sets several columns can't be random. Set them one by one, or use FROM",
            ));
        }
        Ok((0..count).map(|at| Given::Typed(format!("(SELECT c{at} FROM ({printed}) AS fields ({names}))"))).collect())
    }

    /// With other tables in the statement, `*` still means the written table's columns.
    fn returning(&mut self, items: Option<&[SelectItem]>) -> Result<Option<Returning>> {
        let Some(items) = items else { return Ok(None) };
        let scope = self.scope();
        (scope.row_clause, scope.mentions) = (Some("RETURNING"), Some(Vec::new()));
        let (alias, columns) = (scope.items[0].alias.clone(), scope.items[0].columns.clone());
        let own_column = |expr: &Expr| {
            let name = match expr {
                Expr::Identifier(name) => name,
                Expr::CompoundIdentifier(names)
                    if let [.., table, name] = names.as_slice()
                        && name_of(table).ok()? == alias =>
                {
                    name
                }
                _ => return None,
            };
            name_of(name).ok().filter(|name| columns.contains(name))
        };
        let mut printed = Vec::new();
        for item in items {
            let is_whole_row = match item {
                SelectItem::Wildcard(options) => is_plain(options),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    is_plain(options) && parts_of(name)?.last() == Some(&alias)
                }
                _ => false,
            };
            match item {
                _ if is_whole_row => printed.extend(columns.iter().map(|name| (identifier(name), Some(name.clone())))),
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    printed.push((self.select_item(item)?, own_column(expr)))
                }
                _ => return Err(not_allowed(format_args!("RETURNING can't take {item}. Name the columns"))),
            }
        }
        let scope = self.scope();
        let mentions = scope.mentions.take().unwrap_or_default().into_iter();
        let carried = mentions.filter(|(qualifier, name, is_nested)| match qualifier {
            Some(qualifier) => !is_nested && scope.items[1..].iter().any(|item| item.alias == *qualifier),
            None => !is_nested && scope.items.len() > 1 && !columns.contains(name) && *name != alias,
        });
        let mut carried: Vec<_> = carried.map(|(qualifier, name, _)| (qualifier, name)).collect();
        carried.sort();
        carried.dedup();
        Ok(Some(Returning { items: printed, carried }))
    }
}

/// Of `(a, b)` or `ROW(a, b)`.
fn row_items(row: &Expr) -> Vec<&Expr> {
    match row {
        Expr::Tuple(items) => items.iter().collect(),
        Expr::Function(call)
            if call.name.to_string().eq_ignore_ascii_case("row")
                && let FunctionArguments::List(given) = &call.args =>
        {
            given
                .args
                .iter()
                .filter_map(|item| {
                    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = item { Some(expr) } else { None }
                })
                .collect()
        }
        _ => Vec::new(),
    }
}

fn not_in_postgres(node: &impl std::fmt::Display) -> countersign_types::Error {
    mistake(format_args!(
        "syntax error in {:.80}. A write has one table, and no ORDER BY or LIMIT: join in FROM or USING, and pick rows with a subquery",
        node.to_string()
    ))
}
