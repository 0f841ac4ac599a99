//! Reads an agent's SQL, and prints it anew. Only printed SQL reaches Postgres.
//!
//! The printer's match arms are the allow-list. It quotes every name and every string, so the only keywords that
//! Postgres meets are the printer's own. It keeps the text's parentheses and adds none between operators, so precedence
//! is Postgres's, whatever the parser made of it. A table is printed as a hole, which [`Script::fill`] fills.

mod call;
mod expr;
mod from;
mod names;
mod narrow;
mod parse;
mod query;
mod script;
mod statement;
mod values;
mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_domain::caller::Features;
use countersign_types::{Code, Error, Result};
pub use parse::{MAX_BYTES, are_spelled_alike, words_of};
pub use query::as_written;
pub use script::{
    Arbiter, Assignment, Body, Given, OnConflict, Part, Returning, Script, Source, Statement, TableUse, Traits, Write,
    WriteKind,
};
use serde_json::Value;

use super::functions::Functions;
use crate::postgres::Definition;
use crate::postgres::table::Table;

/// A chain of operators is a tree as deep as it is long, and printing or dropping one recurses.
const STACK_BYTES: usize = 256 << 20;

pub struct Request {
    pub definition: Arc<Definition>,
    pub tenant_id: String,
    pub features: Features,
    pub sql: String,
    pub params: Vec<Value>,
    pub is_change: bool,
}

pub async fn check(request: Request) -> Result<Script> {
    let (answer, answered) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread
        .spawn(move || answer.send(Printer::new(&request).script()))
        .map_err(|error| Code::Unavailable.error(error))?;
    answered.await.map_err(|_| mistake("this SQL can't be read"))?
}

struct Printer<'a> {
    request: &'a Request,
    tables: &'a [Table],
    functions: &'a Functions,
    uses: Vec<TableUse>,
    unproven_fields: BTreeSet<String>,
    /// One for each SELECT or write that is being printed, the innermost last.
    scopes: Vec<names::Scope>,
    /// The WITH queries in reach, the innermost last.
    ctes: Vec<names::Cte>,
    cte_count: usize,
    /// How many calls so far may give another value each time.
    random_calls: usize,
    /// Of the part of a statement that is being printed.
    traits: script::Traits,
}

impl<'a> Printer<'a> {
    fn new(request: &'a Request) -> Self {
        Self {
            request,
            tables: &request.definition.tables,
            functions: &request.definition.functions,
            uses: Vec::new(),
            unproven_fields: BTreeSet::new(),
            scopes: Vec::new(),
            ctes: Vec::new(),
            cte_count: 0,
            random_calls: 0,
            traits: script::Traits::default(),
        }
    }

    fn each<T>(&mut self, items: &[T], mut print: impl FnMut(&mut Self, &T) -> Result<String>) -> Result<String> {
        Ok(items.iter().map(|item| print(self, item)).collect::<Result<Vec<_>>>()?.join(", "))
    }
}

fn mistake(message: impl std::fmt::Display) -> Error {
    Code::InvalidInput.error(message)
}

fn not_allowed(message: impl std::fmt::Display) -> Error {
    Code::SqlNotAllowed.error(message)
}

fn unsupported(node: &impl std::fmt::Display) -> Error {
    not_allowed(format_args!("this isn't supported: {:.120}. Write it in plainer Postgres SQL", node.to_string()))
}

/// `text` with a space in front, or nothing.
fn word(is_there: bool, text: &str) -> String {
    if is_there { format!(" {text}") } else { String::new() }
}

/// ` KEYWORD body`, or nothing if the body is empty.
fn clause(keyword: &str, body: &str) -> String {
    word(!body.is_empty(), &format!("{keyword} {body}"))
}
