//! libpq's `sslmode` and its certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::UrlError;
use crate::keywords::Keywords;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, Clone)]
pub struct Tls {
    pub mode: Mode,
    /// Without it, a verifying mode trusts the system's roots.
    pub root: Option<PathBuf>,
    /// A certificate and its key.
    pub client: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn take(keywords: &mut Keywords, home: Option<&Path>) -> Result<Self, UrlError> {
        use Mode::*;
        let modes = [
            ("disable", Disable),
            ("allow", Allow),
            ("prefer", Prefer),
            ("require", Require),
            ("verify-ca", VerifyCa),
            ("verify-full", VerifyFull),
        ];
        let mode = keywords.choice("sslmode", &modes)?;
        let mut file = |keyword, usual: &str| {
            let usual = home.map(|home| home.join(".postgresql").join(usual)).filter(|file| file.exists());
            keywords.take(keyword).map(PathBuf::from).or(usual)
        };
        let client = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(_), None) => return Err(UrlError("sslcert needs sslkey; a root certificate is sslrootcert".into())),
            (certificate, key) => certificate.zip(key),
        };
        let root = file("sslrootcert", "root.crt");
        let is_system = root.as_deref() == Some(Path::new("system"));
        let mode = match mode {
            None | Some(VerifyFull) if is_system => VerifyFull,
            _ if is_system => return Err(UrlError("sslrootcert=system needs sslmode=verify-full".into())),
            Some(Require) if root.is_some() => VerifyCa,
            mode => mode.unwrap_or(Prefer),
        };
        Ok(Self { mode, root: root.filter(|_| !is_system), client })
    }

    /// Reads the files anew, so that a renewed certificate serves the next connection.
    pub fn config(&self) -> Result<ClientConfig, String> {
        let roots = match &self.root {
            _ if self.mode == Mode::Disable => None,
            Some(file) => Some(certificates("sslrootcert", file)?),
            None => (self.mode >= Mode::VerifyCa).then(|| rustls_native_certs::load_native_certs().certs),
        };
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds without cmake")]
        let provider = Arc::new(ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { roots, checks_name: self.mode == Mode::VerifyFull, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.client.as_ref().filter(|_| self.mode != Mode::Disable) {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("sslkey", key, error))?;
                let chain = certificates("sslcert", certificate)?;
                builder.with_client_auth_cert(chain, key).map_err(|error| unreadable("sslcert", certificate, error))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }
}

fn certificates(keyword: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| unreadable(keyword, file, error))
}

fn unreadable(keyword: &str, file: &Path, error: impl std::fmt::Display) -> String {
    format!("{keyword} {} can't be used: {error}", file.display())
}

/// rustls's own verifier always checks both the chain and the name, and libpq's modes ask for less.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // A self-signed certificate may be its own root.
        if !roots.contains(own) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
