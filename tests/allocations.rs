//! What the layers allocate for requests.
//!
//! The allocator counts for each thread, so tests that run side by side do not disturb each other.

#[path = "it/support/process.rs"]
mod process;

use allocation_counter::measure;
use futures_util::FutureExt;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_shed::*;

fn answer(_: Request<()>) -> Ready<Result<Response<()>, Infallible>> {
    ready(Ok(Response::new(())))
}

/// Time is paused, so that a slow machine cannot look like a backlog.
fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Clones the service for the request, as servers do.
fn send<S, B, R>(service: &S, request: Request<B>) -> StatusCode
where
    S: Service<Request<B>, Response = Response<R>, Error = Infallible> + Clone,
{
    let response = tokio::task::unconstrained(service.clone().oneshot(request));
    response.now_or_never().expect("nothing waits").unwrap().status()
}

fn from_tenant(tenant: u32) -> Request<()> {
    let mut request = Request::new(());
    request.headers_mut().insert(const { http::HeaderName::from_static("tenant") }, tenant.into());
    request
}

/// The allocations of a thousand requests, once their route is known.
fn allocations<S, R>(service: S) -> u64
where
    S: Service<Request<()>, Response = Response<R>, Error = Infallible> + Clone,
{
    let requests = || (0..1_000).map(|number| from_tenant(number % 10)).collect::<Vec<_>>();
    let send_all = |all: Vec<_>| all.into_iter().for_each(|request| assert_eq!(send(&service, request), 200));
    runtime().block_on(async {
        send_all(requests());
        let requests = requests();
        measure(|| send_all(requests)).count_total
    })
}

fn ramp() -> SlowStartLayer {
    SlowStartLayer::new(Duration::from_secs(300))
}

fn tiers() -> PriorityLayer {
    PriorityLayer::new().path("/checkout", Priority::Critical)
}

fn with_every_part() -> ShedLayer {
    ShedLayer::new()
        .priority(tiers())
        .deadline(DeadlineLayer::new())
        .slow_start(ramp())
        .gauge(GaugeLayer::new(Gauge::new(1.0)))
        .concurrency(ConcurrencyLayer::new(10).queue(Queue::new(10)))
}

