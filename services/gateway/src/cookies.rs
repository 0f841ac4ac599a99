//! The gateway's cookies, and when a request may go by one.

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use countersign_types::{Code, Result};

use crate::Gateway;
use crate::session::Credentials;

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

    pub fn read_cookie(&self, jar: &CookieJar, name: &str) -> Option<String> {
        jar.get(&self.cookie_name(name)).map(|cookie| cookie.value().to_owned())
    }

    /// A browser sends cookies with any site's requests, but tells the truth about which site it is.
    pub fn require_own_origin(&self, headers: &HeaderMap) -> Result<()> {
        let own = self.settings.public_url.origin().ascii_serialization();
        if headers.get(header::ORIGIN).is_some_and(|origin| *origin == own) {
            return Ok(());
        }
        Err(Code::Forbidden.error(format_args!("a request that is signed in by cookie must come from {own}")))
    }

    /// The bearer token, or else the session.
    pub fn credentials(&self, request: &Parts) -> Result<Credentials> {
        if !request.headers.contains_key(header::AUTHORIZATION)
            && let Some(value) = self.read_cookie(&CookieJar::from_headers(&request.headers), SESSION)
        {
            if !request.method.is_safe() {
                self.require_own_origin(&request.headers)?;
            }
            return Ok(Credentials::of_cookie(value));
        }
        let metadata = tonic::metadata::MetadataMap::from_headers(request.headers.clone());
        countersign_proto::bearer_token(&metadata).map(|token| Credentials::Token(token.into()))
    }
}
