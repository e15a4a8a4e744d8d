//! A page that shows a layer's state, and the same as JSON.

mod series;

use crate::observe::Handle;
use crate::signal::Sampler;
use crate::types::Snapshot;
use crate::util::{lock, opaque_debug};
use bytes::Bytes;
use http::header::{
    ACCEPT, ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use series::Series;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tower_service::Service;

const PAGE: &str = include_str!("page.html");
/// Where the page's first data goes.
const DATA: &str = "\"DATA\"";
/// The page loads nothing, and calls nobody but its own address.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:";
const JSON: &str = "application/json";

/// A service that shows a layer's state, from [`Handle::status_page`]. It only reads.
///
/// It answers with a page that keeps itself up to date. With `?json`, or `Accept: application/json`, it answers with
/// the page's data: `explanation`, `snapshot`, and a `series` of one point for each of the last 300 seconds.
#[derive(Clone)]
pub struct StatusPage {
    handle: Handle,
    series: Arc<Mutex<Series>>,
    _sampler: Arc<Sampler>,
}

opaque_debug!(StatusPage);

#[derive(serde::Serialize)]
struct Status<'a> {
    explanation: String,
    snapshot: Snapshot,
    series: &'a Series,
}

impl Handle {
    /// A status page. Mount it outside the layer, so that it is never refused, and where only your own people can
    /// reach it. A thread records the series until the page is dropped.
    ///
    /// ```
    /// use axum::{Router, routing::get};
    ///
    /// let shed = tower_shed::ShedLayer::new();
    /// let app: Router = Router::new()
    ///     .route("/", get(|| async { "hello" }))
    ///     .layer(shed.clone())
    ///     .route_service("/shed", shed.handle().status_page());
    /// ```
    pub fn status_page(&self) -> StatusPage {
        let series = Arc::<Mutex<Series>>::default();
        let (handle, recorded) = (self.clone(), series.clone());
        let record = move || {
            let snapshot = handle.snapshot();
            lock(&recorded).add(&snapshot, std::time::Instant::now());
        };
        StatusPage {
            handle: self.clone(),
            series,
            _sampler: Sampler::start("status", series::EVERY, record).into(),
        }
    }
}

impl StatusPage {
    fn json(&self) -> String {
        let snapshot = self.handle.snapshot();
        let status = Status { explanation: snapshot.explain(), snapshot, series: &lock(&self.series) };
        serde_json::to_string(&status).expect("every key is a string")
    }
}

fn wants_json<B>(request: &Request<B>) -> bool {
    let mut keys =
        request.uri().query().unwrap_or_default().split('&').filter_map(|pair| pair.split('=').next());
    let head = crate::http::Head::of(request);
    let first_type = head.items(&ACCEPT).next().and_then(|item| item.split(|&byte| byte == b';').next());
    keys.any(|key| key == "json")
        || first_type.is_some_and(|it| it.trim_ascii().eq_ignore_ascii_case(JSON.as_bytes()))
}

impl<B> Service<Request<B>> for StatusPage {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (status, kind, body) = match *request.method() {
            Method::GET | Method::HEAD if wants_json(&request) => (StatusCode::OK, JSON, self.json()),
            // Without a `<`, no name can end the script that the data is in.
            Method::GET | Method::HEAD => (
                StatusCode::OK,
                "text/html; charset=utf-8",
                PAGE.replacen(DATA, &self.json().replace('<', "\\u003c"), 1),
            ),
            _ => (StatusCode::METHOD_NOT_ALLOWED, "text/plain", String::new()),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        let headers = [
            (CONTENT_TYPE, kind),
            (ALLOW, "GET, HEAD"),
            (CACHE_CONTROL, "no-store"),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        ready(Ok(response))
    }
}
