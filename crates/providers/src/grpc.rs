//! Tools that a domain module serves through `ToolProviderService`.

use std::sync::Arc;
use std::time::Duration;

use countersign_domain::action::{Staged, versions_of};
use countersign_domain::caller::Requester;
use countersign_domain::config::{Limits, Tool};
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
use crate::{Contract, PreviewRequest, RunError};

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

impl Module {
    pub fn new(name: &str, url: &str, secret: String, timeout: Duration, limits: &Limits) -> Result<Self> {
        let client =
            ToolProviderServiceClient::new(lazy_channel(url)?).max_decoding_message_size(limits.answer_bytes());
        Ok(Self { name: name.into(), client, secret, timeout, contracts: Contracts::default() })
    }

    pub async fn describe(&self, tool: &Tool) -> Result<Arc<Contract>> {
        let request = self.signed(&CallClaims::new(Method::Describe, &tool.name), v1::DescribeRequest {})?;
        self.contracts.of(tool, self.answer(self.client.clone().describe(request)).await?)
    }

    pub async fn read(&self, tool: &Tool, requester: &Requester, input: &Value) -> Result<Value> {
        let input_json = input.to_string();
        let mut claims = claims(Method::RunRead, &tool.name, requester);
        claims.digest = Some(content_digest(&input_json, &[]));
        let request = self.signed(&claims, v1::RunReadRequest { input_json })?;
        let response =
            self.in_time(self.client.clone().run_read(request)).await.map_err(|status| self.error(&status))?;
        Value::from_wire(response.output_json).map_err(|error| self.nonsense(error.message))
    }

    pub async fn preview(&self, tool: &Tool, request: &PreviewRequest<'_>) -> Result<Preview> {
        let input_json = request.input.to_string();
        let mut claims = claims(Method::Preview, &tool.name, request.requester);
        claims.digest = Some(content_digest(&input_json, &[]));
        let message = v1::PreviewRequest {
            input_json,
            bound_pointers: request.bound_pointers.to_vec(),
            follows_other_calls: request.follows_other_calls,
        };
        let preview: Preview = self.answer(self.client.clone().preview(self.signed(&claims, message)?)).await?;
        // Labels and ids are plain protobuf strings, which may hold a NUL. The round trip escapes them all.
        serde_json::from_value(parse_lossless(&json!(preview).to_string())?).map_err(|error| self.nonsense(error))
    }

    pub async fn versions(
        &self,
        tool: &Tool,
        requester: &Requester,
        record_ids: Vec<String>,
    ) -> Result<Vec<Option<String>>> {
        let message = v1::GetVersionsRequest { record_ids: record_ids.clone() };
        let request = self.signed(&claims(Method::GetVersions, &tool.name, requester), message)?;
        let versions = self
            .in_time(self.client.clone().get_versions(request))
            .await
            .map_err(|status| self.error(&status))?
            .versions;
        if !versions.iter().map(|record| &record.record_id).eq(&record_ids) {
            return Err(self.nonsense("GetVersions must answer for each record, in the order asked"));
        }
        Ok(versions.into_iter().map(|record| record.version).collect())
    }

    pub async fn execute(&self, tool: &Tool, approved: Approved) -> Result<Receipt, RunError> {
        let (input_json, records) = (approved.input().to_string(), versions_of(approved.records()).collect::<Vec<_>>());
        let mut claims = claims(Method::Execute, &tool.name, approved.requester());
        claims.approval =
            Some(CallApproval { action_id: approved.action_id(), approved_by: approved.approved_by().to_vec() });
        claims.digest = Some(content_digest(&input_json, &records));
        let mut request = self
            .signed(&claims, v1::ExecuteRequest { input_json, records: records.into_wire() })
            .map_err(RunError::Refused)?;
        if let Some(Ok(traceparent)) = approved.traceparent().map(str::parse) {
            request.metadata_mut().insert("traceparent", traceparent);
        }
        match self.in_time(self.client.clone().execute(request)).await {
            Ok(receipt) => self.receipt(receipt).map_err(RunError::Doubt),
            Err(status) => Err(match status.code() {
                tonic::Code::Unauthenticated | tonic::Code::PermissionDenied | tonic::Code::Unimplemented => {
                    RunError::Refused(self.error(&status))
                }
                _ => RunError::Doubt(self.error(&status)),
            }),
        }
    }

    pub async fn settle(&self, staged: &Staged, tombstone: Failure) -> Result<Receipt> {
        let mut claims = claims(Method::Settle, &staged.tool_name, &staged.requester);
        claims.approval = Some(CallApproval { action_id: staged.id, approved_by: Vec::new() });
        let request = self.signed(&claims, v1::SettleRequest { tombstone: tombstone.into_wire() })?;
        self.receipt(self.in_time(self.client.clone().settle(request)).await.map_err(|status| self.error(&status))?)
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

    async fn answer<P, T: Wire<P>>(&self, call: impl Future<Output = Result<Response<P>, Status>>) -> Result<T> {
        let message = self.in_time(call).await.map_err(|status| self.error(&status))?;
        T::from_wire(message).map_err(|error| self.nonsense(error.message))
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
