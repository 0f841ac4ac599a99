//! The gRPC face of a [`Module`].

use std::collections::HashMap;
use std::sync::Arc;

use countersign_proto::v1::tool_provider_service_server::ToolProviderService;
use countersign_proto::{CallClaims, Method, Wire, bearer_token, content_digest, to_status, v1};
use countersign_receipts as receipts;
use countersign_types::{Code, RecordVersion, ToolDescription};
use tonic::{Request, Response, Status};
use uuid::Uuid;

use super::execute::BEGIN_WRITE;
use super::{Call, Module, ToolError};

const BEGIN_READ: &str = "BEGIN READ ONLY";

type Answer<T> = Result<Response<T>, Status>;

fn status(error: impl Into<ToolError>) -> Status {
    to_status(match error.into() {
        ToolError::Refused(error) => error,
        ToolError::Database(error) if receipts::is_transient(&error) => Code::ProviderUnavailable.error(error),
        ToolError::Database(error) => Code::ProviderError.error(error),
    })
}

fn named<'a, T: ?Sized>(tools: &'a HashMap<String, Arc<T>>, name: &str) -> Result<&'a T, Status> {
    tools
        .get(name)
        .map(Arc::as_ref)
        .ok_or_else(|| Status::unimplemented(format!("this module has no tool {name:?} of that kind")))
}

fn action_id(call: &Call) -> Result<Uuid, Status> {
    call.approval
        .as_ref()
        .map(|approval| approval.action_id)
        .ok_or_else(|| Status::permission_denied("the call carries no approval"))
}

impl Module {
    /// The tool that the gate signed for, and who is asking.
    fn verify<T>(
        &self,
        request: &Request<T>,
        method: Method,
        digest: Option<String>,
    ) -> Result<(String, Call), Status> {
        let token = bearer_token(request.metadata()).map_err(to_status)?;
        let verify = |secret: &str| CallClaims::verify(token, secret, method, digest.as_deref());
        let claims = match self.read_secret.as_deref().filter(|_| !method.writes()) {
            Some(read_secret) => verify(read_secret).or_else(|_| verify(&self.secret)),
            None => verify(&self.secret),
        };
        let CallClaims { tool, requester, approval, .. } = claims.map_err(to_status)?;
        Ok((tool, Call { requester: requester.unwrap_or_default(), approval, ..Call::default() }))
    }
}

#[tonic::async_trait]
impl ToolProviderService for Module {
    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Answer<v1::DescribeResponse> {
        let (name, call) = self.verify(&request, Method::Describe, None)?;
        let call = Some(&call).filter(|call| !call.requester.tenant_id.is_empty());
        let description = match self.writes.get(&name) {
            Some(tool) => {
                ToolDescription { keeps_receipts: self.keeps_receipts, ..tool.describe(call).await.map_err(status)? }
            }
            None => named(&self.reads, &name)?.describe(call).await.map_err(status)?,
        };
        Ok(Response::new(description.into_wire()))
    }

    async fn run_read(&self, request: Request<v1::RunReadRequest>) -> Answer<v1::RunReadResponse> {
        let input_json = &request.get_ref().input_json;
        let (name, call) = self.verify(&request, Method::RunRead, Some(content_digest(input_json, &[])))?;
        let mut transaction = self.pool.begin_with(BEGIN_READ).await.map_err(status)?;
        let output = named(&self.reads, &name)?.read(&mut transaction, &call, input_json).await.map_err(status)?;
        Ok(Response::new(v1::RunReadResponse { output_json: output.into_wire() }))
    }

    async fn preview(&self, request: Request<v1::PreviewRequest>) -> Answer<v1::PreviewResponse> {
        let (name, call) =
            self.verify(&request, Method::Preview, Some(content_digest(&request.get_ref().input_json, &[])))?;
        let v1::PreviewRequest { input_json, bound_pointers, follows_other_calls } = request.into_inner();
        let call = Call { bound_pointers, follows_other_calls, ..call };
        let mut transaction = self.pool.begin_with(BEGIN_READ).await.map_err(status)?;
        let preview =
            named(&self.writes, &name)?.preview(&mut transaction, &call, &input_json).await.map_err(status)?;
        Ok(Response::new(preview.into_wire()))
    }

    async fn get_versions(&self, request: Request<v1::GetVersionsRequest>) -> Answer<v1::GetVersionsResponse> {
        let (name, call) = self.verify(&request, Method::GetVersions, None)?;
        let tool = named(&self.writes, &name)?;
        let mut versions = Vec::new();
        for record_id in request.into_inner().record_ids {
            // The tool locks what it reads. A transaction for each record lets go at once, and is never committed.
            let mut transaction = self.pool.begin().await.map_err(status)?;
            let version = tool.version(&mut transaction, &call, &record_id).await.map_err(status)?;
            transaction.rollback().await.map_err(status)?;
            versions.push(v1::RecordVersion { record_id, version });
        }
        Ok(Response::new(v1::GetVersionsResponse { versions }))
    }

    async fn execute(&self, request: Request<v1::ExecuteRequest>) -> Answer<v1::Receipt> {
        let v1::ExecuteRequest { input_json, records } = request.get_ref();
        let records = Vec::<RecordVersion>::from_wire(records.clone()).map_err(to_status)?;
        let (name, call) = self.verify(&request, Method::Execute, Some(content_digest(input_json, &records)))?;
        let action_id = action_id(&call)?;
        let receipt =
            self.run(named(&self.writes, &name)?, call, action_id, input_json, records).await.map_err(status)?;
        Ok(Response::new(receipt.into_wire()))
    }

    async fn settle(&self, request: Request<v1::SettleRequest>) -> Answer<v1::Receipt> {
        let (_, call) = self.verify(&request, Method::Settle, None)?;
        if !self.keeps_receipts {
            return Err(Status::unimplemented("this module keeps no receipts"));
        }
        let tombstone = Wire::from_wire(request.into_inner().tombstone).map_err(to_status)?;
        let mut transaction = self.pool.begin_with(BEGIN_WRITE).await.map_err(status)?;
        let receipt = receipts::settle(&mut transaction, action_id(&call)?, tombstone).await.map_err(status)?;
        transaction.commit().await.map_err(status)?;
        Ok(Response::new(receipt.into_wire()))
    }
}
