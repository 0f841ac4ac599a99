//! Gives back what a table loses by becoming a subquery: the use of its indexes, and of its key in GROUP BY.
//!
//! A table that several tenants share is fenced, so that no condition is tried on another tenant's row and quotes it
//! in an error. Comparisons that can't fail on any row are copied inside the fence.

use countersign_connect::identifier;
use countersign_types::Result;
use sqlparser::ast::{BinaryOperator, CastKind, Expr, InTarget, SelectItem, UnaryOperator, Value};

use super::Printer;
use super::names::{Place, Scope, name_of};
use crate::postgres::catalog::{Column, Kind};

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let (mut found, mut rest) = (Vec::new(), vec![condition]);
    while let Some(expr) = rest.pop() {
        match expr {
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => rest.extend([&**right, &**left]),
            Expr::Nested(inner) => rest.push(inner),
            other => found.push(other),
        }
    }
    found
}

/// With its operands swapped.
fn mirrored(operator: &BinaryOperator) -> Option<&'static str> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq};
    [(Eq, "="), (Lt, ">"), (LtEq, ">="), (Gt, "<"), (GtEq, "<=")]
        .into_iter()
        .find(|(own, _)| own == operator)
        .map(|(_, other)| other)
}

fn are_alike(one: &Column, other: &Column) -> bool {
    let are_integers =
        [one, other].iter().all(|column| matches!(column.kind(), Kind::Integer | Kind::BigInteger) && !column.is_array);
    are_integers || (one.plain_type(), &one.collation) == (other.plain_type(), &other.collation)
}

/// The column of one of this scope's tables that the expression names.
fn place_in(scope: &Scope, expr: &Expr) -> Option<Place> {
    let (qualifier, column) = match expr {
        Expr::Identifier(name) => (None, name_of(name).ok()?),
        Expr::CompoundIdentifier(names) if let [.., qualifier, name] = names.as_slice() => {
            (Some(name_of(qualifier).ok()?), name_of(name).ok()?)
        }
        _ => return None,
    };
    let mut items = scope.items.iter().filter(|item| qualifier.as_ref().is_none_or(|alias| *alias == item.alias));
    Some(Place { mention: items.find(|item| item.columns.contains(&column))?.mention?, column })
}

