use countersign_domain::caller::{Requester, VIEW};
use countersign_domain::ids::{ActionId, parse_id};
use countersign_proto::v1::prepare_service_server::PrepareService;
use countersign_proto::{Wire, v1};
use countersign_service::Answer;
use countersign_types::{BatchRequest, JsonText, PrepareRequest, Result};
use tonic::Request;

use crate::Prepare;
use crate::submission::Submission;

impl Prepare {
    async fn answer_single<M>(
        &self,
        request: Request<M>,
        read: fn(M) -> Result<PrepareRequest>,
    ) -> Answer<v1::Prepared> {
        self.gate
            .answer(request, |caller, request| async {
                let submission = Submission::single(caller.agent()?, read(request)?)?;
                Ok(self.prepare(&submission).await?.into_wire())
            })
            .await
    }

    async fn answer_batch<M>(
        &self,
        request: Request<M>,
        read: fn(M) -> Result<BatchRequest>,
    ) -> Answer<v1::PreparedBatch> {
        self.gate
            .answer(request, |caller, request| async {
                let submission = Submission::batch(caller.agent()?, read(request)?, &self.gate.config.limits)?;
                Ok(self.prepare_batch(&submission).await?.into_wire())
            })
            .await
    }
}

#[tonic::async_trait]
impl PrepareService for Prepare {
    async fn list_tools(&self, request: Request<v1::ListToolsRequest>) -> Answer<v1::ListToolsResponse> {
        self.gate
            .answer(request, |caller, _| async {
                Ok(v1::ListToolsResponse { tools: self.list_tools(&caller.agent()?).await?.into_wire() })
            })
            .await
    }

    async fn get_requester(&self, request: Request<v1::GetRequesterRequest>) -> Answer<v1::Requester> {
        self.gate
            .answer(request, |caller, _| async {
                let Requester { tenant_id, organization_id, user_id, agent_id } = caller.agent()?.requester;
                Ok(v1::Requester { tenant_id, organization_id, user_id, agent_id })
            })
            .await
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Answer<v1::ReadResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                let output = self.read(&caller.agent()?, &request.tool_name, &JsonText(request.input_json)).await?;
                Ok(v1::ReadResponse { output_json: output.into_wire() })
            })
            .await
    }

    async fn prepare(&self, request: Request<v1::PrepareRequest>) -> Answer<v1::Prepared> {
        self.answer_single(request, Wire::from_wire).await
    }

    async fn prepare_with_metadata(&self, request: Request<v1::PrepareWithMetadataRequest>) -> Answer<v1::Prepared> {
        self.answer_single(request, TryFrom::try_from).await
    }

    async fn prepare_batch(&self, request: Request<v1::PrepareBatchRequest>) -> Answer<v1::PreparedBatch> {
        self.answer_batch(request, Wire::from_wire).await
    }

    async fn prepare_batch_with_metadata(
        &self,
        request: Request<v1::PrepareBatchWithMetadataRequest>,
    ) -> Answer<v1::PreparedBatch> {
        self.answer_batch(request, TryFrom::try_from).await
    }

    async fn revise(&self, request: Request<v1::ReviseRequest>) -> Answer<v1::Prepared> {
        self.gate
            .answer(request, |caller, request| async move {
                let person = caller.person_with(VIEW)?;
                Ok(self
                    .revise(person, ActionId(parse_id(&request.action_id)?), JsonText(request.input_json))
                    .await?
                    .into_wire())
            })
            .await
    }

    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Answer<v1::Prepared> {
        self.gate
            .answer(request, |caller, request| async move {
                Ok(self.refresh(caller.person_with(VIEW)?, ActionId(parse_id(&request.action_id)?)).await?.into_wire())
            })
            .await
    }

    async fn undo(&self, request: Request<v1::UndoRequest>) -> Answer<v1::Prepared> {
        self.gate
            .answer(request, |caller, request| async move {
                Ok(self.undo(caller.person_with(VIEW)?, ActionId(parse_id(&request.action_id)?)).await?.into_wire())
            })
            .await
    }
}
