//! A bottleneck that times an acquire of its own.

use crate::shown;
use crate::support::*;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// With ten connections, it serves 200 jobs of 50 ms a second.
fn timed(name: &'static str, connections: usize) -> (Arc<Semaphore>, Handle, App) {
    let pool = Arc::new(Semaphore::new(connections));
    let watched = pool.clone();
    let layer =
        ShedLayer::new().bottleneck(TimedBottleneck::new(name, move || watched.clone().acquire_owned()));
    (pool.clone(), layer.handle(), Work::Pool(pool).behind(layer))
}

#[tokio::test(start_paused = true)]
async fn it_acquires_seldom_on_a_healthy_pool_and_never_on_an_idle_one() {
    let (pool, _, app) = timed("seldom", 10);
    sleep(secs(60)).await;
    assert_eq!(shown("seldom").served, 0);
    let [tally] = play(&app, [(160, &|_| job(50))], 0..20).await;
    let acquires = shown("seldom").served;
    assert!(tally.served == tally.sent && (10..=21).contains(&acquires), "{tally:?}, {acquires} acquires");
    sleep(secs(60)).await;
    assert_eq!((shown("seldom").served, pool.available_permits()), (acquires, 10));
}

#[tokio::test(start_paused = true)]
async fn an_overload_from_cold_is_refused_at_the_door() {
    let (pool, handle, app) = timed("door", 10);
    let [tally] = play(&app, [(600, &|_| job(50))], 8..18).await;
    let total = handle.snapshot().total;
    assert!(tally.served >= 1800 && total.total_refused() >= 3000, "{tally:?} {total:?}");
    assert!((50..=50 * 20).contains(&shown("door").served), "{:?}", shown("door"));
    assert_eq!((total.overloaded, pool.available_permits()), (0, 10));
}

#[tokio::test(start_paused = true)]
async fn a_hung_acquire_shows_and_is_given_up() {
    let (pool, _, app) = timed("stuck", 0);
    play(&app, [(50, &|_| job(50))], 0..1).await;
    let now = shown("stuck");
    assert!(now.pending == 1 && now.queue_wait >= secs(2), "{now:?}");
    sleep(secs(10)).await;
    assert_eq!((shown("stuck").pending, shown("stuck").queue_wait), (0, ms(0)));
    pool.add_permits(1);
    assert_eq!(pool.available_permits(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_acquire_that_panics_harms_no_request_and_is_tried_again() {
    let broken = TimedBottleneck::new("broken", || async { panic!("the acquire panics, as the test asked") });
    let app = Work::Sleep.behind(ShedLayer::new().bottleneck(broken));
    let [tally] = play(&app, [(50, &|_| job(5))], 0..5).await;
    assert!(tally.served == tally.sent && shown("broken").served > 1, "{tally:?} {:?}", shown("broken"));
}

#[tokio::test(start_paused = true)]
async fn several_can_be_given_before_or_with_the_adaptive_part() {
    let [first, second] = ["first", "second"].map(|name| TimedBottleneck::new(name, || async {}));
    let layer =
        ShedLayer::new().bottleneck(first).concurrency(ConcurrencyLayer::adaptive().bottleneck(second));
    let app = Work::Sleep.behind(layer.name("api"));
    play(&app, [(50, &|_| job(5))], 0..3).await;
    assert!(shown("first").served > 0 && shown("second").served > 0);
}
