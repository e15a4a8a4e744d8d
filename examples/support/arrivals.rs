//! Open-loop traffic: requests arrive at random, however slowly the earlier ones are answered.

use super::{Result, load::is_served};
use axum::body::Body;
use http::Request;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::{net::SocketAddr, time::Duration};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

/// The header that names the sender.
pub const TENANT: &str = "x-tenant";

#[derive(Clone, Copy)]
pub struct Arrivals {
    pub tenant: &'static str,
    pub path: &'static str,
    /// Requests a second.
    pub rate: f64,
}

impl Arrivals {
    /// Any answer but 200 or 503 is an error.
    pub async fn send(self, server: SocketAddr, length: Duration) -> Result {
        let client = Client::builder(TokioExecutor::new()).build_http();
        let (began, mut due, mut sent) = (Instant::now(), Duration::ZERO, JoinSet::new());
        while due < length {
            sleep_until(began + due).await;
            let request = Request::get(format!("http://{server}{}", self.path)).header(TENANT, self.tenant);
            sent.spawn(is_served(self.path, client.request(request.body(Body::empty())?)));
            while let Some(answer) = sent.try_join_next() {
                answer??;
            }
            due += Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / self.rate);
        }
        sent.join_all().await.into_iter().try_for_each(|answer| answer.map(drop))
    }
}
