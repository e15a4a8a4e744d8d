//! When a deadline's clock starts, what it covers, and which of several layers sets it.

use crate::support::*;
use http_body_util::BodyExt;
use tokio::time::Instant;

const ENVOY: &str = "x-envoy-expected-rq-timeout-ms";

fn default_of(seconds: u64) -> DeadlineLayer {
    DeadlineLayer::new().default_budget(secs(seconds))
}

/// The second in which a request that never ends is cancelled.
async fn cancelled_after(app: App, request: Request<Body>) -> u64 {
    let (began, mut call) = (Instant::now(), app.send(request));
    while call.outcome() == "pending" && began.elapsed() < secs(100) {
        sleep(secs(1)).await;
    }
    assert_eq!(call.outcome(), "504");
    began.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn a_routes_default_replaces_the_outer_one() {
    let hold = || get("/hold");
    let outer = || ShedLayer::new().deadline(default_of(10));
    assert_eq!(cancelled_after(App::new((outer(), default_of(60))), hold()).await, 60);
    assert_eq!(cancelled_after(App::new((outer(), default_of(5))), hold()).await, 5);
    assert_eq!(cancelled_after(App::new((outer(), default_of(60), default_of(20))), hold()).await, 20);
    assert_eq!(cancelled_after(App::new((outer(), default_of(5), default_of(30))), hold()).await, 30);

    let app = App::new((outer(), default_of(60)));
    app.ask(get("/"));
    assert_eq!(app.backend.saw::<Deadline>().unwrap().remaining(), secs(60));
}

#[tokio::test(start_paused = true)]
async fn but_not_the_callers_deadline_or_a_greatest_budget() {
    let asking = get("/hold").with("grpc-timeout", "15S");
    assert_eq!(cancelled_after(App::new((default_of(10), default_of(60))), asking).await, 15);
    let capped = default_of(10).max_budget(secs(30));
    assert_eq!(cancelled_after(App::new((capped, default_of(60))), get("/hold")).await, 30);
    let inner = DeadlineLayer::new().max_budget(secs(60));
    assert_eq!(cancelled_after(App::new((default_of(10), inner)), get("/hold")).await, 10);
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn envoys_timeout_runs_from_the_end_of_the_upload() {
    for (work, status, ended) in [(500, 200, 5500), (9000, 504, 6000)] {
        let handler = service_fn(move |request: Request<Body>| async move {
            assert_eq!(request.into_body().collect().await.unwrap().to_bytes(), "slow");
            sleep(ms(work)).await;
            Ok::<_, Infallible>(Response::new(()))
        });
        let upload = futures_util::stream::once(async {
            sleep(secs(5)).await;
            Ok::<_, Infallible>("slow")
        });
        let request = post("/").with(ENVOY, "1000").map(|_| Body::from_stream(upload));
        let (began, layer) = (Instant::now(), ShedLayer::new().deadline(default_of(2)));
        let response = layer.layer(handler).oneshot(request).await.unwrap();
        assert_eq!((response.status().as_u16(), began.elapsed()), (status, ms(ended)));
    }
    assert_eq!(cancelled_after(App::new(DeadlineLayer::new()), post("/hold").with(ENVOY, "3000")).await, 3);
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn a_budget_that_covers_the_body_frees_the_slot_of_a_client_that_stops_reading() {
    let (budget, limit) = (|| default_of(10).cover_body(), || ConcurrencyLayer::new(1));
    let preset = ShedLayer::new().deadline(budget()).concurrency(limit());
    let handle = preset.handle();
    for app in [
        App::new(preset),
        App::new((budget(), limit())),
        App::new((limit(), budget())),
        App::new((default_of(10), limit(), DeadlineLayer::new().cover_body())),
    ] {
        let unread = app.answer(get("/stream"));
        sleep(secs(9)).await;
        assert_eq!(app.ask(get("/")), "concurrency_limit");
        sleep(secs(2)).await;
        assert_eq!(handle.snapshot().in_flight, 0);
        assert_eq!(text(app.answer(get("/"))).await, "done");
        assert_eq!(app.ask(get("/")), "200", "a body that ends in time frees its slot at once");
        let error = unread.into_body().collect().await.unwrap_err();
        assert!(error.to_string().contains("deadline passed"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_is_otherwise_left_to_run() {
    let app = App::new((default_of(10), ConcurrencyLayer::new(1)));
    let stream = app.answer(get("/stream"));
    sleep(secs(60)).await;
    assert_eq!(app.ask(get("/")), "concurrency_limit");
    app.backend.release(1);
    assert_eq!(text(stream).await, "done");
}

#[tokio::test(start_paused = true)]
async fn a_body_that_cannot_fail_loses_its_slot_and_is_not_cut_short() {
    let limiter = Limiter::new(1);
    let handler = service_fn(async |_| Ok::<_, Infallible>(Response::new("whole".to_owned())));
    let layers = (default_of(1).cover_body(), ConcurrencyLayer::from(limiter.clone()));
    let response = layers.layer(handler).oneshot(get("/")).await.unwrap();
    sleep(secs(2)).await;
    assert_eq!(limiter.in_flight(), 0);
    assert_eq!(response.into_body().collect().await.unwrap().to_bytes(), "whole");
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn envoys_timeout_binds_a_post_whose_body_has_come() {
    let limit = ConcurrencyLayer::new(1).queue(Queue::new(1).max_wait(secs(60)));
    let app = App::new(ShedLayer::new().deadline(DeadlineLayer::new().cover_body()).concurrency(limit));
    let small = |path| post(path).with(ENVOY, "1000").map(|_| Body::from("{}"));
    let late = |path| {
        small(path).map(|_| {
            Body::from_stream(futures_util::stream::once(async {
                sleep(secs(5)).await;
                Ok::<_, Infallible>("{}")
            }))
        })
    };
    for request in [small("/stream"), late("/stream")] {
        let _unread = app.answer(request);
        sleep(secs(2)).await;
        assert_eq!(app.ask(small("/")), "200", "the slot is free again");
        assert_eq!(app.backend.saw::<Deadline>().unwrap().remaining(), secs(1));
    }

    let _running = app.send(get("/hold"));
    let mut waiter = app.send(late("/"));
    for expected in ["pending", "deadline_exceeded"] {
        sleep(secs(5)).await;
        assert_eq!(waiter.outcome(), expected);
    }
}
