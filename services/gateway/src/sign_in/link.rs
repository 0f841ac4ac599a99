//! One-time links for `countersign dev`. Each is a file that holds a token, and using the link removes the file.

use std::path::Path;

use anyhow::Context;
use axum::extract::State;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use openidconnect::CsrfToken;
use serde::Deserialize;

use super::{Failed, failed};
use crate::Shared;
use crate::api::Query;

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
) -> Result<(CookieJar, Redirect), Failed> {
    let token = async {
        let folder = gateway.settings.links_dir.as_ref().context("only `countersign dev` has links")?;
        anyhow::ensure!(
            link.code.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
            "the code is malformed"
        );
        let file = folder.join(&link.code);
        let token = tokio::fs::read_to_string(&file).await?;
        // Of two requests at once, only one can remove it.
        tokio::fs::remove_file(&file).await?;
        Ok(token)
    };
    gateway.admit(jar, token.await.map_err(failed::<anyhow::Error>("link_used"))?, &link.next).await
}
