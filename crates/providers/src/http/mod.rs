//! Tools that are operations of an HTTP API.

mod client;
mod diff;
mod document;
mod encoding;
mod operation;
mod preview;
mod route;
mod schema;
mod survey;
mod template;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use client::Client;
pub use client::client_that_sends_once;
use countersign_domain::action::{Staged, StoredAction};
use countersign_domain::bindings::is_within;
use countersign_domain::caller::Agent;
use countersign_domain::config::{HttpApi, Problem, Tool, ToolKind};
use countersign_domain::phase::outcome_unknown;
use countersign_domain::schema::InputSchema;
use countersign_store::Approved;
use countersign_types::{Code, Failure, Receipt, Result};
use document::Document;
use route::{Effect, Route};
use serde_json::{Map, Value};
pub use survey::{ApiSurvey, OperationSurvey, survey_api};
use write::Turns;

use crate::contract::Contracts;
use crate::provider::{Backend, Provider, points_elsewhere};
use crate::{Contract, PreviewRequest, Previewed, RunError, Setup, Traits};

pub struct Api {
    client: Client,
    idempotency_header: Option<String>,
    /// By tool. The document, which may be large, isn't kept.
    routes: HashMap<String, Route>,
    contracts: Contracts,
    turns: Turns,
}

impl Api {
    pub fn new(setup: &Setup<'_>, api: &HttpApi, timeout: Duration) -> Result<Self, Problem> {
        let unreadable = |message| {
            setup.problem("openapi", message, "name an OpenAPI 3.0 or 3.1 file, from the configuration's folder")
        };
        let document = api.openapi.as_deref().map(Document::read).transpose().map_err(unreadable)?;
        let mut routes = HashMap::new();
        for tool in setup.config.tools.values().filter(|tool| tool.provider == setup.name) {
            if let ToolKind::Http(spec) = &tool.kind {
                routes.insert(tool.name.clone(), Route::new(&tool.name, tool.tier, spec, api, document.as_ref())?);
            }
        }
        let (client, idempotency_header) = (Client::new(setup, api, timeout)?, api.idempotency_header.clone());
        Ok(Self { client, idempotency_header, routes, contracts: Contracts::default(), turns: Turns::default() })
    }
}

#[async_trait]
impl Provider for Api {
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        let route = self.routes.get(&tool.name).ok_or_else(points_elsewhere)?;
        let contract = self.contracts.fixed(tool, || route.describe(self.idempotency_header.as_deref()))?;
        Ok((contract.clone(), Box::new(BoundTool { api: self, route, contract })))
    }

    /// An API takes no tombstone, and can't be asked about a key without being asked to write.
    async fn settle(&self, _: &Staged, tombstone: Failure) -> Result<Receipt> {
        Ok(Receipt::failed(outcome_unknown(&format!("the API never confirmed it, and then {}", tombstone.message))))
    }
}

struct BoundTool<'a> {
    api: &'a Api,
    route: &'a Route,
    contract: Arc<Contract>,
}

#[async_trait]
impl Backend for BoundTool<'_> {
    fn traits(&self) -> Traits {
        let effect = self.route.effect;
        Traits {
            patches_records: matches!(effect, Effect::Patch | Effect::Replace),
            patch_key: (effect == Effect::Patch).then_some("body"),
            has_own_defaults: true,
            is_opaque: effect == Effect::Unknown,
            ..Traits::default()
        }
    }

    fn server_defaults(&self, schema: &InputSchema, input: &Value) -> Map<String, Value> {
        let mut input = input.clone();
        if let Value::Object(parts) = &mut input {
            parts.entry("query").or_insert(Map::new().into());
        }
        let mut defaults = schema.missing_defaults(&input);
        // What a patch leaves out stays as it is.
        defaults.retain(|pointer, _| self.route.effect != Effect::Patch || !is_within(pointer, "/body"));
        defaults
    }

    async fn read(&self, agent: &Agent, input: &Value) -> Result<Value> {
        let reply = self.api.client.read(&self.route.request(input, &agent.requester, &[])?).await?;
        if reply.status.is_success() { Ok(reply.into_output()) } else { Err(reply.read_refusal()) }
    }

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        self.preview_by_reading(request).await
    }

    async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        let (staged, expected) = (&action.staged, action.expected_records());
        // What was created has no GET to ask.
        let Some(record) = expected.first().filter(|_| staged.versions().next().is_some()) else {
            return Ok(Vec::new());
        };
        let now = self.look(&staged.normalized_input, &staged.requester).await?;
        Ok(Vec::from_iter((record.version != Some(&now.version)).then(|| record.record_id.into())))
    }

    async fn write(&self, approved: Approved) -> Result<Receipt, RunError> {
        self.send_approved(&approved).await
    }

    fn inverse(&self, action: &StoredAction, _: &HashSet<&str>) -> Result<Value> {
        let diffs = action.staged.only_record().map(|record| &record.field_diff);
        let inverse = diffs.and_then(|diffs| self.route.inverse(&action.staged.normalized_input, diffs));
        inverse.ok_or_else(|| Code::NotUndoable.error("the API didn't show all that this write replaced"))
    }
}
