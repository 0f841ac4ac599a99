//! Expressions.

use countersign_connect::identifier;
use countersign_types::Result;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, CastKind, Expr, Ident, InTarget, Subscript, TypedString, UnaryOperator,
};

use super::names::{name_of, parts_of};
use super::{Given, Printer, clause, mistake, not_allowed, unsupported, word};
use crate::postgres::catalog::list;

impl Printer<'_> {
    pub(super) fn exprs(&mut self, exprs: &[Expr]) -> Result<String> {
        self.each(exprs, Self::expr)
    }

    /// Empty if there is none.
    pub(super) fn optional(&mut self, expr: Option<&Expr>) -> Result<String> {
        expr.map_or(Ok(String::new()), |expr| self.expr(expr))
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Result<String> {
        let not = |negated: &bool| word(*negated, "NOT");
        Ok(match expr {
            Expr::Identifier(name) => self.bare_word(name)?,
            Expr::CompoundIdentifier(names) => self.column_reference(names)?,
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain)?,
            Expr::QualifiedWildcard(name, _) => self.all_columns_of(name)?,
            Expr::Value(value) => self.value(&value.value, false)?.sql().unwrap_or_default().into(),
            Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false }) => {
                match self.value(&value.value, true)? {
                    Given::Untyped(text) if text != "NULL" => format!("{} {text}", self.data_type(data_type)?),
                    _ => return Err(unsupported(expr)),
                }
            }
            Expr::Interval(interval) => self.interval(interval)?,
            Expr::Nested(inner) => format!("({})", self.expr(inner)?),
            Expr::Tuple(items) => format!("({})", self.exprs(items)?),
            Expr::Array(array) => format!("{}[{}]", word(array.named, "ARRAY"), self.exprs(&array.elem)?),
            Expr::Subquery(query) => format!("({})", self.query(query)?),
            Expr::Exists { subquery, negated } => {
                let was_wild = self.traits.is_wild;
                let printed = format!("{} EXISTS ({})", not(negated), self.query(subquery)?);
                self.traits.is_wild = was_wild;
                printed
            }

            Expr::IsNull(inner) => self.test(inner, "NULL")?,
            Expr::IsNotNull(inner) => self.test(inner, "NOT NULL")?,
            Expr::IsTrue(inner) => self.test(inner, "TRUE")?,
            Expr::IsNotTrue(inner) => self.test(inner, "NOT TRUE")?,
            Expr::IsFalse(inner) => self.test(inner, "FALSE")?,
            Expr::IsNotFalse(inner) => self.test(inner, "NOT FALSE")?,
            Expr::IsUnknown(inner) => self.test(inner, "UNKNOWN")?,
            Expr::IsNotUnknown(inner) => self.test(inner, "NOT UNKNOWN")?,
            Expr::IsNormalized { expr, form, negated } => {
                self.test(expr, &format!("{} {} NORMALIZED", not(negated), list(form, ToString::to_string)))?
            }
            Expr::IsJson { expr, kind, unique_keys: None, negated } => {
                self.test(expr, &format!("{} JSON {}", not(negated), list(kind, ToString::to_string)))?
            }
            Expr::IsDistinctFrom(left, right) => self.infix(left, "IS DISTINCT FROM", right)?,
            Expr::IsNotDistinctFrom(left, right) => self.infix(left, "IS NOT DISTINCT FROM", right)?,
            Expr::AtTimeZone { timestamp, time_zone } => self.infix(timestamp, "AT TIME ZONE", time_zone)?,
            Expr::BinaryOp { left, op, right } => self.infix(left, &self.binary(op)?, right)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => format!("NOT {}", self.expr(expr)?),
            Expr::UnaryOp { op, expr } if *op != UnaryOperator::PGPostfixFactorial => {
                format!("{} {}", self.symbol(&op.to_string())?, self.expr(expr)?)
            }
            Expr::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, &self.binary(compare_op)?, "ANY", right)?
            }
            Expr::AllOp { left, compare_op, right } => {
                self.quantified(left, &self.binary(compare_op)?, "ALL", right)?
            }
            Expr::In { expr, target: InTarget::List(items), negated, global: false } => {
                format!("{}{} IN ({})", self.expr(expr)?, not(negated), self.exprs(items)?)
            }
            Expr::In { expr, target: InTarget::Subquery(query), negated, global: false } => {
                format!("{}{} IN ({})", self.expr(expr)?, not(negated), self.query(query)?)
            }
            Expr::Between { expr, negated, low, high } => {
                format!("{}{} BETWEEN {}", self.expr(expr)?, not(negated), self.infix(low, "AND", high)?)
            }
            Expr::Like { negated, any, expr, pattern, escape_char } => {
                self.like(expr, &format!("{} LIKE{}", not(negated), word(*any, "ANY")), pattern, escape_char)?
            }
            Expr::ILike { negated, any, expr, pattern, escape_char } => {
                self.like(expr, &format!("{} ILIKE{}", not(negated), word(*any, "ANY")), pattern, escape_char)?
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                self.like(expr, &format!("{} SIMILAR TO", not(negated)), pattern, escape_char)?
            }

            Expr::Cast { kind: CastKind::DoubleColon, expr, data_type, format: None } => {
                format!("{}::{}", self.operand(expr, data_type)?, self.data_type(data_type)?)
            }
            Expr::Cast { kind: CastKind::Cast, expr, data_type, format: None } => {
                format!("CAST({} AS {})", self.operand(expr, data_type)?, self.data_type(data_type)?)
            }
            Expr::Collate { expr, collation } => {
                let name: Vec<_> = parts_of(collation)?.iter().map(|part| identifier(part)).collect();
                format!("{} COLLATE {}", self.expr(expr)?, name.join("."))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let mut printed = format!("CASE {}", self.optional(operand.as_deref())?);
                for CaseWhen { condition, result } in conditions {
                    printed += &format!(" WHEN {}", self.infix(condition, "THEN", result)?);
                }
                format!("{printed}{} END", clause("ELSE", &self.optional(else_result.as_deref())?))
            }
            Expr::GroupingSets(sets) => self.grouping("GROUPING SETS", sets)?,
            Expr::Cube(sets) => self.grouping("CUBE", sets)?,
            Expr::Rollup(sets) => self.grouping("ROLLUP", sets)?,
            Expr::Function(function) => self.call(function)?,
            _ => self.call_with_keywords(expr)?,
        })
    }

    fn bare_word(&mut self, name: &Ident) -> Result<String> {
        match name_of(name)?.as_str() {
            "default" if name.quote_style.is_none() => Err(mistake("DEFAULT is not allowed in this context")),
            _ => self.column_reference(std::slice::from_ref(name)),
        }
    }

    fn test(&mut self, expr: &Expr, what: &str) -> Result<String> {
        Ok(format!("{} IS {what}", self.expr(expr)?))
    }

    pub(super) fn infix(&mut self, left: &Expr, operator: &str, right: &Expr) -> Result<String> {
        Ok(format!("{} {operator} {}", self.expr(left)?, self.expr(right)?))
    }

    fn binary(&self, operator: &BinaryOperator) -> Result<String> {
        match operator {
            BinaryOperator::And | BinaryOperator::Or | BinaryOperator::Overlaps => Ok(operator.to_string()),
            // As in `a>-1`, which Postgres reads as two operators.
            BinaryOperator::Custom(both)
                if !self.functions.has_operator(both)
                    && let Some(first) = both.strip_suffix(['-', '+']) =>
            {
                Ok(format!("{} {}", self.symbol(first)?, &both[first.len()..]))
            }
            _ => self.symbol(&operator.to_string()),
        }
    }

    /// Only one that Postgres or an extension has, so no symbol can begin a comment or run a user's function.
    fn symbol(&self, symbol: &str) -> Result<String> {
        if self.functions.has_operator(symbol) {
            return Ok(symbol.into());
        }
        Err(not_allowed(format_args!("the operator {symbol} is not allowed; use one of Postgres's own")))
    }

    fn quantified(&mut self, left: &Expr, operator: &str, quantifier: &str, right: &Expr) -> Result<String> {
        let left = self.expr(left)?;
        let right = if let Expr::Subquery(query) = right { self.query(query)? } else { self.expr(right)? };
        Ok(format!("{left} {operator} {quantifier} ({right})"))
    }

    fn like(&mut self, expr: &Expr, operator: &str, pattern: &Expr, escape: &Option<Box<Expr>>) -> Result<String> {
        Ok(self.infix(expr, operator, pattern)? + &clause("ESCAPE", &self.optional(escape.as_deref())?))
    }

    fn grouping(&mut self, keyword: &str, sets: &[Vec<Expr>]) -> Result<String> {
        Ok(format!("{keyword} ({})", self.each(sets, |this, set| Ok(format!("({})", this.exprs(set)?)))?))
    }

    /// `t.tags[1]`, `(address).city`
    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<String> {
        let dotted = chain
            .iter()
            .map_while(|step| if let AccessExpr::Dot(Expr::Identifier(name)) = step { Some(name) } else { None });
        let (mut printed, rest) = match root {
            Expr::Identifier(first) => {
                let names: Vec<_> = [first].into_iter().chain(dotted).cloned().collect();
                (self.column_reference(&names)?, &chain[names.len() - 1..])
            }
            Expr::CompoundIdentifier(_) | Expr::Nested(_) | Expr::Subquery(_) => (self.expr(root)?, chain),
            _ => (format!("({})", self.expr(root)?), chain),
        };
        for step in rest {
            printed += &match step {
                AccessExpr::Dot(Expr::Identifier(field)) => {
                    self.unproven_fields.insert(name_of(field)?);
                    format!(".{}", identifier(&name_of(field)?))
                }
                AccessExpr::Subscript(Subscript::Index { index }) => format!("[{}]", self.expr(index)?),
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride: None }) => {
                    format!("[{} : {}]", self.optional(lower_bound.as_ref())?, self.optional(upper_bound.as_ref())?)
                }
                _ => return Err(unsupported(step)),
            };
        }
        Ok(printed)
    }
}
