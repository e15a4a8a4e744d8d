//! Which calls are sent again, and how often.

use crate::*;
use tokio::time::Instant;

#[tokio::test(start_paused = true)]
async fn there_are_none_by_default() {
    let destination = Fake::full();
    let response = ask(&relay(ShedLayer::new(), destination.behind(&seeded())), get("/")).await;
    assert_eq!((destination.calls(), outcome(&response), header(&response, RETRY)), (1, "503".into(), None));
}

#[tokio::test(start_paused = true)]
async fn only_what_is_safe_is_sent_again() {
    // With the attempts for an idempotent method, and for another.
    let answers: [(u16, Headers, [usize; 2]); 11] = [
        (503, REFUSAL, [2, 2]),
        (429, REFUSAL, [2, 2]),
        (503, COME_BACK, [2, 1]),
        (503, &[], [1, 1]),
        (503, &[("x-shed-reason", "")], [1, 1]),
        (500, COME_BACK, [1, 1]),
        (200, REFUSAL, [1, 1]),
        (413, &[("x-shed-reason", "too_large")], [1, 1]),
        (503, &[("x-shed-reason", "Deadline_Exceeded"), ("retry-after", "1")], [1, 1]),
        (503, &[("x-shed-reason", "queue_full"), (RETRY, "no")], [1, 1]),
        (503, &[("retry-after", "1"), (RETRY, "maybe"), (RETRY, " NO ,")], [1, 1]),
    ];
    for (status, headers, [idempotent, other]) in answers {
        let methods = [Method::GET, Method::PUT, Method::DELETE, Method::POST, Method::PATCH];
        for (method, expected) in methods.into_iter().zip([idempotent, idempotent, idempotent, other, other])
        {
            let destination = Fake::new(move |_| reply(status, headers));
            let response = ask(&destination.behind(&seeded().retries(1)), request(method.clone(), "/")).await;
            assert_eq!(response.status(), status);
            assert_eq!(destination.calls(), expected, "{method} {status} {headers:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_the_same_request_with_less_time_after_a_growing_pause() {
    let (layer, destination) = (seeded().retries(5), Fake::refusing(|seen| seen.number < 2));
    let proxy = trusting().wrap(destination.behind(&layer));
    let request = post("http://next/a?b").with("own", "1").with(TIER, "critical").with(TIMEOUT, "2S");
    let response = ask(&proxy, request).await;
    assert_eq!((outcome(&response), header(&response, RETRY)), ("200".into(), None));
    let seen = destination.seen();
    let same = |seen: &Seen| {
        let headers = ["own", TIER, COHORT].map(|name| seen.header(name));
        (seen.head.method.clone(), seen.head.uri.clone(), headers, seen.at + seen.time_left().unwrap())
    };
    assert!(seen.iter().all(|attempt| same(attempt) == same(&seen[0])), "{seen:?}");
    let pauses = [seen[1].at - seen[0].at, seen[2].at - seen[1].at];
    assert!((ms(25)..=ms(51)).contains(&pauses[0]) && (ms(50)..=ms(101)).contains(&pauses[1]), "{pauses:?}");
    assert_eq!((layer.snapshot().sent, layer.snapshot().retried), (3, 2));
}

#[tokio::test(start_paused = true)]
async fn they_stay_within_a_tenth_of_the_calls() {
    // Too few are refused to throttle, and each of those is refused every time.
    let (layer, destination) = (seeded().retries(3), Fake::refusing(|seen| seen.header("doomed") == "0"));
    let client = destination.behind(&layer);
    let mut calls = Vec::new();
    for number in 0..2_000 {
        calls.push(tokio::spawn(ask(&client, get("/").with("doomed", (number % 6).to_string()))));
        sleep(ms(1)).await;
    }
    futures_util::future::try_join_all(calls).await.unwrap();
    // Ten are saved up at first.
    let retried = layer.snapshot().retried;
    assert!((150..=210).contains(&retried), "{retried}");
}

#[tokio::test(start_paused = true)]
async fn one_destination_does_not_spend_anothers_budget() {
    let layer = seeded().retries(1);
    let client = Fake::full().behind(&layer);
    futures_util::future::join_all((0..50).map(|_| ask(&client, get("http://one/")))).await;
    let before = layer.snapshot().retried;
    ask(&client, get("http://other/")).await;
    assert!(before <= 15 && layer.snapshot().retried == before + 1, "{before}");
}

#[tokio::test(start_paused = true)]
async fn no_pause_outlasts_the_deadline() {
    for (timeout, attempts) in [(20, 1..=1), (120, 2..=3)] {
        let (destination, began) = (Fake::full(), Instant::now());
        let server = relay(trusting(), destination.behind(&seeded().retries(9)));
        assert_eq!(outcome(&ask(&server, get("/").with(TIMEOUT, format!("{timeout}m"))).await), "503");
        assert!(began.elapsed() < ms(timeout) && attempts.contains(&destination.calls()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_is_not_sent_again() {
    let destination = Fake::full();
    let call = ask(&destination.behind(&seeded().retries(3)), get("/"));
    assert!(tokio::time::timeout(ms(10), call).await.is_err());
    sleep(secs(5)).await;
    assert_eq!(destination.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_for_a_client_that_has_room_for_one_call() {
    let destination = Fake::refusing(|seen| seen.number < 2);
    let client = seeded().retries(2).wrap(tower::limit::ConcurrencyLimit::new(destination.clone(), 1));
    let both = futures_util::future::join(ask(&client, get("/")), ask(&client, get("/")));
    let (first, second) = tokio::time::timeout(secs(1), both).await.unwrap();
    assert_eq!((outcome(&first), outcome(&second), destination.calls()), ("200".into(), "200".into(), 4));
}

#[tokio::test(start_paused = true)]
async fn in_a_chain_only_the_last_caller_retries() {
    let bottom = Fake::full();
    let third = relay(trusting(), bottom.behind(&seeded().retries(2)));
    let second = relay(trusting(), seeded().retries(2).wrap(third));
    let response = ask(&seeded().retries(2).wrap(second), get("/")).await;
    assert_eq!((bottom.calls(), header(&response, RETRY)), (3, Some("no")));
}

/// What a handler's own answer says of retries, after a call that got this answer.
async fn verdict(retries: u32, got: (u16, Headers), answers: (u16, Headers)) -> Option<String> {
    let client = Fake::new(move |_| reply(got.0, got.1)).behind(&seeded().retries(retries));
    let server =
        relay(ShedLayer::new(), Handler::new(client.map_response(move |_| reply(answers.0, answers.1))));
    header(&ask(&server, get("/")).await, RETRY).map(Into::into)
}

#[tokio::test(start_paused = true)]
async fn spent_retries_mark_only_the_handlers_errors() {
    let unavailable: Headers = &[("content-type", "application/grpc"), ("grpc-status", "14")];
    for answer in [(500, &[][..]), (503, COME_BACK), (200, unavailable)] {
        assert_eq!(verdict(1, (503, REFUSAL), answer).await.as_deref(), Some("no"), "{answer:?}");
    }
    for status in [200, 404] {
        assert_eq!(verdict(1, (503, REFUSAL), (status, &[])).await, None);
    }
    assert_eq!(verdict(1, (500, &[]), (500, &[])).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_service_without_retries_passes_the_mark_on() {
    let marked: Headers = &[("retry-after", "5"), (RETRY, "no")];
    assert_eq!(verdict(0, (503, marked), (503, COME_BACK)).await.as_deref(), Some("no"));
}

#[tokio::test(start_paused = true)]
async fn the_mark_is_passed_on_from_any_error_that_can_have_it() {
    let unavailable: Headers = &[("content-type", "application/grpc"), ("grpc-status", "14"), (RETRY, "no")];
    for got in [(502, &[(RETRY, "no")][..]), (200, unavailable)] {
        assert_eq!(verdict(1, got, (503, COME_BACK)).await.as_deref(), Some("no"), "{got:?}");
    }
}
