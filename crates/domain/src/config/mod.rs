//! The configuration file: providers, tools, agents, issuers, notifiers and limits.

mod grant;
mod http;
mod issuer;
mod mcp;
mod notifier;
mod problem;
mod provider;
mod session;
mod settings;
mod source;
mod sql;
#[cfg(test)]
mod tests;
mod tool;
mod tool_entry;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use countersign_types::{ApprovalRule, Code, MutationPolicy, RecordGroup, Result};
pub use grant::{Operation, Reference, TableGrant};
pub use http::{Auth, AuthHeader, Endpoint, Headers, HttpApi, HttpPreview, HttpTool};
pub use issuer::{CallerKind, ClaimPaths, FeatureMap, Issuer, IssuerKey};
pub use mcp::{McpPreview, McpTool, WAIT_TOOL, former_portable_name, portable_name};
pub use notifier::{Destination, Notifier, Show, SlackButtons};
pub use problem::{Problem, suggestion};
pub use provider::{McpServer, Provider};
use serde::Deserialize;
pub use session::{Actor, SessionSettings};
pub use settings::{Http, Limits, MAX_TTL_SECONDS, Retention, SignIn, Timing};
pub use source::Source;
pub use sql::{DeclaredTable, SqlAccess, SqlOperation, SqlTool};
pub use tool::{RuntimeTool, TableTool, Tool, ToolKind};

use crate::approval::{RuledCall, strictest};

/// HS256 needs a key as long as its hash.
pub const MIN_SECRET_BYTES: usize = 32;

#[derive(Debug)]
pub struct Config {
    pub providers: BTreeMap<String, Provider>,
    pub tools: BTreeMap<String, Tool>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub plan_reviewed_agents: Vec<String>,
    pub issuers: BTreeMap<String, Issuer>,
    pub notifiers: BTreeMap<String, Notifier>,
    pub limits: Limits,
    pub timing: Timing,
    pub retention: Retention,
    pub http: Http,
    pub sign_in: Option<SignIn>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentConfig {
    #[serde(default)]
    pub mutation_policy: MutationPolicy,
    pub tools: Vec<String>,
    #[serde(default)]
    pub required_features: Vec<String>,
    #[serde(default = "default_max_danger_records")]
    pub max_danger_records: usize,
    approval: Option<ApprovalEntry>,
}

fn default_max_danger_records() -> usize {
    10
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ApprovalEntry {
    feature: String,
    count: Option<NonZeroU32>,
    #[serde(default)]
    allow_self_approval: bool,
}

impl ApprovalEntry {
    fn rule(&self) -> ApprovalRule {
        ApprovalRule {
            features: vec![self.feature.clone()],
            count: self.count.map_or(1, NonZeroU32::get),
            allow_self_approval: self.allow_self_approval,
        }
    }
}

/// The file as it is written, before its parts are checked against each other.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct File {
    providers: BTreeMap<String, provider::ProviderEntry>,
    tools: BTreeMap<String, tool_entry::ToolEntry>,
    agents: BTreeMap<String, AgentConfig>,
    plan_reviewed_agents: Vec<String>,
    issuers: BTreeMap<String, issuer::IssuerEntry>,
    notifiers: BTreeMap<String, notifier::NotifierEntry>,
    limits: Limits,
    timing: Timing,
    retention: Retention,
    http: Http,
    sign_in: Option<SignIn>,
}

impl Config {
    /// Reports every problem that it can find, each rendered with its file and line.
    pub fn parse(source: &Source) -> Result<Self, Vec<String>> {
        let file: File = toml::from_str(&source.text).map_err(|error| vec![source.render_syntax_error(&error)])?;
        let mut problems = file.dangling_names();
        problems.extend(file.limits.problems());
        problems.extend(file.retention.problems());

        let providers = checked(file.providers, &mut problems, |name, entry| entry.check(name, source.folder()));
        let issuers = checked(file.issuers, &mut problems, |name, entry| entry.check(name));
        let notifiers = checked(file.notifiers, &mut problems, |name, entry| entry.check(name));
        problems.extend(issuer::confusable(&issuers));
        // A tool whose provider is at fault has been reported already.
        let tools = file.tools.into_iter().filter(|(_, tool)| providers.contains_key(&tool.provider)).collect();
        let tools = checked(tools, &mut problems, |name, entry: tool_entry::ToolEntry| {
            let provider = &providers[&entry.provider];
            entry.check(name, provider)
        });

        problems.extend(mcp::clashing_names(&tools));
        // A preview's read tool may be missing here only because it has a problem of its own.
        if problems.is_empty() {
            problems.extend(mcp::unusable_previews(&tools));
        }

        if !problems.is_empty() {
            return Err(problems.iter().map(|problem| source.render(problem)).collect());
        }
        let File { agents, plan_reviewed_agents, limits, timing, retention, http, sign_in, .. } = file;
        Ok(Self {
            providers,
            tools,
            agents,
            plan_reviewed_agents,
            issuers,
            notifiers,
            limits,
            timing,
            retention,
            http,
            sign_in,
        })
    }

    pub fn agent(&self, id: &str) -> Result<&AgentConfig> {
        self.agents.get(id).ok_or_else(|| Code::AgentUnknown.error(format_args!("no agent {id:?} is declared")))
    }

