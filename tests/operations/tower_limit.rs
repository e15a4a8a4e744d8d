//! How a limit of one differs between tower and this crate, under plain `axum::serve`.

use crate::support::{serve, status};
use axum::{Router, error_handling::HandleErrorLayer, routing::get};
use http::{Method, StatusCode};
use std::sync::Arc;
use tokio::sync::Notify;
use tower::limit::{ConcurrencyLimitLayer, GlobalConcurrencyLimitLayer};
use tower::{BoxError, load_shed::LoadShedLayer};
use tower_shed::ConcurrencyLayer;

/// The answer to a request while another to the same route runs, on another connection.
async fn second_request(limit: impl FnOnce(Router) -> Router) -> StatusCode {
    let started = Arc::new(Notify::new());
    let notify = started.clone();
    let handler = async move |uri: http::Uri| {
        if uri.query().is_some() {
            notify.notify_one();
            std::future::pending().await
        }
    };
    let server = serve(limit(Router::new().route("/", get(handler)))).await;
    tokio::select! {
        first = status(Method::GET, server, "/?hold") => panic!("the first request got {first}"),
        second = async {
            started.notified().await;
            status(Method::GET, server, "/").await
        } => second,
    }
}

#[tokio::test]
async fn towers_limit_is_for_each_connection_unless_it_is_the_global_one() {
    let shed =
        (HandleErrorLayer::new(async |_: BoxError| StatusCode::SERVICE_UNAVAILABLE), LoadShedLayer::new());
    assert_eq!(second_request(|app| app.layer((shed.clone(), ConcurrencyLimitLayer::new(1)))).await, 200);
    assert_eq!(second_request(|app| app.layer((shed, GlobalConcurrencyLimitLayer::new(1)))).await, 503);
}

#[tokio::test]
async fn this_crates_limit_is_for_all_connections() {
    assert_eq!(second_request(|app| app.layer(ConcurrencyLayer::new(1))).await, 503);
}
