//! The contestants, and how each is put around a router.

use std::{convert::Infallible, time::Duration};

use axum::{
    Extension, Router,
    error_handling::HandleErrorLayer,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use flow_guard::{FlowGuardLayer, VegasStrategy};
use lab::{socket::Setup, workload::TENANT_HEADER};
use little_loadshedder::LoadShedResponse;
use tower::{BoxError, Service, ServiceBuilder, limit::GlobalConcurrencyLimitLayer};
use tower_acc::{ConcurrencyLimit, Gradient2, Vegas};
use tower_resilience_adaptive::{AdaptiveLimiterLayer, Aimd};
use tower_shed::{
    Bottleneck, ConcurrencyLayer, CpuBottleneck, CpuLayer, Priority, PriorityLayer, Queue, ShedLayer,
};

pub struct Shedder {
    pub name: &'static str,
    /// Whether it runs without being asked for.
    pub default: bool,
    wrap: fn(&Setup, Router) -> Router,
}

/// Every peer has its default settings and one limit around the whole router. Given to
/// `Router::layer`, most of them would make a new limit for each route and method.
pub const ALL: &[Shedder] = &[
    shedder("shed", |setup, router| tiered(setup, router.layer(ShedLayer::new()))),
    shedder("none", |_, router| router),
    shedder("tower-20", |_, router| fixed(20, router)),
    shedder("tower-100", |_, router| fixed(100, router)),
    shedder("acc-vegas", |_, router| refuse_when_full(ConcurrencyLimit::new(router, Vegas::default()))),
    shedder("acc-gradient2", |_, router| {
        refuse_when_full(ConcurrencyLimit::new(router, Gradient2::default()))
    }),
    shedder("resilience-aimd", |_, router| aimd(router)),
    shedder("little", |_, router| little(router)),
    on_request("flow-guard", |_, router| flow_guard(router)),
    on_request("cpu-layer", |_, router| router.layer(CpuLayer::new())),
    on_request("fixed-queue", |setup, router| router.layer(fixed_queue(setup))),
    on_request("fair", |_, router| router.layer(fair())),
    on_request("fixed-fair", |setup, router| router.layer(fixed_queue(setup).fair_by_header(TENANT_HEADER))),
    on_request("named", |_, router| named(router).layer(ShedLayer::new())),
    on_request("named-fair", |_, router| named(router).layer(fair())),
];

const fn shedder(name: &'static str, wrap: fn(&Setup, Router) -> Router) -> Shedder {
    Shedder { name, default: true, wrap }
}

const fn on_request(name: &'static str, wrap: fn(&Setup, Router) -> Router) -> Shedder {
    Shedder { name, default: false, wrap }
}

pub fn wrap(setup: &Setup, router: Router) -> Router {
    let shedder = ALL.iter().find(|shedder| shedder.name == setup.shedder);
    (shedder.expect("names come from the same list").wrap)(setup, router)
}

fn tiered(setup: &Setup, router: Router) -> Router {
    let mut tiers = setup.routes.iter().filter(|&(_, &tier)| tier != Priority::Important).peekable();
    if tiers.peek().is_none() {
        return router;
    }
    router.layer(tiers.fold(PriorityLayer::new(), |layer, (path, &tier)| layer.path(path, tier)))
}

fn fair() -> ShedLayer {
    ShedLayer::new().fair_by_header(TENANT_HEADER)
}

/// Gives the handler bottlenecks to wrap its pool's acquire and its `spawn_blocking` in.
fn named(router: Router) -> Router {
    router.layer((Extension(Bottleneck::new("pool")), Extension(CpuBottleneck::new("cores"))))
}

fn fixed(limit: usize, router: Router) -> Router {
    refuse_when_full(ServiceBuilder::new().layer(GlobalConcurrencyLimitLayer::new(limit)).service(router))
}

/// Two more than the pool has, so that it stays busy while bodies are read.
fn fixed_queue(setup: &Setup) -> ConcurrencyLayer {
    let queue = Queue::new(1000).max_wait(Duration::from_millis(100));
    ConcurrencyLayer::new(setup.slots + 2).queue(queue)
}

fn aimd(router: Router) -> Router {
    let law = Aimd::builder().build().expect("the defaults are valid");
    refuse_when_full(ServiceBuilder::new().layer(AdaptiveLimiterLayer::new(law)).service(router))
}

/// It has no defaults, and this is its README's first limit. Version 0.2.1 returns each permit to a copy of its
/// semaphore, so it serves about that many requests and then hangs.
fn flow_guard(router: Router) -> Router {
    refuse_when_full(ServiceBuilder::new().layer(FlowGuardLayer::new(VegasStrategy::new(10))).service(router))
}

/// It has no defaults. The target is half of the delay that still counts as on time.
fn little(router: Router) -> Router {
    let service = ServiceBuilder::new()
        .map_result(|result: Result<_, Infallible>| match result {
            Ok(LoadShedResponse::Inner(response)) => Ok::<_, Infallible>(response),
            Ok(LoadShedResponse::Overload) => Ok(StatusCode::SERVICE_UNAVAILABLE.into_response()),
        })
        .layer(little_loadshedder::LoadShedLayer::new(0.01, Duration::from_millis(100)))
        .service(router);
    Router::new().fallback_service(service)
}

/// These limiters only push back. tower's `load_shed` turns that into an error, and axum into a 503.
fn refuse_when_full<S>(limiter: S) -> Router
where
    S: Service<Request, Response = Response> + Clone + Send + Sync + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send,
{
    let service = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |_: BoxError| StatusCode::SERVICE_UNAVAILABLE))
        .load_shed()
        .service(limiter);
    Router::new().fallback_service(service)
}
