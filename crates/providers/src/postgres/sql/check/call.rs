//! Function calls, and their windows.

use countersign_types::Result;
use sqlparser::ast::{
    CeilFloorKind, DateTimeField, Expr, ExtractSyntax, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator,
    FunctionArgumentClause, FunctionArguments, ObjectName, WindowFrame, WindowFrameBound, WindowSpec, WindowType,
};

use super::names::{parts_of, quoted};
use super::values::string;
use super::{Printer, clause, mistake, not_allowed, unsupported, word};
use crate::postgres::catalog::list;
use crate::postgres::sql::functions::{self, Callee};

/// These are grammar, not functions, and mean nothing in quotes.
const KEYWORDS: [&str; 10] =
    ["coalesce", "nullif", "greatest", "least", "row", "grouping", "array", "any", "all", "some"];
const MOMENTS: [&str; 5] = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

impl Printer<'_> {
    pub(super) fn call(&mut self, function: &Function) -> Result<String> {
        let Function {
            name,
            uses_odbc_syntax: false,
            parameters: FunctionArguments::None,
            args,
            within_group,
            filter,
            null_treatment: None,
            over,
        } = function
        else {
            return Err(unsupported(function));
        };
        let (callee, own_name) = (self.callee(name)?, parts_of(name)?.pop().unwrap_or_default());
        let arguments = match args {
            FunctionArguments::None if MOMENTS.contains(&callee.as_str()) => return Ok(callee),
            FunctionArguments::None => return Err(unsupported(function)),
            FunctionArguments::Subquery(query) => self.query(query)?,
            FunctionArguments::List(given) => {
                let mut printed = format!(
                    "{} {}",
                    list(given.duplicate_treatment, |word| word.to_string()),
                    self.arguments(&given.args)?
                );
                for extra in &given.clauses {
                    let FunctionArgumentClause::OrderBy(order) = extra else { return Err(unsupported(extra)) };
                    printed += &self.order_by(order)?;
                }
                printed
            }
        };
        if self.request.is_change
            && arguments.trim().is_empty()
            && let Some(fixed) = functions::fixed(&own_name)
        {
            self.traits.is_unsteady = true;
            self.random_calls += 1;
            return Ok(fixed);
        }
        let mut printed = format!("{callee}({arguments})");
        // Its own type would turn any number into a table's name.
        if own_name == "pg_typeof" {
            printed = format!("CAST({printed} AS text)");
        }
        printed += &word(!within_group.is_empty(), &format!("WITHIN GROUP ({})", self.order_by(within_group)?));
        printed += &word(filter.is_some(), &format!("FILTER (WHERE {})", self.optional(filter.as_deref())?));
        let kind = over.as_ref().map(|_| "window").or(self.functions.kind_of(&own_name));
        if let Some((place, kind)) = self.scope().row_clause.zip(kind) {
            return Err(mistake(format_args!("{kind} functions are not allowed in {place}; use a subquery")));
        }
        self.traits.is_unsteady |= over.is_some();
        Ok(match over {
            Some(WindowType::NamedWindow(name)) => format!("{printed} OVER {}", quoted(name)?),
            Some(WindowType::WindowSpec(window)) => format!("{printed} OVER {}", self.window(window)?),
            None => printed,
        })
    }

    pub(super) fn callee(&mut self, name: &ObjectName) -> Result<String> {
        let parts = parts_of(name)?;
        if let [only] = parts.as_slice()
            && KEYWORDS.iter().chain(&MOMENTS).any(|keyword| keyword == only)
        {
            return Ok(only.clone());
        }
        let refusal = || {
            let name = parts.join(".");
            not_allowed(format_args!(
                "the function {name} is not allowed, or doesn't exist. Use Postgres's ordinary functions for text, numbers, dates, JSON and arrays"
            ))
        };
        let Callee { sql, is_random, is_configured } = self.functions.find(&parts).ok_or_else(refusal)?;
        self.random_calls += usize::from(is_random || is_configured);
        self.traits.is_unsteady |= is_random || is_configured;
        self.traits.may_read_tables |= is_configured;
        Ok(sql)
    }

    pub(super) fn arguments(&mut self, arguments: &[FunctionArg]) -> Result<String> {
        self.each(arguments, |this, argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => this.expr(expr),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => Ok("*".into()),
            FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => this.all_columns_of(name),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), operator }
            | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg: FunctionArgExpr::Expr(expr), operator }
                if matches!(operator, FunctionArgOperator::RightArrow | FunctionArgOperator::Assignment) =>
            {
                Ok(format!("{} => {}", quoted(name)?, this.expr(expr)?))
            }
            _ => Err(unsupported(argument)),
        })
    }

    /// The calls that have a syntax of their own. Any other kind of expression is refused here.
    pub(super) fn call_with_keywords(&mut self, call: &Expr) -> Result<String> {
        const WHOLE: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let named = |name: &str| ObjectName::from(vec![name.into()]);
        Ok(match call {
            Expr::Extract { field, syntax: ExtractSyntax::From, expr } => {
                let field =
                    if let DateTimeField::Custom(name) = field { name.value.clone() } else { field.to_string() };
                format!("EXTRACT({} FROM {})", string(&field.to_lowercase())?, self.expr(expr)?)
            }
            Expr::Ceil { expr, field } if *field == WHOLE => {
                format!("{}({})", self.callee(&named("ceil"))?, self.expr(expr)?)
            }
            Expr::Floor { expr, field } if *field == WHOLE => {
                format!("{}({})", self.callee(&named("floor"))?, self.expr(expr)?)
            }
            Expr::Position { expr, r#in } => format!("POSITION({})", self.infix(expr, "IN", r#in)?),
            Expr::Substring { expr, substring_from, substring_for, special, shorthand } => {
                let (text, from, count) = (
                    self.expr(expr)?,
                    self.optional(substring_from.as_deref())?,
                    self.optional(substring_for.as_deref())?,
                );
                match (special, shorthand) {
                    (false, false) if !from.is_empty() || !count.is_empty() => {
                        format!("SUBSTRING({text}{}{})", clause("FROM", &from), clause("FOR", &count))
                    }
                    _ => {
                        let callee = self.callee(&named(if *shorthand { "substr" } else { "substring" }))?;
                        format!("{callee}({text}{}{})", clause(",", &from), clause(",", &count))
                    }
                }
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let (side, what) = (list(trim_where, ToString::to_string), self.optional(trim_what.as_deref())?);
                let (text, others) = (self.expr(expr)?, self.exprs(trim_characters.as_deref().unwrap_or_default())?);
                format!("TRIM({side} {what} FROM {text}{})", clause(",", &others))
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let (texts, from) = (self.infix(expr, "PLACING", overlay_what)?, self.expr(overlay_from)?);
                format!("OVERLAY({texts} FROM {from}{})", clause("FOR", &self.optional(overlay_for.as_deref())?))
            }
            _ => return Err(unsupported(call)),
        })
    }

    pub(super) fn window(&mut self, window: &WindowSpec) -> Result<String> {
        let WindowSpec { window_name, partition_by, order_by, window_frame } = window;
        let mut printed = window_name.as_ref().map_or(Ok(String::new()), quoted)?;
        printed += &clause("PARTITION BY", &self.exprs(partition_by)?);
        printed += &self.order_by(order_by)?;
        if let Some(WindowFrame { units, start_bound, end_bound }) = window_frame {
            let end = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
            printed += &format!(" {units} BETWEEN {} AND {}", self.bound(start_bound)?, self.bound(end)?);
        }
        Ok(format!("({printed})"))
    }

    fn bound(&mut self, bound: &WindowFrameBound) -> Result<String> {
        match bound {
            WindowFrameBound::Preceding(Some(offset)) => Ok(format!("{} PRECEDING", self.expr(offset)?)),
            WindowFrameBound::Following(Some(offset)) => Ok(format!("{} FOLLOWING", self.expr(offset)?)),
            _ => Ok(bound.to_string()),
        }
    }
}
