//! The client layer and the servers that trust it, through the public API.
//!
//! Making a `ClientLayer` has every layer of the process keep records of its requests, so these are apart from
//! `tests/it`, which tests the layers without.

#[path = "../it/support/mod.rs"]
mod support;

mod bodies;
mod clients;
mod cohorts;
mod delegation;
mod fake;
mod headers;
mod passing_on;
mod retries;
#[cfg(feature = "metrics")]
mod telemetry;
mod throttle;

use fake::*;
use support::*;

const TIER: &str = "x-shed-tier";
const COHORT: &str = "x-shed-cohort";
const RETRY: &str = "x-shed-retry";
const TIMEOUT: &str = "grpc-timeout";

/// A layer whose cohorts and pauses are the same in every run.
fn seeded() -> ClientLayer {
    fastrand::seed(1);
    ClientLayer::new()
}

fn trusting() -> ShedLayer {
    ShedLayer::new().trust_callers()
}

fn ask(service: &Handler, request: Request<Body>) -> impl Future<Output = Response<Body>> + use<> {
    let response = service.clone().oneshot(request);
    async { response.await.unwrap() }
}

/// A service whose handler makes one call, and answers with what it got.
fn relay(layer: impl Wraps<Handler>, client: Handler) -> Handler {
    layer.wrap(Handler::new(client.map_request(|_| get("http://next/"))))
}

/// Makes a call every millisecond, and counts those that are throttled.
async fn throttled_of(calls: usize, client: &Handler, request: impl Fn(usize) -> Request<Body>) -> usize {
    let mut throttled = 0;
    for number in 0..calls {
        throttled += usize::from(outcome(&ask(client, request(number)).await) == "throttled");
        tokio::time::advance(ms(1)).await;
    }
    throttled
}
