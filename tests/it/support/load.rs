//! Seeded traffic in paused time, and handlers for it to overload.

use super::*;
use axum::response::IntoResponse;
use futures_util::{FutureExt, future::try_join_all};
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout_at};

/// Callers leave after this long.
const TIMEOUT: Duration = secs(2);

/// So many requests a second, at random times, each made from its number.
pub type Flow<'a> = (u32, &'a dyn Fn(usize) -> Request<Body>);

/// What became of a flow's requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: usize,
    /// With a 200, and a whole body in time.
    pub served: usize,
}

impl Tally {
    pub fn share(self) -> f64 {
        self.served as f64 / self.sent as f64
    }
}

/// Sends the flows until `counted` ends, and tallies the requests that were sent within those seconds.
pub async fn play<const N: usize>(
    app: &App,
    flows: [Flow<'_>; N],
    counted: std::ops::Range<u64>,
) -> [Tally; N] {
    let (mut rng, mut arrivals) = (fastrand::Rng::with_seed(1), Vec::new());
    for (flow, &(rate, _)) in flows.iter().enumerate() {
        arrivals
            .extend((0..u64::from(rate) * counted.end).map(|_| (ms(rng.u64(..1000 * counted.end)), flow)));
    }
    arrivals.sort();
    let (start, mut calls) = (Instant::now(), Vec::new());
    for (number, &(at, flow)) in arrivals.iter().enumerate() {
        if Instant::now() < start + at {
            sleep_until(start + at).await;
        }
        let (response, due) = (app.request(flows[flow].1(number)), start + at + TIMEOUT);
        let read = async {
            let (head, body) = response.await.into_parts();
            body.collect().await.is_ok() && head.status == 200
        };
        let is_served = timeout_at(due, read).map(move |read| read == Ok(true) && Instant::now() <= due);
        calls.push(tokio::spawn(tokio::task::coop::unconstrained(is_served)));
    }
    let mut tallies = [Tally::default(); N];
    for ((at, flow), is_served) in arrivals.into_iter().zip(try_join_all(calls).await.unwrap()) {
        if counted.contains(&at.as_secs()) {
            tallies[flow].sent += 1;
            tallies[flow].served += usize::from(is_served);
        }
    }
    tallies
}

/// A request that gives a [`Work`] so many milliseconds to do.
pub fn job(millis: u64) -> Request<Body> {
    let mut request = get("/");
    request.extensions_mut().insert(ms(millis));
    request
}

/// How a handler spends the time of a [`job`]. Any other request is answered at once.
#[derive(Clone)]
pub enum Work {
    Sleep,
    Compute,
    /// With a connection.
    Pool(Arc<Semaphore>),
    /// With a connection for which it waits through a bottleneck.
    Named(Bottleneck, Arc<Semaphore>),
    /// As the other would, but in its body.
    Streamed(Box<Work>),
}

impl Work {
    pub fn pool(size: usize) -> Self {
        Self::Pool(Arc::new(Semaphore::new(size)))
    }

    pub fn named(bottleneck: &Bottleneck, size: usize) -> Self {
        Self::Named(bottleneck.clone(), Arc::new(Semaphore::new(size)))
    }

    pub fn streamed(self) -> Self {
        Self::Streamed(Box::new(self))
    }

    pub fn behind(self, layer: impl Wraps<Handler>) -> App {
        App::around(layer, handler(move |request| self.clone().answer(request.extensions().get().copied())))
    }

    async fn answer(self, time: Option<Duration>) -> Response<Body> {
        match (self, time) {
            (_, None) => "done".into_response(),
            (Self::Streamed(work), Some(time)) => streaming(work.spend(time)),
            (work, Some(time)) => respond(work.spend(time).await),
        }
    }

    async fn spend(self, time: Duration) -> Result<(), Overloaded> {
        let _connection = match &self {
            Self::Pool(pool) => pool.acquire().await.ok(),
            Self::Named(bottleneck, pool) => bottleneck.wait(pool.acquire()).await?.ok(),
            _ => None,
        };
        match self {
            Self::Compute => burn(time),
            _ => sleep(time).await,
        }
        Ok(())
    }
}

pub fn respond(result: Result<(), Overloaded>) -> Response<Body> {
    result.map_or_else(|overloaded| overloaded.response(), |()| "done".into_response())
}

/// A response whose body does this work.
pub fn streaming(work: impl Future<Output = Result<(), Overloaded>> + Send + 'static) -> Response<Body> {
    Response::new(Body::from_stream(work.map(|result| result.map(|()| "done")).into_stream()))
}

/// Moves the paused clock on without yielding, as a handler that computes does.
pub fn burn(time: Duration) {
    tokio::time::advance(time).now_or_never();
}
