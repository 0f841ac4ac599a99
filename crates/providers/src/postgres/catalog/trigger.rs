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
    function: String,
    argument: String,
    source: String,
}

impl Trigger {
    /// Whether it plainly overwrites whatever is written to the column.
    ///
    /// Its source must assign to the column without ever reading it, and not under a test of the new row's values.
    pub fn owns(&self, column: &str) -> bool {
        if SET_THEIR_ARGUMENT.contains(&self.function.as_str()) {
            return self.argument == column;
        }
        let tokens = Tokenizer::new(&PostgreSqlDialect {}, &self.source).tokenize().unwrap_or_default();
        let words = tokens.into_iter().filter_map(|token| match token {
            Token::Whitespace(_) => None,
            Token::Word(word) if word.quote_style.is_some() => Some(word.value),
            other => Some(other.to_string().to_lowercase()),
        });
        let words: Vec<_> = words.collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();

        let (mut is_assigned, mut tests_values) = (false, Vec::new());
        for at in 0..words.len() {
            match &words[at..] {
                ["end", "if", ..] => _ = tests_values.pop(),
                [before, "if", rest @ ..] if *before != "end" => {
                    let test = rest.split(|word| *word == "then").next().unwrap_or_default();
                    tests_values.push(test.contains(&"new") && !test.contains(&"old"));
                }
                [before, "new", ".", name, after, ..] if *name == column => {
                    let begins_statement = [";", "begin", "then", "else"].contains(before);
                    let is_target = *before == "into" || (begins_statement && ["=", ":="].contains(after));
                    if !is_target || tests_values.contains(&true) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_owned_only_if_what_was_sent_can_never_stay() {
        let owns =
            |body: &str| Trigger { source: format!("BEGIN {body} RETURN NEW; END"), ..Trigger::default() }.owns("at");
        assert!(owns("NEW.at = CURRENT_TIMESTAMP;"));
        assert!(owns(r#"IF NEW IS DISTINCT FROM OLD THEN new."at" := now(); END IF;"#));
        assert!(owns("IF NEW.n < 0 THEN RAISE 'no'; END IF; SELECT now() INTO NEW.at;"));
        assert!(!owns("NEW.at = lower(NEW.at);"));
        assert!(!owns("IF NEW.at IS NULL THEN NEW.at = now(); END IF;"));
        assert!(!owns("IF NEW.state = 'paid' THEN NEW.at = now(); END IF;"));
        assert!(!owns("-- NEW.at = now();\n NEW.other = 1;"));
    }
}
