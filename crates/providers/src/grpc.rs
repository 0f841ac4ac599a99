//! Tools that a domain module serves through `ToolProviderService`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use countersign_domain::action::{Staged, StoredAction, versions_of};
use countersign_domain::caller::{Agent, Requester};
use countersign_domain::config::{MIN_SECRET_BYTES, Problem, Tool};
use countersign_proto::v1::tool_provider_service_client::ToolProviderServiceClient;
use countersign_proto::{
    CallApproval, CallClaims, CallRequester, Method, Wire, content_digest, from_status, lazy_channel, v1,
};
use countersign_store::Approved;
use countersign_types::json::parse_lossless;
use countersign_types::{Code, Error, Failure, Preview, Receipt, Result};
use serde_json::{Value, json};
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use crate::contract::Contracts;
use crate::provider::{Backend, Provider};
use crate::{Contract, PreviewRequest, Previewed, RunError, Setup};

pub struct Module {
    name: String,
    client: ToolProviderServiceClient<Channel>,
    secret: String,
    timeout: Duration,
    contracts: Contracts,
}

fn claims(method: Method, tool: &str, requester: &Requester) -> CallClaims {
    let Requester { tenant_id, organization_id, user_id, agent_id } = requester.clone();
    let mut claims = CallClaims::new(method, tool);
    claims.requester = Some(CallRequester { tenant_id, organization_id, user_id, agent_id });
    claims
}

struct ModuleTool<'a> {
    module: &'a Module,
    name: &'a str,
}

impl Module {
    async fn describe<'a>(
        &'a self,
        tool: &'a Tool,
        claims: CallClaims,
    ) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        let request = self.signed(&claims, v1::DescribeRequest {})?;
        let mut described = self.message(self.client.clone().describe(request)).await?;
        if !tool.writes() {
            described.set_intent(v1::IntentKind::Update);
        }
        let described = Wire::from_wire(described).map_err(|error| self.nonsense(error.message))?;
        let contract = self.contracts.of(tool, described)?;
        Ok((contract, Box::new(ModuleTool { module: self, name: &tool.name })))
    }
}

#[async_trait]
impl Provider for Module {
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        self.describe(tool, CallClaims::new(Method::Describe, &tool.name)).await
    }

    async fn open_for<'a>(
        &'a self,
        tool: &'a Tool,
        requester: &Requester,
    ) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        self.describe(tool, claims(Method::Describe, &tool.name, requester)).await
    }

    async fn settle(&self, staged: &Staged, tombstone: Failure) -> Result<Receipt> {
        let mut claims = claims(Method::Settle, &staged.tool_name, &staged.requester);
        claims.approval = Some(CallApproval { action_id: staged.id.0, approved_by: Vec::new() });
        let request = self.signed(&claims, v1::SettleRequest { tombstone: tombstone.into_wire() })?;
        self.receipt(self.message(self.client.clone().settle(request)).await?)
    }
}

#[async_trait]
impl Backend for ModuleTool<'_> {
    async fn read(&self, agent: &Agent, input: &Value) -> Result<Value> {
        let (module, input_json) = (self.module, input.to_string());
        let mut claims = claims(Method::RunRead, self.name, &agent.requester);
        claims.digest = Some(content_digest(&input_json, &[]));
        let request = module.signed(&claims, v1::RunReadRequest { input_json })?;
        let response = module.message(module.client.clone().run_read(request)).await?;
        Value::from_wire(response.output_json).map_err(|error| module.nonsense(error.message))
    }

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        let (module, input_json) = (self.module, request.input.to_string());
        let mut claims = claims(Method::Preview, self.name, request.requester);
        claims.digest = Some(content_digest(&input_json, &[]));
        let message = v1::PreviewRequest {
            input_json,
            bound_pointers: request.bound_pointers.to_vec(),
            follows_other_calls: request.follows_other_calls,
        };
        let preview: Preview = module.answer(module.client.clone().preview(module.signed(&claims, message)?)).await?;
        // Labels and ids are plain protobuf strings, which may hold a NUL. The round trip escapes them all.
        let escaped = serde_json::from_value::<Preview>(parse_lossless(&json!(preview).to_string())?);
        escaped.map(Into::into).map_err(|error| module.nonsense(error))
    }

    async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        let (module, expected) = (self.module, action.expected_records());
        if expected.is_empty() {
            return Ok(Vec::new());
        }
        let record_ids: Vec<_> = expected.iter().map(|record| record.record_id.to_owned()).collect();
        let message = v1::GetVersionsRequest { record_ids: record_ids.clone() };
        let request = module.signed(&claims(Method::GetVersions, self.name, &action.staged.requester), message)?;
        let versions = module.message(module.client.clone().get_versions(request)).await?.versions;
        if !versions.iter().map(|record| &record.record_id).eq(&record_ids) {
            return Err(module.nonsense("GetVersions must answer for each record, in the order asked"));
        }
        let changed = versions.into_iter().zip(expected).filter(|(now, then)| now.version.as_deref() != then.version);
        Ok(changed.map(|(now, _)| now.record_id).collect())
    }

    async fn write(&self, approved: Approved) -> Result<Receipt, RunError> {
        let (module, input_json) = (self.module, approved.input().to_string());
        let records: Vec<_> = versions_of(approved.records()).collect();
        let mut claims = claims(Method::Execute, self.name, approved.requester());
        claims.approval =
            Some(CallApproval { action_id: approved.action_id().0, approved_by: approved.approved_by().to_vec() });
        claims.digest = Some(content_digest(&input_json, &records));
        let mut request = module
            .signed(&claims, v1::ExecuteRequest { input_json, records: records.into_wire() })
            .map_err(RunError::Refused)?;
        if let Some(Ok(traceparent)) = approved.traceparent().map(str::parse) {
            request.metadata_mut().insert("traceparent", traceparent);
        }
        match module.in_time(module.client.clone().execute(request)).await {
            Ok(receipt) => module.receipt(receipt).map_err(RunError::Doubt),
            Err(status) => Err(match status.code() {
                tonic::Code::Unauthenticated | tonic::Code::PermissionDenied | tonic::Code::Unimplemented => {
                    RunError::Refused(module.error(&status))
                }
                _ => RunError::Doubt(module.error(&status)),
            }),
        }
    }
}

