use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_types::{Code, Result};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use ring::error::Unspecified;
use ring::rand::{SystemRandom, generate};

use super::Tokens;

/// What a session's cookie holds. It never reaches the store.
#[derive(Clone)]
pub struct SessionKey([u8; 32]);

fn broken(_: Unspecified) -> countersign_types::Error {
    Code::Internal.error("a session can't be encrypted")
}

impl SessionKey {
    pub fn random() -> Result<Self> {
        Ok(Self(generate(&SystemRandom::new()).map_err(broken)?.expose()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        BASE64_URL_SAFE_NO_PAD.decode(text).ok()?.try_into().ok().map(Self)
    }

    pub fn to_cookie(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(self.0)
    }

    pub(super) fn id(&self) -> Vec<u8> {
        digest(&SHA256, &self.0).as_ref().into()
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.0).map(LessSafeKey::new).map_err(broken)
    }

    pub(super) fn seal(&self, tokens: &Tokens) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).map_err(broken)?.expose();
        let mut sealed = serde_json::json!(tokens).to_string().into_bytes();
        let cipher = self.cipher()?;
        cipher
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed)
            .map_err(broken)?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub(super) fn open(&self, mut sealed: Vec<u8>) -> Option<Tokens> {
        let (nonce, rest) = sealed.split_first_chunk_mut()?;
        let json = self.cipher().ok()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
        serde_json::from_slice(json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cookies_key_opens_a_session() {
        let (key, other) = (SessionKey::random().unwrap(), SessionKey::random().unwrap());
        let sealed = key.seal(&Tokens { person: "a token".into(), refresh: None }).unwrap();
        assert!(!String::from_utf8_lossy(&sealed).contains("a token"));
        assert_eq!(SessionKey::parse(&key.to_cookie()).unwrap().open(sealed.clone()).unwrap().person, "a token");
        assert!(other.open(sealed).is_none() && key.open(vec![1]).is_none());
    }
}
