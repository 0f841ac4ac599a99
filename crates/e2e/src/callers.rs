//! Tokens, clients and the requests that most tests send.

use countersign_client::Client;
use countersign_types::{Action, BatchCall, JsonText, PrepareRequest, WriteGate};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::Cluster;

pub const AGENT_SECRET: &str = "a secret that only the agents' issuer has";
pub const PERSON_SECRET: &str = "a secret that only the people's issuer has";

/// A token's claims.
#[derive(Clone)]
pub struct Who {
    pub claims: Value,
    pub secret: &'static str,
}

impl Who {
    /// The assistant, acting for the requester.
    pub fn agent() -> Self {
        Self { secret: AGENT_SECRET, ..Self::requester() }.with("aud", "agents").with("agent", "assistant")
    }

    /// The assistant's worker, in every tenant.
    pub fn worker() -> Self {
        Self::agent().with("aud", "workers").with("sub", Value::Null).with("tenant", "*")
    }

    pub fn requester() -> Self {
        Self::person("requester", &["ai_assistant.view"])
    }

    pub fn person(user: &str, features: &[&str]) -> Self {
        let exp = jsonwebtoken::get_current_timestamp() + 3600;
        Self {
            claims: json!({"iss": "test", "aud": "people", "exp": exp, "sub": user, "tenant": "acme", "features": features}),
            secret: PERSON_SECRET,
        }
    }

    pub fn with(mut self, claim: &str, value: impl Into<Value>) -> Self {
        self.claims[claim] = value.into();
        self
    }

    pub fn token(&self) -> String {
        jsonwebtoken::encode(
            &Header::default(),
            &self.claims,
            &EncodingKey::from_secret(self.secret.as_bytes()).unwrap(),
        )
        .unwrap()
    }
}

pub fn request(tool: &str, input: impl Into<JsonText>) -> PrepareRequest {
    PrepareRequest::new(tool, input, WriteGate::PerWrite)
}

/// A product's trigger refuses it, at the write.
pub const UNLUCKY: i64 = 666;

pub fn set_price(id: i64, price: i64) -> Value {
    json!({"id": id, "patch": {"price": price}})
}

/// A batch's call that sets a product's price to 20.
pub fn call(call_id: &str, product: i64) -> BatchCall {
    BatchCall::new(call_id, "update", set_price(product, 20))
}

impl Cluster {
    pub fn client(&self, who: Who) -> Client {
        Client::new(&self.gateway.url, &who.token()).unwrap()
    }

    pub fn agent(&self) -> Client {
        self.client(Who::agent())
    }

    pub fn person(&self) -> Client {
        self.client(Who::requester())
    }

    /// The requester, at each execution replica directly.
    pub fn replicas(&self) -> [Client; 2] {
        self.execution.each_ref().map(|node| Client::new(&node.url, &Who::requester().token()).unwrap())
    }

    pub async fn stage(&self, tool: &str, input: Value) -> Action {
        self.agent().prepare(request(tool, input)).await.unwrap().pending_action
    }

    /// Stages and confirms.
    pub async fn run(&self, tool: &str, input: Value) -> Action {
        let patient = countersign_client::Confirm { record_ids: None, wait: Some(std::time::Duration::from_secs(60)) };
        self.person().confirm_with(self.stage(tool, input).await.id, patient).await.unwrap().pending_action
    }

    /// `route` is a method and a path, such as `GET /api/ai/me`.
    pub fn http(&self, route: &str) -> reqwest::RequestBuilder {
        #[allow(deprecated, reason = "the product uses ring too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (method, path) = route.split_once(' ').unwrap();
        // Plain HTTP on loopback needs no roots, and loading them is slow.
        let client = reqwest::Client::builder()
            .tls_certs_only([])
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        client.request(method.parse().unwrap(), format!("{}{path}", self.gateway.url))
    }

    /// The status and the JSON body.
    pub async fn api(&self, who: &Who, route: &str, body: impl ToString) -> (u16, Value) {
        let response = self.http(route).bearer_auth(who.token()).body(body.to_string()).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    }
}
