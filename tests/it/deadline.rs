//! Deadlines: what is read, when it is enforced, and what is passed on.

use crate::support::*;
use proptest::prelude::*;

const EPOCH: &str = "x-deadline-ms";
const GRPC: &str = "grpc-timeout";
const CONNECT: &str = "connect-timeout-ms";
const ENVOY: &str = "x-envoy-expected-rq-timeout-ms";
const START: &str = "x-request-start";
const YEAR: Duration = secs(365 * 24 * 3600);

fn unix_now() -> Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap()
}

/// The time that the handler is given, which is zero if the request is refused.
fn left<V: AsRef<[u8]>>(layer: &DeadlineLayer, headers: &[(&'static str, V)]) -> Option<Duration> {
    let app = App::new(layer);
    match app.ask(headers.iter().fold(get("/"), |request, (name, value)| request.with(name, value))).as_str()
    {
        "deadline_exceeded" => Some(Duration::ZERO),
        _ => app.backend.saw::<Deadline>().map(|deadline| deadline.remaining()),
    }
}

/// The wall clock cannot be paused, so times that depend on it are compared in whole minutes.
fn minutes(left: Option<Duration>) -> u64 {
    (left.unwrap().as_secs() + 30) / 60
}

#[tokio::test(start_paused = true)]
async fn each_relative_header_is_read() {
    for (name, value, expected) in [
        (GRPC, "2H", secs(7200)),
        (GRPC, "2M", secs(120)),
        (GRPC, "2S", secs(2)),
        (GRPC, "2m", ms(2)),
        (GRPC, "2u", Duration::from_micros(2)),
        (GRPC, "99999999n", Duration::from_nanos(99_999_999)),
        (GRPC, "99999999H", YEAR),
        (GRPC, "0m", ms(0)),
        (CONNECT, "250", ms(250)),
        (CONNECT, "0", ms(0)),
        (ENVOY, " \t0250 ", ms(250)),
        (ENVOY, "900, junk, 250", ms(250)),
        (ENVOY, "18446744073709551617", YEAR),
    ] {
        assert_eq!(left(&DeadlineLayer::new(), &[(name, value)]), Some(expected), "{name}: {value}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_malformed_header_is_no_deadline() {
    let layer = DeadlineLayer::new();
    for name in [EPOCH, GRPC, CONNECT, ENVOY] {
        for value in
            ["", " ", ",", "-1", "-1m", "+1", "+1m", "1.5", "1e3", "0x10", "1 0", "m", "1s", "１", "1µ"]
        {
            assert_eq!(left(&layer, &[(name, value)]), None, "{name}: {value}");
        }
    }
    for header in [
        (EPOCH, "0"),
        (ENVOY, "0"),
        (GRPC, "100"),
        (GRPC, "100000000n"),
        (CONNECT, "1m"),
        (EPOCH, "1,798,761,600,000"),
    ] {
        assert_eq!(left(&layer, &[header]), None, "{header:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_epoch_deadline_allows_for_skew() {
    let in_ten_minutes = (unix_now() + secs(600)).as_millis().to_string();
    let a_minute_ago = (unix_now() - secs(60)).as_millis().to_string();
    let layer = DeadlineLayer::new().epoch_header("X-Until");
    assert_eq!(minutes(left(&layer, &[(EPOCH, &in_ten_minutes)])), 10);
    assert_eq!(minutes(left(&layer, &[("x-until", &in_ten_minutes)])), 10);
    assert_eq!(left(&layer, &[(EPOCH, &*in_ten_minutes), (GRPC, "1S")]), Some(secs(1)));
    assert_eq!(left(&layer, &[(EPOCH, &*a_minute_ago), (GRPC, "1S")]), Some(ms(0)));
    assert_eq!(minutes(left(&layer.clock_skew(secs(180)), &[(EPOCH, a_minute_ago)])), 2);
}

#[tokio::test(start_paused = true)]
async fn budgets_fill_in_and_cap() {
    let layer = DeadlineLayer::new().default_budget(secs(2)).max_budget(secs(5)).timeout_header("x-within");
    for (value, seconds) in [("junk", 2), ("1000", 1), ("3000", 3), ("9000", 5)] {
        assert_eq!(left(&layer, &[("x-within", value)]), Some(secs(seconds)));
    }
    assert_eq!(left::<&str>(&DeadlineLayer::new().max_budget(secs(5)), &[]), Some(secs(5)));
}

#[tokio::test(start_paused = true)]
async fn time_spent_in_a_proxy_counts_only_on_request() {
    let (start, layer) = (unix_now() - secs(240), DeadlineLayer::new().count_request_start());
    let nginx = format!("t={:.3}", start.as_secs_f64());
    for stamp in [nginx, format!("t={}", start.as_micros()), start.as_millis().to_string()] {
        let headers = [(GRPC, "10M"), (START, &stamp)];
        assert_eq!(minutes(left(&layer, &headers)), 6, "{stamp}");
        assert_eq!(left(&DeadlineLayer::new(), &headers), Some(secs(600)));
    }
    for stamp in ["", "t=", "t=0", "t=-1", "t=NaN", "t=inf", "1e300", "99999999999"] {
        assert_eq!(left(&layer, &[(GRPC, "10M"), (START, stamp)]), Some(secs(600)), "{stamp}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_earliest_valid_value_wins_among_any_junk() {
    let padded = |name, unit: &'static str, most: u128| {
        let number =
            (1..=most, 0..100_u32).prop_map(|(number, shift)| (number >> (shift % 3 * shift / 2)).max(1));
        (number, "[ \t]{0,2}").prop_map(move |(n, pad)| (name, format!("{pad}{n}{unit}{pad}"), Some(n)))
    };
    let junk =
        (prop::sample::select(&[EPOCH, GRPC, CONNECT, ENVOY][..]), "[0-9]{0,3}[-+.é٣][0-9]{0,25}[mS]?");
    let headers = prop_oneof![
        padded(GRPC, "m", 99_999_999),
        padded(CONNECT, "", u128::MAX >> 28),
        padded(ENVOY, "", u128::MAX >> 28),
        junk.prop_map(|(name, value)| (name, value, None)),
    ];
    for_all(prop::collection::vec(headers, 0..6), |headers| {
        let earliest = headers.iter().filter_map(|header| header.2).min();
        let sent: Vec<_> = headers.into_iter().map(|(name, value, _)| (name, value)).collect();
        let expected = earliest.map(|millis| ms(millis.min(YEAR.as_millis()) as u64));
        assert_eq!(left(&DeadlineLayer::new(), &sent), expected);
    });
}

#[tokio::test(start_paused = true)]
async fn no_bytes_panic_or_outlast_the_maximum() {
    let value =
        prop::string::bytes_regex(r"(?-u)(t=)?([0-9]{1,30}|[-.,eHMSmun \t]|[\x80-\xff]){0,5}").unwrap();
    let name = prop::sample::select(&[EPOCH, GRPC, CONNECT, ENVOY, START][..]);
    let layer = DeadlineLayer::new().count_request_start().clock_skew(secs(1)).max_budget(secs(60));
    for_all(prop::collection::vec((name, value), 0..6), |sent| {
        assert!(left(&layer, &sent).unwrap() <= secs(60))
    });
}

#[tokio::test(start_paused = true)]
async fn work_that_overruns_is_cancelled_with_a_504_that_invites_no_retry() {
    let layer = DeadlineLayer::new();
    let app = App::new(&layer);
    let mut calls = [get("/hold"), rpc("/hold")].map(|request| app.send(request.with(GRPC, "100m")));
    sleep(ms(99)).await;
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending"; 2]);
    sleep(ms(2)).await;
    assert_eq!(calls.each_mut().map(Call::outcome), ["504", "200"]);
    assert_eq!((app.backend.running(), layer.handle().snapshot().cancelled), (0, 2));

    let [http, grpc] = calls.map(Call::response);
    assert_eq!(header(&http, "x-deadline-exceeded"), Some("true"));
    assert_eq!((header(&http, "retry-after"), http.extensions().get::<Reason>()), (None, None));
    assert_eq!(header(&grpc, "grpc-status"), Some("4"));
}

#[tokio::test(start_paused = true)]
async fn a_body_may_outlast_the_deadline() {
    let app = App::new(DeadlineLayer::new());
    let response = app.answer(get("/stream").with(GRPC, "1m"));
    sleep(secs(1)).await;
    app.backend.release(1);
    assert_eq!(text(response).await, "done");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_expires_before_its_first_poll_never_starts() {
    for app in [App::new(DeadlineLayer::new()), App::new(ShedLayer::new().deadline(DeadlineLayer::new()))] {
        let mut call = app.call(get("/").with(GRPC, "10m"));
        sleep(ms(10)).await;
        assert_eq!(call.outcome(), "deadline_exceeded");
        assert_eq!(app.backend.started(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_request_is_refused_when_its_deadline_passes() {
    let limit = || ConcurrencyLayer::new(1).queue(Queue::new(1));
    let preset = ShedLayer::new().concurrency(limit()).deadline(DeadlineLayer::new());
    for app in [App::new((DeadlineLayer::new(), limit())), App::new(preset)] {
        let (holder, mut waiter) = (app.send(get("/hold")), app.send(get("/").with(GRPC, "100m")));
        sleep(ms(99)).await;
        assert_eq!(waiter.outcome(), "pending");
        sleep(ms(2)).await;
        assert_eq!(waiter.outcome(), "deadline_exceeded");
        drop(holder);
        assert_eq!(app.ask(get("/next")), "200");
        assert_eq!(app.backend.started(), ["/hold", "/next"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_further_out_counts_against_the_deadline() {
    let app = App::new((ConcurrencyLayer::new(1).queue(Queue::new(1)), DeadlineLayer::new()));
    let (holder, mut waiter) = (app.send(get("/hold")), app.send(get("/").with(GRPC, "100m")));
    sleep(ms(30)).await;
    drop(holder);
    assert_eq!(waiter.outcome(), "200");
    assert_eq!(app.backend.saw::<Deadline>().unwrap().remaining(), ms(70));
}

#[tokio::test(start_paused = true)]
async fn the_time_left_is_passed_on() {
    let app = App::new(DeadlineLayer::new());
    app.ask(get("/").with(GRPC, "10M"));
    let deadline = app.backend.saw::<Deadline>().unwrap();
    sleep(secs(240)).await;

    let mut forwarded =
        get("/").with(GRPC, "10M").with(ENVOY, "600000").with(START, "t=1").into_parts().0.headers;
    deadline.pass_on(&mut forwarded);
    assert_eq!(forwarded.get_all(GRPC).iter().collect::<Vec<_>>(), ["360000m"]);
    assert_eq!(forwarded[ENVOY], "360000");
    assert_eq!(minutes(left(&DeadlineLayer::new(), &[(EPOCH, &forwarded[EPOCH])])), 6);
    assert_eq!(forwarded.len(), 3);

    sleep(secs(600)).await;
    deadline.pass_on(&mut forwarded);
    assert_eq!([&forwarded[GRPC], &forwarded[ENVOY]], ["0n", "1"], "to Envoy, 0 is no deadline");
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn a_handler_extracts_it() {
    let handler = async |deadline: Option<Deadline>| format!("{:?}", deadline.map(|it| it.remaining()));
    let router = axum::Router::new().fallback(handler).layer(DeadlineLayer::new());
    for (request, expected) in [(get("/"), "None"), (get("/").with(GRPC, "3S"), "Some(3s)")] {
        assert_eq!(text(router.clone().oneshot(request).await.unwrap()).await, expected);
    }
}
