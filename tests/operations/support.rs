//! The manual, and a server and a client on loopback.

use axum::{Router, body::Body};
use http::{Method, Request, StatusCode};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpListener;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The manual's text between the first `start` and the next `end`.
pub fn manual(start: &str, end: &str) -> &'static str {
    let (_, rest) = include_str!("../../docs/operations.md").split_once(start).expect(start);
    rest.split_once(end).expect(end).0
}

pub async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

/// Sends a request on a connection of its own.
pub async fn status(method: Method, server: SocketAddr, path: &str) -> StatusCode {
    let request = Request::builder().method(method).uri(format!("http://{server}{path}"));
    let response =
        Client::builder(TokioExecutor::new()).build_http().request(request.body(Body::empty()).unwrap());
    tokio::time::timeout(PATIENCE, response).await.expect("no response").unwrap().status()
}
