//! What the gateway can't do itself, having no database: keep sessions, and take a decision from Slack.

use std::time::Duration;

use countersign_proto::internal::gateway_service_server::GatewayService;
use countersign_proto::{internal, to_status};
use countersign_service::Answer;
use tonic::{Request, Response};

use crate::Execution;

pub const LARGEST_REQUEST: usize = 256 << 10;
const LONGEST_SESSION: Duration = Duration::from_hours(7 * 24);
/// How long before its token expires a session is renewed.
const RENEWAL_LEAD: Duration = Duration::from_secs(60);
/// Longer than the gateway waits for a provider.
const TIME_TO_RENEW: Duration = Duration::from_secs(25);

#[tonic::async_trait]
impl GatewayService for Execution {
    async fn save_session(
        &self,
        request: Request<internal::SaveSessionRequest>,
    ) -> Answer<internal::SaveSessionResponse> {
        self.gate
            .answer(request, |caller, request| async move {
                caller.person()?;
                let of_token = Duration::from_secs(request.token_seconds.into());
                let renew_in = request.is_renewable.then(|| of_token - RENEWAL_LEAD.min(of_token / 2));
                let lifetime = if request.is_renewable { LONGEST_SESSION } else { of_token.min(LONGEST_SESSION) };
                self.gate
                    .store
                    .save_session(&request.id, &request.sealed, renew_in, lifetime, request.is_renewal)
                    .await?;
                Ok(internal::SaveSessionResponse {})
            })
            .await
    }

    async fn open_session(
        &self,
        request: Request<internal::OpenSessionRequest>,
    ) -> Answer<internal::OpenSessionResponse> {
        let session = self.gate.store.open_session(&request.get_ref().id, TIME_TO_RENEW).await.map_err(to_status)?;
        let should_renew = session.as_ref().is_some_and(|session| session.should_renew);
        Ok(Response::new(internal::OpenSessionResponse { sealed: session.map(|session| session.sealed), should_renew }))
    }

    async fn end_session(&self, request: Request<internal::EndSessionRequest>) -> Answer<internal::EndSessionResponse> {
        self.gate.store.end_session(&request.get_ref().id).await.map_err(to_status)?;
        Ok(Response::new(internal::EndSessionResponse {}))
    }

    async fn decide_from_slack(
        &self,
        request: Request<internal::DecideFromSlackRequest>,
    ) -> Answer<internal::DecideFromSlackResponse> {
        self.take_click(request.get_ref()).await.map(Response::new).map_err(to_status)
    }
}
