//! Who waits, who is served next, and who is dropped.

use crate::support::*;
use std::collections::BTreeSet;

/// A limit of one whose slot is taken, until the call is dropped.
fn occupied(queue: Queue) -> (App, Call) {
    let app = App::new(ConcurrencyLayer::new(1).queue(queue).release_at_head());
    let holder = app.send(get("/hold"));
    (app, holder)
}

/// The one request of four that a queue of three drops.
fn dropped(queue: Queue, tiers: [Priority; 4]) -> usize {
    let (app, _holder) = occupied(queue);
    let outcomes = tiers.map(|tier| app.send(get("/").tier(tier))).each_mut().map(Call::outcome);
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "pending").count(), 3);
    outcomes.iter().position(|outcome| outcome == "queue_full").unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_policy_drops_its_request_from_the_lowest_tier() {
    let policies = [DropPolicy::Oldest, DropPolicy::Newest, DropPolicy::LowestPriority];
    for (tiers, expected) in [
        ([Important; 4], [0, 3, 3]),
        ([Important, Optional, Optional, Important], [1, 2, 1]),
        ([Critical, Optional, Important, Optional], [1, 3, 3]),
        ([Critical, Important, Important, Optional], [3, 3, 3]),
        ([Important, Critical, Critical, Critical], [0, 0, 0]),
    ] {
        assert_eq!(policies.map(|policy| dropped(Queue::new(3).drop_policy(policy), tiers)), expected);
    }
    assert_eq!(dropped(Queue::new(3), [Important; 4]), 0, "the default is the oldest");
}

#[tokio::test(start_paused = true)]
async fn random_drops_any_of_the_lowest_tier() {
    let queue = Queue::new(3).drop_policy(DropPolicy::Random);
    let victims = (0..100).map(|_| dropped(queue, [Important, Critical, Important, Important]));
    assert_eq!(victims.collect::<BTreeSet<_>>(), [0, 2, 3].into());
}

#[tokio::test(start_paused = true)]
async fn higher_tiers_go_first_and_a_waiter_that_left_never_runs() {
    let (app, holder) = occupied(Queue::new(10));
    let left = app.send(get("/left").tier(Critical));
    let mut calls = [("/a", Optional), ("/b", Important), ("/c", Critical), ("/d", Important)]
        .map(|(path, tier)| app.send(get(path).tier(tier)));
    drop((left, holder));
    for _ in 0..4 {
        calls.iter_mut().for_each(|call| drop(call.outcome()));
    }
    assert_eq!(app.backend.started(), ["/hold", "/c", "/b", "/d", "/a"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_bounded() {
    for (queue, bound) in [(Queue::new(1), 1000), (Queue::new(1).max_wait(ms(100)), 100)] {
        let (app, holder) = occupied(queue);
        let mut waiter = app.send(get("/"));
        sleep(ms(bound - 1)).await;
        assert_eq!(waiter.outcome(), "pending");
        sleep(ms(3)).await;
        assert_eq!(waiter.outcome(), "queue_timeout");
        drop(holder);
        assert_eq!(app.backend.started(), ["/hold"]);
    }
}

/// Offers requests this far apart to one slot that each holds for 10 ms. Gives each one's place in
/// the order of arrival and its wait, in the order of service.
async fn offer(limiter: &Limiter, count: usize, gap: Duration) -> Vec<(usize, Duration)> {
    let (served, mut log) = tokio::sync::mpsc::unbounded_channel();
    for place in 0..count {
        let (limiter, served, arrived) = (limiter.clone(), served.clone(), tokio::time::Instant::now());
        tokio::spawn(async move {
            if let Ok(_permit) = limiter.acquire(Important).await {
                served.send((place, arrived.elapsed())).unwrap();
                sleep(ms(10)).await;
            }
        });
        sleep(gap).await;
    }
    drop(served);
    let mut order = Vec::new();
    while log.recv_many(&mut order, count).await > 0 {}
    order
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_served_whole_and_in_order() {
    let served = offer(&Limiter::new(1).queue(Queue::new(100)), 80, ms(0)).await;
    assert_eq!(served.iter().map(|entry| entry.0).collect::<Vec<_>>(), (0..80).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_standing_queue_serves_the_newest_promptly_and_then_recovers() {
    let limiter = Limiter::new(1).queue(Queue::new(1000));
    let served = offer(&limiter, 1000, ms(3)).await;
    assert_near(served.len(), 302);
    assert!(served[100..300].iter().all(|entry| entry.1 <= ms(3)), "{served:?}");
    assert!(served[100..].iter().all(|entry| entry.1 <= ms(40)), "{served:?}");

    sleep(secs(1)).await;
    assert_eq!(offer(&limiter, 80, ms(0)).await.len(), 80);
}

#[tokio::test(start_paused = true)]
async fn fifo_keeps_its_order_and_its_full_wait() {
    let served = offer(&Limiter::new(1).queue(Queue::new(1000).fifo()), 1000, ms(3)).await;
    assert!(served.is_sorted_by_key(|entry| entry.0));
    assert!(served[200..].iter().all(|entry| (ms(990)..=ms(1000)).contains(&entry.1)), "{served:?}");
}

/// Sixteen clients share one slot. `/costly` holds it for 50 ms, and `/cheap` for 5.
#[tokio::test(start_paused = true)]
async fn routes_get_equal_time_in_the_slots() {
    let layer = ConcurrencyLayer::new(1).queue(Queue::new(1000).max_wait(secs(60)));
    let service =
        layer.route_key(|head| Some(head.path())).layer(service_fn(async |request: Request<Body>| {
            sleep(ms(if request.uri() == "/costly" { 50 } else { 5 })).await;
            Ok::<_, Infallible>(Response::new(Body::empty()))
        }));
    let (served, mut log) = tokio::sync::mpsc::unbounded_channel();
    for path in ["/costly", "/cheap"].repeat(8) {
        let (service, served) = (service.clone(), served.clone());
        tokio::spawn(async move {
            while service.clone().oneshot(get(path)).await.map(drop).is_ok() && served.send(path).is_ok() {}
        });
    }
    sleep(secs(20)).await;
    let mut order = Vec::new();
    log.recv_many(&mut order, usize::MAX).await;
    let costly = order[order.len() - 1100..].iter().filter(|&&path| path == "/costly").count();
    assert!((90..=115).contains(&costly), "{costly} of 1,100");
}

#[test]
fn a_reserve_of_everything_leaves_the_other_tiers_one_slot() {
    let limiter = Limiter::new(3).reserve_for_critical(1.0);
    assert_eq!([limiter.try_acquire(), limiter.try_acquire()].map(|permit| permit.is_some()), [true, false]);
}

#[tokio::test(start_paused = true)]
async fn max_wait_on_the_preset_also_bounds_a_fixed_queue() {
    let fixed = ConcurrencyLayer::new(1).queue(Queue::new(1));
    let app = App::new(ShedLayer::new().concurrency(fixed).max_wait(ms(100)));
    let (_holder, mut waiter) = (app.send(get("/hold")), app.send(get("/")));
    sleep(ms(99)).await;
    assert_eq!(waiter.outcome(), "pending");
    sleep(ms(3)).await;
    assert_eq!(waiter.outcome(), "queue_timeout");
}
