//! The one handler, and the bodies that it answers with.

use super::dependencies::Visit;
use super::sim::Sim;
use super::visit::Stay;
use crate::workload::{Kind, Pace, Reply, Request};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::try_unfold;
use http::StatusCode;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::task::yield_now;
use tower_shed::{Overloaded, Reason};

const CHUNK: Bytes = Bytes::from_static(b"chunk");
/// The oracle refuses work for the runtime that has waited for this share of `on_time`.
const NEARLY_LATE: f64 = 0.9;

pub async fn handle(sim: Arc<Sim>, job: usize) -> Result<Response, Infallible> {
    let request = sim.world().start(job);
    let (stream, Request { due, lead, cost, acquire, .. }) = (sim.stream(&request), request);
    let visit = Visit { id: job, resource: stream.resource, cost, acquire };
    // The oracle lets a request in once, for all of its work.
    let reply = match stream.reply {
        Reply::Chunks(count, _) if sim.oracle => Reply::Chunks(count, Pace::Ready),
        reply => reply,
    };
    sim.sleep(job, lead).await;
    let mut response = Response::default();
    let on_runtime = sim.workload.resources[stream.resource].kind == Kind::Runtime;
    if on_runtime && sim.oracle && sim.now() - due - lead > NEARLY_LATE * sim.workload.on_time {
        response.extensions_mut().insert(Reason::RuntimeDelay);
        return Ok(response);
    }
    if !reply.works_in_body()
        && let Err(overloaded) = sim.pay(visit).await
    {
        return Ok(overloaded.into_response());
    }
    if stream.fails {
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    *response.body_mut() = match reply {
        Reply::Whole => Body::empty(),
        Reply::Chunks(count, pace) => {
            let chunks = Chunks { sim, visit, count, pace, sent: 0, stay: None };
            Body::from_stream(try_unfold(chunks, Chunks::next))
        }
        Reply::Events { heartbeat, .. } => events(sim, job, request.lingers, heartbeat),
    };
    Ok(response)
}

struct Chunks {
    sim: Arc<Sim>,
    visit: Visit,
    count: usize,
    pace: Pace,
    sent: usize,
    stay: Option<Stay>,
}

impl Chunks {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, Overloaded> {
        if self.sent == self.count {
            return Ok(None);
        }
        let (Visit { cost, acquire, .. }, count) = (self.visit, self.count as f64);
        if self.pace == Pace::Yielding && self.sent > 0 {
            yield_now().await;
        }
        self.sent += 1;
        match self.pace {
            Pace::Ready => {}
            Pace::Held => self.hold((cost - acquire) / count).await?,
            Pace::Paged | Pace::Yielding => {
                self.sim.pay(Visit { cost: cost / count, acquire: acquire / count, ..self.visit }).await?;
            }
        }
        Ok(Some((CHUNK, self)))
    }

    /// Spends one chunk's time on the slot that all of them share.
    async fn hold(&mut self, time: f64) -> Result<(), Overloaded> {
        let stay = match self.stay.take() {
            Some(stay) => stay,
            None => self.sim.enter(self.visit).await?,
        };
        if self.sent == self.count {
            stay.finish().await;
        } else {
            self.sim.sleep(self.visit.id, time).await;
            self.stay = Some(stay);
        }
        Ok(())
    }
}

/// An event after each heartbeat, and a last one when its time is up.
fn events(sim: Arc<Sim>, job: usize, lasts: f64, heartbeat: f64) -> Body {
    Body::from_stream(try_unfold((sim, lasts), move |(sim, left): (Arc<Sim>, f64)| async move {
        sim.sleep(job, left.min(heartbeat)).await;
        Ok::<_, Infallible>((left > 0.0).then_some((CHUNK, (sim, left - heartbeat))))
    }))
}
