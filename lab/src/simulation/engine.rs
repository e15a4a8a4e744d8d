//! Drives a service with the world's events, on a paused runtime whose clock it moves itself.

use super::backend::ticks;
use super::world::World;
use crate::score::{Fate, Outcome};
use crate::workload::{self, Kind, Workload};
use axum::extract::MatchedPath;
use axum::{Extension, Router, routing::get};
use http::{Request, Response, StatusCode};
use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;
use tokio::task::{AbortHandle, yield_now};
use tokio::time::Instant;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_shed::{Priority, Reason, ShedLayer};

/// Handing one request to the runtime and answering it takes this long, as if read from a socket.
const OVERHEAD: f64 = 2e-6;
/// The layer's own tasks and timers are hidden from the engine. So while it holds requests, the
/// clock moves only after this many turns without progress, and by this share of `on_time` at most.
const IDLE_TURNS: u32 = 3;
const STEP: f64 = 0.01;

/// What stands in front of the service.
#[derive(Clone, Debug)]
pub enum Front {
    Bare,
    /// It is told each request's bottleneck and that bottleneck's size.
    Oracle,
    Layer(ShedLayer),
}

impl Front {
    pub fn shed() -> Self {
        Self::Layer(ShedLayer::new())
    }
}

struct Sim {
    began: Instant,
    oracle: bool,
    paths: Vec<MatchedPath>,
    polls: AtomicU64,
    /// When the background task next runs, in nanoseconds.
    background_at: AtomicU64,
    world: Mutex<World>,
}

pub fn run(workload: &Workload, front: Front) -> Outcome {
    let simulate = async {
        let oracle = matches!(front, Front::Oracle);
        let (paths, world) = (matched_paths(workload).await, World::new(workload, oracle).into());
        let sim = Arc::new(Sim {
            began: Instant::now(),
            oracle,
            paths,
            polls: 0.into(),
            background_at: 0.into(),
            world,
        });
        let shared = sim.clone();
        let handler = service_fn(move |request: Request<usize>| shared.clone().handle(request.into_body()));
        match front {
            Front::Layer(layer) => sim.drive(layer.layer(handler)).await,
            Front::Bare | Front::Oracle => sim.drive(handler).await,
        }
        Outcome::new(workload, sim.world().jobs.iter().map(|job| job.record).collect())
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true);
    // The layer keeps some state for each thread, which must not pass from one run to the next.
    std::thread::scope(|scope| scope.spawn(|| runtime.build().unwrap().block_on(simulate)).join().unwrap())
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

/// Moves the paused clock without yielding, as a handler that computes would.
fn burn(seconds: f64) {
    let advance = pin!(tokio::time::advance(Duration::from_nanos(ticks(seconds))));
    let _ = advance.poll(&mut Context::from_waker(Waker::noop()));
}

impl Sim {
    fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Plays the part of the I/O driver: once a turn it delivers what is due.
    async fn drive<S, B>(self: &Arc<Self>, service: S)
    where
        S: Service<Request<usize>, Response = Response<B>, Error = Infallible, Future: Send>,
        S: Clone + Send + 'static,
    {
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
                if world.open == world.running && idle_turns > 0 {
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
                        world.jobs[job].task = Some(self.send(service.clone(), job, world));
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

    fn send<S, B>(self: &Arc<Self>, mut service: S, job: usize, world: &World) -> AbortHandle
    where
        S: Service<Request<usize>, Response = Response<B>, Error = Infallible, Future: Send>,
        S: Send + 'static,
    {
        let stream = &world.workload.streams[world.jobs[job].record.request.stream];
        let mut request = Request::new(job);
        request.extensions_mut().insert(self.paths[stream.route].clone());
        if stream.tier != Priority::Important {
            request.extensions_mut().insert(stream.tier);
        }
        let sim = self.clone();
        let client = async move {
            burn(OVERHEAD);
            let mut answer = pin!(service.call(request));
            let counted = std::future::poll_fn(|cx| {
                sim.polls.fetch_add(1, Relaxed);
                answer.as_mut().poll(cx)
            });
            let Ok(response) = counted.await;
            let fate = match response.extensions().get::<Reason>() {
                Some(reason) => Fate::Refused(reason.as_str()),
                None if response.status().is_success() => Fate::Served,
                None => Fate::Failed,
            };
            sim.world().end(sim.now(), job, fate);
        };
        tokio::spawn(client).abort_handle()
    }

    async fn handle(self: Arc<Self>, job: usize) -> Result<Response<()>, Infallible> {
        let workload::Request { stream, due, lead, cost, .. } = self.world().start(job);
        let (on_runtime, fails, on_time) = {
            let workload = &self.world().workload;
            let stream = &workload.streams[stream];
            (workload.resources[stream.resource].kind == Kind::Runtime, stream.fails, workload.on_time)
        };
        if lead > 0.0 {
            let slept = self.world().sleep(job, self.now() + lead);
            let _ = slept.await;
        }
        let mut response = Response::new(());
        if on_runtime && self.oracle && self.now() - due - lead > 0.9 * on_time {
            response.extensions_mut().insert(Reason::RuntimeDelay);
        } else if on_runtime {
            burn(cost);
        } else if cost > 0.0 {
            let done = self.world().submit(self.now(), job);
            let _ = done.await;
        }
        if fails {
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        }
        Ok(response)
    }
}
