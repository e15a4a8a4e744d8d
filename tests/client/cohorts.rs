//! Cohorts order a queue that is growing.

use crate::*;
use futures_util::future::join_all;

fn answered(server: &Handler, request: Request<Body>) -> impl Future<Output = String> + use<> {
    let response = ask(server, request);
    async { text(response.await).await }
}

/// A server with one slot, whose queue has learnt that a request takes 100 ms.
async fn one_slot(layer: ShedLayer, served: &Fake) -> Handler {
    fastrand::seed(1);
    let inner = served.clone();
    let limit = ConcurrencyLayer::new(1).queue(Queue::new(100).max_wait(secs(60)));
    let server = layer.concurrency(limit).wrap(handler(move |request| {
        let response = inner.clone().oneshot(request);
        async {
            sleep(ms(100)).await;
            response.await.unwrap()
        }
    }));
    for _ in 0..10 {
        join_all([answered(&server, get("/")), answered(&server, get("/"))]).await;
    }
    server
}

/// The numbers of so many requests that come at once to one busy slot, in the order of their service.
async fn order(
    layer: ShedLayer,
    count: usize,
    mark: impl Fn(usize, Request<Body>) -> Request<Body>,
) -> Vec<usize> {
    let served = Fake::healthy();
    let server = one_slot(layer, &served).await;
    let send = |request| answered(&server, request);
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

#[tokio::test(start_paused = true)]
async fn once_a_call_is_served_its_cohort_goes_before_lower_newcomers() {
    let served = Fake::healthy();
    let server = one_slot(trusting(), &served).await;
    let call = |cohort: &str| tokio::spawn(answered(&server, get("/").with(COHORT, cohort)));
    let mut calls: Vec<_> = ["0", "50", "50", "50"].into_iter().chain(["99"; 30]).map(call).collect();
    sleep(ms(150)).await;
    calls.push(call("1"));
    join_all(calls).await;
    let cohorts: Vec<_> =
        served.seen().iter().map(|seen| seen.header(COHORT)).filter(|it| !it.is_empty()).collect();
    assert_eq!(cohorts[..5], ["0", "50", "50", "50", "1"]);
}

#[tokio::test(start_paused = true)]
async fn a_low_cohort_that_has_used_half_of_its_time_yields() {
    let served = Fake::healthy();
    let server = one_slot(trusting(), &served).await;
    let call = |(cohort, timeout): (&str, &str)| {
        answered(&server, get("/").with(COHORT, cohort).with(TIMEOUT, timeout))
    };
    join_all([("0", "9S"), ("1", "300m"), ("2", "9S")].into_iter().chain([("99", "9S"); 30]).map(call)).await;
    let cohorts: Vec<_> =
        served.seen().iter().map(|seen| seen.header(COHORT)).filter(|it| !it.is_empty()).collect();
    assert_eq!(cohorts[..2], ["0", "2"]);
}
