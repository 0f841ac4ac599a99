use countersign_domain::config::Operation;
use serde::Deserialize;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

/// Functions in C that set the column which their first argument names.
const SET_THEIR_ARGUMENT: [&str; 4] =
    ["tsvector_update_trigger", "tsvector_update_trigger_column", "moddatetime", "insert_username"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Trigger {
    pub name: String,
    pub is_rule: bool,
    /// It runs before each row is written.
    pub edits_rows: bool,
    pub operations: Vec<Operation>,
    /// Of `UPDATE OF`.
    pub columns: Vec<String>,
    /// It has a WHEN clause, or is on some partitions only.
    pub is_conditional: bool,
    /// Its WHEN clause.
    condition: Option<String>,
    function: String,
    argument: String,
    source: String,
}

/// What lets a trigger do more than assign to the new row.
const FAR_REACHING: [&str; 7] = ["insert", "update", "delete", "merge", "perform", "execute", "call"];

impl Trigger {
    /// The columns that its source assigns to.
    pub fn targets(&self) -> Vec<String> {
        if SET_THEIR_ARGUMENT.contains(&self.function.as_str()) {
            return vec![self.argument.clone()];
        }
        let words = words(&self.source);
        let targets = words
            .array_windows()
            .filter(|[before, new, dot, _, after]| new == "new" && dot == "." && is_target(before, after));
        targets.map(|[.., name, _]| name.clone()).collect()
    }

    /// Whether it may skip the row's write.
    pub fn may_skip(&self) -> bool {
        self.is_rule || words(&self.source).array_windows().any(|[word, row]| word == "return" && row == "null")
    }

    /// Its targets, if it plainly does nothing else to this row or another, and never skips the write.
    pub fn assigned(&self) -> Option<Vec<String>> {
        let words = words(&self.source);
        let does_more = words.array_windows().any(|[word, next, after]| {
            FAR_REACHING.contains(&word.as_str())
                || (word == "return" && (next != "new" || after != ";"))
                || (next == "new" && after != "." && is_target(word, after))
                || (word == "into" && next == "new" && words.contains(&",".into()))
        });
        let is_plain = words.contains(&"return".into()) && !does_more;
        (is_plain || SET_THEIR_ARGUMENT.contains(&self.function.as_str())).then(|| self.targets())
    }

    /// Whether it plainly overwrites whatever this operation writes to the column.
    ///
    /// Its source must assign to the column without reading it, except to count it up, and whatever the row's values.
    pub fn owns(&self, column: &str, operation: Operation) -> bool {
        let mut branches = vec![Branch::of(&words(self.condition.as_deref().unwrap_or("old new")), operation)];
        if SET_THEIR_ARGUMENT.contains(&self.function.as_str()) {
            return self.argument == column && branches == [Branch::Taken];
        }
        let (words, mut is_assigned) = (words(&self.source), false);
        let test =
            |rest: &[String]| Branch::of(rest.split(|word| word == "then").next().unwrap_or_default(), operation);
        let texts: Vec<_> = words.iter().map(String::as_str).collect();
        for at in 0..words.len() {
            let is_skipped = branches.contains(&Branch::Skipped);
            match (&texts[at..], branches.last_mut()) {
                (["end", "if", ..], _) => _ = branches.pop(),
                ([before, "if", ..], _) if *before != "end" => branches.push(test(&words[at + 2..])),
                ([";", "else" | "elsif", ..], Some(branch @ Branch::Taken)) => *branch = Branch::Skipped,
                ([";", "else", ..], Some(branch @ Branch::Skipped)) => *branch = Branch::Taken,
                ([";", "elsif", ..], Some(branch @ Branch::Skipped)) => *branch = test(&words[at + 2..]),
                ([before, "new", ".", name, after, ..], _) if *name == column && !is_skipped => {
                    let counts_up = is_assigned && ["=", ":="].contains(before) && *after == "+";
                    if !(counts_up || is_target(before, after)) || branches.contains(&Branch::Depends) {
                        return false;
                    }
                    is_assigned = true;
                }
                _ => {}
            }
        }
        is_assigned
    }
}

#[derive(PartialEq)]
enum Branch {
    Taken,
    Skipped,
    Depends,
}

impl Branch {
    /// A test that only asks whether something has changed counts as met.
    fn of(test: &[String], operation: Operation) -> Self {
        let has = |word: &str| test.iter().any(|own| own == word);
        let has_constant =
            test.iter().any(|word| word == "null" || word.starts_with(|c: char| c == '\'' || c.is_ascii_digit()));
        match has("tg_op") {
            true if has("new") || has("<>") || has("!=") => Self::Depends,
            true if has(&format!("'{operation:?}'").to_lowercase()) => Self::Taken,
            true => Self::Skipped,
            false if has("old") && has("new") && !has_constant => Self::Taken,
            false => Self::Depends,
        }
    }
}

fn words(source: &str) -> Vec<String> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, source).tokenize().unwrap_or_default();
    let words = tokens.into_iter().filter_map(|token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) if word.quote_style.is_some() => Some(word.value),
        other => Some(other.to_string().to_lowercase()),
    });
    words.collect()
}

/// Whether what stands between these two words is being assigned to.
fn is_target(before: &str, after: &str) -> bool {
    before == "into" || ([";", "begin", "then", "else", "loop"].contains(&before) && ["=", ":="].contains(&after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_owned_only_if_what_was_sent_can_never_stay() {
        let owns = |body: &str| {
            Trigger { source: format!("BEGIN {body} RETURN NEW; END"), ..Trigger::default() }
                .owns("at", Operation::Update)
        };
        assert!(owns("NEW.at = CURRENT_TIMESTAMP;"));
        assert!(owns(r#"IF NEW IS DISTINCT FROM OLD THEN new."at" := now(); END IF;"#));
        assert!(owns("IF NEW.n < 0 THEN RAISE 'no'; END IF; SELECT now() INTO NEW.at;"));
        assert!(owns("NEW.at := NEW.at + 1;"));
        assert!(owns("IF TG_OP = 'INSERT' THEN NEW.other = 1; ELSE NEW.at = now(); END IF;"));
        assert!(!owns("IF TG_OP = 'INSERT' THEN NEW.at = now(); END IF;"));
        assert!(!owns("IF NEW.state = 'paid' AND OLD.state <> 'paid' THEN NEW.at = now(); END IF;"));
        assert!(!owns("NEW.at = lower(NEW.at);"));
        assert!(!owns("IF NEW.at IS NULL THEN NEW.at = now(); END IF;"));
        assert!(!owns("IF NEW.state = 'paid' THEN NEW.at = now(); END IF;"));
        assert!(!owns("-- NEW.at = now();\n NEW.other = 1;"));
    }
}
