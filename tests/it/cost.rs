//! A fixed limit on the sum of the requests' costs.

use crate::support::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn by_length(layer: ConcurrencyLayer) -> ConcurrencyLayer {
    layer.cost(|head| head.content_length().unwrap_or(0))
}

fn bytes(limit: usize) -> ConcurrencyLayer {
    by_length(ConcurrencyLayer::new(limit))
}

fn upload(path: &str, length: impl ToString) -> Request<Body> {
    post(path).with("content-length", length.to_string())
}

#[tokio::test(start_paused = true)]
async fn bytes_in_flight_fill_the_limit_and_never_exceed_it() {
    for layer in [bytes(1000), bytes(1000).queue(Queue::new(50))] {
        let (handle, counts) = (layer.handle(), Arc::new([0; 2].map(AtomicUsize::new)));
        let counted = counts.clone();
        let count = move |request: Request<Body>| {
            let length: usize = request.headers()["content-length"].to_str().unwrap().parse().unwrap();
            let counts = counted.clone();
            counts[1].fetch_max(counts[0].fetch_add(length, Relaxed) + length, Relaxed);
            async move {
                sleep(ms(1 + length as u64 % 30)).await;
                counts[0].fetch_sub(length, Relaxed);
                respond(Ok(()))
            }
        };
        let sized = |number| upload("/", fastrand::Rng::with_seed(number as u64).usize(1..=600));
        let [tally] = play(&App::around(layer, handler(count)), [(600, &sized)], 0..5).await;
        assert!((500..tally.sent).contains(&tally.served), "{tally:?}");
        assert!((990..=1000).contains(&counts[1].load(Relaxed)), "{counts:?}");
        assert_eq!(handle.snapshot().cost_in_flight, Some(0));
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_could_never_fit_gets_a_413_at_once() {
    for layer in [bytes(100), bytes(100).queue(Queue::new(5))] {
        let app = App::new(layer);
        assert_eq!(app.ask(upload("/", 100)), "200");
        for _holder in [None, Some("/hold")].into_iter().map(|path| path.map(|it| app.send(upload(it, 100))))
        {
            for length in ["101".into(), usize::MAX.to_string(), "9".repeat(40)] {
                let response = app.answer(upload("/large", length));
                assert_eq!((response.status().as_u16(), &*outcome(&response)), (413, "too_large"));
                assert_eq!(header(&response, "retry-after"), None);
            }
        }
        assert_eq!(app.backend.started(), ["/", "/hold"]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_too_large_depends_on_what_the_tier_may_fill() {
    let app = App::new(bytes(100).reserve_for_critical(0.2).queue(Queue::new(5)));
    let asked = [(Important, 80), (Important, 81), (Critical, 100), (Critical, 101)];
    let outcomes = asked.map(|(tier, length)| app.ask(upload("/", length).tier(tier)));
    assert_eq!(outcomes, ["200", "too_large", "200", "too_large"]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_a_lowered_limit_cannot_hold_is_refused_and_blocks_nobody() {
    let layer = bytes(100).queue(Queue::new(5));
    let (handle, app) = (layer.handle(), App::new(layer));
    let mut calls = [30, 80, 20].map(|length| app.send(upload("/hold", length)));
    assert_eq!(app.backend.running(), 1, "a small one does not overtake");
    handle.set(Setting::Limit(50)).unwrap();
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending", "too_large", "pending"]);
    assert_eq!((app.backend.running(), handle.snapshot().cost_in_flight), (2, Some(50)));
}

#[tokio::test(start_paused = true)]
async fn a_large_waiter_that_leaves_lets_those_behind_it_start() {
    let app = App::new(bytes(100).queue(Queue::new(5)));
    let [_holder, large, mut small] =
        [("/hold", 30), ("/", 80), ("/", 20)].map(|it| app.send(upload(it.0, it.1)));
    assert_eq!(small.outcome(), "pending");
    drop(large);
    assert_eq!(small.outcome(), "200");
}

#[tokio::test(start_paused = true)]
async fn a_cost_is_at_least_one() {
    let app = App::new(bytes(2));
    let mut calls = [upload("/hold", 0), upload("/hold", "junk"), post("/hold")].map(|it| app.send(it));
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending", "pending", "concurrency_limit"]);
}

#[tokio::test(start_paused = true)]
async fn the_largest_numbers_do_not_overflow() {
    let limiter = Limiter::new(usize::MAX).queue(Queue::new(5));
    let all = limiter.acquire_many(Important, limiter.limit()).await.unwrap();
    assert!([0, 1, usize::MAX].iter().all(|&cost| limiter.try_acquire_many(cost).is_none()));
    assert_eq!(limiter.acquire_many(Important, limiter.limit()).await.unwrap_err(), Reason::QueueTimeout);
    drop(all);
    assert_eq!(limiter.in_flight(), 0);
    assert_eq!(Limiter::new(9).acquire_many(Critical, usize::MAX).await.unwrap_err(), Reason::TooLarge);
}

#[tokio::test(start_paused = true)]
async fn an_observer_counts_what_it_would_do() {
    for (layer, refusals, held) in [
        (bytes(100), &[("concurrency_limit", 1), ("too_large", 1)][..], 0),
        (bytes(100).queue(Queue::new(5)), &[("too_large", 1)], 1),
    ] {
        let layer = layer.observe_only();
        let (handle, app) = (layer.handle(), App::new(layer));
        let _calls = [60, 60, 101].map(|length| app.send(upload("/hold", length)));
        let Snapshot { total, cost_in_flight, .. } = handle.snapshot();
        assert_eq!((app.backend.running(), cost_in_flight, total.would_hold), (3, Some(60), held));
        assert_eq!(Vec::from_iter(total.would_refuse), refusals);
    }
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_and_a_drain_count_requests_and_not_bytes() {
    let layer = ShedLayer::new().concurrency(bytes(100).queue(Queue::new(5)));
    let (handle, app) = (layer.handle(), App::new(layer));
    let mut calls = [40, 50, 70].map(|length| app.send(upload("/hold", length)));
    let now = handle.snapshot();
    assert_eq!((now.in_flight, now.queued, now.cost_in_flight, now.limit), (2, 1, Some(90), Some(100)));
    assert_eq!(ConcurrencyLayer::new(1).handle().snapshot().cost_in_flight, None);

    let drained = tokio::spawn(handle.drain());
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending"; 3]);
    for call in calls {
        sleep(secs(5)).await;
        assert!(!drained.is_finished());
        app.backend.release(1);
        assert_eq!(call.response().status(), 200);
    }
    drained.await.unwrap();
    assert_eq!(handle.snapshot().cost_in_flight, Some(0));
}

/// A limit of 0 is a pause, during which any cost may wait.
#[tokio::test(start_paused = true)]
async fn a_vast_waiter_that_a_switch_lets_in_does_not_open_the_limit() {
    let limiter = Limiter::new(100).queue(Queue::new(5));
    let layer = by_length(limiter.clone().into());
    let (handle, app) = (layer.handle(), App::new(layer));
    let _full = limiter.try_acquire_many(100).unwrap();
    limiter.set_limit(0);
    let mut vast = app.send(upload("/hold", usize::MAX - 99));
    handle.set_enabled(false);
    vast.outcome();
    limiter.set_limit(100);
    assert!(limiter.try_acquire_many(100).is_none(), "{} in flight", limiter.in_flight());
    drop(vast);
    assert_eq!(limiter.in_flight(), 100);
}
