//! What counts as a route, and why junk does not.

use crate::support::grpc::Echo;
use crate::support::*;

/// More than the table has room for.
const JUNK: u64 = 4200;

fn admitted(handle: &Handle) -> Vec<(String, u64)> {
    handle.snapshot().routes.into_iter().map(|(name, route)| (name, route.counts.admitted)).collect()
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn junk_paths_and_methods_get_no_entry() {
    let layer = ShedLayer::new();
    let handle = layer.handle();
    // Like a single-page app, it answers 200 to any path.
    let router = axum::Router::new().route_service("/users/{id}", Backend::new()).fallback(async || ());
    let mut router = router.layer(layer);
    router.call(get("/users/1")).await.unwrap();
    for n in 0..JUNK {
        let invented = Method::from_bytes(format!("M{n}").as_bytes()).unwrap();
        for junk in [get(&format!("/{n}")), rpc(&format!("/junk.Service/{n}")), request(invented, "/users/1")]
        {
            assert_eq!(router.call(junk).await.unwrap().status(), 200);
        }
    }
    router.call(get("/users/2")).await.unwrap();
    router.call(post("/users/3")).await.unwrap();
    let expected =
        [("GET /users/{id}", 2), ("OTHER /users/{id}", JUNK), ("POST /users/{id}", 1), ("other", 2 * JUNK)];
    let routes = admitted(&handle);
    assert_eq!(routes.len(), 4);
    assert_eq!(routes, expected.map(|(name, count)| (name.to_owned(), count)));
}

#[cfg(feature = "axum")]
#[tokio::test(start_paused = true)]
async fn a_caller_cannot_choose_another_route_to_the_same_handler() {
    let layer = ShedLayer::new();
    let handle = layer.handle();
    let router = axum::Router::new().route_service("/users/{id}", Backend::new());
    let mut router = router
        .route_service(
            "/test.Echo/{*rest}",
            Echo(Backend::new()).map_request(|request: Request<Body>| request.map(tonic::body::Body::new)),
        )
        .layer(layer);
    let call = || rpc("/test.Echo/Unary").map(|_| Body::from("\0\0\0\0\x03\x0a\x01/"));
    let users = [
        post("/users/1"),
        rpc("/users/1"),
        rpc("/users/1"),
        get("/users/1"),
        request(Method::HEAD, "/users/1"),
    ];
    for request in [call(), call(), post("/test.Echo/Unary")].into_iter().chain(users) {
        router.call(request).await.unwrap();
    }
    let expected = [
        ("/test.Echo/Unary", 2),
        ("GET /users/{id}", 2),
        ("POST /test.Echo/{*rest}", 1),
        ("POST /users/{id}", 3),
    ];
    assert_eq!(admitted(&handle), expected.map(|(name, count)| (name.to_owned(), count)));
}

#[test]
fn a_content_type_does_not_make_a_probe() {
    let app = App::new(closed().probes(Probes::new().path("/status.json")));
    assert_eq!([app.ask(get("/status.json")), app.ask(rpc("/status.json"))], ["200", "queue_depth"]);
}

#[tokio::test(start_paused = true)]
async fn a_grpc_method_gets_an_entry_once_it_has_succeeded() {
    let layer = ShedLayer::new();
    let (handle, mut service) = (layer.handle(), layer.layer(Echo(Backend::new())));
    // One uncompressed message, whose field 1 is the string `/`.
    let call = |path: &str| rpc(path).map(|_| tonic::body::Body::new(Body::from("\0\0\0\0\x03\x0a\x01/")));
    service.call(call("/test.Echo/Unary")).await.unwrap();
    for n in 0..JUNK {
        let response = service.call(call(&format!("/test.Echo/Junk{n}"))).await.unwrap();
        assert_eq!(header(&response, "grpc-status"), Some("12"));
    }
    for method in ["Unary", "Stream", "Stream"] {
        service.call(call(&format!("/test.Echo/{method}"))).await.unwrap();
    }
    let expected = [("/test.Echo/Stream", 1), ("/test.Echo/Unary", 1), ("other", JUNK + 2)];
    assert_eq!(admitted(&handle), expected.map(|(name, count)| (name.to_owned(), count)));
}

#[tokio::test(start_paused = true)]
async fn a_full_table_keeps_its_entries_and_stops_growing() {
    let layer = ConcurrencyLayer::adaptive().route_key(|head| Some(head.path()));
    let (handle, app) = (layer.handle(), App::new(layer));
    let paths = ["/real".to_owned(), "/404".to_owned()].into_iter().chain((0..JUNK).map(|n| format!("/{n}")));
    for path in paths {
        app.ask(get(&path));
        app.ask(get(&path));
    }
    app.ask(get("/real"));
    let routes = handle.snapshot().routes;
    assert_eq!((routes.len(), routes["/real"].counts.admitted, routes.get("/404")), (4096, 2, None));
}

#[tokio::test(start_paused = true)]
async fn a_key_can_be_built_for_each_request() {
    let layer =
        ShedLayer::new().route_key_owned(|head| Some(format!("{} v{}", head.method, head.uri.query()?)));
    let (handle, app) = (layer.handle(), App::new(layer));
    for path in ["/a?1", "/b?1", "/c?1", "/d"] {
        app.ask(get(path));
    }
    assert_eq!(admitted(&handle), [("GET v1".to_owned(), 2), ("other".to_owned(), 2)]);
}
