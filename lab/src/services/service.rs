//! One service: its handler, and the layer around that.

use super::backend::Backend;
use super::caller::{Caller, Transport, task_of};
use super::ledger::{self, Ledger};
use super::scenario::{Calls, Layers, Origin, Script};
use crate::score::Fate;
use axum::routing::{MethodRouter, get};
use axum::{Router, extract::Request};
use futures_util::future::try_join_all;
use http::StatusCode;
use std::sync::Arc;
use tower::util::MapRequestLayer;
use tower_shed::{DeadlineLayer, Priority, PriorityLayer, ShedLayer};

/// The service with this number. It needs the addresses only of those that come after it.
pub(super) fn router(
    script: &Arc<Script>,
    service: usize,
    transport: Transport,
    addresses: &[String],
) -> Router {
    let (scenario, ledger) = (&script.scenario, Arc::new(Ledger::new(script.tasks.len())));
    let handler = match service.checked_sub(scenario.relays) {
        Some(resource) => backend(Backend::new(script, &ledger, resource).into(), scenario.status),
        None => relay(script.clone(), service, Caller::service(script, transport, addresses).into()),
    };
    let paths = (0..scenario.workload.routes()).map(|route| scenario.workload.path(route));
    let shown = ledger.clone();
    paths
        .fold(Router::new(), |router, path| router.route(&path, handler.clone()))
        .layer(layer(script, service))
        .layer(MapRequestLayer::new(move |request: Request| {
            ledger.receive(task_of(&request));
            request
        }))
        .route(ledger::PATH, get(async move || shown.text()))
        // This applies the layers once, here, instead of for each request.
        .with_state(())
}

fn layer(script: &Script, service: usize) -> ShedLayer {
    if service > 0 || script.scenario.origin == Origin::Service {
        return match script.layers {
            Layers::Both => ShedLayer::new().trust_callers(),
            Layers::ServerOnly => ShedLayer::new(),
        };
    }
    let (workload, edge) = (&script.scenario.workload, ShedLayer::new().deadline(DeadlineLayer::new()));
    if workload.streams.iter().all(|stream| stream.tier == Priority::Important) {
        return edge;
    }
    let tiers = workload.streams.iter().map(|stream| (workload.path(stream.route), stream.tier));
    edge.priority(tiers.fold(PriorityLayer::new(), |layer, (path, tier)| layer.path(&path, tier)))
}

fn backend(backend: Arc<Backend>, status: StatusCode) -> MethodRouter {
    get(async move |request: Request| {
        backend.work(task_of(&request)).await;
        status
    })
}

fn relay(script: Arc<Script>, service: usize, caller: Arc<Caller>) -> MethodRouter {
    get(async move |request: Request| {
        let task = task_of(&request);
        let call = async || match caller.call(task, service + 1).await {
            Fate::Served => Ok(()),
            _ => Err(StatusCode::SERVICE_UNAVAILABLE),
        };
        match if service == 0 { script.calls(task) } else { Calls::ONE } {
            Calls::AtOnce(count) => try_join_all((0..count).map(|_| call())).await.map(drop),
            Calls::InSeries(count) => {
                for _ in 0..count {
                    call().await?;
                }
                Ok(())
            }
        }
    })
}
