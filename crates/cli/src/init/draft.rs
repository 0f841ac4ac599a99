//! A configuration in the making, and its text.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use countersign_domain::config::{Problem, portable_name};
use toml::Value;

use crate::render::visible;

pub const AGENT: &str = "assistant";

/// Each key with its value, in order.
pub type Keys = Vec<(String, Value)>;

pub fn key(name: &str, value: impl Into<Value>) -> (String, Value) {
    (name.into(), value.into())
}

pub struct Draft {
    pub tenant: String,
    pub provider: String,
    pub provider_keys: Keys,
    /// What whoever reviews the file should know. It goes at the top, and to the terminal.
    pub notes: Vec<String>,
    /// Those that the provider opens to SQL.
    pub tables: Vec<Section>,
    pub tools: Vec<Section>,
    pub agent_keys: Keys,
    /// The tools' names as MCP clients see them.
    pub taken: HashSet<String>,
}

/// A tool or a table.
#[derive(Default)]
pub struct Section {
    pub name: String,
    pub comments: Vec<String>,
    pub keys: Keys,
    /// Why it is commented out.
    pub misfit: Option<String>,
}

impl Draft {
    pub fn new(tenant: &str, provider: &str, provider_keys: Keys) -> Self {
        let (tenant, provider) = (tenant.into(), provider.into());
        Self {
            tenant,
            provider,
            provider_keys,
            notes: Vec::new(),
            tables: Vec::new(),
            tools: Vec::new(),
            agent_keys: Vec::new(),
            taken: HashSet::new(),
        }
    }

    /// Renames the tool if MCP clients couldn't tell it from an earlier one.
    pub fn add(&mut self, mut tool: Section) {
        while !self.taken.insert(portable_name(&tool.name)) {
            tool.name.push('_');
        }
        self.tools.push(tool);
    }

    /// Takes away what has problems, and says whether anything had. A table first loses its right to be written.
    pub fn leave_out(&mut self, problems: &[Problem]) -> bool {
        let tools = self.tools.iter_mut().map(|tool| (vec!["tools".into(), tool.name.clone()], tool));
        let tables = self
            .tables
            .iter_mut()
            .map(|table| (["providers", &self.provider, "tables", &table.name].map(String::from).to_vec(), table));
        let mut has_changed = false;
        for (path, section) in tools.chain(tables).filter(|(_, section)| section.misfit.is_none()) {
            let Some(Problem { message, fix, path: at }) =
                problems.iter().find(|problem| problem.path.starts_with(&path))
            else {
                continue;
            };
            let is_write = |name: &String| ["insert", "update", "delete"].contains(&name.as_str());
            let (own, count) = (at.get(path.len()).filter(|name| is_write(name)), section.keys.len());
            section.keys.retain(|(name, _)| own.map_or(!is_write(name), |own| name != own));
            if section.keys.len() < count {
                section.comments.push(format!("No {}: {message}; {fix}.", own.map_or("writes", String::as_str)));
            } else {
                section.misfit = Some(format!("{message}; {fix}"));
            }
            has_changed = true;
        }
        has_changed
    }

    /// Of the tools that are in, and of the tools and tables that are commented out.
    pub fn counts(&self) -> (usize, usize) {
        let is_out = |section: &&Section| section.misfit.is_some();
        (
            self.tools.iter().filter(|tool| !is_out(tool)).count(),
            self.tools.iter().chain(&self.tables).filter(is_out).count(),
        )
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(|note| visible(note))
    }
}

/// Names and descriptions come from outside, so a line break in one must not end the comment.
fn comment(out: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(out, "# {}", visible(text))
}

/// A JSON string is also a TOML string, and it is always one line.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

fn inline(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", list(items.iter().map(inline).collect())),
        Value::Table(table) => {
            format!("{{ {} }}", list(table.iter().map(|(name, value)| assignment(name, value)).collect()))
        }
        other => other.to_string(),
    }
}

fn bare_or_quoted(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { quoted(name) }
}

fn assignment(name: &str, value: &Value) -> String {
    format!("{} = {}", bare_or_quoted(name), inline(value))
}

impl Section {
    fn write(&self, out: &mut Formatter<'_>, parent: &str, first: Option<(String, Value)>) -> fmt::Result {
        writeln!(out)?;
        self.comments.iter().try_for_each(|text| comment(out, text))?;
        self.misfit.iter().try_for_each(|why| comment(out, &format!("Left out: {why}.")))?;
        let prefix = if self.misfit.is_some() { "# " } else { "" };
        writeln!(out, "{prefix}[{parent}.{}]", quoted(&self.name))?;
        first
            .iter()
            .chain(&self.keys)
            .try_for_each(|(name, value)| writeln!(out, "{prefix}{}", assignment(name, value)))
    }
}

impl Display for Draft {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        comment(
            out,
            "What agents may do through Countersign. Review it like code: what isn't declared here is denied.",
        )?;
        comment(out, "A read tool runs at once. A write or danger tool waits for a person's approval.")?;
        self.notes.iter().try_for_each(|note| comment(out, note))?;

        writeln!(out, "\n# Each _env names an environment variable, so this file holds no secret.")?;
        writeln!(out, "[providers.{}]", bare_or_quoted(&self.provider))?;
        self.provider_keys.iter().try_for_each(|(name, value)| writeln!(out, "{}", assignment(name, value)))?;

        for table in &self.tables {
            table.write(out, &format!("providers.{}.tables", bare_or_quoted(&self.provider)), None)?;
        }
        self.tools.iter().try_for_each(|tool| tool.write(out, "tools", Some(key("provider", &*self.provider))))?;

        writeln!(out, "\n[agents.{AGENT}]\nmutation_policy = \"confirm-required\"")?;
        self.agent_keys.iter().try_for_each(|(name, value)| writeln!(out, "{}", assignment(name, value)))?;
        writeln!(out, "tools = [")?;
        let mut usable = self.tools.iter().filter(|tool| tool.misfit.is_none());
        usable.try_for_each(|tool| writeln!(out, "  {},", quoted(&tool.name)))?;
        writeln!(
            out,
            "]\n\n# `countersign dev` makes its own tokens. Anywhere else, add [issuers] for agents and for people."
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn outside_text_stays_text(text in r#"(?s)(.|["'\n\\#=\[\]\x7f]){0,20}"#) {
            let tool = |misfit| Section { name: text.clone(), comments: vec![text.clone()], keys: vec![key(&text, &*text)], misfit };
            let tools = vec![tool(None), tool(Some(text.clone()))];
            let draft = Draft { notes: vec![text.clone()], tools, ..Draft::new("", &text, Vec::new()) };
            let file: toml::Table = draft.to_string().parse().unwrap();
            prop_assert_eq!(file["tools"].as_table().unwrap().len(), 1);
            prop_assert_eq!(file["tools"][&text][&text].as_str(), Some(&*text));
        }
    }
}
