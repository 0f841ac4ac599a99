//! A tool's section as it is written, and the checks for each kind of provider.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use countersign_types::{IntentKind, Tier};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    ApprovalEntry, Endpoint, Headers, HttpApi, HttpPreview, HttpTool, MAX_TTL_SECONDS, McpTool, Operation, Problem,
    Provider, Reference, RuntimeTool, SqlAccess, SqlOperation, SqlTool, TableGrant, TableTool, Tool, ToolKind,
};
use crate::intake::note;
use crate::schema::InputSchema;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolEntry {
    pub(super) provider: String,
    tier: Tier,
    description: Option<String>,
    tenant: Option<String>,
    #[serde(default)]
    required_features: Vec<String>,
    max_records: Option<NonZeroUsize>,
    ttl_seconds: Option<NonZeroU32>,
    approval: Option<ApprovalEntry>,

    operation: Option<OperationEntry>,
    tables: Option<Vec<String>>,
    table: Option<String>,
    columns: Option<Vec<String>>,
    tenant_column: Option<String>,
    organization_column: Option<String>,
    label_column: Option<String>,
    version_columns: Option<Vec<String>>,
    entity: Option<String>,
    references: Option<BTreeMap<String, Reference>>,

    input_schema: Option<Value>,
    intent: Option<IntentKind>,
    label: Option<String>,
    skips_records: Option<bool>,
    claim_ttl_seconds: Option<NonZeroU32>,

    mcp_tool: Option<String>,
    /// Its keys depend on the provider's kind.
    preview: Option<toml::Table>,

    operation_id: Option<String>,
    method: Option<String>,
    path: Option<String>,
    only_reads: Option<bool>,
    headers: Option<Headers>,
    content_type: Option<String>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum OperationEntry {
    Select,
    Insert,
    Update,
    Delete,
    Describe,
    Query,
    Change,
}

fn problem(tool: &str, key: &str, message: impl Into<String>, fix: impl Into<String>) -> Problem {
    Problem::new(&["tools", tool, key], message, fix)
}

impl ToolEntry {
    pub(super) fn check(self, name: &str, provider: &Provider) -> Result<Tool, Problem> {
        if self.ttl_seconds.is_some_and(|ttl| ttl.get() > MAX_TTL_SECONDS) {
            return Err(problem(
                name,
                "ttl_seconds",
                "an action may wait 30 days at most",
                format!("use at most {MAX_TTL_SECONDS}"),
            ));
        }
        let kind = match provider {
            Provider::Postgres { sql, .. } => self.postgres_tool(name, sql)?,
            Provider::Runtime => ToolKind::Runtime(self.runtime_tool(name)?),
            Provider::Http { api, .. } => ToolKind::Http(self.http_tool(name, api)?.into()),
            Provider::Mcp { .. } => ToolKind::Mcp(self.mcp_tool(name)?),
            Provider::Grpc { .. } => {
                self.takes_only(name, "a tool of a grpc provider", &[]).map(|()| ToolKind::Module)?
            }
        };
        Ok(Tool {
            name: name.to_owned(),
            provider: self.provider,
            tier: self.tier,
            description: self.description,
            tenant: self.tenant,
            required_features: self.required_features,
            max_records: self.max_records.map(NonZeroUsize::get),
            ttl: self.ttl_seconds.map(|seconds| Duration::from_secs(seconds.get().into())),
            approval: self.approval,
            kind,
        })
    }

    /// Refuses the keys of other kinds of tool.
    fn takes_only(&self, name: &str, kind: &str, own: &[&str]) -> Result<(), Problem> {
        let keys = [
            ("operation", self.operation.is_some()),
            ("tables", self.tables.is_some()),
            ("table", self.table.is_some()),
            ("columns", self.columns.is_some()),
            ("tenant_column", self.tenant_column.is_some()),
            ("organization_column", self.organization_column.is_some()),
            ("label_column", self.label_column.is_some()),
            ("version_columns", self.version_columns.is_some()),
            ("entity", self.entity.is_some()),
            ("references", self.references.is_some()),
            ("input_schema", self.input_schema.is_some()),
            ("intent", self.intent.is_some()),
            ("label", self.label.is_some()),
            ("skips_records", self.skips_records.is_some()),
            ("claim_ttl_seconds", self.claim_ttl_seconds.is_some()),
            ("mcp_tool", self.mcp_tool.is_some()),
            ("preview", self.preview.is_some()),
            ("operation_id", self.operation_id.is_some()),
            ("method", self.method.is_some()),
            ("path", self.path.is_some()),
            ("only_reads", self.only_reads.is_some()),
            ("headers", self.headers.is_some()),
            ("content_type", self.content_type.is_some()),
        ];
        Problem::refuse_set(["tools", name], kind, &keys.map(|(key, is_set)| (key, is_set && !own.contains(&key))))
    }

    fn postgres_tool(&self, name: &str, offered: &SqlAccess) -> Result<ToolKind, Problem> {
        let table = |operation| Ok(ToolKind::Table(self.table_tool(name, operation)?.into()));
        let sql = |operation| {
            self.takes_only(name, "a SQL tool", &["operation", "tables"])?;
            SqlTool::check(name, operation, self.tier, offered, self.tables.as_deref()).map(ToolKind::Sql)
        };
        match self.operation {
            Some(OperationEntry::Select) => table(Operation::Select),
            Some(OperationEntry::Insert) => table(Operation::Insert),
            Some(OperationEntry::Update) => table(Operation::Update),
            Some(OperationEntry::Delete) => table(Operation::Delete),
            Some(OperationEntry::Describe) => sql(SqlOperation::Describe),
            Some(OperationEntry::Query) => sql(SqlOperation::Query),
            Some(OperationEntry::Change) => sql(SqlOperation::Change),
            None => {
                let fix = r#"add operation = "select", "insert", "update" or "delete"; or for SQL, "describe", "query" or "change""#;
                Err(problem(name, "operation", "a postgres tool needs operation", fix))
            }
        }
    }

    fn preview<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.preview.clone().map(toml::Table::try_into).transpose().map_err(|error| {
            let fix = super::source::fix_for(error.message()).unwrap_or("correct it".into());
            problem(name, "preview", error.message(), fix)
        })
    }

    fn input_schema(&self, name: &str) -> Result<Option<Value>, Problem> {
        let invalid = |reason| {
            let fix = "write it as a TOML table, or as JSON in a string";
            problem(name, "input_schema", format!("this is not a JSON Schema: {reason}"), fix)
        };
        let schema = match self.input_schema.clone() {
            Some(Value::String(text)) => serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?,
            Some(table) => table,
            None => return Ok(None),
        };
        InputSchema::compile(schema.clone()).map_err(invalid)?;
        Ok(Some(schema))
    }

    /// What depends on the method is checked with the provider, which reads the API's document.
    fn http_tool(&self, name: &str, api: &HttpApi) -> Result<HttpTool, Problem> {
        let (kind, of_tier): (_, &[_]) = match self.tier {
            Tier::Read => ("a read tool of an http provider", &["only_reads"]),
            _ => ("a write tool of an http provider", &["intent", "preview"]),
        };
        let of_all = ["operation_id", "method", "path", "headers", "input_schema", "content_type"];
        self.takes_only(name, kind, &[&of_all, of_tier].concat())?;
        let mut headers = api.headers.clone();
        headers.extend(api.shown_headers(["tools", name], &self.headers.clone().unwrap_or_default())?);
        if self.tenant.is_none() && !headers.values().any(|value| value.contains("{tenant}")) {
            let message = "the API is not told who calls, so this tool can serve only one tenant";
            let fix = r#"add tenant = "name", or pass the caller on: headers = { X-Tenant = "{tenant}" }"#;
            return Err(problem(name, "tenant", message, fix));
        }
        Ok(HttpTool {
            endpoint: Endpoint::check(name, self.operation_id.as_ref(), self.method.as_ref(), self.path.as_ref())?,
            only_reads: self.only_reads.unwrap_or_default(),
            headers,
            preview: self.preview::<HttpPreview>(name)?.map(|preview| preview.check(name)).transpose()?,
            input_schema: self.input_schema(name)?,
            content_type: self.content_type.clone(),
            intent: self.intent,
        })
    }

    fn mcp_tool(&self, name: &str) -> Result<McpTool, Problem> {
        let own: &[_] = if self.tier == Tier::Read { &["mcp_tool"] } else { &["mcp_tool", "intent", "preview"] };
        self.takes_only(name, "a tool of an mcp provider", own)?;
        if self.tenant.is_none() {
            let message = "an MCP server is not told who calls, so its tools can serve only one tenant";
            return Err(problem(name, "tenant", message, r#"add tenant = "name""#));
        }
        let last_part = name.rsplit_once('.').map_or(name, |(_, last)| last);
        Ok(McpTool {
            server_name: self.mcp_tool.clone().unwrap_or_else(|| last_part.into()),
            intent: self.intent.unwrap_or_default(),
            preview: self.preview(name)?,
        })
    }

    fn table_tool(&self, name: &str, operation: Operation) -> Result<TableTool, Problem> {
        let own =
            "operation table columns tenant_column organization_column label_column version_columns entity references";
        self.takes_only(name, "a table tool", &own.split(' ').collect::<Vec<_>>())?;
        let missing =
            |key, example| problem(name, key, format!("a table tool needs {key}"), format!("add {key} = {example}"));
        let table = self.table.clone().ok_or_else(|| missing("table", r#""schema.table""#))?;
        let columns = self.columns.clone().filter(|columns| !columns.is_empty());
        let columns =
            columns.ok_or_else(|| missing("columns", r#"["name", ...], with all that the agent may set or see"#))?;

        match (operation, self.tier) {
            (Operation::Select, Tier::Read) | (Operation::Delete, Tier::Danger) => {}
            (Operation::Insert | Operation::Update, Tier::Write | Tier::Danger) => {}
            (Operation::Select, _) => return Err(problem(name, "tier", "a select only reads", r#"use tier = "read""#)),
            (Operation::Delete, _) => {
                return Err(problem(name, "tier", "a delete is always dangerous", r#"use tier = "danger""#));
            }
            (_, Tier::Read) => {
                return Err(problem(
                    name,
                    "tier",
                    "this tool writes, and a read needs no approval",
                    r#"use tier = "write""#,
                ));
            }
        }
        let only_for = |own| if operation == own { columns.clone() } else { Vec::new() };
        let grant = TableGrant {
            table,
            insert: only_for(Operation::Insert),
            update: only_for(Operation::Update),
            delete: operation == Operation::Delete,
            select: columns,
            tenant: self.tenant.clone(),
            tenant_column: self.tenant_column.clone(),
            organization_column: self.organization_column.clone(),
            label_column: self.label_column.clone(),
            version_columns: self.version_columns.clone().unwrap_or_default(),
            entity: self.entity.clone(),
            references: self.references.clone().unwrap_or_default(),
            required_features: Vec::new(),
        };
        grant.check(["columns"; 3]).map_err(|(key, message, fix)| problem(name, key, message, fix))?;
        Ok(TableTool { operation, grant })
    }

    fn runtime_tool(&self, name: &str) -> Result<RuntimeTool, Problem> {
        let own = ["input_schema", "intent", "label", "skips_records", "claim_ttl_seconds"];
        self.takes_only(name, "a tool of a runtime provider", &own)?;
        if self.tier == Tier::Read {
            return Err(problem(
                name,
                "tier",
                "a runtime needs no gate to run its own reads",
                "remove the tool, or raise its tier",
            ));
        }
        let input_schema = self.input_schema(name)?.unwrap_or_else(|| json!({"type": "object"}));
        let claim_ttl = Duration::from_secs(self.claim_ttl_seconds.map_or(300, NonZeroU32::get).into());
        let label = note("the label", self.label.clone())
            .map_err(|error| problem(name, "label", error.message, r#"use a few words, such as "Send an e-mail""#))?;
        let (intent, skips_records) = (self.intent.unwrap_or_default(), self.skips_records.unwrap_or_default());
        Ok(RuntimeTool { input_schema, intent, label, skips_records, claim_ttl })
    }
}
