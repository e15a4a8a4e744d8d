//! How a request gets its tier, and what pressure does to each.

use crate::support::*;

fn tier_of(layer: &PriorityLayer, request: Request<Body>) -> Priority {
    let app = App::new(layer);
    assert_eq!(app.ask(request), "200");
    app.backend.saw().unwrap_or_default()
}

fn shop() -> PriorityLayer {
    PriorityLayer::new().path("/checkout", Critical).path("/checkout/ads/", Optional)
}

#[test]
fn the_longest_prefix_of_whole_segments_decides() {
    for (tier, paths) in [
        (
            Critical,
            "/checkout /checkout/ /checkout/pay /checkout?a=b /checkout/adsl /checkout/v1..v2 /checkout/..a",
        ),
        (Optional, "/checkout/ads /checkout/ads/1"),
        (Important, "/ /checkouts /Checkout /a/checkout /a?/checkout *"),
    ] {
        for path in paths.split(' ') {
            assert_eq!(tier_of(&shop(), get(path)), tier, "{path}");
        }
    }
}

#[test]
fn dot_segments_do_not_borrow_a_higher_tier() {
    for path in [
        "/checkout/../a",
        "/checkout/%2e%2E/a",
        "/checkout/.%2e/a",
        "/checkout/x%2f..%2f..%2fa",
        "/checkout/..;/a",
        "/checkout/..",
    ] {
        let critical_only = PriorityLayer::new().path("/checkout", Critical);
        assert_eq!(tier_of(&critical_only, get(path)), Important, "{path}");
        assert_eq!(tier_of(&shop(), get(path)), Optional, "{path} could lead anywhere");
    }
    assert_eq!(tier_of(&shop(), get("/checkout/ads/../ads")), Optional);
}

#[test]
fn an_odd_spelling_never_gains_a_tier() {
    let layer = shop().path("/recs", Optional).path("/pkg.Feed/List", Optional).method(Method::GET, Critical);
    let odd = "//recs /./recs /%72ecs /%2572ecs /RECS /recs;v=1 /recs%2f1 /recs%5c1 /recs%20 /x/../recs \
        /checkout//ads /checkout/%61ds /checkout/%252e%252e/x /checkout/%25252e./x /pkg.feed//List";
    for path in odd.split_whitespace() {
        assert_eq!(tier_of(&layer, get(path)), Optional, "{path}");
    }
    assert_eq!(tier_of(&layer, post("//checkout")), Important);
    for path in ["/checkout/caf%C3%A9", "/checkout/ID", "/checkout//pay", "/checkout/100%25", "/checkout/%"] {
        assert_eq!(tier_of(&layer, post(path)), Critical, "{path}");
    }
    let nested = PriorityLayer::new().path("/a", Optional).path("/a/b", Critical);
    assert_eq!(["//a/%62", "/a/b/C"].map(|path| tier_of(&nested, get(path))), [Optional, Critical]);
}

#[test]
fn a_header_counts_only_if_it_is_trusted() {
    let claims = |values: &[&str]| values.iter().fold(get("/"), |request, it| request.with("x-priority", it));
    assert_eq!(tier_of(&shop(), claims(&["critical"])), Important);
    let trusting = shop().trust_header("X-Priority");
    for (values, tier) in [
        (&[" Critical "][..], Critical),
        (&["critical", "optional"], Optional),
        (&["important, critical"], Important),
        (&["exempt"], Important),
        (&["", "é"], Important),
    ] {
        assert_eq!(tier_of(&trusting, claims(values)), tier, "{values:?}");
    }
}

#[test]
fn the_header_comes_before_the_closure_then_the_path_then_the_method() {
    let layer = shop()
        .method(Method::POST, Optional)
        .classify(|head| head.headers.contains_key("x-bot").then_some(Optional))
        .trust_header("x-priority");
    assert_eq!(tier_of(&layer, post("/")), Optional);
    assert_eq!(tier_of(&layer, post("/checkout")), Critical);
    let bot = || post("/checkout").with("x-bot", "1");
    assert_eq!(tier_of(&layer, bot()), Optional);
    assert_eq!(tier_of(&layer, bot().with("x-priority", "important")), Important);
    assert_eq!(tier_of(&layer, get("/").tier(Critical)), Critical, "a label from further out stands");
}

