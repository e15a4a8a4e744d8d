//! How a refusal is worded.

use crate::support::*;
use http_body::Body as _;
use std::collections::BTreeSet;

fn refusing(reason: Reason, refusals: Refusals) -> App {
    App::new(GateLayer::from_gate(Always(reason)).refusals(refusals))
}

/// Every value that a header takes over many refusals.
fn values(app: &App, request: fn(&str) -> Request<Body>, name: &str) -> BTreeSet<u32> {
    (0..600).map(|_| header(&app.answer(request("/")), name).unwrap().parse().unwrap()).collect()
}

#[test]
fn each_reason_has_its_name_and_its_range_of_retry_after() {
    for (reason, name, seconds) in [
        (Reason::ConcurrencyLimit, "concurrency_limit", 5..=7),
        (Reason::QueueFull, "queue_full", 5..=7),
        (Reason::QueueTimeout, "queue_timeout", 5..=7),
        (Reason::NotReady, "not_ready", 5..=7),
        (Reason::RuntimeDelay, "runtime_delay", 5..=7),
        (Reason::Draining, "draining", 5..=7),
        (Reason::CpuSaturation, "cpu_saturation", 10..=15),
        (Reason::MemoryPressure, "memory_pressure", 10..=15),
        (Reason::LowPriority, "low_priority", 10..=15),
        (Reason::QueueDepth, "queue_depth", 30..=45),
        (Reason::SlowStart, "slow_start", 30..=45),
        (Reason::DeadlineExceeded, "deadline_exceeded", 1..=1),
        (Reason::Custom("db.pool-1"), "db.pool-1", 30..=45),
        (Reason::Custom("no\nheader"), "custom", 30..=45),
    ] {
        let app = refusing(reason, Refusals::new());
        let response = app.answer(get("/"));
        assert_eq!(response.status(), 503);
        assert_eq!(header(&response, "x-shed-reason"), Some(name));
        assert_eq!(header(&response, "cache-control"), Some("no-store"));
        assert_eq!(header(&response, "x-deadline-exceeded"), (name == "deadline_exceeded").then_some("true"));
        assert_eq!(response.extensions().get(), Some(&reason));
        assert_eq!(response.body().size_hint().exact(), Some(0));
        assert_eq!(values(&app, get, "retry-after"), seconds.collect(), "{name}");
        assert_eq!(app.backend.started(), [""; 0]);
    }
}

#[test]
fn retry_after_is_rounded_up_to_whole_seconds() {
    for (millis, expected) in
        [(0, "1"), (1, "1"), (1001, "2"), (9000, "9"), (45_000, "45"), (46_000, "46"), (86_400_000, "86400")]
    {
        let app = refusing(Reason::SlowStart, Refusals::new().retry_after(ms(millis)).jitter(0.0));
        assert_eq!(header(&app.answer(get("/")), "retry-after"), Some(expected));
    }
}

#[test]
fn jitter_can_double_the_base() {
    let app = refusing(Reason::SlowStart, Refusals::new().retry_after(secs(4)).jitter(1.0));
    assert_eq!(values(&app, get, "retry-after"), (4..=8).collect());
}

#[test]
fn the_status_can_be_set() {
    for status in [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT] {
        let app = refusing(Reason::QueueFull, Refusals::new().status(status));
        assert_eq!(app.answer(get("/")).status(), status);
        assert_eq!(app.answer(rpc("/")).status(), 200);
    }
}

#[test]
fn only_low_priority_becomes_an_uncacheable_204() {
    let refusals = Refusals::new().optional_as_no_content();
    let response = refusing(Reason::LowPriority, refusals.clone()).answer(get("/"));
    assert_eq!(response.status(), 204);
    assert_eq!(header(&response, "cache-control"), Some("no-store"));
    assert_eq!(refusing(Reason::QueueFull, refusals).answer(get("/")).status(), 503);
}

#[tokio::test]
async fn a_custom_response_gets_the_headers_that_it_lacks() {
    let json = Refusals::new().jitter(0.0).respond_with(|reason, wait| {
        let body = format!(r#"{{"error":"{reason}","wait":{}}}"#, wait.as_secs());
        Response::builder().status(429).header("cache-control", "private").body(body).unwrap()
    });
    let layer = GateLayer::from_gate(Always(Reason::QueueFull)).refusals(json);
    let client = serve(axum::Router::new().fallback_service(Backend::new()).layer(layer)).await;

    let response = client.send(get("/")).await;
    assert_eq!(response.status(), 429);
    assert_eq!(header(&response, "retry-after"), Some("5"));
    assert_eq!(header(&response, "x-shed-reason"), Some("queue_full"));
    assert_eq!(header(&response, "cache-control"), Some("private"));
    assert_eq!(header(&response, "content-length"), Some("31"));
    assert_eq!(text(response).await, r#"{"error":"queue_full","wait":5}"#);
    assert_eq!(header(&client.send(rpc("/")).await, "grpc-status"), Some("14"));
}

#[test]
fn grpc_and_grpc_web_get_a_trailers_only_reply() {
    for (sent, answered) in [
        ("application/grpc", "application/grpc"),
        ("application/grpc+proto", "application/grpc+proto"),
        ("Application/GRPC; charset=utf-8", "application/grpc"),
        ("application/grpc-web+proto", "application/grpc-web+proto"),
        ("application/grpc-web-text", "application/grpc-web-text"),
    ] {
        for (reason, code) in [(Reason::RuntimeDelay, "14"), (Reason::DeadlineExceeded, "4")] {
            let response = refusing(reason, Refusals::new()).answer(post("/").with("content-type", sent));
            assert_eq!(response.status(), 200);
            assert_eq!(header(&response, "content-type"), Some(answered));
            assert_eq!(header(&response, "grpc-status"), Some(code));
            assert_eq!(header(&response, "x-shed-reason"), Some(reason.as_str()));
            assert_eq!(header(&response, "grpc-retry-pushback-ms"), None);
            assert!(response.body().is_end_stream());
        }
    }
}

#[test]
fn other_content_types_get_http() {
    let app = refusing(Reason::QueueFull, Refusals::new());
    for sent in [&b"application/grpcx"[..], b"application/json", b"", b"\xff"] {
        assert_eq!(app.answer(post("/").with("content-type", sent)).status(), 503);
    }
}

#[test]
fn the_grpc_code_and_pushback_can_be_set_but_not_for_a_deadline() {
    let refusals = Refusals::new().grpc_resource_exhausted().grpc_pushback(ms(20));
    let app = refusing(Reason::QueueFull, refusals.clone());
    assert_eq!(header(&app.answer(rpc("/")), "grpc-status"), Some("8"));
    assert_eq!(values(&app, rpc, "grpc-retry-pushback-ms"), (20..=30).collect());

    let expired = refusing(Reason::DeadlineExceeded, refusals).answer(rpc("/"));
    assert_eq!(header(&expired, "grpc-status"), Some("4"));
    assert_eq!(header(&expired, "grpc-retry-pushback-ms"), None);
}
