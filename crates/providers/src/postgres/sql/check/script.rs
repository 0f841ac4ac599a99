//! What the checker makes of a text: printed SQL, and the parts of each write.

use std::collections::BTreeSet;

/// No text that an agent sends can hold it.
const HOLE: char = '\0';

pub struct Script {
    pub statements: Vec<Statement>,
    pub uses: Vec<TableUse>,
    /// The names after a dot that aren't known to be columns. Postgres would take them for functions if it could.
    pub unproven_fields: BTreeSet<String>,
}

/// One mention of a table.
pub struct TableUse {
    pub table: usize,
    /// Comparisons that all of its rows in the result meet, and that can't fail on any row.
    pub conditions: Vec<String>,
}

/// All of its parts see the rows as they were before it.
pub struct Statement {
    pub is_recursive: bool,
    /// Its WITH queries, if it writes, and then the main part.
    pub parts: Vec<Part>,
}

pub struct Part {
    /// What later parts call it. No table has such a name.
    pub name: String,
    /// What the text renames its columns to.
    pub columns: Vec<String>,
    pub body: Body,
    pub traits: Traits,
}

#[derive(Default, Clone, Copy)]
pub struct Traits {
    /// It may read columns without naming them.
    pub is_wild: bool,
    /// Running it twice may give different rows.
    pub is_unsteady: bool,
    /// It calls a function of the user's, which sees the tables as they are stored.
    pub may_read_tables: bool,
}

pub enum Body {
    Query(String),
    Write(Box<Write>),
}

pub struct Write {
    pub table: usize,
    /// Quoted.
    pub alias: String,
    pub kind: WriteKind,
    pub returning: Option<Returning>,
}

pub enum WriteKind {
    Insert {
        columns: Option<Vec<String>>,
        source: Source,
        on_conflict: Option<OnConflict>,
    },
    /// `rows` is a FROM clause with its WHERE.
    Update {
        set: Vec<Assignment>,
        rows: String,
        is_joined: bool,
    },
    Delete {
        rows: String,
        is_joined: bool,
    },
}

pub enum Source {
    Values(Vec<Vec<Given>>),
    /// `untyped` says which of its first columns are strings or NULLs, which take any column's type.
    Query {
        sql: String,
        untyped: Vec<bool>,
    },
}

#[derive(Clone)]
pub enum Given {
    Default,
    /// A string or NULL.
    Untyped(String),
    Number(String),
    Typed(String),
}

pub struct Assignment {
    pub column: String,
    pub value: Given,
}

pub struct OnConflict {
    pub arbiter: Arbiter,
    /// What to set and on what condition. None does nothing.
    pub update: Option<(Vec<Assignment>, String)>,
}

pub enum Arbiter {
    Any,
    Named(String),
    /// Each is a column's name, or an expression's [words](super::words_of).
    Parts {
        parts: Vec<String>,
        predicate: Option<String>,
    },
}

pub struct Returning {
    /// Each item with its alias, and the written table's column if it is just that.
    pub items: Vec<(String, Option<String>)>,
    /// The columns of other tables that the items read, each with its qualifier.
    pub carried: Vec<(Option<String>, String)>,
}

pub fn hole(index: usize) -> String {
    format!("{HOLE}{index}{HOLE}")
}

impl Script {
    /// Puts what `table` gives in the place of each table.
    pub fn fill(&self, sql: &str, mut table: impl FnMut(&TableUse) -> String) -> String {
        let pieces = sql.split(HOLE).enumerate().map(|(position, piece)| {
            let mention =
                piece.parse().ok().filter(|_| position % 2 == 1).and_then(|index: usize| self.uses.get(index));
            mention.map_or_else(|| piece.to_owned(), &mut table)
        });
        pieces.collect()
    }
}

impl Write {
    /// The SQL that runs in queries of its own, once the rows have been found.
    pub fn later_texts(&self) -> Vec<&str> {
        let mut texts: Vec<_> =
            self.returning.iter().flat_map(|returning| &returning.items).map(|(sql, _)| sql.as_str()).collect();
        if let WriteKind::Insert { on_conflict: Some(OnConflict { update: Some((set, condition)), .. }), .. } =
            &self.kind
        {
            texts.extend(set.iter().filter_map(|one| one.value.sql()).chain([condition.as_str()]));
        }
        texts
    }
}

impl Given {
    pub fn sql(&self) -> Option<&str> {
        match self {
            Self::Default => None,
            Self::Untyped(sql) | Self::Number(sql) | Self::Typed(sql) => Some(sql),
        }
    }
}
