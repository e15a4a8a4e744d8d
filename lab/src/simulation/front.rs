//! What stands in front of the service.

use crate::workload::{TENANT_HEADER, Workload};
use std::time::Duration;
use tower_shed::{ConcurrencyLayer, Queue, ShedLayer};

/// The queue of [`Front::fixed`] has this many places for each slot.
const PLACES_PER_SLOT: usize = 100;

#[derive(Clone, Debug)]
pub enum Front {
    Bare,
    /// It is told each request's bottleneck and that bottleneck's size.
    Oracle,
    Layer(ShedLayer),
    Fixed(ConcurrencyLayer),
    /// The layer, and in the handler a `Bottleneck` around the acquire of each resource that has one.
    Named(ShedLayer),
    /// The layer, with a `TimedBottleneck` for each such resource.
    Timed(ShedLayer),
}

impl Front {
    pub fn shed() -> Self {
        Self::Layer(ShedLayer::new())
    }

    pub fn fair() -> Self {
        Self::Layer(fair_layer())
    }

    /// A limit of the first resource's size, with a fair queue that waits as long as the callers do.
    pub fn fixed(workload: &Workload) -> Self {
        let slots = workload.resources[0].at(0.0).slots;
        let queue = Queue::new(PLACES_PER_SLOT * slots).max_wait(Duration::from_secs_f64(workload.timeout));
        Self::Fixed(ConcurrencyLayer::new(slots).queue(queue).fair_by_header(TENANT_HEADER))
    }

    pub fn named(workload: &Workload) -> Self {
        Self::Named(layer_for(workload))
    }

    pub fn timed(workload: &Workload) -> Self {
        Self::Timed(layer_for(workload))
    }
}

fn fair_layer() -> ShedLayer {
    ShedLayer::new().fair_by_header(TENANT_HEADER)
}

/// The default layer, made fair if there are callers to tell apart.
fn layer_for(workload: &Workload) -> ShedLayer {
    if workload.has_callers() { fair_layer() } else { ShedLayer::new() }
}
