//! What the engine, the clients and the handlers of a run share.

use super::backend::ticks;
use super::front::Front;
use super::world::World;
use crate::workload::{Request, Resource, Stream, Workload};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;
use tokio::time::Instant;
use tower_shed::Bottleneck;

pub struct Sim {
    pub workload: Workload,
    pub oracle: bool,
    /// For each resource, what its acquire is wrapped in.
    pub bottlenecks: Vec<Option<Bottleneck>>,
    /// It grows whenever anything happens.
    pub polls: AtomicU64,
    /// When the background task next runs, in nanoseconds.
    pub background_at: AtomicU64,
    /// Counts down, to number the visits that belong to no job.
    pub spare_id: AtomicUsize,
    began: Instant,
    world: Mutex<World>,
}

/// Moves the paused clock without yielding, as a handler that computes would.
pub fn burn(seconds: f64) {
    let advance = pin!(tokio::time::advance(Duration::from_nanos(ticks(seconds))));
    let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
}

impl Sim {
    pub fn new(workload: &Workload, front: &Front) -> Self {
        let (oracle, named) = (matches!(front, Front::Oracle), matches!(front, Front::Named(_)));
        let bottleneck =
            |resource: &Resource| (named && resource.is_acquired()).then(|| Bottleneck::new("pool"));
        Self {
            workload: workload.clone(),
            oracle,
            bottlenecks: workload.resources.iter().map(bottleneck).collect(),
            polls: 0.into(),
            background_at: 0.into(),
            spare_id: usize::MAX.into(),
            began: Instant::now(),
            world: World::new(workload, oracle).into(),
        }
    }

    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn stream(&self, request: &Request) -> &Stream {
        &self.workload.streams[request.stream]
    }

    pub async fn sleep(&self, job: usize, seconds: f64) {
        if seconds > 0.0 {
            let slept = self.world().sleep(job, self.now() + seconds);
            let _ = slept.await;
        }
    }

    /// Counts each poll of a future as progress.
    pub async fn counted<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        let counted = std::future::poll_fn(|cx| {
            self.polls.fetch_add(1, Relaxed);
            future.as_mut().poll(cx)
        });
        counted.await
    }
}
