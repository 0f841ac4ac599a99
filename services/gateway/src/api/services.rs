//! The services, as a request's caller.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use countersign_client::Client;
use countersign_service::{charge_to, claimed_tenant};
use countersign_types::{Code, Result};

use super::error::{ApiError, ApiResult};
use crate::Shared;
use crate::session::Credentials;

/// Says whom a page shows, in the form of a query: `tenantId=…&userId=…&organizationId=…`.
pub const PERSON_HEADER: &str = "countersign-person";

#[derive(Clone)]
pub struct Services {
    pub prepare: Client,
    pub execution: Client,
    gateway: Shared,
    credentials: Credentials,
}

impl Services {
    /// For an answer that goes on for long, in which a session may be renewed or ended.
    pub async fn renewed(self) -> Result<Self> {
        let token = self.gateway.token(&self.credentials).await?;
        self.with_token(&token)
    }

    fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self { prepare: self.prepare.with_token(token)?, execution: self.execution.with_token(token)?, ..self })
    }

    /// Tabs share a cookie, so someone else may have signed in since a page was drawn.
    async fn check_person(&self, shown: &[u8]) -> Result<()> {
        let person = self.execution.who_am_i().await?;
        let named = |key: &str| {
            let value = url::form_urlencoded::parse(shown).find(|(name, value)| name == key && !value.is_empty());
            value.map(|(_, value)| value.into_owned())
        };
        if ["tenantId", "userId", "organizationId"].map(named)
            == [Some(person.tenant_id), Some(person.user_id), person.organization_id]
        {
            return Ok(());
        }
        Err(Code::PersonChanged.error("someone else has signed in since this page was loaded, so nothing was done"))
    }
}

impl FromRequestParts<Shared> for Services {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gateway: &Shared) -> ApiResult<Self> {
        let traceparent = request.headers.get("traceparent").and_then(|value| value.to_str().ok());
        let traced = |client: &Client| traceparent.into_iter().fold(client.clone(), Client::with_traceparent);
        let (prepare, execution, credentials) =
            (traced(&gateway.prepare), traced(&gateway.execution), gateway.credentials(request)?);
        let token = gateway.token(&credentials).await?;
        // A tenant's shares of several services add up to more than the gateway has. A token that names another
        // tenant is refused by the service, so no caller gets work done on another's share.
        if let Some(tenant_id) = claimed_tenant(&gateway.config.issuers, &token) {
            charge_to(&tenant_id)?;
        }
        let services = Self { prepare, execution, gateway: gateway.clone(), credentials }.with_token(&token)?;
        if let Some(shown) = request.headers.get(PERSON_HEADER) {
            services.check_person(shown.as_bytes()).await?;
        }
        Ok(services)
    }
}
