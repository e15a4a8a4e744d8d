//! The cases on bare Tower: admitting, refusing and queueing.

use crate::driver::{Case, Group, send, timed};
use crate::{clients, floor::Floor, frameworks, parts};
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, RETRY_AFTER};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, Uri};
use http_body::Body;
use http_body_util::Empty;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tower::limit::{ConcurrencyLimit, GlobalConcurrencyLimitLayer};
use tower::load_shed::LoadShed;
use tower::{BoxError, Layer, Service, ServiceBuilder};
use tower_shed::*;

pub const LIMIT: usize = 1_000;

type Reply = Response<Empty<Bytes>>;

/// Answers at once.
#[derive(Clone)]
pub struct Trivial;

impl<B> Service<Request<B>> for Trivial {
    type Response = Reply;
    type Error = Infallible;
    type Future = Ready<Result<Reply, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        black_box(&request);
        ready(Ok(black_box(Reply::default())))
    }
}

fn request() -> impl Fn(u64) -> Request<()> + Clone {
    let uri = Uri::from_static("/users/7");
    move |_| {
        let mut request = Request::new(());
        *request.uri_mut() = uri.clone();
        request
    }
}

pub fn all() -> Vec<Case> {
    let on = |name, threads| Group { name, threads };
    let mut cases = Vec::new();
    for threads in [1, 2] {
        cases.extend(admitting(on("cloned", threads), true));
        cases.extend(admitting(on("kept", threads), false));
        cases.extend(refusing(on("refuse", threads)));
    }
    cases.push(case(on("queue", 1), "bare", false, 200, Trivial));
    cases.extend([("10", 10), ("10000", 10_000)].map(|(name, n)| queueing(on("queue", 1), name, n)));
    cases.extend(frameworks::all());
    cases.extend(parts::all());
    cases.extend(clients::all());
    cases.sort_by_key(|case| case.keeps_records);
    cases
}

pub fn tower_stack<S>(limit: usize, inner: S) -> LoadShed<ConcurrencyLimit<S>> {
    ServiceBuilder::new().load_shed().layer(GlobalConcurrencyLimitLayer::new(limit)).service(inner)
}

pub fn five_layers() -> (PriorityLayer, DeadlineLayer, SlowStartLayer, CpuLayer, ConcurrencyLayer) {
    (tiers(), DeadlineLayer::new(), idle_ramp(), idle_cpu(), ConcurrencyLayer::new(LIMIT))
}

fn tiers() -> PriorityLayer {
    PriorityLayer::new().path("/checkout", Priority::Critical).path("/recommendations", Priority::Optional)
}

fn idle_ramp() -> SlowStartLayer {
    SlowStartLayer::new(Duration::from_secs(300))
}

/// A benchmark uses all the CPU that it has, which must not count as overload.
fn idle_cpu() -> CpuLayer {
    CpuLayer::new().allowance(1_000.0)
}

fn gauge_at(pressure: f64) -> Gauge {
    let gauge = Gauge::new(1.0).max_age(Duration::MAX);
    gauge.set(pressure);
    gauge
}

