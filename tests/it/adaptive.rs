//! The preset before handlers that wait, in paused time.

use crate::support::*;
use futures_util::TryFutureExt;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// The preset, with a route for each path as a router would give it.
fn by_path() -> ShedLayer {
    ShedLayer::new().route_key(|head| Some(head.path()))
}

/// Opens 5,000 idle requests over five seconds, beside short calls, and then ends them.
async fn assert_idle_requests_cost_nothing(path: &str, layer: ShedLayer) {
    let (handle, app) = (layer.handle(), App::new(layer));
    let (mut idle, mut short) = (Vec::new(), Vec::new());
    for step in 0..600 {
        idle.extend((0..10).filter(|_| step < 500).map(|_| app.send(get(path))));
        short.push(app.send(get("/")).outcome());
        sleep(ms(10)).await;
    }
    assert_eq!(short.iter().filter(|outcome| *outcome != "200").count(), 0);
    for _ in 0..10 {
        sleep(secs(3)).await;
        idle.iter_mut().for_each(|call| drop(call.outcome()));
    }
    let now = handle.snapshot();
    assert_eq!((now.in_flight, now.queued, now.total.total_refused()), (5000, 0, 0));
    drop(idle);
    assert_eq!(handle.snapshot().in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn idle_event_streams_cost_no_refusals() {
    assert_idle_requests_cost_nothing("/stream", ShedLayer::new()).await;
}

#[tokio::test(start_paused = true)]
async fn long_polls_cost_no_refusals() {
    assert_idle_requests_cost_nothing("/hold", by_path()).await;
    assert_idle_requests_cost_nothing("/hold", ShedLayer::new()).await;
}

#[tokio::test(start_paused = true)]
async fn long_polls_that_end_and_come_back_cost_no_refusals() {
    for layer in [by_path(), ShedLayer::new()] {
        let handle = layer.handle();
        let service = layer.layer(service_fn(async |request: Request<Body>| {
            sleep(if request.uri() == "/poll" { secs(20) } else { ms(2) }).await;
            Ok::<_, Infallible>(Response::new(Body::empty()))
        }));
        let mut calls = JoinSet::new();
        // 250 a second for 20 seconds each keep 5,000 open.
        for _ in 0..50 * 50 {
            for path in ["/poll", "/poll", "/poll", "/poll", "/poll", "/"] {
                calls.spawn(service.clone().oneshot(get(path)).map_ok(drop));
            }
            sleep(ms(20)).await;
        }
        calls.join_all().await;
        let total = handle.snapshot().total;
        assert_eq!((total.admitted, total.total_refused()), (15_000, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flooded_pool_refuses_the_lowest_tier_and_spares_other_routes() {
    let (layer, pool) = (by_path(), Arc::new(Semaphore::new(10)));
    let service = layer.layer(service_fn(move |request: Request<Body>| {
        let pool = (request.uri() == "/pool").then(|| pool.clone());
        async move {
            if let Some(pool) = pool {
                let _connection = pool.acquire().await;
                sleep(ms(50)).await;
            }
            Ok::<_, Infallible>(Response::new(Body::empty()))
        }
    }));
    // The pool serves 200 a second, and is offered 50 critical, 50 important and 300 optional.
    let mut batch = vec![("/", Optional), ("/pool", Critical), ("/pool", Important)];
    batch.extend([("/pool", Optional); 6]);
    let mut calls = JoinSet::new();
    for step in 0..750 {
        for &(path, tier) in &batch {
            let call = service.clone().oneshot(get(path).tier(tier));
            calls.spawn(call.map_ok(move |response| (step, path, tier, response.status())));
        }
        sleep(ms(20)).await;
    }
    let results = calls.join_all().await;
    let served = |path, tier| {
        let settled = results.iter().flatten().filter(|result| (200..700).contains(&result.0));
        settled.filter(|result| (result.1, result.2, result.3) == (path, tier, StatusCode::OK)).count()
    };
    assert_eq!([served("/", Optional), served("/pool", Critical), served("/pool", Important)], [500; 3]);
    let optional = served("/pool", Optional);
    assert!((800..=1200).contains(&optional), "{optional} optional requests, with room for 1,000");
}

/// Its drain and its switches would otherwise do nothing, and say nothing.
#[test]
#[should_panic(expected = "on the ShedLayer, and not on its `concurrency` part")]
fn a_part_with_a_handle_of_its_own_is_an_error() {
    let part = ConcurrencyLayer::adaptive();
    let _handle = part.handle();
    let _ = ShedLayer::new().concurrency(part);
}

#[tokio::test(start_paused = true)]
async fn a_limit_shows_in_the_snapshot_and_binds_neither_an_observer_nor_an_unlimited_path() {
    let limit = ConcurrencyLayer::adaptive().unlimited("/free");
    let (layer, pool) = (ShedLayer::new().concurrency(limit), Arc::new(Semaphore::new(10)));
    let service = layer.layer(service_fn(move |_: Request<Body>| {
        let pool = pool.clone();
        async move {
            let _connection = pool.acquire().await;
            sleep(ms(50)).await;
            Ok::<_, Infallible>(Response::new(Body::empty()))
        }
    }));
    let mut calls = JoinSet::new();
    for step in 0..600 {
        for _ in 0..if step < 200 { 1 } else { 6 } {
            calls.spawn(service.clone().oneshot(get("/")).map_ok(drop));
        }
        sleep(ms(10)).await;
    }
    let handle = layer.handle();
    let now = handle.snapshot();
    assert!(now.queued > 0 && now.adaptive_limit.is_some_and(|limit| (5..30).contains(&limit)), "{now:?}");
    assert_eq!(now.routes["other"].limit, now.adaptive_limit);

    for (path, observe_only) in [("/free", false), ("/", true)] {
        handle.set_observe_only(observe_only);
        let before = handle.snapshot().total.admitted;
        let _calls = [(); 50].map(|()| service.clone().call(get(path)));
        assert_eq!(handle.snapshot().total.admitted, before + 50, "{path}");
    }
}

/// Offers 2.5 times a pool's capacity through a connection of 200 streams, to callers who wait for
/// `patience`. Gives the time at which each request was sent, its outcome and its latency.
async fn through_200_streams(surge: Duration, patience: Duration) -> Vec<(Duration, String, Duration)> {
    let [pool, streams] = [10, 200].map(|size| std::sync::Arc::new(tokio::sync::Semaphore::new(size)));
    let service = ShedLayer::new().layer(service_fn(move |request: Request<u64>| {
        let slot = pool.clone().acquire_owned();
        async move {
            let _slot = slot.await;
            sleep(ms(request.into_body())).await;
            Ok::<_, Infallible>(Response::new(()))
        }
    }));
    let (mut calls, mut rng) = (tokio::task::JoinSet::new(), fastrand::Rng::with_seed(1));
    let began = tokio::time::Instant::now();
    while let sent = began.elapsed()
        && sent < secs(3) + surge
    {
        for _ in 0..if sent < secs(3) { 1 } else { 5 } {
            let request = Request::builder().version(http::Version::HTTP_2).body(rng.u64(10..=30)).unwrap();
            let (service, stream) = (service.clone(), streams.clone().acquire_owned());
            let answer = tokio::time::timeout(patience, async {
                let _stream = stream.await;
                outcome(&service.oneshot(request).await.unwrap())
            });
            calls.spawn(
                async move { (sent, answer.await.unwrap_or("timeout".into()), began.elapsed() - sent) },
            );
        }
        sleep(ms(4)).await;
    }
    calls.join_all().await
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_hides_in_an_http2_client_is_shed_once_callers_leave() {
    for patience in [secs(1), secs(5)] {
        let (calls, from) = (through_200_streams(3 * patience, patience).await, secs(3) + 2 * patience);
        let on_time =
            calls.iter().filter(|call| call.0 >= from && call.1 == "200" && call.2 < ms(200)).count();
        assert!(on_time as u64 > 450 * patience.as_secs(), "{patience:?}: {on_time}");
    }
    let burst = through_200_streams(secs(2), PATIENCE).await;
    assert!(burst.iter().all(|call| call.1 == "200"));
}
