//! What the tests share.

#![allow(dead_code, unused_imports, unused_macros, reason = "each test program uses a part of it")]

mod app;
mod backend;
pub mod fairness;
pub mod grpc;
pub mod incidents;
mod load;
mod net;
mod process;
mod property;

pub use app::{App, Call, Handler, Wraps, handler, outcome};
pub use backend::Backend;
pub use load::{Flow, Tally, Work, burn, job, play, respond, streaming};
pub use net::{Client, serve};
pub use process::alone;
pub use property::for_all;

pub use axum::body::Body;
pub use http::{Method, Request, Response, StatusCode};
pub use std::convert::Infallible;
pub use std::time::Duration;
pub use tokio::time::sleep;
pub use tower::{Layer, Service, ServiceExt, service_fn};
pub use tower_shed::Priority::{Critical, Important, Optional};
pub use tower_shed::*;

use http_body_util::BodyExt;
use std::time::Instant;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn request(method: Method, path: &str) -> Request<Body> {
    Request::builder().method(method).uri(path).body(Body::empty()).unwrap()
}

pub fn get(path: &str) -> Request<Body> {
    request(Method::GET, path)
}

pub fn post(path: &str) -> Request<Body> {
    request(Method::POST, path)
}

pub fn rpc(path: &str) -> Request<Body> {
    post(path).with("content-type", "application/grpc")
}

pub trait RequestExt {
    fn with(self, name: &'static str, value: impl AsRef<[u8]>) -> Self;
    fn tier(self, tier: Priority) -> Self;
}

impl RequestExt for Request<Body> {
    fn with(mut self, name: &'static str, value: impl AsRef<[u8]>) -> Self {
        self.headers_mut().append(name, http::HeaderValue::from_bytes(value.as_ref()).unwrap());
        self
    }

    fn tier(mut self, tier: Priority) -> Self {
        self.extensions_mut().insert(tier);
        self
    }
}

pub fn header<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name).map(|value| value.to_str().unwrap())
}

pub async fn text(response: Response<Body>) -> String {
    String::from_utf8(response.into_body().collect().await.unwrap().to_bytes().into()).unwrap()
}

pub fn paused() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// A gauge of capacity 100 at this value.
pub fn gauge_at(value: f64) -> Gauge {
    let gauge = Gauge::new(100.0);
    gauge.set(value);
    gauge
}

/// Refuses all but critical requests, with `queue_depth`.
pub fn closed() -> GaugeLayer {
    GaugeLayer::new(gauge_at(100.0))
}

/// A user's gate that refuses everything for one reason.
#[derive(Clone)]
pub struct Always(pub Reason);

impl Gate for Always {
    type Hold = ();

    fn check(&self, _: &mut Arrival<'_>, (): &mut ()) -> Decision {
        Decision::Refuse(self.0)
    }
}

/// Waits for something that another thread or a socket brings about.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(ms(1)).await;
    }
}

/// Shares are spread evenly and not at random, so a count is right to within a few requests.
#[track_caller]
pub fn assert_near(count: usize, expected: usize) {
    assert!(count.abs_diff(expected) <= 5, "counted {count}, expected about {expected}");
}
