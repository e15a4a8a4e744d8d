//! A loopback server and a client, with which the examples demonstrate themselves.

#![allow(dead_code, unused_imports, reason = "each example uses a part of it")]

mod arrivals;
mod load;

pub use arrivals::{Arrivals, TENANT};
pub use load::{Clients, show_load};

use axum::{Router, body::Body};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::net::SocketAddr;
use tokio::net::TcpListener;

pub type Result<T = ()> = std::result::Result<T, tower::BoxError>;

/// Serves on a free port until the program ends.
pub async fn serve(app: Router) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(address)
}

/// Sends a GET, and prints the answer with the headers that matter here.
pub async fn show(server: SocketAddr, path: &str) -> Result<StatusCode> {
    let request = Request::get(format!("http://{server}{path}")).body(Body::empty())?;
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request).await?.into_parts();
    let body = body.collect().await?.to_bytes();

    print!("  GET {path:<17} {}", head.status.as_u16());
    for name in ["x-shed-reason", "retry-after", "x-degraded", "access-control-expose-headers"] {
        if let Some(value) = head.headers.get(name) {
            print!(" [{name}: {}]", value.to_str()?);
        }
    }
    println!(" {}", String::from_utf8_lossy(&body));
    Ok(head.status)
}

/// Sends several at once.
pub async fn show_burst(server: SocketAddr, path: &str, requests: usize) -> Result<Vec<StatusCode>> {
    futures_util::future::try_join_all((0..requests).map(|_| show(server, path))).await
}
