//! A certificate that is made on the spot, and the two sides that use it.

use std::sync::Arc;
use tokio_rustls::rustls::pki_types::{PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const NAME: &str = "localhost";

pub fn name() -> ServerName<'static> {
    NAME.try_into().expect("it is a name")
}

/// A server, and a client that trusts it and speaks these versions.
pub fn pair(
    versions: &[&'static SupportedProtocolVersion],
) -> Result<(TlsAcceptor, TlsConnector), tower::BoxError> {
    let made = rcgen::generate_simple_self_signed([NAME.into()])?;
    let (certificate, key) =
        (made.cert.der().clone(), PrivateKeyDer::try_from(made.signing_key.serialize_der())?);
    #[allow(deprecated, reason = "ring builds quickly; a real server would keep rustls's default")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let client = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok((Arc::new(server).into(), Arc::new(client).into()))
}
