//! A destination in memory, which answers as it is told and records what reaches it.

use crate::*;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use http_body_util::BodyExt;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::time::Instant;

#[derive(Clone, Debug)]
pub struct Seen {
    /// From 0.
    pub number: usize,
    pub at: Instant,
    pub head: http::request::Parts,
    /// Nothing if it failed.
    pub body: Option<Bytes>,
    pub trailers: Option<HeaderMap>,
}

impl Seen {
    /// Its lines, with commas between them.
    pub fn header(&self, name: &str) -> String {
        let lines = self.head.headers.get_all(name).iter().map(|line| line.to_str().unwrap());
        lines.collect::<Vec<_>>().join(",")
    }

    pub fn time_left(&self) -> Option<Duration> {
        let timeout = self.header(TIMEOUT);
        let (count, unit) = timeout.split_at(timeout.len().checked_sub(1)?);
        let nanos = 1000_u64.pow("numS".find(unit).unwrap() as u32);
        Some(Duration::from_nanos(count.parse::<u64>().unwrap() * nanos))
    }
}

type Script = dyn Fn(&Seen) -> Response<Body> + Send + Sync;

#[derive(Clone)]
pub struct Fake {
    script: Arc<Script>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Fake {
    pub fn new(script: impl Fn(&Seen) -> Response<Body> + Send + Sync + 'static) -> Self {
        Self { script: Arc::new(script), seen: Arc::default() }
    }

    pub fn healthy() -> Self {
        Self::refusing(|_| false)
    }

    pub fn full() -> Self {
        Self::refusing(|_| true)
    }

    pub fn refusing(refuses: impl Fn(&Seen) -> bool + Send + Sync + 'static) -> Self {
        Self::new(move |seen| if refuses(seen) { reply(503, REFUSAL) } else { reply(200, &[]) })
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn calls(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().expect("nothing has been sent").clone()
    }

    pub fn behind(&self, layer: &ClientLayer) -> Handler {
        layer.clone().wrap(self.clone())
    }
}

impl<B: http_body::Body<Data: Send> + Send + 'static> Service<Request<B>> for Fake {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (this, (head, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let body = body.collect().await.ok();
            let trailers = body.as_ref().and_then(|body| body.trailers().cloned());
            let body = body.map(|body| body.to_bytes());
            let seen = Seen { number: this.calls(), at: Instant::now(), head, body, trailers };
            let response = (this.script)(&seen);
            this.seen.lock().unwrap().push(seen);
            Ok(response)
        })
    }
}

pub type Headers = &'static [(&'static str, &'static str)];

/// No handler ran.
pub const REFUSAL: Headers = &[("x-shed-reason", "queue_full"), ("retry-after", "5")];
/// A handler may have run.
pub const COME_BACK: Headers = &[("retry-after", "5")];

pub fn reply(status: u16, headers: &[(&str, &str)]) -> Response<Body> {
    let head = headers.iter().fold(Response::builder(), |head, &(name, value)| head.header(name, value));
    head.status(status).body(Body::empty()).unwrap()
}
