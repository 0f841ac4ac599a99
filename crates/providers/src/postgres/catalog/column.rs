//! How one column's values cross between JSON and SQL.
//!
//! Inside the provider a value is JSON as the card shows it, except that a json column's document is its text.

use countersign_connect::identifier;
use countersign_types::json::{MAX_DEPTH, parse_exact, parse_lossless};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    /// As in `CREATE TABLE`, with its length or scale.
    pub declared_type: String,
    /// From the declared type down to the base type.
    pub type_oids: Vec<u32>,
    /// Their schemas and names, less arrays and row types.
    pub type_names: Vec<(String, String)>,
    pub category: char,
    /// What is left without domains, arrays and lengths. It is qualified if it is off the search path.
    pub base_type: String,
    pub base_name: String,
    pub base_schema: String,
    has_own_operators: bool,
    pub is_type_usable: bool,
    pub collation: Option<String>,
    pub is_array: bool,
    pub dimensions: u16,
    pub labels: Option<Vec<String>>,
    pub domain_checks: Vec<String>,
    pub is_required: bool,
    pub is_readable: bool,
    pub is_generated: bool,
    /// The columns that it is generated from.
    pub inputs: Vec<String>,
    pub is_identity: bool,
    pub is_always_identity: bool,
    /// Or the expression that generates it.
    pub default: Option<String>,
    pub has_constant_default: bool,
    pub has_volatile_default: bool,
    pub comment: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Integer,
    BigInteger,
    Decimal,
    Money,
    Float,
    Text,
    Date,
    Json,
    /// PostGIS's, whose own text form is hex.
    Geometry,
    /// Any other type, in its text form.
    Other,
}

impl Column {
    /// Of an array, its elements' kind.
    pub fn kind(&self) -> Kind {
        match self.base_name.as_str() {
            _ if self.labels.is_some() => Kind::Other,
            "citext" => Kind::Text,
            "geometry" | "geography" if self.has_own_operators && self.dimensions <= 1 => Kind::Geometry,
            _ if self.base_schema != "pg_catalog" => Kind::Other,
            "bool" => Kind::Boolean,
            "int2" | "int4" => Kind::Integer,
            "int8" => Kind::BigInteger,
            "numeric" => Kind::Decimal,
            "money" => Kind::Money,
            "float4" | "float8" => Kind::Float,
            "text" | "varchar" | "bpchar" => Kind::Text,
            "date" | "timestamp" | "timestamptz" => Kind::Date,
            "json" | "jsonb" => Kind::Json,
            _ => Kind::Other,
        }
    }

    /// One that counts rows.
    pub fn counter() -> Self {
        Self {
            base_type: "integer".into(),
            base_name: "int4".into(),
            base_schema: "pg_catalog".into(),
            ..Self::default()
        }
    }

    pub fn renamed(&self, name: String) -> Self {
        Self { name, ..self.clone() }
    }

    /// Whether no setting bears on how its values are shown.
    pub fn shows_alike_everywhere(&self) -> bool {
        !matches!(self.kind(), Kind::Float | Kind::Date | Kind::Other)
            || self.labels.is_some()
            || ["date", "timestamp", "uuid"].contains(&self.base_name.as_str())
    }

    pub fn has_equality(&self) -> bool {
        // Postgres's geometric types compare by area, if at all.
        self.category != 'G' && !["json", "xml"].contains(&self.base_name.as_str())
    }

    /// A cast to it cuts a value that is too long, where an assignment fails.
    pub fn has_length(&self) -> bool {
        ["varchar", "bpchar", "bit", "varbit"].contains(&self.base_name.as_str())
    }

    pub fn is_document(&self) -> bool {
        self.kind() == Kind::Json && !self.is_array
    }

    /// pgvector's, which run to kilobytes and tell a model nothing.
    pub fn is_embedding(&self) -> bool {
        ["vector", "halfvec", "sparsevec"].contains(&self.base_name.as_str())
    }

    /// The database chooses its value in a new row, and nobody can know it beforehand.
    pub fn is_unforeseeable(&self) -> bool {
        self.is_identity || (self.default.is_some() && !self.has_constant_default && !self.is_generated)
    }

