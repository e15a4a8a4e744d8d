use super::ShedClient;
use super::destinations::Destinations;
use crate::middleware::current;
use crate::util::{PerThread, Stripes};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tower_layer::Layer;

/// Wraps an HTTP client, so that services in a chain shed load together. It needs no settings.
///
/// - It passes on the current request's tier, time left and cohort, for a server with
///   [`trust_callers`](crate::ShedLayer::trust_callers). Use [`carry`](crate::carry) in a spawned task.
/// - It stops sending what a destination would only refuse, and answers in its place with the reason
///   `throttled`. Some calls are always sent. Errors other than refusals never throttle.
///
/// ```
/// use axum::body::Body;
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use tower::{Layer, ServiceExt};
/// use tower_shed::ClientLayer;
///
/// let client = ClientLayer::new().layer(Client::builder(TokioExecutor::new()).build_http::<Body>());
///
/// // In a handler:
/// let request = http::Request::get("http://stock.internal/items/7").body(Body::empty()).unwrap();
/// let response = client.clone().oneshot(request);
/// ```
///
/// Every call gets those headers, so do not wrap a client that calls third parties. A [`Priority`](crate::Priority)
/// or a [`Deadline`](crate::Deadline) in an outgoing request's extensions replaces the current request's.
///
/// Clones share what they know of destinations. Make the layer before serving, and wrap each client once.
#[derive(Clone, Debug)]
#[must_use = "a layer does nothing until it is added to a client"]
pub struct ClientLayer {
    shared: Stripes<Shared>,
    retries: u32,
}

#[derive(Debug, Default)]
pub(super) struct Shared {
    pub(super) destinations: Destinations,
    /// By [`Event`].
    counts: PerThread<[AtomicU64; 4]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Sent,
    Throttled,
    Expired,
    Retried,
}

/// What a [`ClientLayer`] and its clones have done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ClientSnapshot {
    /// Requests that were sent, retries included.
    pub sent: u64,
    /// Calls that were answered with `throttled`, and not sent.
    pub throttled: u64,
    /// Calls that were not sent because their deadline had passed.
    pub expired: u64,
    /// Requests that were sent again.
    pub retried: u64,
    /// How many destinations have lately refused a call, counting each tier apart.
    pub destinations: usize,
}

impl Default for ClientLayer {
    fn default() -> Self {
        current::want();
        Self { shared: Stripes::new(Shared::default()), retries: 0 }
    }
}

impl ClientLayer {
    /// One that makes no retries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends a refused request again, up to so many times, after a short random pause.
    ///
    /// That is done only where it is safe: after a refusal with `X-Shed-Reason`, or for an idempotent method,
    /// a 503 with `Retry-After`. Retries stay within the deadline, and within a tenth of each destination's calls.
    /// Once they are spent, the current request's own error response says `X-Shed-Retry: no`.
    ///
    /// A body is sent again if it is a `Full<Bytes>`, `Empty<Bytes>`, `String`, `Bytes`, `Vec<u8>` or `()`, or if it
    /// is axum's or tonic's, at most 1 MiB, and all there when the call is made. Any other is sent once.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Its counts.
    pub fn snapshot(&self) -> ClientSnapshot {
        let count = |event: Event| self.shared.counts.sum(|counts| counts[event as usize].load(Relaxed));
        ClientSnapshot {
            sent: count(Event::Sent),
            throttled: count(Event::Throttled),
            expired: count(Event::Expired),
            retried: count(Event::Retried),
            destinations: self.shared.destinations.len(),
        }
    }
}

impl<S> Layer<S> for ClientLayer {
    type Service = ShedClient<S>;

    fn layer(&self, inner: S) -> ShedClient<S> {
        ShedClient::new(inner, &self.shared, self.retries)
    }
}

impl Shared {
    #[inline]
    pub(super) fn count(&self, event: Event) {
        self.counts.mine()[event as usize].fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        match event {
            Event::Sent => {}
            Event::Throttled => crate::observe::client_refused(crate::types::Reason::Throttled),
            Event::Expired => crate::observe::client_refused(crate::types::Reason::DeadlineExceeded),
            Event::Retried => crate::observe::client_retried(),
        }
    }
}
