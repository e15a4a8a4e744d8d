//! What a bottleneck knows of a request from the layers around it, with no plumbing.

use crate::support::fairness::*;
use crate::support::*;
use crate::{block, places};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tower::ServiceBuilder;

/// The preset and a stack of separate layers, before a wait in the handler and one in its body. Each has
/// a pool that serves 200 jobs of 20 ms a second.
fn each_stack(shed: fn() -> ShedLayer) -> impl Iterator<Item = (String, App)> {
    let tiers = || PriorityLayer::new().path("/checkout", Critical);
    [("handler", std::convert::identity as fn(_) -> _), ("body", Work::streamed)].into_iter().flat_map(
        move |(place, shape)| {
            let work = || shape(Work::named(&Bottleneck::new("stacks"), 4));
            let preset = shed().priority(tiers()).deadline(DeadlineLayer::new().cover_body());
            let separate = ServiceBuilder::new()
                .layer(tiers())
                .layer(DeadlineLayer::new().cover_body())
                .layer(shed())
                .layer(ConcurrencyLayer::new(100_000));
            [
                (format!("the preset, in the {place}"), work().behind(preset)),
                (format!("separate layers, in the {place}"), work().behind(separate)),
            ]
        },
    )
}

fn at(path: &str, mut request: Request<Body>) -> Request<Body> {
    *request.uri_mut() = path.parse().unwrap();
    request
}

/// Offers three times the capacity for so many seconds, from callers who never leave. Gives how long each
/// request took, and whether it was served.
async fn surge(app: &App, seconds: u64, request: fn() -> Request<Body>) -> Vec<(Duration, bool)> {
    let mut calls = JoinSet::new();
    for _ in 0..200 * seconds {
        for response in [(); 3].map(|()| app.request(request())) {
            calls.spawn(async {
                let (began, (head, body)) = (Instant::now(), response.await.into_parts());
                let is_served = body.collect().await.is_ok() && head.status == 200;
                (began.elapsed(), is_served)
            });
        }
        sleep(ms(5)).await;
    }
    calls.join_all().await
}

#[tokio::test(start_paused = true)]
async fn the_tier_applies() {
    for (stack, app) in each_stack(ShedLayer::new) {
        let [critical, rest] =
            play(&app, [(150, &|_| at("/checkout", job(20))), (300, &|_| job(20))], 3..6).await;
        assert!(critical.served == critical.sent && rest.share() < 0.3, "{stack}: {critical:?} {rest:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_caller_applies() {
    for (stack, app) in each_stack(|| by_tenant(ShedLayer::new())) {
        let [quiet, flood] = play(&app, [(40, &|_| from("a", 20)), (500, &|_| from("b", 20))], 3..6).await;
        assert!(quiet.served == quiet.sent && flood.share() < 0.4, "{stack}: {quiet:?} {flood:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_is_the_patience() {
    let refused = |calls: Vec<(_, bool)>| calls.iter().filter(|call| !call.1).count();
    for (stack, app) in each_stack(ShedLayer::new) {
        assert_eq!(refused(surge(&app, 5, || job(20).with("grpc-timeout", "30S")).await), 0, "{stack}");
        sleep(secs(60)).await;
        assert!(refused(surge(&app, 5, || job(20)).await) > 500, "{stack}");
    }
}

#[tokio::test(start_paused = true)]
async fn max_wait_applies() {
    for (stack, app) in each_stack(|| ShedLayer::new().max_wait(ms(200))) {
        let longest = surge(&app, 3, || job(20)).await.into_iter().max().unwrap().0;
        assert!(longest <= ms(400), "{stack}: {longest:?}");
    }
}

/// Whether a request waits while a bottleneck is blocked.
async fn is_held(name: &'static str, layers: impl Wraps<Handler>, request: Request<Body>) -> bool {
    let bottleneck = Bottleneck::new(name);
    let _blocker = block(&bottleneck).await;
    let _call = Work::named(&bottleneck, 1).behind(layers).send(request);
    places(name).1 == 1
}

#[tokio::test(start_paused = true)]
async fn probes_and_requests_that_no_layer_enforces_are_not_held() {
    let (off, observing) = (|| ShedLayer::new().enabled(false), || ShedLayer::new().observe_only());
    assert!(is_held("spared", ShedLayer::new(), job(1)).await);
    assert!(is_held("spared", (ShedLayer::new(), off()), job(1)).await);
    assert!(is_held("spared", (observing(), ConcurrencyLayer::new(5)), job(1)).await);
    assert!(!is_held("spared", (off(), observing()), job(1)).await);
    assert!(!is_held("spared", ShedLayer::new(), at("/readyz", job(1))).await);
    let own_probe = ShedLayer::new().probes(Probes::new().readiness("/up"));
    assert!(!is_held("spared", (own_probe, ConcurrencyLayer::new(5)), at("/up", job(1))).await);
}

#[tokio::test(start_paused = true)]
async fn nor_does_a_bottlenecks_own_max_wait_bind_them() {
    let app = crate::hopeless("unbound").behind(ShedLayer::new().enabled(false));
    assert!(tokio::time::timeout(secs(60), app.request(job(1))).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_panics_leaves_its_request_to_no_other_work() {
    let bottleneck = Bottleneck::new("after a panic");
    let _blocker = block(&bottleneck).await;
    let call = App::new(ShedLayer::new().enabled(false)).request(get("/panic"));
    assert!(std::panic::AssertUnwindSafe(call).catch_unwind().await.is_err());
    assert_eq!(bottleneck.wait(async {}).now_or_never(), None, "work outside a request is held back");
}