#[cfg(feature = "axum")]
#[tokio::test]
async fn rules_and_probes_see_the_full_path_under_nest() {
    let tiers = PriorityLayer::new().path("/api/pay", Critical).path("/search", Critical);
    let routes = ["/pay", "/search", "/health"];
    let api = routes.iter().fold(axum::Router::new(), |api, path| api.route_service(path, Backend::new()));
    let router = axum::Router::new().nest("/api", api.layer((tiers, closed())));
    for (path, expected) in
        [("/api/pay", "200"), ("/api/search", "queue_depth"), ("/api/health", "queue_depth")]
    {
        assert_eq!(outcome(&router.clone().oneshot(get(path)).await.unwrap()), expected, "{path}");
    }
}

#[test]
fn pressure_degrades_and_then_refuses_optional() {
    let gauge = Gauge::new(100.0);
    let layer = PriorityLayer::new().pressure(gauge.clone());
    for app in [App::new(&layer), App::new(ShedLayer::new().priority(layer.clone()))] {
        let treatment = |tier| {
            let response = app.answer(get("/").tier(tier));
            let marked = header(&response, "x-degraded") == Some("true");
            assert!(response.status() == 503 || marked == app.backend.saw::<Degraded>().is_some());
            if marked { "degraded".into() } else { outcome(&response) }
        };
        for (value, expected) in [
            (f64::NAN, ["200", "200", "200"]),
            (70.0, ["200", "200", "200"]),
            (71.0, ["degraded", "degraded", "200"]),
            (80.0, ["degraded", "degraded", "200"]),
            (81.0, ["low_priority", "degraded", "200"]),
            (500.0, ["low_priority", "degraded", "200"]),
        ] {
            gauge.set(value);
            assert_eq!([Optional, Important, Critical].map(treatment), expected, "at {value}");
        }
    }
}

#[test]
fn a_refusal_further_in_is_not_a_degraded_answer() {
    let response = App::new((PriorityLayer::new().pressure(gauge_at(75.0)), closed())).answer(get("/"));
    assert_eq!((response.status().as_u16(), header(&response, "x-degraded")), (503, None));
}

#[cfg(feature = "axum")]
#[tokio::test]
async fn a_handler_extracts_the_degraded_flag() {
    for (value, expected) in [(40.0, "false"), (60.0, "true")] {
        let router = axum::Router::new()
            .fallback(async |Degraded(degraded): Degraded| degraded.to_string())
            .layer(PriorityLayer::new().pressure(gauge_at(value)).degrade_above(0.5));
        assert_eq!(text(router.oneshot(get("/")).await.unwrap()).await, expected);
    }
}

#[test]
fn the_preset_labels_first_whatever_the_order_of_its_setters() {
    let app = App::new(ShedLayer::new().gauge(closed()).priority(shop()));
    assert_eq!([app.ask(get("/checkout")), app.ask(get("/"))], ["200", "queue_depth"]);
}

#[test]
fn the_wrong_order_is_reported_once() {
    let stderr = alone("priority::the_wrong_order_is_reported_once", || {
        let right = [
            App::new((shop(), ShedLayer::new())),
            App::new((DeadlineLayer::new(), shop())),
            App::new(ShedLayer::new().priority(shop()).fallback(FallbackLayer::new(Backend::new()))),
        ];
        right.iter().for_each(|app| drop(app.ask(get("/checkout"))));
        eprintln!("so far, so good");
        let router = axum::Router::new().fallback(async || ()).layer(shop()).layer(ShedLayer::new());
        let wrong = App::new(tower::layer::layer_fn(|_| router.clone()));
        assert_eq!([(); 3].map(|()| wrong.ask(get("/checkout"))), ["200"; 3]);
    });
    let Some(stderr) = stderr else { return };
    let lines: Vec<_> = stderr.lines().collect();
    assert!(
        matches!(lines[..], ["so far, so good", warning] if warning.contains("PriorityLayer")),
        "{stderr}"
    );
}
