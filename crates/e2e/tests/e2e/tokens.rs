//! The kind of caller comes from the issuer entry, never from a claim.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use countersign_client::Client;
use countersign_e2e::*;
use countersign_types::Code;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

#[tokio::test]
async fn an_agent_cannot_pass_for_a_person() {
    let gate = Cluster::start().await;
    let id = gate.stage("update", set_price(1, 20)).await.id;
    let claiming_to_be_one = Who::agent().with("kind", "person").with("features", json!(["*"]));
    refused(gate.client(claiming_to_be_one).confirm(id).await, Code::Forbidden);
    let signed_with_the_agents_key = Who { secret: Who::agent().secret, ..Who::requester() };
    refused(gate.client(signed_with_the_agents_key).confirm(id).await, Code::Unauthenticated);

    let unsigned = [json!({"alg": "none"}), Who::requester().claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
        + ".";
    refused(gate.person().with_token(&unsigned).unwrap().confirm(id).await, Code::Unauthenticated);
    for (claim, value, code) in [
        ("exp", json!(1), Code::Unauthenticated),
        ("exp", Value::Null, Code::Unauthenticated),
        ("iss", json!("elsewhere"), Code::Unauthenticated),
        ("aud", json!("another service"), Code::Unauthenticated),
        ("sub", json!("a\0"), Code::Unauthenticated),
        ("tenant", Value::Null, Code::TenantScopeMissing),
        ("features", json!([]), Code::Forbidden),
    ] {
        refused(gate.client(Who::requester().with(claim, value)).confirm(id).await, code);
    }
    assert_eq!(gate.writes().await, [0; 0]);
}

struct Signer {
    id: &'static str,
    private: EncodingKey,
    public: Vec<u8>,
}

impl Signer {
    fn new(id: &'static str) -> Self {
        let document = Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
        let public = Ed25519KeyPair::from_pkcs8(document.as_ref()).unwrap().public_key().as_ref().to_vec();
        Self { id, private: EncodingKey::from_ed_der(document.as_ref()), public }
    }

    fn key_set(&self) -> Value {
        json!({"keys": [{"kty": "unheard of"}, {"kty": "OKP", "crv": "Ed25519", "kid": self.id, "x": BASE64_URL_SAFE_NO_PAD.encode(&self.public)}]})
    }

    fn pem(&self) -> String {
        // The fixed start of an Ed25519 SubjectPublicKeyInfo.
        format!(
            "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA{}\n-----END PUBLIC KEY-----",
            BASE64_STANDARD.encode(&self.public)
        )
    }

    fn client(&self, gate: &Cluster, who: &Who) -> Client {
        let header = Header { kid: Some(self.id.into()), ..Header::new(Algorithm::EdDSA) };
        gate.person().with_token(&jsonwebtoken::encode(&header, &who.claims, &self.private).unwrap()).unwrap()
    }
}

#[tokio::test]
async fn one_identity_provider_serves_both_kinds_and_rotates_its_keys() {
    let (old, new, fixed) = (Signer::new("old"), Signer::new("new"), Signer::new("fixed"));
    let published = Arc::new(Mutex::new(old.key_set()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, served) = (format!("http://{}/", listener.local_addr().unwrap()), published.clone());
    let keys = axum::routing::get(move || std::future::ready(axum::Json(served.lock().unwrap().clone())));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", keys)).into_future());

    let issuers = format!(
        "[issuers.sso]\nkind = 'person'\nissuer = 'sso'\naudience = 'people'\njwks_url = '{url}'\nclients = ['inbox']\n\
         claims = {{ tenant = '/company/id', features = 'scope' }}\n\
         [issuers.jobs]\nkind = 'agent'\nissuer = 'sso'\naudience = 'agents'\njwks_url = '{url}'\n\
         [issuers.fixed]\nkind = 'person'\nissuer = 'fixed'\naudience = 'people'\npublic_key = '''{}'''",
        fixed.pem()
    );
    let gate = Setup::default().toml(&issuers).start().await;
    let who = Who::requester()
        .with("iss", "sso")
        .with("azp", "inbox")
        .with("company", json!({"id": 7}))
        .with("scope", "a b.*");

    let identity = old.client(&gate, &who).who_am_i().await.unwrap();
    assert_eq!((identity.tenant_id, identity.features), ("7".into(), vec!["a".into(), "b.*".into()]));
    refused(old.client(&gate, &who.clone().with("azp", "runtime")).who_am_i().await, Code::Unauthenticated);
    let for_both = who.clone().with("aud", json!(["people", "agents"])).with("agent", "assistant");
    assert!(
        refused(old.client(&gate, &for_both).who_am_i().await, Code::Unauthenticated)
            .message
            .contains("more than one kind")
    );
    assert_eq!(
        fixed.client(&gate, &Who::requester().with("iss", "fixed")).who_am_i().await.unwrap().user_id,
        "requester"
    );

    refused(new.client(&gate, &who).who_am_i().await, Code::Unauthenticated);
    *published.lock().unwrap() = new.key_set();
    eventually("the new key is fetched", || async { new.client(&gate, &who).who_am_i().await.is_ok() }).await;
    refused(old.client(&gate, &who).who_am_i().await, Code::Unauthenticated);
}
