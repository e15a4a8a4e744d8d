//! The one handler, which spends the cost that a request names.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::to_bytes,
    extract::{Request, State},
    routing::get,
};
use http::{Method, StatusCode};
use tokio::{
    sync::Semaphore,
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until},
};

use super::{Setup, commit::GroupCommit, cpu::burn};
use crate::socket::Cost;

pub(super) fn router(setup: &Setup) -> Router {
    let add = |router: Router<_>, path: &String| router.route(path, get(work).post(work));
    let router = setup.routes.keys().fold(Router::new(), add);
    router.with_state(Arc::new(Backends { pool: Pool::new(setup.slots), log: GroupCommit::start() }))
}

struct Backends {
    pool: Pool,
    log: GroupCommit,
}

async fn work(
    State(backends): State<Arc<Backends>>,
    cost: Cost,
    request: Request,
) -> Result<&'static str, StatusCode> {
    if request.method() == Method::POST {
        let body = to_bytes(request.into_body(), usize::MAX).await;
        body.map_err(|_| StatusCode::BAD_REQUEST)?;
    }
    if !cost.sleep.is_zero() {
        sleep(cost.sleep).await;
    }
    if !cost.pool.is_zero() {
        backends.pool.hold(cost.pool).await;
    }
    if !cost.cpu.is_zero() {
        burn(cost.cpu);
    }
    if !cost.blocking.is_zero() {
        let job = spawn_blocking(move || burn(cost.blocking)).await;
        job.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    }
    if !(cost.batch + cost.row).is_zero() {
        backends.log.commit(cost).await;
    }
    Ok("ok")
}

/// A connection pool whose capacity is exactly its slots over the mean hold.
struct Pool {
    slots: Semaphore,
    /// tokio's timers fire about a millisecond late. Each hold is cut by what earlier ones overran.
    overrun: Mutex<Duration>,
}

impl Pool {
    /// Lateness beyond this is a stalled runtime and not the timer's rounding, so it is not made up.
    const MOST_ROUNDING: Duration = Duration::from_millis(3);

    fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots), overrun: Mutex::default() }
    }

    async fn hold(&self, time: Duration) {
        let _slot = self.slots.acquire().await;
        let overrun = mem::take(&mut *self.overrun.lock().unwrap());
        let end = Instant::now() + time.saturating_sub(overrun);
        sleep_until(end).await;
        *self.overrun.lock().unwrap() += end.elapsed().min(Self::MOST_ROUNDING);
    }
}
