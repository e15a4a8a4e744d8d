//! What the client layer adds to a healthy call, in memory so that the kernel adds no noise.
//!
//! The calls are made outside any request, so they carry a cohort and no deadline. A group's total
//! includes its server's time.

use crate::cases::Trivial;
use crate::driver::{Case, Group, timed};
use axum::body::Body;
use http::{Request, Response, Uri};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::server::conn::{http1, http2};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use loadpace_tower::AdaptiveLayer;
use std::hint::black_box;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::DuplexStream;
use tokio::sync::Mutex;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_shed::ClientLayer;

/// The same layers on one kind of client.
macro_rules! cases {
    ($name:literal, $client:expr, $call:ident) => {{
        let group = Group { name: $name, threads: 1 };
        [
            case!(group, "bare", $client, $call),
            case!(group, "client", ClientLayer::new().layer($client), $call),
            case!(group, "retries", ClientLayer::new().retries(2).layer($client), $call),
            case!(group, "loadpace", unpaced().layer($client), $call),
        ]
    }};
}

/// The client is made on the case's first run, since that turns on records, and is kept with its connection.
macro_rules! case {
    ($group:expr, $name:literal, $client:expr, $call:ident) => {{
        let kept = Arc::new(Mutex::new(None));
        let work = move |requests| {
            let kept = kept.clone();
            async move {
                let mut kept = kept.lock().await;
                let client = kept.get_or_insert_with(|| $client);
                $call(client).await;
                timed!(requests, |_| $call(client).await)
            }
        };
        Case::new($group, $name, work).keeping_records()
    }};
}

pub fn all() -> Vec<Case> {
    let tower = cases!("client-tower", Trivial, get);
    let hyper = cases!("client-hyper", hyper_client(), get);
    let tonic = cases!("client-tonic", channel(), unary);
    [tower, hyper, tonic].into_iter().flatten().collect()
}

/// By default it spaces calls out with a timer, and that wait is not a cost. This starts it at its highest rate.
fn unpaced() -> AdaptiveLayer {
    let mut config = AdaptiveLayer::default().config().clone();
    config.gradient.initial_concurrency = config.gradient.max_concurrency;
    config.latency.initial_rtt = Duration::from_micros(1);
    AdaptiveLayer::new(config)
}

async fn get<S, B>(client: &mut S)
where
    S: Service<Request<Body>, Response = Response<B>, Error: std::fmt::Debug>,
{
    static URI: std::sync::LazyLock<Uri> =
        std::sync::LazyLock::new(|| Uri::from_static("http://stock/items/7"));
    let request = black_box(Request::get(&*URI).body(Body::empty()).unwrap());
    let response = client.ready().await.unwrap().call(request);
    assert_eq!(response.await.unwrap().status(), 200);
}

/// With an empty message, through tonic's codec.
async fn unary<S, B>(channel: &mut S)
where
    S: Service<Request<tonic::body::Body>, Response = Response<B>, Error = tonic::transport::Error>,
    B: http_body::Body<Error: Into<tower::BoxError>> + Send + 'static,
{
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.unwrap();
    let path = http::uri::PathAndQuery::from_static("/grpc.health.v1.Health/Check");
    grpc.unary(tonic::Request::new(()), path, ProstCodec::<(), ()>::default()).await.unwrap();
}

type Connector = tower::util::ServiceFn<fn(Uri) -> std::future::Ready<io::Result<Pipe>>>;

fn hyper_client() -> Client<Connector, Body> {
    let connector: Connector = service_fn(|_| {
        let (near, far) = tokio::io::duplex(4096);
        tokio::spawn(
            http1::Builder::new().serve_connection(TokioIo::new(far), TowerToHyperService::new(Trivial)),
        );
        std::future::ready(Ok(Pipe(TokioIo::new(near))))
    });
    Client::builder(TokioExecutor::new()).build(connector)
}

fn channel() -> Channel {
    let connector: Connector = service_fn(|_| {
        let (near, far) = tokio::io::duplex(4096);
        let health = TowerToHyperService::new(tonic_health::server::health_reporter().1);
        tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(far), health));
        std::future::ready(Ok(Pipe(TokioIo::new(near))))
    });
    Endpoint::from_static("http://stock").connect_with_connector_lazy(connector)
}

/// A connection in memory, as hyper-util's client wants one.
struct Pipe(TokioIo<DuplexStream>);

impl Connection for Pipe {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl Write for Pipe {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
