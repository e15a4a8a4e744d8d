//! The one handler, which spends the cost that a request names.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    response::{IntoResponse, Response, Result},
    routing::get,
};
use futures_util::stream::try_unfold;
use http::{Method, StatusCode};
use tokio::task::yield_now;
use tower_shed::Overloaded;

use super::{
    Setup,
    commit::GroupCommit,
    pool::Pool,
    work::{Backends, Work},
};
use crate::{socket::Cost, workload::Pace};

const ANSWER: &str = "ok";

pub(super) fn router(setup: &Setup) -> Router {
    let add = |router: Router<_>, path: &String| router.route(path, get(handle).post(handle));
    let router = setup.routes.keys().fold(Router::new(), add);
    router.with_state(Arc::new(Backends { pool: Pool::new(setup.slots), log: GroupCommit::start() }))
}

async fn handle(State(backends): State<Arc<Backends>>, cost: Cost, mut request: Request) -> Result<Response> {
    let mut work = Work::new(backends, request.extensions_mut());
    if request.method() == Method::POST {
        let body = to_bytes(request.into_body(), usize::MAX).await;
        body.map_err(|_| StatusCode::BAD_REQUEST)?;
    }
    if matches!(cost.chunks, None | Some((_, Pace::Ready))) {
        work.spend(cost, false).await?;
    }
    Ok(match cost.chunks {
        None => ANSWER.into_response(),
        Some((count, pace)) => Response::new(chunks(work, cost, count, pace)),
    })
}

fn chunks(work: Work, cost: Cost, count: u32, pace: Pace) -> Body {
    Body::from_stream(try_unfold((work, 0), move |(mut work, sent)| async move {
        if sent == count {
            return Ok::<_, Overloaded>(None);
        }
        if pace == Pace::Yielding && sent > 0 {
            yield_now().await;
        }
        if pace != Pace::Ready {
            work.spend(cost.piece(count), pace == Pace::Held && sent + 1 < count).await?;
        }
        Ok(Some((ANSWER, (work, sent + 1))))
    }))
}
