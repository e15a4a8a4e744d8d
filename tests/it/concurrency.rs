//! A fixed limit, and every way in which a slot comes back.

use crate::support::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[test]
fn the_request_past_the_limit_is_refused_at_once() {
    let app = App::new(ConcurrencyLayer::new(2));
    let mut held = [app.send(get("/hold/1")), app.send(get("/hold/2"))];
    assert_eq!(app.ask(get("/refused")), "concurrency_limit");
    app.backend.release(1);
    assert_eq!(held.each_mut().map(Call::outcome), ["200", "pending"]);
    let [answered, _running] = held;
    drop(answered);
    assert_eq!(app.ask(get("/next")), "200");
    assert_eq!(app.backend.started(), ["/hold/1", "/hold/2", "/next"]);
}

#[test]
fn one_value_is_one_limit_and_two_are_two() {
    let layer = ConcurrencyLayer::new(1);
    let _held = App::new(&layer).send(get("/hold"));
    assert_eq!(App::new(&layer).ask(get("/")), "concurrency_limit");
    assert_eq!(App::new(layer.clone()).ask(get("/")), "concurrency_limit");
    assert_eq!(App::new(ConcurrencyLayer::new(1)).ask(get("/")), "200");
}

#[tokio::test]
async fn clones_that_are_ready_take_no_slot() {
    let limiter = Limiter::new(1);
    let service = ConcurrencyLayer::from(limiter.clone()).layer(Backend::new());
    let mut clones = vec![service.clone(); 100];
    for clone in &mut clones {
        ServiceExt::<Request<Body>>::ready(clone).await.unwrap();
    }
    assert_eq!(limiter.in_flight(), 0);
    assert_eq!(service.oneshot(get("/")).await.unwrap().status(), 200);
}

#[tokio::test(start_paused = true)]
async fn every_count_returns_to_zero_on_every_way_out() {
    let limiter = Limiter::new(1).queue(Queue::new(1));
    let layer = ShedLayer::new()
        .concurrency(ConcurrencyLayer::adaptive().ceiling(1))
        .concurrency(limiter.clone().into());
    let (app, handle) = (App::new(&layer), layer.handle());
    let counts = || (limiter.in_flight(), handle.snapshot().in_flight, handle.snapshot().queued);
    let assert_idle = |after: &str| {
        assert_eq!(counts(), (0, 0, 0), "after {after}");
        assert_eq!(app.ask(get("/")), "200", "after {after}");
    };

    let unpolled = app.call(get("/"));
    assert_eq!(counts(), (1, 1, 0));
    drop(unpolled);
    assert_idle("an unpolled future");

    let (running, queued) = (app.send(get("/hold")), app.send(get("/")));
    assert_eq!(counts(), (1, 1, 1));
    drop(queued);
    assert_eq!(counts(), (1, 1, 0));
    drop(running);
    assert_idle("a queued and a running request");

    let (running, granted) = (app.send(get("/hold")), app.send(get("/")));
    drop(running);
    drop(granted);
    assert_idle("a slot that was granted and never collected");

    let streaming = app.answer(get("/stream"));
    assert_eq!(counts(), (1, 1, 0));
    drop(streaming);
    assert_idle("half a body");

    assert!(catch_unwind(AssertUnwindSafe(|| app.ask(get("/panic")))).is_err());
    assert_idle("a panic in the future");

    let mut panics =
        layer.layer(service_fn(|_| -> std::future::Ready<Result<Response<Body>, ()>> { panic!() }));
    assert!(catch_unwind(AssertUnwindSafe(|| panics.call(get("/")))).is_err());
    assert_idle("a panic in `call`");

    let fails = layer.layer(service_fn(|_| async { Err::<Response<Body>, _>("its own error") }));
    assert_eq!(fails.oneshot(get("/")).await.unwrap_err(), "its own error");
    assert_idle("an error");
}

#[tokio::test]
async fn the_slot_returns_with_the_last_frame_or_an_error_and_before_the_body_is_dropped() {
    use http_body_util::BodyExt;
    let failing = || Body::from_stream(futures_util::stream::iter([Err::<String, _>("broken")]));
    for body in [(|| Body::from("whole")) as fn() -> Body, failing] {
        let limiter = Limiter::new(1);
        let service = service_fn(|_| async { Ok::<_, Infallible>(Response::new(body())) });
        let limited = ConcurrencyLayer::from(limiter.clone()).layer(service);
        let mut response = limited.oneshot(get("/")).await.unwrap();
        assert_eq!(limiter.in_flight(), 1);
        assert!(response.frame().await.is_some());
        assert_eq!(limiter.in_flight(), 0);
    }
}

#[test]
fn release_at_head_leaves_streams_uncounted() {
    let app = App::new(ConcurrencyLayer::new(1).release_at_head());
    let _streaming = app.answer(get("/stream"));
    let _held = app.send(get("/hold"));
    assert_eq!(app.ask(get("/")), "concurrency_limit");
    assert_eq!(app.backend.started(), ["/stream", "/hold"]);
}

#[test]
fn optional_stops_short_and_a_reserve_is_for_critical_alone() {
    let app = App::new(ConcurrencyLayer::new(25).reserve_for_critical(0.2));
    let mut held = Vec::new();
    for (tier, total) in [(Optional, 18), (Important, 20), (Critical, 25)] {
        held.extend((0..30).map(|_| app.send(get("/hold").tier(tier))));
        assert_eq!(app.backend.running(), total, "{tier:?}");
    }
}

#[test]
fn a_limiter_works_without_http_or_a_runtime_and_is_shared_with_a_layer() {
    let limiter = Limiter::new(2);
    let app = App::new(ConcurrencyLayer::from(limiter.clone()));
    let (permit, _held) = (limiter.try_acquire().unwrap(), app.send(get("/hold")));
    assert!(limiter.try_acquire().is_none());
    assert_eq!(app.ask(get("/")), "concurrency_limit");
    drop(permit);
    assert_eq!(limiter.in_flight(), 1);
    limiter.set_limit(0);
    assert!(limiter.try_acquire().is_none());
}

#[tokio::test(start_paused = true)]
async fn acquire_waits_only_if_there_is_a_queue() {
    let limiter = Limiter::new(1);
    let permit = limiter.acquire(Important).await.unwrap();
    assert_eq!(limiter.acquire(Critical).await.unwrap_err(), Reason::ConcurrencyLimit);

    let limiter = limiter.queue(Queue::new(1));
    assert_eq!(limiter.acquire(Important).await.unwrap_err(), Reason::QueueTimeout);
    let (next, ()) = tokio::join!(biased; limiter.acquire(Important), async { drop(permit) });
    assert_eq!((next.is_ok(), limiter.in_flight()), (true, 1));
}
