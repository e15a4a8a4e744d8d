//! What `Bottleneck::wait` does to healthy, overloaded and hung pools.

use crate::support::fairness::*;
use crate::support::*;
use crate::{block, hopeless, places, shown};
use futures_util::{FutureExt, future::join_all};
use std::cell::Cell;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tower::layer::util::Identity;

/// It serves 200 jobs of 20 ms a second.
fn pool(name: &'static str) -> Work {
    Work::named(&Bottleneck::new(name), 4)
}

shares_are_fair!(in_its_queue, 20, pool("fair").behind(by_tenant(ShedLayer::new())));

#[test]
fn a_short_wait_passes_through_and_needs_no_runtime() {
    let bottleneck = Bottleneck::new("short");
    for output in [Ok(7), Err("the pool's own error")] {
        assert_eq!(bottleneck.wait(async { output }).now_or_never(), Some(Ok(output)));
    }
    assert_eq!((places("short"), shown("short").served), ((0, 0), 2));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_held_back_is_not_polled_before_its_turn() {
    let (bottleneck, is_polled) = (Bottleneck::new("held"), Cell::new(false));
    let blocker = block(&bottleneck).await;
    let mut held = Box::pin(bottleneck.wait(async { is_polled.set(true) }));
    assert!(timeout(ms(20), &mut held).await.is_err() && !is_polled.get());
    assert_eq!(
        (places("held"), shown("held").queue_wait.as_secs_f64().mul_add(1e3, 0.5) as u64),
        ((4, 1), 20)
    );
    drop(blocker);
    assert_eq!((held.await, is_polled.get(), places("held")), (Ok(()), true, (0, 0)));
}

#[tokio::test(start_paused = true)]
async fn a_busy_pool_and_a_burst_cost_no_refusals() {
    let app = pool("busy").behind(ShedLayer::new());
    let burst = join_all((0..600).map(|_| app.request(job(20)))).await;
    assert!(burst.iter().all(|response| response.status() == 200));
    let [tally] = play(&app, [(180, &|_| job(20))], 0..20).await;
    assert_eq!((tally.served, shown("busy").refused), (tally.sent, 0));
}

/// As to connect. Holding such waits back would gain nothing.
#[tokio::test(start_paused = true)]
async fn waits_that_are_long_without_a_queue_cost_no_refusals() {
    let bottleneck = Bottleneck::new("slow");
    let connect = move |_| {
        let bottleneck = bottleneck.clone();
        async move { respond(bottleneck.wait(sleep(ms(50))).await) }
    };
    let app = App::around(ShedLayer::new(), handler(connect));
    let [tally] = play(&app, [(300, &|_| get("/"))], 0..10).await;
    assert_eq!((tally.served, shown("slow").refused), (tally.sent, 0));
}

#[tokio::test(start_paused = true)]
async fn an_overload_spares_cache_hits_and_teaches_the_layer_no_limit() {
    for (name, work) in [("misses", pool("misses")), ("exports", pool("exports").streamed())] {
        let layer = ShedLayer::new();
        let (handle, app) = (layer.handle(), work.behind(layer));
        let watch = async {
            for _ in 0..150 {
                sleep(ms(100)).await;
                assert_eq!(handle.snapshot().adaptive_limit, None, "{name}");
            }
        };
        let flows = play(&app, [(600, &|_| job(20)), (200, &|_| get("/"))], 5..15);
        let ([misses, hits], ()) = tokio::join!(flows, watch);
        assert!(misses.served >= 1900 && hits.served == hits.sent, "{name}: {misses:?} {hits:?}");
        let total = handle.snapshot().total;
        assert!(total.overloaded >= 3500, "{name}: {total:?}");
        assert_eq!((total.overloaded, total.total_refused()), (shown(name).refused, 0), "{name}");
        assert_eq!(places(name), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn it_works_with_no_layer_at_all() {
    let app = pool("alone").behind(Identity::new());
    let [tally] = play(&app, [(600, &|_| job(20))], 5..15).await;
    assert!(tally.served >= 1900 && shown("alone").refused >= 3500, "{tally:?} {:?}", shown("alone"));
}

#[tokio::test(start_paused = true)]
async fn a_hung_pool_gathers_few_waits_and_is_used_again_when_it_returns() {
    let connections = Arc::new(Semaphore::new(0));
    let app = Work::Named(Bottleneck::new("hung"), connections.clone()).behind(ShedLayer::new());
    // These callers never leave.
    for _ in 0..3000 {
        tokio::spawn(app.request(job(20)));
        sleep(ms(10)).await;
    }
    let now = shown("hung");
    assert!(now.pending <= 70 && now.queued <= 600 && now.refused >= 2300, "{now:?}");
    connections.add_permits(4);
    let [tally] = play(&app, [(100, &|_| job(20))], 2..7).await;
    assert_eq!((tally.served, places("hung")), (tally.sent, (0, 0)));
}

#[tokio::test(start_paused = true)]
async fn its_own_max_wait_ends_pending_and_queued_waits_alike() {
    let patient = Bottleneck::new("bounded");
    let (bounded, began) = (patient.clone().max_wait(ms(100)), Instant::now());
    for result in join_all((0..100).map(|_| bounded.wait(std::future::pending::<()>()))).await {
        let error = result.unwrap_err();
        assert_eq!((error.bottleneck(), &*error.to_string()), ("bounded", "`bounded` is overloaded"));
    }
    assert_eq!((began.elapsed(), places("bounded"), shown("bounded").refused), (ms(100), (0, 0), 100));
    assert_eq!(patient.wait(sleep(secs(60))).await, Ok(()));
}

#[test]
#[should_panic(expected = "max_wait")]
fn a_max_wait_of_zero_is_an_error() {
    let _ = Bottleneck::new("zero").max_wait(ms(0));
}

#[tokio::test(start_paused = true)]
async fn each_layer_around_a_refused_request_counts_it() {
    let (outer, inner) = (ShedLayer::new(), ConcurrencyLayer::new(5));
    let handles = [outer.handle(), inner.handle()];
    assert_eq!(
        outcome(&hopeless("counted").behind((outer, inner)).request(job(1).tier(Optional)).await),
        "503"
    );
    for now in handles.map(|handle| handle.snapshot()) {
        assert_eq!((now.total.admitted, now.total.overloaded, now.total.total_refused()), (1, 1, 0));
        assert_eq!((now.tiers["optional"].overloaded, now.in_flight), (1, 0));
    }
}

#[test]
fn those_with_one_name_are_added_up_until_they_are_dropped() {
    let both = [(); 2].map(|()| Bottleneck::new("twins"));
    both.iter().for_each(|bottleneck| _ = bottleneck.wait(async {}).now_or_never());
    assert_eq!(shown("twins").served, 2);
    drop(both);
    let handle = ShedLayer::new().handle();
    // Another test's snapshot may have them in hand for a moment.
    paused().block_on(until("they are gone", || !handle.snapshot().bottlenecks.contains_key("twins")));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_tries_again_is_counted_once() {
    let (bottleneck, layer) = (Bottleneck::new("retried").max_wait(ms(10)), ShedLayer::new());
    let twice = move |_| {
        let bottleneck = bottleneck.clone();
        async move {
            let attempt = || bottleneck.wait(std::future::pending());
            respond(attempt().await.or(attempt().await))
        }
    };
    let handle = layer.handle();
    let app = App::around(layer, handler(twice));
    app.request(get("/")).await;
    assert_eq!((shown("retried").refused, handle.snapshot().total.overloaded), (2, 1));
}