    pub fn quoted(&self) -> String {
        identifier(&self.name)
    }

    pub fn of(&self, alias: &str) -> String {
        format!("{alias}.{}", self.quoted())
    }

    fn array_of(&self, element: &str) -> String {
        format!("{element}{}", if self.is_array { "[]" } else { "" })
    }

    /// Its type without domains and lengths, so that any of its values, and NULL, can be cast to it.
    pub fn plain_type(&self) -> String {
        self.array_of(&self.base_type)
    }

    /// Compares two of its values by the type's own operator, which may be off the search path.
    pub fn compare(&self, left: &str, operator: &str, right: &str) -> String {
        let schema = if self.has_own_operators && !self.is_array { &self.base_schema } else { "pg_catalog" };
        format!("{left}::{} OPERATOR({schema}.{operator}) {right}", self.plain_type())
    }

    /// Money's own text form depends on the locale, so it travels as a plain decimal.
    pub fn portable(&self, value: &str) -> String {
        if self.kind() == Kind::Money { format!("{value}::{}", self.array_of("numeric")) } else { value.to_owned() }
    }

    /// The type that a value is read from JSON as, if that can't be the column's own.
    pub fn carrier(&self) -> Option<String> {
        match self.kind() {
            Kind::Money => Some(self.array_of("numeric")),
            _ => self.is_document().then(|| "text".into()),
        }
    }

    /// A value of this column as JSON. What a float can't hold is a string.
    pub fn shown(&self, value: &str) -> String {
        match self.kind() {
            Kind::Json if self.is_array => format!("to_json({value})"),
            Kind::Boolean | Kind::Integer | Kind::Float | Kind::Date => format!("to_json({value})"),
            Kind::Text if self.base_schema == "pg_catalog" => format!("to_json({value})"),
            _ => format!("to_json({})", self.as_text(value)),
        }
    }

    /// As a person would read it. An array stays one.
    pub fn as_text(&self, value: &str) -> String {
        // With this many digits, a geometry reads back as the very same coordinates.
        let readable = |value: &str| format!("{}.st_asewkt({value}, 30)", self.base_schema);
        match self.kind() {
            Kind::Geometry if self.is_array => {
                format!(
                    "CASE WHEN {value} IS NOT NULL THEN ARRAY(SELECT {} FROM unnest({value}) AS shape) END",
                    readable("shape")
                )
            }
            Kind::Geometry => readable(value),
            _ => format!("{}::{}", self.portable(value), self.array_of("text")),
        }
    }

    pub fn to_card(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if self.is_document() => parse_lossless(text).unwrap_or_else(|_| value.clone()),
            _ => value.clone(),
        }
    }

    /// The inverse of [`Column::to_card`], also for an agent's input.
    pub fn to_value(&self, shown: &Value) -> Value {
        if self.is_document() && !shown.is_null() { shown.to_string().into() } else { shown.clone() }
    }

    /// Whether the card shows the value without escaping something, or making a number a string.
    pub fn shows_exactly(&self, value: &Value) -> bool {
        !self.is_document() || value.as_str().is_none_or(|text| parse_exact(text, MAX_DEPTH - 1).is_ok())
    }

    /// Whether some value of this column could have this text. Tenant ids are any text, and comparing a misfit would be an error.
    pub fn can_hold(&self, text: &str) -> bool {
        match self.base_name.as_str() {
            "uuid" => Uuid::try_parse(text).is_ok_and(|id| id.to_string() == text),
            "int2" => text.parse::<i16>().is_ok(),
            "int4" => text.parse::<i32>().is_ok(),
            "int8" => text.parse::<i64>().is_ok(),
            _ => self.labels.as_ref().is_none_or(|labels| labels.iter().any(|label| label == text)),
        }
    }
}

/// A JSON scalar as Postgres would read it.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn list<T>(items: impl IntoIterator<Item = T>, sql: impl FnMut(T) -> String) -> String {
    items.into_iter().map(sql).collect::<Vec<_>>().join(", ")
}
