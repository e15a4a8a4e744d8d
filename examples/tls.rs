//! A TLS server in a plain hyper loop. Its listener paces handshakes, and closes idle connections to make room.
//!
//! ```text
//! cargo run --example tls
//! ```

#[path = "support/tls.rs"]
mod tls;

use axum::{Router, body::Body, routing::get};
use futures_util::future::{Either, select};
use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::{server::conn::auto::Builder, service::TowerToHyperService};
use std::{net::SocketAddr, pin::pin, time::Duration};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, rustls::ALL_VERSIONS};
use tower::BoxError;
use tower_shed::{Connection, Listener, ShedLayer};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

async fn serve(mut listener: Listener, acceptor: TlsAcceptor, app: Router) {
    loop {
        let (connection, _peer) = listener.accept().await;
        // The handshake belongs in the connection's own task.
        tokio::spawn(serve_one(connection, acceptor.clone(), app.clone()));
    }
}

async fn serve_one(connection: Connection, acceptor: TlsAcceptor, app: Router) -> Result<(), BoxError> {
    let closing = pin!(connection.closing());
    let stream = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(connection)).await??;
    let builder = Builder::new(TokioExecutor::new());
    let mut served =
        pin!(builder.serve_connection_with_upgrades(TokioIo::new(stream), TowerToHyperService::new(app)));
    if let Either::Left((result, _)) = select(served.as_mut(), closing).await {
        return result;
    }
    // This lets the requests in progress finish.
    served.as_mut().graceful_shutdown();
    served.await
}

/// Makes a connection and one request, and gives the connection, still open.
async fn visit(connector: &TlsConnector, server: SocketAddr) -> Result<SendRequest<Body>, BoxError> {
    let stream = connector.connect(tls::name(), TcpStream::connect(server).await?).await?;
    let (mut sender, connection) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let status = sender.send_request(http::Request::new(Body::empty())).await?.status();
    if status.is_success() { Ok(sender) } else { Err(status.to_string().into()) }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (acceptor, connector) = tls::pair(ALL_VERSIONS)?;

    let shed = ShedLayer::new();
    // Without a number, it goes by the limit on descriptors.
    let listener = shed.listener(TcpListener::bind("127.0.0.1:0").await?).max_connections(100);
    let (server, handle) = (listener.local_addr()?, shed.handle());
    tokio::spawn(serve(listener, acceptor, Router::new().route("/", get(async || "hello")).layer(shed)));

    let visits = stream::iter(0..300).map(|_| visit(&connector, server));
    let kept: Vec<_> = visits.buffer_unordered(20).try_collect().await?;
    println!("{} clients were served, and kept their connections:", kept.len());
    println!("{:#?}", handle.snapshot().connections.ok_or("it has a listener")?);
    Ok(())
}
