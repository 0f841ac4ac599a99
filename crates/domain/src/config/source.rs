//! Puts a file and a line to a problem.

use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Problem, suggestion};

#[derive(Debug, Clone)]
pub struct Source {
    pub file_name: String,
    pub text: String,
}

impl Source {
    /// Where the files that it names are looked for.
    pub(super) fn folder(&self) -> &Path {
        Path::new(&self.file_name).parent().unwrap_or(Path::new(""))
    }

    pub fn render(&self, problem: &Problem) -> String {
        self.render_at(self.offset_of(&problem.path), &problem.message, Some(&problem.fix))
    }

    pub(super) fn render_syntax_error(&self, error: &toml::de::Error) -> String {
        let (message, fix) = (error.message(), fix_for(error.message()));
        self.render_at(error.span().map_or(0, |span| span.start), message, fix.as_deref())
    }

    fn render_at(&self, offset: usize, message: &str, fix: Option<&str>) -> String {
        let line_index = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let line = self.text.lines().nth(line_index).unwrap_or_default().trim();
        let fix = fix.map(|fix| format!("\n  fix: {fix}")).unwrap_or_default();
        format!("{}:{}: {message}\n     | {line:.160}{fix}", self.file_name, line_index + 1)
    }

    /// Where the deepest part of `path` that exists begins.
    fn offset_of(&self, path: &[String]) -> usize {
        let Ok(root) = DeTable::parse(&self.text) else { return 0 };
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        let mut current = &root;
        for key in path {
            let next = match current.get_ref() {
                DeValue::Array(items) => items.iter().find(|item| item.get_ref().as_str() == Some(key)),
                other => other.get(key.as_str()),
            };
            let Some(next) = next else { break };
            current = next;
        }
        current.span().start
    }
}

/// serde words its messages as: unknown field `wrong`, expected one of `a`, `b`
pub(super) fn fix_for(message: &str) -> Option<String> {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(wrong) if message.starts_with("unknown") => suggestion(wrong, quoted),
        Some(key) if message.starts_with("missing field") => Some(format!("add {key} = ... to this section")),
        _ => None,
    }
}
