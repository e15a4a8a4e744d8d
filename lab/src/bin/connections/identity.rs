//! The server's key and certificate, and the TLS settings of both sides.
//!
//! The key is RSA, whose signatures cost far more to make than to check. So one core of clients that
//! check them can offer many times the handshakes that one core of a server can do.

use std::{error::Error, io, path::Path, process::Command, sync::Arc};
use tempfile::TempDir;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, client::Resumption};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub const HOST: &str = "localhost";
const KEY: &str = "key.pem";
const CERTIFICATE: &str = "certificate.pem";

pub struct Identity {
    pub folder: TempDir,
    /// It trusts only this certificate, and never resumes a session.
    pub connector: TlsConnector,
}

impl Identity {
    /// ring cannot make RSA keys, so `openssl` does.
    pub fn generate(bits: u32) -> Result<Self, Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        let made = Command::new("openssl")
            .args(["req", "-x509", "-nodes", "-newkey", &format!("rsa:{bits}")])
            .args(["-subj", &format!("/CN={HOST}"), "-addext", &format!("subjectAltName=DNS:{HOST}")])
            .args(["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", KEY, "-out", CERTIFICATE])
            .current_dir(&folder)
            .output()
            .map_err(|error| format!("openssl: {error}"))?;
        if !made.status.success() {
            return Err(format!("openssl: {}", String::from_utf8_lossy(&made.stderr)).into());
        }
        let mut roots = RootCertStore::empty();
        roots.add(certificate(folder.path())?)?;
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Self { folder, connector: Arc::new(config).into() })
    }
}

/// The server's side, from an identity's folder.
pub fn acceptor(folder: &Path) -> io::Result<TlsAcceptor> {
    let key = PrivateKeyDer::from_pem_file(folder.join(KEY)).map_err(io::Error::other)?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_single_cert(vec![certificate(folder)?], key);
    Ok(Arc::new(config.map_err(io::Error::other)?).into())
}

/// Keys are exchanged with X25519. A P-384 share in each hello would cost the client too much.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider { kx_groups: vec![ring::kx_group::X25519], ..ring::default_provider() })
}

fn certificate(folder: &Path) -> io::Result<CertificateDer<'static>> {
    CertificateDer::from_pem_file(folder.join(CERTIFICATE)).map_err(io::Error::other)
}