macro_rules! admits_without_allocating {
    ($($(#[$attribute:meta])* $name:ident: $layer:expr,)*) => {
        mod admitting_allocates_nothing {
            use super::*;
            $(
                #[test]
                $(#[$attribute])*
                fn $name() {
                    assert_eq!(allocations($layer.layer(service_fn(answer))), 0);
                }
            )*
        }
    };
}

admits_without_allocating! {
    fixed_limit: ConcurrencyLayer::new(10),
    fixed_limit_with_a_queue: ConcurrencyLayer::new(10).queue(Queue::new(10)),
    fixed_limit_with_a_cost: ConcurrencyLayer::new(10).cost(|head| head.content_length().unwrap_or(3)),
    fair_by: ShedLayer::new().fair_by(|head| head.extensions.get::<u64>().copied()),
    fair_by_header: with_every_part().fair_by_header("tenant").fair_weight(|_| 2.0),
    adaptive_limit: ConcurrencyLayer::adaptive(),
    runtime_delay: RuntimeDelayLayer::new(),
    shed: ShedLayer::new(),
    shed_by_route: ShedLayer::new().route_key(|head| Some(head.path())),
    shed_with_every_part: with_every_part(),
    #[cfg(feature = "sysinfo")]
    cpu: CpuLayer::new().allowance(1_000.0),
    gauge: GaugeLayer::new(Gauge::new(1.0)),
    idle_slow_start: ramp(),
    running_slow_start: ramp().trickle(10_000).start_now(),
    deadline_without_a_header: DeadlineLayer::new(),
    priority: tiers(),
    stack: (tiers(), DeadlineLayer::new(), ramp(), ConcurrencyLayer::new(10)),
}

#[test]
fn state_handed_to_the_handler_is_seen_to_allocate() {
    assert!(allocations(ConcurrencyLayer::new(10).share_slot().layer(service_fn(answer))) >= 1_000);
}

#[test]
fn a_fallback_that_is_not_needed_allocates_only_its_copy_of_the_head() {
    let fallback = service_fn(|_: Request<ShedBody<()>>| answer(Request::new(())));
    let service = FallbackLayer::new(fallback).time_budget(Duration::from_secs(1)).layer(service_fn(answer));
    runtime().block_on(async {
        send(&service, Request::new(()));
        assert_eq!(measure(|| _ = send(&service, Request::new(()))).count_total, 0);
        let (head, ()) = from_tenant(1).into_parts();
        let (request, copy) = (Request::from_parts(head.clone(), ()), measure(|| drop(head.clone())));
        assert_eq!(measure(|| _ = send(&service, request)).count_total, copy.count_total);
    });
}

#[cfg(feature = "metrics")]
#[test]
fn counting_a_refusal_allocates_nothing_beside_the_reply() {
    process::alone("counting_a_refusal_allocates_nothing_beside_the_reply", || {
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        let layer = ShedLayer::new();
        layer.handle().force(Force::Refusal(Reason::QueueFull));
        let service = layer.layer(service_fn(answer));
        runtime().block_on(async {
            let reply = service.clone().oneshot(Request::new(())).await.unwrap().into_parts().0;
            let for_reply = measure(|| drop(reply.clone())).count_total;
            assert_eq!(measure(|| _ = send(&service, Request::new(()))).count_total, for_reply);
        });
        assert!(prometheus.render().contains(r#"reason="queue_full"} 2"#));
    });
}

/// Alone, since a bottleneck changes what every layer of the process does.
#[test]
fn a_short_wait_at_a_bottleneck_allocates_nothing() {
    process::alone("a_short_wait_at_a_bottleneck_allocates_nothing", || {
        let (db, pool) = (Bottleneck::new("db"), tokio::sync::Semaphore::new(1));
        let query = service_fn(|request| async {
            let _connection = db.wait(pool.acquire()).await.unwrap();
            answer(request).await
        });
        let stack = (tiers(), DeadlineLayer::new(), ShedLayer::new().fair_by_header("tenant"));
        assert_eq!([allocations(query), allocations(stack.layer(query))], [0, 0]);
    });
}

/// The allocations of a thousand calls from a handler. Each call's header map has room to spare.
fn allocations_of_calls(server: ShedLayer) -> u64 {
    let client = ClientLayer::new().layer(service_fn(answer));
    allocations(server.layer(client.map_request(|request: Request<()>| {
        assert!(request.headers().capacity() >= 6);
        request
    })))
}

/// Alone, since a client layer changes what every layer of the process does.
#[test]
fn a_healthy_call_allocates_nothing() {
    process::alone("a_healthy_call_allocates_nothing", || {
        assert_eq!(allocations(ClientLayer::new().layer(service_fn(answer))), 0);
        assert_eq!([ShedLayer::new(), ShedLayer::new().trust_callers()].map(allocations_of_calls), [0, 0]);
    });
}

/// Each of the two headers that carry it needs a value of its own.
#[test]
fn passing_a_deadline_on_allocates_only_its_values() {
    process::alone("passing_a_deadline_on_allocates_only_its_values", || {
        let server =
            || ShedLayer::new().deadline(DeadlineLayer::new().default_budget(Duration::from_secs(1)));
        let added = allocations_of_calls(server()) - allocations(server().layer(service_fn(answer)));
        assert!(added <= 2_000, "{added}");
    });
}

/// How many bytes are kept over `requests` distinct paths, after ten thousand to fill any table.
/// Every other request is a gRPC call.
fn growth_under_junk(status: StatusCode, requests: u32) -> i64 {
    let layer = ShedLayer::new().route_key(|head| head.path().strip_prefix("/keyed"));
    let handle = layer.handle();
    let service = layer.layer(service_fn(move |_| {
        ready(Response::builder().status(status).body(())).map(|r| Ok(r.unwrap()))
    }));
    let junk = |number: u32| {
        let request = match number % 2 {
            0 => Request::get(format!("/keyed/{number}")),
            _ => Request::post(format!("/a.B/M{number}"))
                .header(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") }),
        };
        assert_eq!(send(&service, request.body(()).unwrap()), status);
    };
    let growth = runtime().block_on(async {
        (0..10_000).for_each(junk);
        // A route's counts come with its second request.
        (0..10_000).for_each(junk);
        measure(|| (10_000..10_000 + requests).for_each(junk)).bytes_current
    });
    assert!(handle.snapshot().routes.len() <= if status.is_success() { 4_096 } else { 1 });
    growth
}

#[test]
fn junk_paths_and_methods_leave_memory_level() {
    assert!(growth_under_junk(StatusCode::NOT_FOUND, 50_000) <= 0);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
fn a_million_junk_paths_and_methods_leave_memory_level() {
    assert!(growth_under_junk(StatusCode::NOT_FOUND, 1_000_000) <= 0);
}

#[test]
fn a_service_that_accepts_any_path_fills_the_table_only_once() {
    assert!(growth_under_junk(StatusCode::OK, 50_000) <= 0);
}

/// By how many bytes memory peaks over `keys` new keys, after enough to fill any table. Each is used twice,
/// so that it is known the second time. With contention it then waits, and is served.
fn peak_under_fresh_keys(is_contended: bool, keys: u32) -> u64 {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(1)).fair_by_header("tenant");
    let mut service = layer.layer(service_fn(answer));
    let mut visit = |key| {
        // A response holds the slot until it is dropped.
        let first = service.call(from_tenant(key)).now_or_never().expect("the slot is free");
        let held = is_contended.then_some(first);
        let second = service.call(from_tenant(key));
        drop(held);
        assert_eq!(second.now_or_never().expect("its turn has come").unwrap().status(), 200);
    };
    runtime().block_on(tokio::task::unconstrained(async {
        (0..10_000).for_each(&mut visit);
        measure(|| (10_000..10_000 + keys).for_each(visit)).bytes_max
    }))
}

/// A queue's idle callers come and go between 1,024 and 2,048.
fn assert_level_under_fresh_keys(keys: u32) {
    let peaks = [false, true].map(|is_contended| peak_under_fresh_keys(is_contended, keys));
    assert!(peaks[0] <= 2 << 10 && peaks[1] <= 2 << 20, "{peaks:?}");
}

#[test]
fn fresh_keys_leave_memory_level() {
    assert_level_under_fresh_keys(30_000);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
fn a_million_fresh_keys_leave_memory_level() {
    assert_level_under_fresh_keys(1_000_000);
}
