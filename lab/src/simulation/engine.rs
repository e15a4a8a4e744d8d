//! Drives a service with the world's events, on a paused runtime whose clock it moves itself.

use super::backend::ticks;
use super::sim::{Sim, burn};
use super::{Front, client, handler};
use crate::score::Outcome;
use crate::workload::Workload;
use axum::extract::MatchedPath;
use axum::{Extension, Router, routing::get};
use http::{Request, Response};
use http_body::Body;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tokio::task::yield_now;
use tower::{Layer, Service, ServiceExt, service_fn};

/// The layer's own tasks and timers are hidden from the engine. So while it holds requests, the
/// clock moves only after this many turns without progress, and by this share of `on_time` at most.
const IDLE_TURNS: u32 = 3;
const STEP: f64 = 0.01;

pub fn run(workload: &Workload, front: Front) -> Outcome {
    let simulate = async {
        let sim = Arc::new(Sim::new(workload, &front));
        let shared = sim.clone();
        let handler =
            service_fn(move |request: Request<usize>| handler::handle(shared.clone(), request.into_body()));
        match front {
            Front::Layer(layer) | Front::Named(layer) => sim.drive(layer.layer(handler)).await,
            Front::Timed(layer) => sim.drive(sim.with_timers(layer).layer(handler)).await,
            Front::Fixed(layer) => sim.drive(layer.layer(handler)).await,
            Front::Bare | Front::Oracle => sim.drive(handler).await,
        }
        Outcome::new(workload, sim.world().jobs.iter().map(|job| job.record).collect())
    };
    in_virtual_time(workload.seed, simulate)
}

/// Runs `future` on a paused runtime, in a way that repeats exactly.
pub(crate) fn in_virtual_time<T: Send>(seed: u64, future: impl Future<Output = T> + Send) -> T {
    let seeded = async {
        // The layers draw from the thread's random numbers.
        fastrand::seed(seed);
        future.await
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true);
    // The layer keeps some state for each thread, which must not pass from one run to the next.
    std::thread::scope(|scope| scope.spawn(|| runtime.build().unwrap().block_on(seeded)).join().unwrap())
}

/// What axum's router would add to a request for each route. Routing each one would take longer
/// than all the rest.
async fn matched_paths(workload: &Workload) -> Vec<MatchedPath> {
    let mut paths = Vec::new();
    for path in (0..workload.routes()).map(|route| workload.path(route)) {
        let router = Router::new().route(&path, get(async |path: MatchedPath| Extension(path)));
        let Ok(mut response) = router.oneshot(Request::get(path).body(String::new()).unwrap()).await;
        paths.extend(response.extensions_mut().remove::<MatchedPath>());
    }
    paths
}

impl Sim {
    /// Plays the part of the I/O driver: once a turn it delivers what is due.
    async fn drive<S, B>(self: &Arc<Self>, service: S)
    where
        S: Service<Request<usize>, Response = Response<B>, Error = Infallible, Future: Send>,
        S: Clone + Send + 'static,
        B: Body + Send + 'static,
    {
        let paths = matched_paths(&self.workload).await;
        let (mut polls, mut idle_turns) = (0, 0);
        loop {
            let progress = std::mem::replace(&mut polls, self.polls.load(Relaxed)) != polls;
            idle_turns = if progress { 0 } else { idle_turns + 1 };
            {
                let world = &mut *self.world();
                if world.open == 0 && self.now() > world.workload.end() {
                    return;
                }
                let mut next = world.next_event().unwrap_or(self.now() + 1.0);
                if let Some((busy, pause)) = world.workload.background {
                    if self.now() >= self.background_at.load(Relaxed) as f64 / 1e9 {
                        self.compute(busy, pause);
                        idle_turns = 0;
                    }
                    next = next.min(self.background_at.load(Relaxed) as f64 / 1e9);
                }
                if !world.has_held() && idle_turns > 0 {
                    burn(next - self.now());
                } else if idle_turns >= IDLE_TURNS {
                    burn((next - self.now()).min(STEP * world.workload.on_time));
                    idle_turns = 1;
                }
                while let Some(event) = world.pop(self.now()) {
                    self.polls.fetch_add(1, Relaxed);
                    let first = world.jobs.len();
                    world.apply(self.now(), event);
                    for job in first..world.jobs.len() {
                        let path = paths[self.stream(&world.jobs[job].record.request).route].clone();
                        let client = client::call(self.clone(), service.clone(), job, path);
                        world.jobs[job].task = Some(tokio::spawn(client).abort_handle());
                    }
                }
            }
            yield_now().await;
        }
    }

    /// Puts the background task at the back of the run queue.
    fn compute(self: &Arc<Self>, busy: f64, pause: f64) {
        let sim = self.clone();
        sim.background_at.store(u64::MAX, Relaxed);
        tokio::spawn(async move {
            burn(busy);
            sim.polls.fetch_add(1, Relaxed);
            sim.background_at.store(ticks(sim.now() + pause) - 1, Relaxed);
        });
    }
}
