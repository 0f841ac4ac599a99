//! One-time links for `countersign dev`. Each is a file that holds a token, and using the link removes the file.

use std::path::Path;

use anyhow::Context;
use axum::extract::State;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use oauth2::CsrfToken;
use serde::Deserialize;

use super::{Failed, failed};
use crate::api::Query;
use crate::session::{SessionKey, Tokens};
use crate::{Gateway, Shared};

/// Stores a person's token, and returns the path and query of the link that redeems it.
pub fn write_link(links_dir: &Path, token: &str) -> std::io::Result<String> {
    let code = CsrfToken::new_random().into_secret();
    std::fs::create_dir_all(links_dir)?;
    std::fs::write(links_dir.join(&code), token)?;
    Ok(format!("/auth/link?code={code}"))
}

#[derive(Deserialize)]
pub struct Link {
    code: String,
    #[serde(default)]
    next: String,
}

pub(super) async fn redeem(
    State(gateway): State<Shared>,
    jar: CookieJar,
    Query(link): Query<Link>,
) -> (CookieJar, Redirect) {
    gateway.conclude(jar, &link.next, gateway.admit_by_link(&link.code).await).await
}

impl Gateway {
    /// The link is used up last, so that it outlasts a service that is down.
    async fn admit_by_link(&self, code: &str) -> Result<SessionKey, Failed> {
        let is_plain = code.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let folder = self.settings.links_dir.as_ref().filter(|_| is_plain);
        let file = folder.context("this is no link of `countersign dev`").map_err(failed("link_used"))?.join(code);
        let person = tokio::fs::read_to_string(&file).await.map_err(failed("link_used"))?;
        let key = self.admit(&Tokens { person, refresh: None }).await?;
        // Of two requests at once, only one can remove it. Nobody learns the other's key.
        tokio::fs::remove_file(&file).await.map_err(failed("link_used"))?;
        Ok(key)
    }
}
