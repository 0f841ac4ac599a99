//! SELECT, with its WITH, set operations and order.

use countersign_connect::identifier;
use countersign_types::Result;
use sqlparser::ast::{
    Cte, Distinct, Expr, Fetch, GroupByExpr, LimitClause, NamedWindowDefinition, NamedWindowExpr, OrderBy, OrderByExpr,
    OrderByKind, OrderBySort, Query, Select, SelectFlavor, SelectItem, SelectItemQualifiedWildcardKind, SetExpr,
    SetOperator, SetQuantifier, WildcardAdditionalOptions, With,
};

use super::names::{self, name_of, quoted};
use super::{Printer, clause, mistake, not_allowed, unsupported, word};
use crate::postgres::catalog::list;

/// Stands on both sides of the number in front of a WITH query's name.
const CTE_MARK: char = '\u{1}';

/// A message of Postgres's, with functions and WITH queries under the names that the text gave them.
pub fn as_written(message: &str) -> String {
    message.split(CTE_MARK).step_by(2).collect::<String>().replace("pg_catalog.", "")
}

pub fn is_plain(options: &WildcardAdditionalOptions) -> bool {
    options.to_string().is_empty()
}

/// The names that a query's columns are sure to have.
pub fn known_columns(body: &SetExpr) -> Vec<String> {
    let name = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            name_of(name).ok()
        }
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(names)) => name_of(names.last()?).ok(),
        _ => None,
    };
    match body {
        SetExpr::Select(select) => select.projection.iter().filter_map(name).collect(),
        SetExpr::Query(query) => known_columns(&query.body),
        SetExpr::SetOperation { left, .. } => known_columns(left),
        _ => Vec::new(),
    }
}

