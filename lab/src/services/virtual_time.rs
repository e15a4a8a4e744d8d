//! Plays a scenario on one paused runtime, with a model of the network between its services.
//!
//! A seed fixes the tasks. What becomes of them under overload can still differ from run to run.

use super::caller::Transport;
use super::scenario::{Layers, Scenario, Script};
use super::{Run, driver::drive, service};
use crate::simulation::{burn, in_virtual_time};
use crate::workload::Kind;
use axum::{Router, body::Body};
use http::{Request, Response};
use std::{io, sync::Arc, time::Duration};
use tokio::{task::JoinSet, time::sleep};
use tower::{BoxError, ServiceExt, service_fn};

/// What a call and its answer take between two services. Timers know nothing shorter.
const ROUND_TRIP: Duration = Duration::from_millis(1);
/// Rounded up to the timers' next millisecond.
const TICK: Duration = Duration::from_micros(100);
/// In seconds.
const MOST_DRIFT: f64 = 2e-6;
/// It is read against a clock that is not paused. `grpc-timeout` says the same.
const WALL_CLOCK_DEADLINE: &str = "x-deadline-ms";
/// More than any scenario has under way.
const MOST_OPEN: u32 = 1 << 20;

/// Fails if a backend computes, since that would stop the clock of every service.
pub fn in_process(scenario: &Scenario, layers: Layers) -> io::Result<Run> {
    if scenario.workload.resources.iter().any(|resource| resource.kind == Kind::Runtime) {
        let message = format!("`{}` needs a core of its own: play it on sockets", scenario.workload.name);
        return Err(io::Error::new(io::ErrorKind::Unsupported, message));
    }
    in_virtual_time(scenario.workload.seed, async {
        tokio::spawn(async {
            loop {
                sleep(TICK).await;
                drift();
            }
        });
        let script = Arc::new(Script::new(scenario, layers));
        let addresses: Vec<_> =
            (0..scenario.services()).map(|service| format!("service-{service}")).collect();
        let mut services = Vec::new();
        for (service, address) in addresses.iter().enumerate().rev() {
            let router = service::router(&script, service, network(&services), &addresses);
            services.push((address.clone(), router));
        }
        drive(script, network(&services), &addresses, MOST_OPEN).await
    })
}

/// Moves the clock a little, at each tick and each call. On whole milliseconds the layers' comparisons of
/// times would tie, and be decided by rounding that differs from run to run.
fn drift() {
    burn(MOST_DRIFT * fastrand::f64());
}

fn network(services: &[(String, Router)]) -> Transport {
    let services: Arc<[_]> = services.into();
    Transport::new(service_fn(move |request: Request<String>| {
        let found = services.iter().find(|(address, _)| request.uri().host() == Some(address));
        deliver(found.expect("a service calls only those after it").1.clone(), request)
    }))
}

/// As on a wire, no extension and nothing of the caller's task gets across. A caller that leaves
/// cancels the handler, as it does under hyper.
async fn deliver(router: Router, mut request: Request<String>) -> Result<Response<Body>, BoxError> {
    sleep(ROUND_TRIP).await;
    drift();
    request.extensions_mut().clear();
    request.headers_mut().remove(WALL_CLOCK_DEADLINE);
    let mut connection = JoinSet::new();
    connection.spawn(router.oneshot(request));
    let Ok(mut response) = connection.join_next().await.expect("it has one task")?;
    response.extensions_mut().clear();
    Ok(response)
}
