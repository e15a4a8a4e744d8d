//! One request, as its client sends it and reads its answer.

use super::sim::{Sim, burn};
use crate::score::{Fate, UNNAMED};
use crate::workload::{Reply, TENANT_HEADER};
use axum::extract::MatchedPath;
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use tower::Service;
use tower_shed::{Priority, Reason};

/// Handing one request to the runtime and answering it takes this long, as if read from a socket.
const OVERHEAD: f64 = 2e-6;
/// A client leaves an event stream at the first event that comes within this of its time.
const ROUNDING: f64 = 1e-6;

pub async fn call<S, B>(sim: Arc<Sim>, mut service: S, job: usize, path: MatchedPath)
where
    S: Service<Request<usize>, Response = Response<B>, Error = Infallible>,
    B: Body,
{
    let drawn = sim.world().jobs[job].record.request;
    let stream = sim.stream(&drawn);
    let mut request = Request::new(job);
    request.extensions_mut().insert(path);
    if stream.tier != Priority::Important {
        request.extensions_mut().insert(stream.tier);
    }
    if let Some(key) = stream.caller.key(&drawn) {
        request.headers_mut().insert(TENANT_HEADER, key.try_into().expect("a key is plain text"));
    }
    burn(OVERHEAD);
    let Ok(response) = sim.counted(service.call(request)).await;
    let mut fate = fate_at_head(&response);
    let mut body = pin!(response.into_body());
    if fate == Fate::Served && stream.reply.chunks() > 0 {
        fate = read(&sim, job, body.as_mut(), stream.wire.read_pause, f64::INFINITY).await;
    }
    sim.world().end(sim.now(), job, fate);
    if let Reply::Events { ends, .. } = stream.reply {
        let leaves = if ends { f64::INFINITY } else { sim.now() + drawn.lingers - ROUNDING };
        read(&sim, job, body, 0.0, leaves).await;
    }
}

fn fate_at_head<B>(response: &Response<B>) -> Fate {
    match response.extensions().get::<Reason>() {
        Some(reason) => Fate::Refused(reason.as_str()),
        None if response.status().is_success() => Fate::Served,
        None if response.status() == StatusCode::SERVICE_UNAVAILABLE => Fate::Refused(UNNAMED),
        None => Fate::Failed,
    }
}

/// Reads a body to its end, or until the client leaves, with a pause after each chunk.
async fn read(sim: &Sim, job: usize, mut body: Pin<&mut impl Body>, pause: f64, leaves: f64) -> Fate {
    while sim.now() < leaves {
        match sim.counted(body.frame()).await.map(|frame| frame.is_ok()) {
            Some(true) => {}
            Some(false) => return Fate::Failed,
            None => break,
        }
        sim.sleep(job, pause).await;
    }
    Fate::Served
}
