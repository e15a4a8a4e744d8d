//! A cheaper second service.

use crate::support::*;

type Cheap = tower::util::BoxCloneSyncService<Request<ShedBody<Body>>, Response<Body>, Infallible>;

/// Answers 203 with the length that it was promised and the body that it got.
fn cheap() -> FallbackLayer<Cheap> {
    FallbackLayer::new(Cheap::new(service_fn(async |request: Request<ShedBody<Body>>| {
        assert_eq!(Degraded::of(request.extensions()), Degraded(true));
        let length = request.headers().get("content-length").cloned();
        let body = text(Response::new(Body::new(request.into_body()))).await;
        Ok(Response::builder().status(203).body(format!("{length:?} {body}").into()).unwrap())
    })))
}

fn upload(path: &str) -> Request<Body> {
    post(path).with("content-length", "4").map(|_| "data".into())
}

#[test]
fn a_failed_read_falls_back_and_says_so() {
    let layer = cheap();
    let app = App::new(&layer);
    let requests = [get("/"), get("/404"), get("/500"), request(Method::HEAD, "/500"), post("/500")];
    assert_eq!(requests.map(|request| app.ask(request)), ["200", "404", "203", "203", "500"]);
    assert_eq!(layer.handle().snapshot().total.degraded, 2);
    assert_eq!(header(&app.answer(get("/500")), "x-degraded"), Some("true"));
    assert_eq!(header(&app.answer(get("/")), "x-degraded"), None);
    assert_eq!(App::new(cheap().keep_failures()).ask(get("/500")), "500");
}

#[tokio::test]
async fn an_error_falls_back_for_a_read_and_passes_through_for_a_write() {
    let fallback = FallbackLayer::new(tower::util::MapErr::new(Backend::new(), |_: Infallible| "never"));
    let service = fallback.layer(service_fn(async |_: Request<Body>| Err::<Response<Body>, _>("broken")));
    assert_eq!(service.clone().oneshot(get("/")).await.unwrap().status(), 200);
    assert_eq!(service.oneshot(post("/")).await.unwrap_err(), "broken");
}

#[tokio::test]
async fn a_replay_has_the_head_alone_and_a_diversion_has_the_body() {
    assert_eq!(text(App::new(cheap().replay_any_method()).answer(upload("/500"))).await, "None ");
    let app = App::new(cheap().when(|| true));
    assert_eq!(text(app.answer(upload("/").tier(Critical))).await, r#"Some("4") data"#);
    assert_eq!(app.backend.started(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_overruns_is_cancelled() {
    let app = App::new(cheap().time_budget(ms(100)).keep_failures());
    let mut calls = [app.send(get("/hold")), app.send(post("/hold"))];
    sleep(ms(99)).await;
    assert_eq!(calls.each_mut().map(Call::outcome), ["pending"; 2]);
    sleep(ms(2)).await;
    assert_eq!(calls.each_mut().map(Call::outcome), ["203", "pending"]);
    assert_eq!(app.backend.running(), 1);
}

#[test]
fn pressure_diverts_all_but_critical() {
    for (value, expected) in [(60.0, ["200"; 3]), (61.0, ["203", "203", "200"])] {
        let app = App::new(cheap().above(gauge_at(value), 0.6));
        assert_eq!([Optional, Important, Critical].map(|tier| app.ask(post("/").tier(tier))), expected);
    }
}

#[test]
fn a_steady_share_of_reads_takes_the_cheap_path() {
    let app = App::new(cheap().steady_share(0.05));
    assert_near(app.served_of_1000(Important), 950);
    assert_eq!(app.served_of_1000(Critical), 1000);
    assert_eq!(App::new(cheap().steady_share(1.0)).ask(post("/")), "200");
}

#[test]
fn refused_reads_are_served_whatever_the_status_of_a_refusal() {
    for status in [StatusCode::SERVICE_UNAVAILABLE, StatusCode::TOO_MANY_REQUESTS] {
        let app = App::new(
            ShedLayer::new().gauge(closed()).refusals(Refusals::new().status(status)).fallback(cheap()),
        );
        assert_eq!([app.ask(get("/")), app.ask(post("/"))], ["203", "queue_depth"], "{status}");
    }
}

#[test]
fn around_the_preset_it_knows_the_tiers_and_never_answers_for_a_probe() {
    let tiers = PriorityLayer::new().path("/checkout", Critical);
    let preset = ShedLayer::new().priority(tiers).probes(Probes::new().path("/500"));
    let app = App::new(preset.fallback(cheap().above(gauge_at(100.0), 0.5)));
    let outcomes = ["/", "/checkout", "/health", "/500"].map(|path| app.ask(get(path)));
    assert_eq!(outcomes, ["203", "200", "200", "500"]);
}

#[test]
fn switched_off_or_observing_it_diverts_nothing() {
    let layer = cheap().when(|| true);
    layer.handle().set_enabled(false);
    assert_eq!(App::new(layer).ask(get("/500")), "500");
    let layer = cheap().when(|| true);
    layer.handle().set_observe_only(true);
    assert_eq!(App::new(layer).ask(get("/500")), "500");
}

#[test]
fn it_has_a_name_and_probes_of_its_own() {
    let layer = cheap().name("stale").probes(Probes::none().path("/500/status"));
    assert_eq!(layer.handle().snapshot().layer, "stale");
    assert_eq!(["/500/status", "/500"].map(|path| App::new(&layer).ask(get(path))), ["500", "203"]);
}

#[test]
fn a_time_budget_stops_a_handler_that_is_always_ready_and_needs_no_runtime_until_it_is_polled() {
    let busy = handler(|_| async {
        for _ in 0..10_000 {
            tokio::task::consume_budget().await;
            burn(Duration::from_micros(100));
        }
        Response::default()
    });
    let layer = FallbackLayer::new(axum::routing::get(async || "cached")).time_budget(ms(50));
    let response = layer.layer(busy).call(get("/"));
    assert_eq!(header(&paused().block_on(response).unwrap(), "x-degraded"), Some("true"));
}