impl Printer<'_> {
    fn place(&self, expr: &Expr) -> Option<Place> {
        place_in(self.scopes.last()?, expr)
    }

    /// In a LEFT JOIN, an equality limits only the joined tables, which are those mentioned from `joined` on.
    pub(super) fn note_equalities(&mut self, condition: &Expr, joined: Option<usize>) {
        for conjunct in conjuncts(condition) {
            if let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = conjunct
                && let Some((one, other)) = self.place(left).zip(self.place(right))
                && self.column_at(&one).zip(self.column_at(&other)).is_some_and(|(one, other)| are_alike(one, other))
            {
                let ways = [[one.clone(), other.clone()], [other, one]].into_iter();
                self.scope().equalities.extend(
                    ways.filter(|[from, to]| joined.is_none_or(|joined| from.mention < joined && to.mention >= joined)),
                );
            }
        }
    }

    /// Of a WHERE clause.
    pub(super) fn narrow(&mut self, condition: &Expr) -> Result<()> {
        self.note_equalities(condition, None);
        let equalities = std::mem::take(&mut self.scope().equalities);
        for conjunct in conjuncts(condition) {
            let Some((place, test)) = self.comparison(conjunct)? else { continue };
            let mut places = vec![place];
            for [from, to] in &equalities {
                if places.contains(from) && !places.contains(to) {
                    places.push(to.clone());
                }
            }
            for Place { mention, column } in places {
                self.uses[mention].conditions.push(format!("{} {test}", identifier(&column)));
            }
        }
        Ok(())
    }

    /// A column, and what follows it in a comparison that is safe to copy.
    fn comparison(&mut self, expr: &Expr) -> Result<Option<(Place, String)>> {
        let (column, test, operands): (_, _, Vec<&Expr>) = match expr {
            Expr::BinaryOp { left, op, right } if let Some(mirrored) = mirrored(op) => match self.place(left) {
                Some(_) => (left, op.to_string(), vec![right]),
                None => (right, mirrored.into(), vec![left]),
            },
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => (left, "= ANY".into(), vec![right]),
            Expr::In { expr, target: InTarget::List(items), negated: false, .. } => {
                (expr, "IN".into(), items.iter().collect())
            }
            Expr::Between { expr, negated: false, low, high } => (expr, "BETWEEN".into(), vec![low, high]),
            _ => return Ok(None),
        };
        let Some((place, column)) = self.place(column).and_then(|place| Some((place.clone(), self.column_at(&place)?)))
        else {
            return Ok(None);
        };
        if column.is_array || !operands.iter().all(|operand| self.is_harmless(operand, column)) {
            return Ok(None);
        }
        let printed = operands.into_iter().map(|operand| self.expr(operand)).collect::<Result<Vec<_>>>()?;
        let operands = if test == "BETWEEN" { printed.join(" AND ") } else { format!("({})", printed.join(", ")) };
        Ok(Some((place, format!("{test} {operands}"))))
    }

    /// Whether it is constant for this scope, and comparing the column with it converts nothing that could overflow.
    fn is_harmless(&self, operand: &Expr, column: &Column) -> bool {
        match operand {
            Expr::Value(value) => !matches!(value.value, Value::NationalStringLiteral(_)),
            Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Minus, expr: inner } => {
                self.is_harmless(inner, column)
            }
            Expr::Array(array) => array.elem.iter().all(|item| self.is_harmless(item, column)),
            Expr::TypedString(_) => !matches!(column.kind(), Kind::Decimal | Kind::Other) || column.base_name == "uuid",
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, .. } => {
                let is_exact = matches!(column.kind(), Kind::Integer | Kind::BigInteger | Kind::Text | Kind::Date)
                    || column.base_name == "uuid";
                is_exact && matches!(**expr, Expr::Value(_) | Expr::Array(_)) && self.is_harmless(expr, column)
            }
            Expr::CompoundIdentifier(names) if let [qualifier, _] = names.as_slice() => {
                let has_alias = |scope: &&Scope| {
                    scope.items.iter().any(|item| name_of(qualifier).is_ok_and(|alias| alias == item.alias))
                };
                let mut owners = self.scopes.iter().enumerate().filter(|(_, scope)| has_alias(scope));
                let outer = owners.next().filter(|(level, _)| level + 1 < self.scopes.len() && owners.next().is_none());
                let other = outer.and_then(|(_, scope)| self.column_at(&place_in(scope, operand)?));
                other.is_some_and(|other| are_alike(column, other))
            }
            _ => false,
        }
    }

    /// More columns for a GROUP BY that has a table's whole key: those of that table which the SELECT reads.
    pub(super) fn implied_by_keys(&mut self, group_by: &[Expr], projection: &[SelectItem]) -> String {
        let selected = |wanted: &Expr| {
            let mut items = projection.iter().zip(1..).filter_map(|(item, position): (_, usize)| match item {
                SelectItem::UnnamedExpr(expr) => Some((expr, None, position)),
                SelectItem::ExprWithAlias { expr, alias } => Some((expr, name_of(alias).ok(), position)),
                _ => None,
            });
            let found = items.find(|(_, alias, position)| match wanted {
                Expr::Identifier(name) => alias.is_some() && *alias == name_of(name).ok(),
                Expr::Value(_) => wanted.to_string() == position.to_string(),
                _ => false,
            });
            self.place(found?.0)
        };
        let flat = group_by
            .iter()
            .flat_map(|expr| if let Expr::Tuple(items) = expr { items.as_slice() } else { std::slice::from_ref(expr) });
        let grouped: Vec<_> = flat.filter_map(|expr| self.place(expr).or_else(|| selected(expr))).collect();
        let (mentions, mut implied) = (self.scope().mentions.take().unwrap_or_default(), String::new());
        for item in self.scopes.last().into_iter().flat_map(|scope| &scope.items) {
            let Some(mention) = item.mention else { continue };
            let roles = &self.tables[self.uses[mention].table].roles;
            let is_grouped = |column: &Column| grouped.contains(&Place { mention, column: column.name.clone() });
            let is_read = |column: &Column| {
                let mut own = mentions
                    .iter()
                    .filter(|(qualifier, ..)| qualifier.as_ref().is_none_or(|alias| *alias == item.alias));
                self.traits.is_wild || own.any(|(_, name, _)| *name == column.name)
            };
            if !roles.key.is_empty() && roles.key.iter().all(is_grouped) {
                for column in
                    roles.visible().filter(|column| !is_grouped(column) && is_read(column) && column.has_equality())
                {
                    implied += &format!(", {}", column.of(&identifier(&item.alias)));
                }
            }
        }
        implied
    }
}
