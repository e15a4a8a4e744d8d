//! A server behind a listener, and its clients.

use crate::*;
use axum::Router;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::routing::get as on_get;
use futures_util::{StreamExt, stream};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::{server::conn::auto::Builder, service::TowerToHyperService};
use std::future::pending;
use std::net::SocketAddr;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::rustls::version::{TLS12, TLS13};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// More than the sockets' buffers hold.
const LARGE: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Security {
    Plain,
    Tls12,
    Tls13,
}
pub use Security::*;

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub async fn socket() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

pub fn connections(handle: &Handle) -> ConnectionSnapshot {
    handle.snapshot().connections.unwrap()
}

/// Each route is behind the layer, and again under `/outside`, where it is not.
pub fn routes(layer: ShedLayer) -> Router {
    let endless = || Body::from_stream(stream::iter([Ok::<_, Infallible>("first")]).chain(stream::pending()));
    let hold = async |mut socket: WebSocket| while let Some(Ok(_)) = socket.recv().await {};
    let routes = Router::new()
        .route("/", on_get(async || "hello"))
        .route("/healthz", on_get(async || ()))
        .route("/empty", on_get(async || StatusCode::NO_CONTENT))
        .route(
            "/chunks",
            on_get(async || Body::from_stream(stream::iter(["a", "b"].map(Ok::<_, Infallible>)))),
        )
        .route(
            "/import",
            axum::routing::post(async |body: Body| _ = tokio::spawn(axum::body::to_bytes(body, LARGE))),
        )
        .route("/slow", on_get(pending::<()>))
        .route("/large", on_get(async || vec![0; LARGE]))
        .route("/stream", on_get(async move || endless()))
        .route("/ws", on_get(async move |upgrade: WebSocketUpgrade| upgrade.on_upgrade(hold)));
    routes.clone().layer(layer).nest("/outside", routes)
}

pub struct Server {
    pub address: SocketAddr,
    pub handle: Handle,
    connector: Option<TlsConnector>,
}

impl Server {
    /// With room for one connection.
    pub async fn tiny(security: Security) -> Self {
        Self::start(security, false, |listener| listener.max_connections(1)).await
    }

    /// Without TLS it is `axum::serve`, and otherwise a hyper loop, which may `obey` a connection's `closing`.
    pub async fn start(security: Security, obeys: bool, set_up: impl FnOnce(Listener) -> Listener) -> Self {
        let layer = ShedLayer::new();
        let (handle, mut listener) = (layer.handle(), set_up(layer.listener(socket().await)));
        let (address, app) = (listener.local_addr().unwrap(), routes(layer));
        if security == Plain {
            tokio::spawn(axum::serve(listener, app).into_future());
            return Self { address, handle, connector: None };
        }
        let (acceptor, connector) = tls::pair(&[if security == Tls12 { &TLS12 } else { &TLS13 }]).unwrap();
        tokio::spawn(async move {
            loop {
                tokio::spawn(serve_tls(listener.accept().await.0, acceptor.clone(), app.clone(), obeys));
            }
        });
        Self { address, handle, connector: Some(connector) }
    }

    pub fn connections(&self) -> ConnectionSnapshot {
        connections(&self.handle)
    }

    /// Connects, and sends these bytes.
    pub async fn raw(&self, bytes: &[u8]) -> Box<dyn Io> {
        let mut stream = self.connect().await;
        stream.write_all(bytes).await.unwrap();
        settle().await;
        stream
    }

    pub async fn connect(&self) -> Box<dyn Io> {
        let stream = TcpStream::connect(self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        match &self.connector {
            Some(connector) => Box::new(connector.connect(tls::name(), stream).await.unwrap()),
            None => Box::new(stream),
        }
    }

    pub async fn http1(&self) -> Peer {
        let (sender, connection) = http1::handshake(TokioIo::new(self.connect().await)).await.unwrap();
        Peer(Sender::Http1(sender), tokio::spawn(connection.with_upgrades()))
    }

    pub async fn http2(&self) -> Peer {
        let (sender, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(self.connect().await)).await.unwrap();
        Peer(Sender::Http2(sender), tokio::spawn(connection))
    }

    /// Whether a new client is served within this time.
    pub async fn serves_newcomer(&self, time: Duration) -> bool {
        within(time, async { self.http1().await.ask("/").await }).await.is_some_and(|text| text == "hello")
    }
}

async fn serve_tls(connection: Connection, acceptor: TlsAcceptor, app: Router, obeys: bool) {
    let closing = obeys.then(|| connection.closing());
    let Ok(stream) = acceptor.accept(connection).await else { return };
    let builder = Builder::new(TokioExecutor::new());
    let served = builder.serve_connection_with_upgrades(TokioIo::new(stream), TowerToHyperService::new(app));
    let mut served = std::pin::pin!(served);
    if let Some(closing) = closing {
        tokio::select! { _ = &mut served => return, () = closing => served.as_mut().graceful_shutdown() }
    }
    let _ = served.await;
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

/// A client's connection.
pub struct Peer(Sender, JoinHandle<hyper::Result<()>>);

impl Peer {
    pub async fn send(&mut self, request: Request<Body>) -> Response<Body> {
        let response = match &mut self.0 {
            Sender::Http1(sender) => {
                sender.ready().await.unwrap();
                sender.send_request(request).await
            }
            Sender::Http2(sender) => sender.send_request(request).await,
        };
        response.unwrap().map(Body::new)
    }

    pub async fn get(&mut self, path: &str) -> Response<Body> {
        self.send(get(&format!("http://localhost{path}"))).await
    }

    pub async fn ask(&mut self, path: &str) -> String {
        text(self.get(path).await).await
    }

    /// Opens a WebSocket, which lasts as long as what this gives.
    pub async fn upgrade(&mut self, path: &str) -> hyper::upgrade::Upgraded {
        let request = get(path).with("connection", "upgrade").with("upgrade", "websocket");
        let request =
            request.with("sec-websocket-version", "13").with("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==");
        hyper::upgrade::on(self.send(request).await).await.unwrap()
    }

    pub fn is_closed(&self) -> bool {
        self.1.is_finished()
    }
}