impl Module {
    pub fn new(setup: &Setup<'_>, url_env: &str, secret: String, timeout: Duration) -> Result<Self, Problem> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err(setup.problem("secret_env", "the secret is too short", "make one with: openssl rand -hex 32"));
        }
        let channel = lazy_channel(&setup.required("url_env", url_env)?)
            .map_err(|error| setup.problem("url_env", error.message, "write it as http://host:port"))?;
        let client =
            ToolProviderServiceClient::new(channel).max_decoding_message_size(setup.config.limits.answer_bytes());
        Ok(Self { name: setup.name.into(), client, secret, timeout, contracts: Contracts::default() })
    }

    /// A write that happened stays known to have happened, even if its output or an event is not the JSON that it should be.
    fn receipt(&self, mut receipt: v1::Receipt) -> Result<Receipt> {
        if Value::from_wire(receipt.output_json.clone()).is_err() {
            receipt.output_json = json!(receipt.output_json).to_string();
        }
        for event in &mut receipt.events {
            if serde_json::Map::from_wire(event.payload_json.clone()).is_err() {
                event.payload_json = json!({"payload": event.payload_json}).to_string();
            }
        }
        Receipt::from_wire(receipt).map_err(|error| self.nonsense(error.message))
    }

    fn signed<T>(&self, claims: &CallClaims, message: T) -> Result<Request<T>> {
        let header =
            format!("Bearer {}", claims.sign(&self.secret)?).parse().map_err(|error| Code::Internal.error(error))?;
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", header);
        Ok(request)
    }

    async fn in_time<P>(&self, call: impl Future<Output = Result<Response<P>, Status>>) -> Result<P, Status> {
        let late = |_| Status::deadline_exceeded(format!("no answer within {} s", self.timeout.as_secs()));
        tokio::time::timeout(self.timeout, call).await.map_err(late)?.map(Response::into_inner)
    }

    async fn message<P>(&self, call: impl Future<Output = Result<Response<P>, Status>>) -> Result<P> {
        self.in_time(call).await.map_err(|status| self.error(&status))
    }

    async fn answer<P, T: Wire<P>>(&self, call: impl Future<Output = Result<Response<P>, Status>>) -> Result<T> {
        T::from_wire(self.message(call).await?).map_err(|error| self.nonsense(error.message))
    }

    /// A module may refuse a call for what is in it. It may not speak for the gate, on tokens or on an action's state.
    fn error(&self, status: &Status) -> Error {
        use Code::*;
        let error = from_status(status);
        match error.code {
            InvalidInput | RecordNotFound | NoChange | HasDependents | ConstraintViolation | OverCap
            | LimitExceeded | Forbidden => error,
            InvalidRequest => InvalidInput.error(error.message),
            Unavailable | ProviderUnavailable => {
                ProviderUnavailable.error(format_args!("module {:?} is unavailable: {}", self.name, error.message))
            }
            _ => ProviderError.error(format_args!("module {:?} failed: {}", self.name, error.message)),
        }
    }

    fn nonsense(&self, problem: impl std::fmt::Display) -> Error {
        Code::ProviderError.error(format_args!("module {:?} gave an answer that can't be used: {problem}", self.name))
    }
}
