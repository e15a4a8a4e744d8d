//! Which requests count under the route `other`, and each cure that the manual gives.

use axum::{Router, body::Body, routing::get};
use http::Request;
use tower::{Layer, ServiceExt};
use tower_shed::ShedLayer;

fn users() -> Router {
    Router::new().route("/users/{id}", get(async || ()))
}

/// The route under which `GET /api/users/7` is counted, once its route is known to exist.
async fn route(layer: ShedLayer, app: impl FnOnce(ShedLayer) -> Router) -> String {
    let (handle, app) = (layer.handle(), app(layer));
    for _ in 0..3 {
        let request = Request::get("/api/users/7").body(Body::empty()).unwrap();
        assert_eq!(app.clone().oneshot(request).await.unwrap().status(), 200);
    }
    handle.snapshot().routes.into_iter().max_by_key(|(_, route)| route.counts.admitted).unwrap().0
}

fn keyed() -> ShedLayer {
    ShedLayer::new().route_key(|head| head.path().split('/').nth(2))
}

#[tokio::test(start_paused = true)]
async fn under_nest_service() {
    let outside = route(ShedLayer::new(), |shed| Router::new().nest_service("/api", users()).layer(shed));
    assert_eq!(outside.await, "other");
    let nested = route(ShedLayer::new(), |shed| Router::new().nest("/api", users()).layer(shed));
    assert_eq!(nested.await, "GET /api/users/{id}");
    let inside = route(ShedLayer::new(), |shed| Router::new().nest_service("/api", users().layer(shed)));
    assert_eq!(inside.await, "GET /api/users/{id}");
}

#[tokio::test(start_paused = true)]
async fn in_a_fallback() {
    let handler = |shed| Router::new().fallback(async || ()).layer(shed);
    let service = |shed| Router::new().fallback_service(Router::new().nest("/api", users())).layer(shed);
    assert_eq!(route(ShedLayer::new(), handler).await, "other");
    assert_eq!(route(ShedLayer::new(), service).await, "other");
    assert_eq!(route(keyed(), handler).await, "users");
    let wildcard = |shed| Router::new().route("/api/{*path}", get(async || ())).layer(shed);
    assert_eq!(route(ShedLayer::new(), wildcard).await, "GET /api/{*path}");
}

#[tokio::test(start_paused = true)]
async fn around_a_whole_router() {
    let around =
        |shed: ShedLayer| Router::new().fallback_service(shed.layer(Router::new().nest("/api", users())));
    assert_eq!(route(ShedLayer::new(), around).await, "other");
    assert_eq!(route(keyed(), around).await, "users");
}
