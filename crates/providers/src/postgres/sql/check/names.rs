//! What names mean: tables, WITH queries and columns.

use countersign_connect::identifier;
use countersign_domain::config::suggestion;
use countersign_domain::policy::check_table_features;
use countersign_types::Result;
use sqlparser::ast::{Ident, ObjectName};

use super::{Printer, mistake, unsupported};
use crate::postgres::catalog::Column;

/// Postgres cuts a longer name, so two that differ only after this are one.
const MAX_NAME_BYTES: usize = 63;

#[derive(Default)]
pub struct Scope {
    pub items: Vec<Item>,
    /// Pairs of columns where a row that has no equal in the first can be left out of the second.
    pub equalities: Vec<[Place; 2]>,
    /// The clause, if it is one in which Postgres takes no aggregate, window or set-returning function.
    pub row_clause: Option<&'static str>,
    /// Each column reference in this scope or below it: its qualifier, its name, and whether it is in a subquery.
    pub mentions: Option<Vec<(Option<String>, String, bool)>>,
}

/// Something in a FROM clause.
pub struct Item {
    pub alias: String,
    /// Some or all of its columns.
    pub columns: Vec<String>,
    /// The mention of a declared table, if it is one and keeps its columns' names.
    pub mention: Option<usize>,
}

/// A column of a mentioned table.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub mention: usize,
    pub column: String,
}

pub struct Cte {
    pub name: String,
    pub printed: String,
    pub columns: Vec<String>,
}

pub fn name_of(ident: &Ident) -> Result<String> {
    let name = match ident.quote_style {
        None => ident.value.to_ascii_lowercase(),
        Some('"') => ident.value.clone(),
        Some(_) => return Err(mistake(format_args!("syntax error at or near {ident}; names take double quotes"))),
    };
    if name.contains('\0') {
        return Err(unsupported(&"NUL in a name"));
    }
    Ok(name[..name.floor_char_boundary(MAX_NAME_BYTES)].into())
}

pub fn quoted(ident: &Ident) -> Result<String> {
    name_of(ident).map(|name| identifier(&name))
}

pub fn parts_of(name: &ObjectName) -> Result<Vec<String>> {
    name.0.iter().map(|part| name_of(part.as_ident().ok_or_else(|| unsupported(name))?)).collect()
}

impl<'a> Printer<'a> {
    pub(super) fn scope(&mut self) -> &mut Scope {
        if self.scopes.is_empty() {
            self.scopes.push(Scope::default());
        }
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    pub(super) fn in_scope<T>(&mut self, print: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(Scope::default());
        let printed = print(self);
        self.scopes.pop();
        printed
    }

    /// One that isn't declared, or is another tenant's, sounds like one that doesn't exist.
    pub(super) fn table_named(&self, name: &ObjectName) -> Result<usize> {
        let parts = parts_of(name)?;
        let tables = || self.tables.iter().enumerate().filter(|(_, table)| table.grant.serves(&self.request.tenant_id));
        let found = tables().filter(|(_, table)| {
            let relation = &table.relation;
            [&relation.database, &relation.schema, &relation.name].ends_with(&parts.iter().collect::<Vec<_>>())
        });
        let found: Vec<_> = found.collect();
        let on_path = found.iter().find(|(_, table)| table.relation.is_on_path);
        let name = parts.join(".");
        match (on_path, found.as_slice()) {
            (Some((index, table)), _) | (None, [(index, table)]) => {
                check_table_features(&table.grant, &self.request.features).map(|()| *index)
            }
            (None, []) => {
                let usable =
                    tables().filter(|(_, table)| check_table_features(&table.grant, &self.request.features).is_ok());
                let hint = suggestion(&name, usable.map(|(_, table)| &table.relation.name));
                let hint = hint.unwrap_or_else(|| "the describe tool lists the tables".into());
                Err(mistake(format_args!("relation {} does not exist; {hint}", identifier(&name))))
            }
            _ => Err(mistake(format_args!("several schemas have a table {name:?}; write its schema too"))),
        }
    }

    pub(super) fn column_at(&self, place: &Place) -> Option<&'a Column> {
        self.tables[self.uses[place.mention].table].relation.column(&place.column)
    }

    /// A column, with or without its table, schema and database.
    pub(super) fn column_reference(&mut self, idents: &[Ident]) -> Result<String> {
        let names = idents.iter().map(name_of).collect::<Result<Vec<_>>>()?;
        let (qualifier, name) = match names.as_slice() {
            [name] => (None, name),
            [.., qualifier, name] if names.len() <= 4 => (Some(qualifier), name),
            _ => return Err(mistake(format_args!("improper qualified name: {}", names.join(".")))),
        };
        let depth = self.scopes.len();
        for (level, scope) in self.scopes.iter_mut().enumerate() {
            scope.mentions.iter_mut().for_each(|all| all.push((qualifier.cloned(), name.clone(), level + 1 < depth)));
        }
        // Whichever of these Postgres picks, it must have the column.
        let mut namesakes = self
            .scopes
            .iter()
            .flat_map(|scope| &scope.items)
            .filter(|item| item.alias == *qualifier.unwrap_or(name))
            .peekable();
        let Some(qualifier) = qualifier else {
            self.traits.is_wild |= namesakes.any(|item| !item.columns.contains(name));
            return Ok(identifier(name));
        };
        if namesakes.peek().is_none() || !namesakes.all(|item| item.columns.contains(name)) {
            self.unproven_fields.insert(name.clone());
        }
        Ok(format!("{}.{}", identifier(qualifier), identifier(name)))
    }

    /// `table.*`, with or without the schema.
    pub(super) fn all_columns_of(&mut self, name: &ObjectName) -> Result<String> {
        self.traits.is_wild = true;
        Ok(format!("{}.*", identifier(&parts_of(name)?.pop().unwrap_or_default())))
    }
}
