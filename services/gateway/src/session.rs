//! The inbox's session: a cookie that holds the person's own token, so that any replica can serve it.

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use countersign_types::{Code, Result};

use crate::Gateway;

pub const SESSION: &str = "countersign_session";

impl Gateway {
    fn is_https(&self) -> bool {
        self.settings.public_url.scheme() == "https"
    }

    /// The prefix keeps a sibling subdomain from planting a cookie of the same name.
    fn cookie_name(&self, name: &str) -> String {
        if self.is_https() { format!("__Host-{name}") } else { name.to_owned() }
    }

    /// Lax, so that an approval link in a chat or a mail opens signed in.
    pub fn cookie(&self, name: &str, value: String) -> Cookie<'static> {
        Cookie::build((self.cookie_name(name), value))
            .path("/")
            .http_only(true)
            .secure(self.is_https())
            .same_site(SameSite::Lax)
            .build()
    }

    pub fn read_cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        CookieJar::from_headers(headers).get(&self.cookie_name(name)).map(|cookie| cookie.value().to_owned())
    }

    /// A browser sends cookies with any site's requests, but tells the truth about which site it is.
    pub fn require_own_origin(&self, headers: &HeaderMap) -> Result<()> {
        let own = self.settings.public_url.origin().ascii_serialization();
        if headers.get(header::ORIGIN).is_some_and(|origin| *origin == own) {
            return Ok(());
        }
        Err(Code::Forbidden.error(format_args!("a request that is signed in by cookie must come from {own}")))
    }

    /// The bearer token, or else the session's.
    pub fn token(&self, request: &Parts) -> Result<String> {
        if !request.headers.contains_key(header::AUTHORIZATION)
            && let Some(token) = self.read_cookie(&request.headers, SESSION)
        {
            if !request.method.is_safe() {
                self.require_own_origin(&request.headers)?;
            }
            return Ok(token);
        }
        countersign_proto::bearer_token(&tonic::metadata::MetadataMap::from_headers(request.headers.clone()))
            .map(str::to_owned)
    }
}