    /// The rule for an agent's calls, decided together. Each is a tool's name, and what it changes in which table.
    pub fn approval_rule<'a>(
        &self,
        agent_id: &str,
        calls: impl IntoIterator<Item = (&'a str, &'a [RecordGroup])>,
    ) -> Option<ApprovalRule> {
        let mut entries = vec![self.agents.get(agent_id).and_then(|agent| agent.approval.as_ref())];
        for (tool, groups) in calls.into_iter().filter_map(|(name, groups)| Some((self.tools.get(name)?, groups))) {
            entries.push(tool.approval.as_ref());
            entries.extend(tool.tables_touched(groups).map(|table| table.approval.as_ref()));
        }
        strictest(&entries.into_iter().flatten().map(ApprovalEntry::rule).collect::<Vec<_>>())
    }

    /// Every feature that some approval rule names.
    pub fn approval_features(&self) -> impl Iterator<Item = &str> {
        let of_agents = self.agents.values().map(|agent| &agent.approval);
        let of_tools = self.tools.values().map(|tool| &tool.approval);
        let of_tables = self.tools.values().flat_map(Tool::declared_tables).map(|table| &table.approval);
        of_agents.chain(of_tools).chain(of_tables).flatten().map(|entry| entry.feature.as_str())
    }

    /// Each agent's calls that have an approval rule now: by tool, and by each table that has one of its own.
    pub fn ruled_calls(&self) -> Vec<(RuledCall<'_>, ApprovalRule)> {
        let mut ruled = Vec::new();
        for (agent_id, agent) in &self.agents {
            for tool in agent.tools.iter().filter_map(|name| self.tools.get(name)) {
                let tables = tool.declared_tables().iter().filter(|table| table.approval.is_some());
                for table in tables.map(Some).chain([None]) {
                    let entries = [&agent.approval, &tool.approval].into_iter().chain(table.map(|own| &own.approval));
                    let rule = strictest(&entries.flatten().map(ApprovalEntry::rule).collect::<Vec<_>>());
                    let call = RuledCall { agent_id, tool_name: &tool.name, table: table.map(|own| &*own.grant.table) };
                    ruled.extend(rule.map(|rule| (call, rule)));
                }
            }
        }
        ruled
    }

    /// Of all the provider's tables.
    pub fn grants(&self, provider: &str) -> Vec<&TableGrant> {
        self.tools.values().filter(|tool| tool.provider == provider).flat_map(Tool::grants).collect()
    }

    pub fn max_records(&self, tool: &Tool) -> usize {
        match &tool.kind {
            ToolKind::Sql(_) => tool.max_records.unwrap_or(if tool.writes() { 10_000 } else { 1000 }),
            _ => tool.max_records.unwrap_or(usize::MAX).min(self.limits.records),
        }
    }

    pub fn check_record_count(&self, tool: &Tool, records: usize) -> Result<()> {
        if let Some(cap) = tool.max_records.filter(|cap| records > *cap) {
            let name = &tool.name;
            return Err(Code::OverCap
                .error(format_args!("the call has {records} records, and max_records of {name:?} is {cap}")));
        }
        let limit = self.max_records(tool);
        if records > limit {
            return Err(Code::LimitExceeded
                .error(format_args!("the call has {records} records, and limits.records is {limit}")));
        }
        Ok(())
    }
}

impl File {
    fn dangling_names(&self) -> Vec<Problem> {
        fn missing<T>(declared: &BTreeMap<String, T>, section: &str, name: &str, path: &[&str]) -> Option<Problem> {
            let fix =
                || suggestion(name, declared.keys()).unwrap_or_else(|| format!("declare it as [{section}.{name:?}]"));
            (!declared.contains_key(name))
                .then(|| Problem::new(path, format!("{name:?} is not among the {section}"), fix()))
        }

        let mut problems = Vec::new();
        for (name, tool) in &self.tools {
            problems.extend(missing(&self.providers, "providers", &tool.provider, &["tools", name, "provider"]));
        }
        for (name, agent) in &self.agents {
            problems.extend(
                agent
                    .tools
                    .iter()
                    .filter_map(|tool| missing(&self.tools, "tools", tool, &["agents", name, "tools", tool])),
            );
        }
        for agent in &self.plan_reviewed_agents {
            problems.extend(missing(&self.agents, "agents", agent, &["plan_reviewed_agents", agent]));
        }
        for (name, agent) in self.issuers.iter().filter_map(|(name, issuer)| Some((name, issuer.agent.as_ref()?))) {
            problems.extend(missing(&self.agents, "agents", agent, &["issuers", name, "agent"]));
        }
        for (name, notifier) in &self.notifiers {
            for agent in notifier.agents.iter().flatten() {
                problems.extend(missing(&self.agents, "agents", agent, &["notifiers", name, "agents", agent]));
            }
            for tool in notifier.tools.iter().flatten() {
                problems.extend(missing(&self.tools, "tools", tool, &["notifiers", name, "tools", tool]));
            }
        }
        problems
    }
}

fn checked<Entry, Checked>(
    entries: BTreeMap<String, Entry>,
    problems: &mut Vec<Problem>,
    check: impl Fn(&str, Entry) -> Result<Checked, Problem>,
) -> BTreeMap<String, Checked> {
    let keep = |(name, entry): (String, Entry)| match check(&name, entry) {
        Ok(checked) => Some((name, checked)),
        Err(problem) => {
            problems.push(problem);
            None
        }
    };
    entries.into_iter().filter_map(keep).collect()
}
