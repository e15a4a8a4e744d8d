//! Cohorts order a queue that is growing.

use crate::*;
use futures_util::future::join_all;

/// The numbers of so many requests that come at once to one busy slot, in the order of their service.
async fn order(
    layer: ShedLayer,
    count: usize,
    mark: impl Fn(usize, Request<Body>) -> Request<Body>,
) -> Vec<usize> {
    fastrand::seed(1);
    let served = Fake::healthy();
    let inner = served.clone();
    let limit = ConcurrencyLayer::new(1).queue(Queue::new(100).max_wait(secs(60)));
    let server = layer.concurrency(limit).wrap(handler(move |request| {
        let response = inner.clone().oneshot(request);
        async {
            sleep(ms(100)).await;
            response.await.unwrap()
        }
    }));
    let send = |request| {
        let response = ask(&server, request);
        async { text(response.await).await }
    };
    // The queue learns what a request costs.
    for _ in 0..10 {
        join_all([send(get("/")), send(get("/"))]).await;
    }
    let numbered = |number: usize| mark(number, get("/").with("number", number.to_string()));
    join_all([get("/")].into_iter().chain((0..count).map(numbered)).map(send)).await;
    served.seen().iter().filter_map(|seen| seen.header("number").parse().ok()).collect()
}

/// Each of 0 to 39 once, out of order.
fn cohort_of(number: usize) -> usize {
    (number * 7 + 11) % 40
}

fn in_cohort(number: usize, request: Request<Body>) -> Request<Body> {
    request.with(COHORT, cohort_of(number).to_string())
}

#[tokio::test(start_paused = true)]
async fn the_lowest_cohort_goes_first_and_all_are_served() {
    let cohorts: Vec<_> = order(trusting(), 40, in_cohort).await.into_iter().map(cohort_of).collect();
    assert_eq!((&cohorts[..10], cohorts.len()), (&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9][..], 40));
}

#[tokio::test(start_paused = true)]
async fn a_short_queue_stays_in_order_of_arrival() {
    let falling = |number: usize, request: Request<Body>| request.with(COHORT, (9 - number).to_string());
    assert_eq!(order(trusting(), 3, falling).await, [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_tier_comes_before_a_cohort() {
    let mark = |number, request: Request<Body>| match number {
        20 => request.with(COHORT, "127").with(TIER, "critical"),
        _ => request.with(COHORT, "0"),
    };
    assert_eq!(order(trusting(), 40, mark).await[0], 20);
}

#[tokio::test(start_paused = true)]
async fn without_trust_no_header_changes_the_order() {
    let mark = |number, request| in_cohort(number, request).with(TIER, ["critical", "optional"][number % 2]);
    let without = order(ShedLayer::new(), 40, |_, request| request).await;
    assert_eq!((without.len(), order(ShedLayer::new(), 40, mark).await), (40, without));
}
