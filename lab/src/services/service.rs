//! One service: its handler, and the layer around that.

use super::backend::Backend;
use super::caller::{Caller, Transport, task_of};
use super::ledger::{self, Ledger};
use super::scenario::{Layers, Script};
use crate::{score::Fate, workload::Workload};
use axum::routing::{MethodRouter, get};
use axum::{Router, extract::Request};
use http::StatusCode;
use std::{collections::BTreeSet, sync::Arc};
use tower::util::MapRequestLayer;
use tower_shed::{ConcurrencyLayer, DeadlineLayer, Priority, PriorityLayer, ShedLayer};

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
        None => relay(service, Caller::service(script, transport, addresses).into()),
    };
    let paths: BTreeSet<_> =
        (0..scenario.workload.routes()).map(|route| scenario.workload.path(route)).collect();
    let shown = ledger.clone();
    paths
        .into_iter()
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
    let scenario = &script.scenario;
    let layer = match script.layers {
        _ if scenario.is_edge(service) => edge(&scenario.workload),
        Layers::Both => ShedLayer::new().trust_callers(),
        Layers::ServerOnly => ShedLayer::new(),
    };
    match scenario.limit {
        Some(limit) if service >= scenario.relays => layer.concurrency(ConcurrencyLayer::new(limit)),
        _ => layer,
    }
}

/// It reads its users' deadlines, and gives each route its tier.
fn edge(workload: &Workload) -> ShedLayer {
    let edge = ShedLayer::new().deadline(DeadlineLayer::new());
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

fn relay(service: usize, caller: Arc<Caller>) -> MethodRouter {
    get(async move |request: Request| match caller.perform(task_of(&request), service + 1).await {
        Fate::Served => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    })
}
