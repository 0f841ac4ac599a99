//! What `dev` keeps in its folder. Whoever can read it can make a person's token.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use countersign_domain::config::{CallerKind, ClaimPaths, Issuer, IssuerKey};
use countersign_local::{free_port, is_free, secret, write_private};
use jsonwebtoken::{EncodingKey, Header};
use serde::{Deserialize, Serialize};
use serde_json::json;

const AUDIENCE: &str = "countersign";
const KINDS: [CallerKind; 3] = [CallerKind::Agent, CallerKind::Person, CallerKind::Worker];

/// The contents of `dev.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoints {
    pub http_url: String,
    pub grpc_url: String,
    pub database_url: String,
    pub nats_url: Option<String>,
}

/// What `init` leaves for `dev`, so that a URL needn't be given twice.
#[derive(Default, Serialize, Deserialize)]
pub struct Remembered {
    pub tenant: Option<String>,
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Identity {
    pub tenant: String,
    pub user: String,
    pub org: Option<String>,
    /// Makes it an agent's token.
    pub agent: Option<String>,
    pub features: Vec<String>,
    pub lifetime: Duration,
}

impl Identity {
    /// The developer, with every feature.
    pub fn owner(tenant: &str) -> Self {
        Self {
            tenant: tenant.into(),
            user: "you".into(),
            org: None,
            agent: None,
            features: vec!["*".into()],
            lifetime: Duration::from_secs(24 * 60 * 60),
        }
    }
}

pub struct StateDir(PathBuf);

fn issuer_name(kind: CallerKind) -> String {
    format!("countersign-dev-{kind}")
}

impl StateDir {
    pub fn at(path: &Path) -> Self {
        Self(path.into())
    }

    /// Creates the folder and its keys if need be.
    pub fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("can't create {}", path.display()))?;
        if fs::read_dir(path)?.next().is_none() {
            // Postgres's user may pass through, but nobody else may look.
            fs::set_permissions(path, Permissions::from_mode(0o711))?;
            fs::write(path.join(".gitignore"), "*\n")?;
        }
        let dir = Self(path.canonicalize()?);

        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir.links())?;
        for kind in KINDS {
            secret(&dir.secret_file(kind))?;
        }
        Ok(dir)
    }

    /// The file that is returned locks the folder against a second `dev`.
    pub fn occupy(path: &Path) -> Result<(Self, File)> {
        let dir = Self::create(path)?;
        let lock = File::create(dir.0.join("lock"))?;
        lock.try_lock().map_err(|_| anyhow!("another `countersign dev` is using {}", path.display()))?;
        dir.withdraw_endpoints();
        Ok((dir, lock))
    }

    /// Keeps the variables of an earlier `init`, whose configuration may still be in use.
    pub fn remember(&self, new: Remembered) -> Result<()> {
        let variables = self.remembered()?.variables.into_iter().chain(new.variables).collect();
        Ok(write_private(&self.0.join("init.json"), &serde_json::to_string_pretty(&Remembered { variables, ..new })?)?)
    }

    pub fn remembered(&self) -> Result<Remembered> {
        let path = self.0.join("init.json");
        if !path.exists() {
            return Ok(Remembered::default());
        }
        serde_json::from_str(&fs::read_to_string(&path)?).with_context(|| format!("can't read {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn links(&self) -> PathBuf {
        self.0.join("links")
    }

    fn secret_file(&self, kind: CallerKind) -> PathBuf {
        self.0.join(if kind == CallerKind::Person { "person.secret" } else { "agent.secret" })
    }

    fn secret(&self, kind: CallerKind) -> Result<String> {
        fs::read_to_string(self.secret_file(kind))
            .with_context(|| format!("{} has no keys; run `countersign dev` with this --dir first", self.0.display()))
    }

    /// Each with its secret, which it looks up by its own name.
    pub fn issuers(&self) -> Result<Vec<(Issuer, String)>> {
        let issuer = |kind| Issuer {
            kind,
            issuer: issuer_name(kind),
            audience: AUDIENCE.into(),
            clients: Vec::new(),
            key: IssuerKey::SecretEnv(issuer_name(kind)),
            claims: ClaimPaths::default(),
            tenant: None,
            agent: None,
            scopes: Vec::new(),
            features: None,
        };
        KINDS.into_iter().map(|kind| Ok((issuer(kind), self.secret(kind)?))).collect()
    }

    pub fn token(&self, identity: &Identity) -> Result<String> {
        self.token_of_kind(if identity.agent.is_some() { CallerKind::Agent } else { CallerKind::Person }, identity)
    }

    pub fn token_of_kind(&self, kind: CallerKind, identity: &Identity) -> Result<String> {
        let Identity { tenant, user, org, agent, features, lifetime } = identity;
        let expiry = jsonwebtoken::get_current_timestamp() + lifetime.as_secs();
        let claims = json!({
            "iss": issuer_name(kind), "aud": AUDIENCE, "exp": expiry,
            "sub": user, "tenant": tenant, "org": org, "agent": agent, "features": features,
        });
        Ok(jsonwebtoken::encode(
            &Header::default(),
            &claims,
            &EncodingKey::from_secret(self.secret(kind)?.as_bytes())?,
        )?)
    }

    /// A link that signs this person in to the inbox, once.
    pub fn link(&self, http_url: &str, identity: &Identity) -> Result<String> {
        Ok(format!("{http_url}{}", countersign_gateway::write_link(&self.links(), &self.token(identity)?)?))
    }

    /// The port that this server had last time, if it is free, so that its URL stays good across restarts.
    pub fn port_of(&self, server: &str) -> Result<u16> {
        let file = self.0.join(format!("{server}.port"));
        let last = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
        let port = last.filter(|&port| is_free(port)).map_or_else(free_port, Ok)?;
        fs::write(file, port.to_string())?;
        Ok(port)
    }

    /// `dev.json` comes last, since its being there says that all is ready.
    pub fn publish_endpoints(&self, endpoints: &Endpoints, variables: &[(String, String)]) -> Result<()> {
        let export = |(name, value): &(String, String)| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
        write_private(&self.0.join("env.sh"), &variables.iter().map(export).collect::<String>())?;
        Ok(write_private(&self.0.join("dev.json"), &serde_json::to_string_pretty(endpoints)?)?)
    }

    pub fn endpoints(&self) -> Result<Endpoints> {
        let text = fs::read_to_string(self.0.join("dev.json"))
            .with_context(|| format!("`countersign dev` is not running in {}", self.0.display()))?;
        Ok(serde_json::from_str(&text)?)
    }

    pub fn withdraw_endpoints(&self) {
        _ = fs::remove_file(self.0.join("dev.json"));
    }
}
