//! The manual, promtool, and a server and a client on loopback.

use axum::{Router, body::Body};
use http::{Method, Request, StatusCode};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tokio::net::TcpListener;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The text between the first `start` and the next `end`.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).expect(start);
    rest.split_once(end).expect(end).0
}

pub fn manual(start: &str, end: &str) -> &'static str {
    between(include_str!("../../docs/operations.md"), start, end)
}

pub fn monitoring(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("monitoring").join(file)
}

/// Runs `promtool ACTION rules FILE`, which must succeed.
#[track_caller]
pub fn promtool(action: &str, file: &Path) {
    let output = Command::new("promtool").args([action, "rules"]).arg(file).output();
    let output = output.expect("promtool is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[allow(dead_code, reason = "its users need optional features")]
pub async fn until(what: &str, is_done: impl AsyncFn() -> bool) {
    const POLL_EVERY: Duration = Duration::from_millis(100);
    let began = std::time::Instant::now();
    while !is_done().await {
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(POLL_EVERY).await;
    }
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
