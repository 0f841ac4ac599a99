//! Tools that an MCP server runs, and the names that MCP clients see.

use std::collections::{BTreeMap, HashMap};

use countersign_types::IntentKind;
use serde::{Deserialize, Serialize};

use super::{Problem, Tool, ToolKind};
use crate::keys::digest;

/// The gate's own MCP tool, which picks up a pending action.
pub const WAIT_TOOL: &str = "countersign_wait";

#[derive(Debug)]
pub struct McpTool {
    /// What the server calls it.
    pub server_name: String,
    pub intent: IntentKind,
    pub preview: Option<McpPreview>,
}

/// A read that shows what the write is about to change.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpPreview {
    /// A declared read tool of the same provider.
    pub tool: String,
    /// For each argument of the read, the argument of the write that gives its value.
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
    /// The argument of the write that replaces what the read answers.
    pub after: Option<String>,
}

/// It leaves room for the prefix that clients add.
const MAX_NAME_LENGTH: usize = 48;

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

fn plain(name: &str) -> String {
    name.replace(|character| !is_plain(character), "_")
}

/// A tool's name as model APIs accept it. One that must be cut keeps its last part, which has the verb.
pub fn portable_name(name: &str) -> String {
    let (former, whole) = (former_portable_name(name), plain(name));
    let prefix = if former.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { "" } else { "_" };
    if prefix.is_empty() && former.starts_with(&whole) {
        return former;
    }
    let (subject, verb) = name.rsplit_once('.').or_else(|| name.rsplit_once('_')).unwrap_or((name, ""));
    let end = format!("_{:.8}_{:.24}", digest(name.into()), plain(verb));
    format!("{:.*}{end}", MAX_NAME_LENGTH - end.len(), format!("{prefix}{}", plain(subject)))
}

/// The name that 0.1.0 listed. Calls may still use it.
pub fn former_portable_name(name: &str) -> String {
    if (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(|c| is_plain(c) || c == '.') {
        return plain(name);
    }
    format!("{:.*}_{:.8}", MAX_NAME_LENGTH - 9, plain(name), digest(name.into()))
}

pub(super) fn clashing_names(tools: &BTreeMap<String, Tool>) -> Vec<Problem> {
    let mut taken = HashMap::from([(WAIT_TOOL.to_owned(), WAIT_TOOL)]);
    let clashes = tools.keys().filter_map(|name| {
        let other = taken.insert(former_portable_name(name), name)?;
        let message = format!("MCP clients would see this tool and {other:?} under one name, {}", portable_name(name));
        Some(Problem::new(&["tools", name], message, "rename it"))
    });
    clashes.collect()
}

pub(super) fn unusable_previews(tools: &BTreeMap<String, Tool>) -> impl Iterator<Item = Problem> {
    tools.values().filter_map(|tool| {
        let ToolKind::Mcp(McpTool { preview: Some(preview), .. }) = &tool.kind else { return None };
        let is_usable = |read: &Tool| !read.writes() && read.provider == tool.provider && read.tenant == tool.tenant;
        (!tools.get(&preview.tool).is_some_and(is_usable)).then(|| {
            let message = format!(
                "a preview runs without approval, and {:?} is not a read tool of this provider and tenant",
                preview.tool
            );
            Problem::new(&["tools", &tool.name, "preview"], message, r#"name one that is declared with tier = "read""#)
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn dots_become_underscores_and_odd_names_stay_apart() {
        assert_eq!(portable_name("catalog.update_products"), "catalog_update_products");
        assert_ne!(portable_name("größe.select"), portable_name("grüße.select"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_name_becomes_one_that_model_apis_accept(name in ".{0,80}") {
            let portable = portable_name(&name);
            prop_assert!(portable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'));
            prop_assert!((1..=48).contains(&portable.len()));
            prop_assert!(portable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-'));
        }
    }
}