fn case<S, B>(group: Group, name: &'static str, cloned: bool, status: u16, service: S) -> Case
where
    S: Service<Request<()>, Response = Response<B>, Future: Send, Error: Send> + Clone + Send + 'static,
    B: Body + Send + 'static,
{
    Case::new(group, name, move |requests| send(service.clone(), cloned, status, request(), requests))
}

fn admitting(group: Group, cloned: bool) -> Vec<Case> {
    let vegas = tower_acc::ConcurrencyLimit::new(Trivial, tower_acc::Vegas::default());
    vec![
        case(group, "bare", cloned, 200, Trivial),
        case(group, "tower", cloned, 200, tower_stack(LIMIT, Trivial)),
        case(group, "vegas", cloned, 200, vegas),
        case(group, "floor", cloned, 200, Floor(Trivial, Default::default())),
        case(group, "concurrency", cloned, 200, ConcurrencyLayer::new(LIMIT).layer(Trivial)),
        case(group, "shed", cloned, 200, ShedLayer::new().layer(Trivial)),
        case(group, "adaptive", cloned, 200, ConcurrencyLayer::adaptive().layer(Trivial)),
        case(group, "runtime-delay", cloned, 200, RuntimeDelayLayer::new().layer(Trivial)),
        case(group, "cpu", cloned, 200, idle_cpu().layer(Trivial)),
        case(group, "gauge", cloned, 200, GaugeLayer::new(gauge_at(0.5)).layer(Trivial)),
        case(group, "slow-start", cloned, 200, idle_ramp().layer(Trivial)),
        case(group, "deadline", cloned, 200, DeadlineLayer::new().layer(Trivial)),
        case(group, "priority", cloned, 200, tiers().layer(Trivial)),
        case(group, "fallback", cloned, 200, FallbackLayer::new(Trivial).layer(Trivial)),
        case(group, "five-layers", cloned, 200, five_layers().layer(Trivial)),
    ]
}

fn refusing(group: Group) -> Vec<Case> {
    let by_hand = ServiceBuilder::new()
        .map_result(|result: Result<Reply, BoxError>| Ok::<_, BoxError>(result.unwrap_or_else(|_| refusal())))
        .service(tower_stack(0, Trivial));
    let full = Limiter::new(1);
    full.set_limit(0);
    vec![
        case(group, "bare", true, 200, Trivial),
        case(group, "by-hand", true, 503, by_hand),
        case(group, "concurrency", true, 503, ConcurrencyLayer::from(full).layer(Trivial)),
        case(group, "gauge", true, 503, GaugeLayer::new(gauge_at(1.0)).hard_step().layer(Trivial)),
    ]
}

/// What a full [`ConcurrencyLayer`] answers.
fn refusal() -> Reply {
    let mut response = Reply::default();
    *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    let headers = response.headers_mut();
    headers.insert(RETRY_AFTER, HeaderValue::from_static(["5", "6", "7"][fastrand::usize(..3)]));
    headers.insert(
        const { HeaderName::from_static("x-shed-reason") },
        const { HeaderValue::from_static("concurrency_limit") },
    );
    headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    response.extensions_mut().insert(Reason::ConcurrencyLimit);
    response
}

/// Each step adds a waiter to a queue of `length` behind one slot, and serves the oldest.
fn queueing(group: Group, name: &'static str, length: usize) -> Case {
    Case::new(group, name, move |requests| {
        let queue = Queue::new(length + 1).max_wait(Duration::from_secs(3600)).fifo();
        let mut service = ConcurrencyLayer::new(1).queue(queue).layer(Trivial);
        let request = request();
        tokio::task::unconstrained(async move {
            // A response holds the slot until it is dropped.
            let mut held = Some(service.call(request(0)).await);
            let mut join = || {
                let mut waiter = Box::pin(service.call(request(0)));
                assert!(waiter.poll_unpin(&mut Context::from_waker(Waker::noop())).is_pending());
                waiter
            };
            let mut waiters: VecDeque<_> = (0..length).map(|_| join()).collect();
            timed!(requests, |_| {
                waiters.push_back(join());
                drop(held.take());
                held = Some(waiters.pop_front().expect("one was just added").await);
            })
        })
    })
}

/// Each future's size in bytes, around a service whose own future is given first.
pub fn future_sizes() -> Vec<(&'static str, usize)> {
    fn size<S: Service<Request<()>>>(_: S) -> usize {
        size_of::<S::Future>()
    }
    vec![
        ("bare", size(Trivial)),
        ("tower", size(tower_stack(LIMIT, Trivial))),
        ("vegas", size(tower_acc::ConcurrencyLimit::new(Trivial, tower_acc::Vegas::default()))),
        ("concurrency", size(ConcurrencyLayer::new(LIMIT).layer(Trivial))),
        ("shed", size(ShedLayer::new().layer(Trivial))),
        ("cpu, gauge, slow-start", size(idle_ramp().layer(Trivial))),
        ("deadline", size(DeadlineLayer::new().layer(Trivial))),
        ("five-layers", size(five_layers().layer(Trivial))),
    ]
}
