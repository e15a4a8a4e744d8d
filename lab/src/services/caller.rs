//! The client with which the driver or a relay calls the next service.

use super::scenario::{Calls, Layers, Origin, Retries, Script};
use crate::score::{Fate, UNNAMED};
use axum::body::Body;
use futures_util::future::try_join_all;
use http::{Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout};
use tower::{BoxError, Layer, ServiceExt, util::BoxCloneSyncService};
use tower_shed::ClientLayer;

/// Takes a request to the service that its URI names.
pub(super) type Transport = BoxCloneSyncService<Request<String>, Response<Body>, BoxError>;

/// The reason of a refusal that the client layer made in its destination's place.
pub(super) const THROTTLED: &str = "throttled";
const TASK_HEADER: &str = "x-task";

/// The task that a call belongs to.
pub(super) fn task_of<B>(request: &Request<B>) -> usize {
    let named = request.headers().get(TASK_HEADER).and_then(|value| value.to_str().ok()?.parse().ok());
    named.expect("every call names its task")
}

pub(super) struct Caller {
    script: Arc<Script>,
    transport: Transport,
    /// For each service, where each of the workload's routes goes.
    targets: Vec<Vec<Uri>>,
    own_retries: u8,
}

impl Caller {
    /// One that never has the layer, and never retries.
    pub fn user(script: &Arc<Script>, transport: Transport, addresses: &[String]) -> Self {
        let workload = &script.scenario.workload;
        let targets = addresses.iter().enumerate().map(|(service, address)| {
            // Past the edge all calls look alike, so that only the headers tell them apart.
            let path = |route| workload.path(if script.scenario.is_edge(service) { route } else { 0 });
            let target = |route| format!("http://{address}{}", path(route)).parse().expect("it is a URI");
            (0..workload.routes()).map(target).collect()
        });
        Self { script: script.clone(), transport, targets: targets.collect(), own_retries: 0 }
    }

    pub fn service(script: &Arc<Script>, transport: Transport, addresses: &[String]) -> Self {
        let layered = |layer: ClientLayer| {
            Transport::new(layer.layer(transport.clone()).map_response(|response| response.map(Body::new)))
        };
        let (transport, own_retries) = match (script.layers, script.scenario.retries) {
            (Layers::Both, Retries::ByLayer(count)) => (layered(ClientLayer::new().retries(count.into())), 0),
            (Layers::Both, Retries::Own(count)) => (layered(ClientLayer::new()), count),
            (Layers::ServerOnly, Retries::Own(count) | Retries::ByLayer(count)) => (transport, count),
        };
        Self { own_retries, ..Self::user(script, transport, addresses) }
    }

    /// Makes a task's calls to the service that comes after so many relays.
    pub async fn perform(&self, task: usize, passed: usize) -> Fate {
        let script = &self.script;
        let is_first_service = passed == usize::from(script.origin(task) == Origin::Users);
        let patience = Duration::from_secs_f64(script.scenario.workload.patience(&script.tasks[task]));
        let began = Instant::now();
        let call = async || self.call(task, passed, patience.saturating_sub(began.elapsed())).await;
        let calls = async {
            match if is_first_service { script.calls(task) } else { Calls::ONE } {
                Calls::AtOnce(count) => try_join_all((0..count).map(|_| call())).await.map(drop),
                Calls::InSeries(count) => {
                    for _ in 0..count {
                        call().await?;
                    }
                    Ok(())
                }
            }
        };
        calls.await.err().unwrap_or(Fate::Served)
    }

    /// Fails with the fate of the last attempt. Each attempt has the whole of `patience`.
    async fn call(&self, task: usize, passed: usize, patience: Duration) -> Result<(), Fate> {
        let mut retries = 0..self.own_retries;
        loop {
            match self.attempt(task, passed, patience).await {
                Fate::Served => return Ok(()),
                fate => retries.next().ok_or(fate)?,
            };
        }
    }

    async fn attempt(&self, task: usize, passed: usize, patience: Duration) -> Fate {
        let script = &self.script;
        let target = &self.targets[script.next(task, passed)][script.stream(task).route];
        let mut request = Request::get(target).header(TASK_HEADER, task);
        // Passing the deadline further on is left to the layers.
        if passed == 0 && script.scenario.sends_deadlines {
            request = request.header("grpc-timeout", format!("{}m", patience.as_millis()));
        }
        let exchange = async {
            let response = self.transport.clone().oneshot(request.body(String::new())?).await?;
            let fate = fate_of(&response);
            response.into_body().collect().await?;
            Ok::<_, BoxError>(fate)
        };
        timeout(patience, exchange).await.map_or(Fate::TimedOut, |fate| fate.unwrap_or(Fate::Failed))
    }
}

fn fate_of(response: &Response<Body>) -> Fate {
    match response.headers().get("x-shed-reason") {
        Some(reason) if reason == THROTTLED => Fate::Refused(THROTTLED),
        Some(_) => Fate::Refused(UNNAMED),
        None if response.status().is_success() => Fate::Served,
        None if response.status() == StatusCode::GATEWAY_TIMEOUT => Fate::TimedOut,
        None => Fate::Failed,
    }
}
