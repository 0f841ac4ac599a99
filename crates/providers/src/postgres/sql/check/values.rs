//! Literals, parameters and types.

use countersign_connect::{identifier, literal};
use countersign_types::Result;
use serde_json::Value as Json;
use sqlparser::ast::{ArrayElemTypeDef, DataType, DateTimeField, Expr, Interval, UnaryOperator, Value};

use super::names::parts_of;
use super::{Given, Printer, mistake, unsupported};
use crate::postgres::catalog::{list, text_of};
use crate::postgres::sql::functions::is_built_in_type;

/// The words of a built-in type's name, besides its first.
const TYPE_WORDS: &str = "varying precision with without time zone year month day hour minute second to";

pub fn string(text: &str) -> Result<String> {
    if text.contains('\0') { Err(mistake("a string can't hold a NUL character")) } else { Ok(literal(text)) }
}

fn number(text: &str) -> Result<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_digit() || "._eE+-".contains(c)) && !text.contains("--");
    if is_plain { Ok(text.replace('_', "")) } else { Err(unsupported(&text)) }
}

fn array_literal(items: &[Json]) -> String {
    let element = |item: &Json| match item {
        Json::Null => "NULL".into(),
        Json::Array(inner) => array_literal(inner),
        other => format!("\"{}\"", text_of(other).replace('\\', "\\\\").replace('"', "\\\"")),
    };
    format!("{{{}}}", list(items, element))
}

impl Printer<'_> {
    /// `wants_json` decides how an array among the parameters is written.
    pub(super) fn given(&mut self, expr: &Expr, wants_json: bool) -> Result<Given> {
        match expr {
            Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default") => {
                Ok(Given::Default)
            }
            Expr::Value(value) => self.value(&value.value, wants_json),
            Expr::Nested(inner) if matches!(**inner, Expr::Value(_)) => self.given(inner, wants_json),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr }
                if let Expr::Value(value) = &**expr
                    && let Value::Number(text, false) = &value.value =>
            {
                Ok(Given::Number(format!("(-{})", number(text)?)))
            }
            _ => self.expr(expr).map(Given::Typed),
        }
    }

    pub(super) fn value(&self, value: &Value, wants_json: bool) -> Result<Given> {
        Ok(match value {
            Value::Number(text, false) => Given::Number(number(text)?),
            Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) | Value::UnicodeStringLiteral(text) => {
                Given::Untyped(string(text)?)
            }
            Value::DollarQuotedString(quoted) => Given::Untyped(string(&quoted.value)?),
            Value::NationalStringLiteral(text) => Given::Typed(format!("{}::bpchar", string(text)?)),
            Value::SingleQuotedByteStringLiteral(bits) => {
                Given::Typed(format!("{}::\"bit\"", string(&format!("b{bits}"))?))
            }
            Value::Boolean(truth) => Given::Typed(truth.to_string()),
            Value::Null => Given::Untyped("NULL".into()),
            Value::Placeholder(name) => self.parameter(name, wants_json)?,
            _ => return Err(unsupported(value)),
        })
    }

    fn parameter(&self, name: &str, wants_json: bool) -> Result<Given> {
        let params = &self.request.params;
        let value = name.strip_prefix('$').and_then(|number| params.get(number.parse::<usize>().ok()?.checked_sub(1)?));
        let missing = || {
            mistake(format_args!("there is no parameter {name}: $1 takes params[0], and params has {}", params.len()))
        };
        Ok(match value.ok_or_else(missing)? {
            Json::Null => Given::Untyped("NULL".into()),
            Json::String(text) => Given::Untyped(string(text)?),
            Json::Array(items) if !wants_json && !items.iter().any(Json::is_object) => {
                Given::Untyped(string(&array_literal(items))?)
            }
            Json::Bool(truth) if !wants_json => Given::Typed(truth.to_string()),
            Json::Number(number) if !wants_json => Given::Number(format!("({number})")),
            document => Given::Untyped(string(&document.to_string())?),
        })
    }

    /// The operand of a cast.
    pub(super) fn operand(&mut self, expr: &Expr, to: &DataType) -> Result<String> {
        match (expr, to) {
            (Expr::Value(value), DataType::JSON | DataType::JSONB) => {
                Ok(self.value(&value.value, true)?.sql().unwrap_or_default().into())
            }
            _ => self.expr(expr),
        }
    }

    /// A built-in type, or one that a visible column has.
    pub(super) fn data_type(&self, data_type: &DataType) -> Result<String> {
        let missing = || mistake(format_args!("type \"{data_type}\" does not exist"));
        match data_type {
            DataType::Array(ArrayElemTypeDef::SquareBracket(element, _) | ArrayElemTypeDef::Qualified(element, _)) => {
                Ok(format!("{}[]", self.data_type(element)?))
            }
            DataType::Custom(name, modifiers) => {
                let name = self.custom_type(&parts_of(name)?).ok_or_else(missing)?;
                let modifiers =
                    modifiers.iter().map(|modifier| string(&modifier.to_string())).collect::<Result<Vec<_>>>()?;
                Ok(if modifiers.is_empty() { name } else { format!("{name}({})", modifiers.join(", ")) })
            }
            _ => {
                let text = data_type.to_string().to_lowercase();
                let mut words = text.split([' ', '(', ')', ',']).filter(|word| !word.is_empty());
                let first = words.next().unwrap_or_default();
                let is_known =
                    |word: &str| word.parse::<u64>().is_ok() || TYPE_WORDS.split(' ').any(|known| known == word);
                match (is_built_in_type(first), words.all(is_known)) {
                    (true, true) => Ok(text),
                    _ => self.custom_type(&[text]).ok_or_else(missing),
                }
            }
        }
    }

    fn custom_type(&self, parts: &[String]) -> Option<String> {
        let (name, schema) = parts.split_last().map(|(name, before)| (name, before.last()))?;
        if is_built_in_type(name) && schema.is_none_or(|schema| schema == "pg_catalog") {
            return Some(format!("pg_catalog.{}", identifier(name)));
        }
        let tables = self.tables.iter().filter(|table| table.grant.serves(&self.request.tenant_id));
        let mut types = tables.flat_map(|table| table.roles.visible()).flat_map(|column| &column.type_names);
        let found = types.find(|(own_schema, own)| {
            own == name && own_schema != "pg_catalog" && schema.is_none_or(|schema| schema == own_schema)
        });
        found.map(|(schema, name)| format!("{}.{}", identifier(schema), identifier(name)))
    }

    pub(super) fn interval(&mut self, interval: &Interval) -> Result<String> {
        let Interval { value, leading_field, leading_precision: None, last_field, fractional_seconds_precision: None } =
            interval
        else {
            return Err(unsupported(interval));
        };
        let Given::Untyped(text) = self.given(value, false)? else {
            return Err(mistake(
                "INTERVAL takes a string, as in INTERVAL '3 days'; for a number n, write n * INTERVAL '1 day'",
            ));
        };
        let unit = |field: &Option<DateTimeField>| field.as_ref().map(|field| field.to_string().to_lowercase());
        let units: Vec<_> = [unit(leading_field), unit(last_field)].into_iter().flatten().collect();
        if !units.iter().all(|unit| TYPE_WORDS.split(' ').any(|known| known == unit)) {
            return Err(mistake(format_args!("syntax error in {interval}; put the unit inside the string")));
        }
        Ok(format!("INTERVAL {text} {}", units.join(" TO ")))
    }
}
