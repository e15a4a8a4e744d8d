//! A client stops sending what a destination would only refuse.

use crate::*;
use tokio::time::Instant;

fn to_sick(_: usize) -> Request<Body> {
    get("http://sick/items/7")
}

/// A client that is by now throttling [`to_sick`].
async fn flooded(layer: &ClientLayer, destination: &Fake) -> Handler {
    let client = destination.behind(layer);
    assert!(throttled_of(1_000, &client, to_sick).await > 500);
    client
}

async fn first_throttled(service: &Handler, request: impl Fn() -> Request<Body>) -> Response<Body> {
    for _ in 0..100 {
        let response = ask(service, request()).await;
        if outcome(&response) == "throttled" {
            return response;
        }
    }
    panic!("nothing was throttled");
}

#[tokio::test(start_paused = true)]
async fn answers_that_are_not_about_load_never_throttle() {
    let answers: [(u16, Headers); 10] = [
        (200, &[]),
        (200, REFUSAL),
        (404, &[]),
        (429, COME_BACK),
        (500, &[]),
        (503, &[]),
        (504, &[]),
        (200, &[("content-type", "application/grpc"), ("grpc-status", "13")]),
        (413, &[("x-shed-reason", "too_large")]),
        (503, &[("x-shed-reason", "deadline_exceeded"), ("retry-after", "1")]),
    ];
    for (status, headers) in answers {
        let (layer, destination) = (seeded(), Fake::new(move |_| reply(status, headers)));
        throttled_of(600, &destination.behind(&layer), to_sick).await;
        assert_eq!((destination.calls(), layer.snapshot().destinations), (600, 0), "{status} {headers:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn transport_errors_are_passed_on_and_neither_throttle_nor_retry() {
    let layer = seeded().retries(2);
    let client = layer.layer(service_fn(async |_: Request<Body>| Err::<Response<Body>, _>("reset")));
    for number in 0..600 {
        assert_eq!(client.clone().oneshot(to_sick(number)).await.err(), Some("reset"));
        sleep(ms(1)).await;
    }
    assert_eq!((layer.snapshot().sent, layer.snapshot().destinations), (600, 0));
}

#[tokio::test(start_paused = true)]
async fn a_few_refusals_do_not_throttle() {
    let client = Fake::refusing(|_| fastrand::u8(..10) == 0).behind(&seeded());
    assert_eq!(throttled_of(5_000, &client, to_sick).await, 0);
}

#[tokio::test(start_paused = true)]
async fn every_wording_of_a_refusal_throttles() {
    let answers: [(u16, Headers); 5] = [
        (503, COME_BACK),
        (429, REFUSAL),
        (204, &[("x-shed-reason", "low_priority")]),
        (503, &[("x-shed-reason", " Some_Gate ")]),
        (
            200,
            &[("content-type", "application/grpc"), ("grpc-status", "14"), ("x-shed-reason", "queue_full")],
        ),
    ];
    for (status, headers) in answers {
        let client = Fake::new(move |_| reply(status, headers)).behind(&seeded());
        assert!(throttled_of(1_000, &client, to_sick).await > 500, "{status} {headers:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn at_ten_times_its_capacity_a_destination_is_kept_busy_with_at_most_twice() {
    let (began, served) = (Instant::now(), std::sync::Arc::new(std::sync::Mutex::new(Vec::new())));
    let log = served.clone();
    // It serves five in each twentieth of a second.
    let destination = Fake::refusing(move |seen| {
        let (slice, mut served) = ((seen.at - began).as_millis() / 50, log.lock().unwrap());
        let is_full = served.iter().rev().nth(4) == Some(&slice);
        served.extend((!is_full).then_some(slice));
        is_full
    });
    let client = flooded(&seeded(), &destination).await;
    let served_before = served.lock().unwrap().len();
    let sent = 5_000 - throttled_of(5_000, &client, to_sick).await;
    let served = served.lock().unwrap().len() - served_before;
    assert!(sent <= 1_000 && served >= 450, "sent {sent}, served {served}");
}

#[tokio::test(start_paused = true)]
async fn other_destinations_tiers_and_routes_are_not_affected() {
    let is_sick = |seen: &Seen| seen.header("healthy").is_empty();
    let client = flooded(&seeded(), &Fake::refusing(is_sick)).await;
    let others: [fn() -> Request<Body>; 7] = [
        || get("http://well/items/7"),
        || get("http://sick:81/items/7"),
        || get("/items/7").with("host", "well"),
        || get("http://sick/items/7").tier(Critical),
        || get("http://sick/items/7").tier(Optional),
        || get("http://sick/prices/7"),
        || post("http://sick/items/7"),
    ];
    for other in others {
        for _ in 0..20 {
            assert_eq!(outcome(&ask(&client, other().with("healthy", "yes")).await), "200", "{:?}", other());
        }
        assert!(throttled_of(100, &client, to_sick).await > 80);
    }
}

#[tokio::test(start_paused = true)]
async fn ids_queries_and_the_hosts_spelling_make_no_new_route() {
    let alike: [fn() -> Request<Body>; 4] = [
        || get("http://sick/items/8"),
        || get("http://sick/items/67e55044-10b1-426f-9247-bb680e5fe0c8"),
        || get("http://SICK/items/7?page=2"),
        || get("/items/7").with("host", "Sick"),
    ];
    let layer = seeded();
    flooded(&layer, &Fake::full()).await;
    // These are never refused, so only the flood's refusals can throttle them.
    let client = Fake::healthy().behind(&layer);
    for request in alike {
        assert!(throttled_of(20, &client, |_| request()).await > 10, "{:?}", request());
    }
}

#[tokio::test(start_paused = true)]
async fn some_calls_always_pass_even_of_the_last_cohort() {
    let destination = Fake::full();
    let server = relay(trusting(), destination.behind(&seeded()));
    throttled_of(3_000, &server, |_| get("/").with(COHORT, "127")).await;
    let (seen, end) = (destination.seen(), Instant::now());
    let times: Vec<_> = seen.iter().map(|seen| seen.at).chain([end]).collect();
    assert!(seen.len() < 300 && times.windows(2).all(|pair| pair[1] - pair[0] <= ms(100)));
}

#[tokio::test(start_paused = true)]
async fn the_first_cohort_is_never_throttled() {
    let destination = Fake::full();
    let server = relay(trusting(), destination.behind(&seeded()));
    throttled_of(2_000, &server, |number| get("/").with(COHORT, ["0", "64"][number % 2])).await;
    let sent = |cohort| destination.seen().iter().filter(|seen| seen.header(COHORT) == cohort).count();
    assert!(sent("000") == 1_000 && sent("064") < 200);
}

#[tokio::test(start_paused = true)]
async fn it_ends_within_two_seconds_of_a_recovery_at_any_rate() {
    for gap in [1, 20, 200, 900] {
        let (layer, recovery) = (seeded(), Instant::now() + secs(3));
        let client = flooded(&layer, &Fake::refusing(move |seen| seen.at < recovery)).await;
        while Instant::now() < recovery + secs(4) {
            let outcome = outcome(&ask(&client, to_sick(0)).await);
            assert!(outcome == "200" || Instant::now() < recovery + secs(2), "every {gap} ms");
            sleep(ms(gap)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_table_is_bounded_and_empties_again() {
    let (layer, destination) = (seeded(), Fake::full());
    let client = destination.behind(&layer);
    for number in 0..6_000 {
        assert_eq!(outcome(&ask(&client, get(&format!("http://host-{number}/"))).await), "queue_full");
    }
    assert_eq!(layer.snapshot().destinations, 4_096);
    sleep(secs(12)).await;
    assert_eq!(layer.snapshot().destinations, 0);
    assert!(throttled_of(1_000, &client, to_sick).await > 500);
}

#[tokio::test(start_paused = true)]
async fn a_local_refusal_looks_like_a_servers() {
    let client = flooded(&seeded(), &Fake::full()).await;
    let server = App::new(GateLayer::from_gate(Always(Reason::Throttled)));
    let requests: [fn() -> Request<Body>; 2] = [|| to_sick(0), || rpc("http://sick/a.B/C")];
    for request in requests {
        throttled_of(500, &client, |_| request()).await;
        let mut both = [first_throttled(&client, request).await, server.answer(request())];
        for response in &mut both {
            let wait = response.headers_mut().remove("retry-after").unwrap();
            assert!((5..=7).contains(&wait.to_str().unwrap().parse().unwrap()));
        }
        let [local, remote] = both;
        assert_eq!((local.status(), local.headers()), (remote.status(), remote.headers()));
        assert_eq!(text(local).await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn every_call_is_counted_by_the_layer_and_its_clones() {
    let (layer, destination) = (seeded(), Fake::full());
    let throttled = throttled_of(1_000, &destination.behind(&layer.clone()), to_sick).await;
    let ClientSnapshot { sent, throttled: counted, expired, retried, destinations, .. } = layer.snapshot();
    assert!(throttled > 500 && throttled + destination.calls() == 1_000);
    assert_eq!((sent, counted), (destination.calls() as u64, throttled as u64));
    assert_eq!((expired, retried, destinations), (0, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_returns_a_local_refusal_does_not_pass_on_its_reason() {
    let layer = seeded();
    let server = relay(ShedLayer::new(), Fake::full().behind(&layer));
    for _ in 0..500 {
        let response = ask(&server, post("/")).await;
        assert_eq!(outcome(&response), "503");
        assert!(header(&response, "retry-after").is_some());
        sleep(ms(1)).await;
    }
    assert!(layer.snapshot().throttled > 100);
}

#[tokio::test(start_paused = true)]
async fn of_a_grpc_handlers_errors_only_a_bottlenecks_refusal_throttles() {
    let overloaded = Bottleneck::new("db").max_wait(ms(1)).wait(sleep(secs(1))).await.unwrap_err();
    for (status, throttles) in [(overloaded.into(), true), (tonic::Status::unavailable("upgrading"), false)] {
        let (layer, destination) = (seeded().retries(1), Fake::new(move |_| status.clone().into_http()));
        let throttled = throttled_of(1_000, &destination.behind(&layer), |_| rpc("/a.B/C")).await;
        // Its handler has run, so it is not sent again.
        assert_eq!((throttled > 0, layer.snapshot().retried), (throttles, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stray_refusal_does_not_throttle_the_burst_that_follows() {
    let (layer, destination) = (seeded(), Fake::refusing(|seen| seen.number == 0));
    let client = destination.behind(&layer);
    ask(&client, get("/")).await;
    sleep(ms(100)).await;
    let burst: Vec<_> = (0..200).map(|_| tower::Service::call(&mut client.clone(), get("/"))).collect();
    assert_eq!((layer.snapshot().sent, layer.snapshot().throttled), (1 + burst.len() as u64, 0));
}