impl Printer<'_> {
    pub(super) fn query(&mut self, query: &Query) -> Result<String> {
        let (outer, mut printed) = (self.ctes.len(), String::new());
        if let Some(with) = &query.with {
            let definitions = self.with(with, |this, cte, name| {
                let columns = this.each(&cte.alias.columns, |_, column| quoted(&column.name))?;
                let columns = word(!columns.is_empty(), &format!("({columns})"));
                Ok(format!(
                    "{name}{columns} AS {} ({})",
                    list(&cte.materialized, ToString::to_string),
                    this.query(&cte.query)?
                ))
            })?;
            printed = format!("WITH{} {} ", word(with.recursive, "RECURSIVE"), definitions.join(", "));
        }
        printed += &self.query_without_with(query)?;
        self.ctes.truncate(outer);
        Ok(printed)
    }

    /// Brings the WITH queries into reach, each under a name that no table has. So a name that the checker takes for
    /// one of them can never find a table instead.
    pub(super) fn with<T>(
        &mut self,
        with: &With,
        mut print: impl FnMut(&mut Self, &Cte, &str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::<names::Cte>::new();
        for cte in &with.cte_tables {
            let (name, renamed) =
                (name_of(&cte.alias.name)?, cte.alias.columns.iter().map(|column| name_of(&column.name)));
            if all.iter().any(|other| other.name == name) {
                return Err(mistake(format_args!("WITH query name {name:?} specified more than once")));
            }
            let columns = if cte.alias.columns.is_empty() {
                known_columns(&cte.query.body)
            } else {
                renamed.collect::<Result<_>>()?
            };
            self.cte_count += 1;
            all.push(names::Cte {
                printed: identifier(&format!(
                    "{CTE_MARK}{}{CTE_MARK}{}",
                    self.cte_count,
                    &name[..name.floor_char_boundary(48)]
                )),
                name,
                columns,
            });
        }
        let printed_names: Vec<_> = all.iter().map(|cte| cte.printed.clone()).collect();
        let mut unseen = all.into_iter();
        if with.recursive {
            self.ctes.extend(&mut unseen);
        }
        let printed = with.cte_tables.iter().zip(printed_names).map(|(cte, name)| {
            let printed = print(self, cte, &name);
            self.ctes.extend(unseen.next());
            printed
        });
        printed.collect()
    }

    pub(super) fn query_without_with(&mut self, query: &Query) -> Result<String> {
        let Query {
            with: _,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators,
        } = query
        else {
            return Err(unsupported(query));
        };
        if !locks.is_empty() {
            return Err(not_allowed(
                "FOR UPDATE and other locks are not allowed. Leave it out: the gate locks the rows that it writes",
            ));
        }
        let order = match order_by {
            None if pipe_operators.is_empty() => &[][..],
            Some(OrderBy { kind: OrderByKind::Expressions(order), interpolate: None }) if pipe_operators.is_empty() => {
                order
            }
            _ => return Err(unsupported(query)),
        };
        let mut printed = match &**body {
            SetExpr::Select(select) => self.in_scope(|this| this.select(select, order))?,
            // Its ORDER BY can see into a SELECT in parentheses, whose tables are out of scope by now.
            other => self.set_expr(other)? + &self.without_scopes(|this| this.order_by(order))?,
        };
        match limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                printed += &clause("LIMIT", &self.optional(limit.as_ref())?);
                printed += &clause("OFFSET", &self.optional(offset.as_ref().map(|offset| &offset.value))?);
            }
            Some(other) => return Err(unsupported(other)),
            None => {}
        }
        match fetch {
            Some(Fetch { with_ties, percent: false, quantity }) => {
                let ending = if *with_ties { "WITH TIES" } else { "ONLY" };
                printed += &format!(" FETCH FIRST {} ROWS {ending}", self.optional(quantity.as_ref())?);
            }
            Some(other) => return Err(unsupported(other)),
            None => {}
        }
        self.traits.is_unsteady |= limit_clause.is_some() || fetch.is_some();
        Ok(printed)
    }

    /// No column counts as proven in there.
    fn without_scopes(&mut self, print: impl FnOnce(&mut Self) -> Result<String>) -> Result<String> {
        let scopes = std::mem::take(&mut self.scopes);
        let printed = print(self);
        self.scopes = scopes;
        printed
    }

    fn set_expr(&mut self, body: &SetExpr) -> Result<String> {
        match body {
            SetExpr::Select(select) => self.in_scope(|this| this.select(select, &[])),
            SetExpr::Query(query) => Ok(format!("({})", self.query(query)?)),
            SetExpr::SetOperation {
                left,
                op: op @ (SetOperator::Union | SetOperator::Except | SetOperator::Intersect),
                set_quantifier: quantifier @ (SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
                right,
            } => Ok(format!("{} {op} {quantifier} {}", self.set_expr(left)?, self.set_expr(right)?)),
            SetExpr::Values(values) => Ok(format!(
                "VALUES {}",
                self.each(&values.rows, |this, row| Ok(format!("({})", this.exprs(&row.content)?)))?
            )),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) if self.request.is_change => {
                Err(mistake("WITH clause containing a data-modifying statement must be at the top level"))
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) => Err(super::statement::only_reads()),
            _ => Err(unsupported(body)),
        }
    }

    fn select(&mut self, select: &Select, order: &[OrderByExpr]) -> Result<String> {
        let Select {
            distinct,
            projection,
            from,
            selection,
            having,
            named_window,
            group_by: GroupByExpr::Expressions(group_by, modifiers),
            select_modifiers: None,
            top: None,
            exclude: None,
            into: None,
            prewhere: None,
            qualify: None,
            value_table_mode: None,
            flavor: SelectFlavor::Standard,
            lateral_views,
            connect_by,
            cluster_by,
            distribute_by,
            sort_by,
            select_token: _,
            optimizer_hints: _,
            top_before_distinct: _,
            window_before_qualify: _,
        } = select
        else {
            return Err(unsupported(select));
        };
        if modifiers.len()
            + lateral_views.len()
            + connect_by.len()
            + cluster_by.len()
            + distribute_by.len()
            + sort_by.len()
            > 0
        {
            return Err(unsupported(select));
        }
        let rows = self.rows(Vec::new(), from, selection.as_ref())?;
        self.scope().mentions = Some(Vec::new());
        let was_wild = std::mem::take(&mut self.traits.is_wild);
        let distinct = match distinct {
            Some(Distinct::On(exprs)) => {
                self.traits.is_unsteady = true;
                format!("DISTINCT ON ({})", self.exprs(exprs)?)
            }
            other => list(other, ToString::to_string),
        };
        let items = self.each(projection, Self::select_item)?;
        let mut rest = clause("HAVING", &self.optional(having.as_ref())?);
        let windows = self.each(named_window, |this, NamedWindowDefinition(name, window)| match window {
            NamedWindowExpr::WindowSpec(window) => Ok(format!("{} AS {}", quoted(name)?, this.window(window)?)),
            NamedWindowExpr::NamedWindow(_) => Err(unsupported(window)),
        })?;
        rest += &(clause("WINDOW", &windows) + &self.order_by(order)?);
        let groups = self.exprs(group_by)? + &self.implied_by_keys(group_by, projection);
        self.traits.is_wild |= was_wild;
        Ok(format!("SELECT {distinct} {items}{rows}{}{rest}", clause("GROUP BY", &groups)))
    }

    pub(super) fn select_item(&mut self, item: &SelectItem) -> Result<String> {
        match item {
            SelectItem::UnnamedExpr(expr) => self.expr(expr),
            SelectItem::ExprWithAlias { expr, alias } => Ok(format!("{} AS {}", self.expr(expr)?, quoted(alias)?)),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options)
                if is_plain(options) =>
            {
                self.all_columns_of(name)
            }
            SelectItem::Wildcard(options) if is_plain(options) => {
                self.traits.is_wild = true;
                Ok("*".into())
            }
            _ => Err(unsupported(item)),
        }
    }

    pub(super) fn order_by(&mut self, order: &[OrderByExpr]) -> Result<String> {
        let keys = self.each(order, |this, key| match key {
            OrderByExpr { expr, options, with_fill: None } if !matches!(options.sort, Some(OrderBySort::Using(_))) => {
                Ok(format!("{} {options}", this.expr(expr)?))
            }
            _ => Err(unsupported(key)),
        })?;
        Ok(clause("ORDER BY", &keys))
    }
}
