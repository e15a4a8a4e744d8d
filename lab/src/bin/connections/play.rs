//! Sends a workload's open streams on schedule, in whatever way a scenario says.

use lab::score::{Fate, Outcome, Record};
use lab::workload::{Request, Source, Workload};
use std::{sync::Arc, time::Duration};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

/// Has at most `sockets` requests open, and returns when each has ended or timed out.
pub async fn play<F>(workload: &Workload, sockets: usize, send: impl Fn(Request) -> F) -> Outcome
where
    F: Future<Output = Fate> + 'static,
{
    let (requests, sockets) = (schedule(workload), Arc::new(Semaphore::new(sockets)));
    let (start, mut sent) = (Instant::now(), JoinSet::new());
    let instant = |time| start + Duration::from_secs_f64(time);
    for request in requests {
        if Instant::now() < instant(request.due) {
            sleep_until(instant(request.due)).await;
        }
        let (deadline, exchange) = (instant(request.due + workload.timeout), Box::pin(send(request)));
        let socket = sockets.clone().try_acquire_owned();
        sent.spawn_local(async move {
            let lag = start.elapsed().as_secs_f64() - request.due;
            let fate = match socket {
                Ok(_held) => timeout_at(deadline, exchange).await.unwrap_or(Fate::TimedOut),
                Err(_) => Fate::Unsent,
            };
            Record { request, lag, ended: start.elapsed().as_secs_f64(), fate }
        });
    }
    Outcome::new(workload, sent.join_all().await)
}

fn schedule(workload: &Workload) -> Vec<Request> {
    let mut requests = Vec::new();
    for mut source in Source::all(workload).0 {
        let mut at = workload.streams[source.stream].span.start;
        while let Some(due) = source.next_due(workload, at) {
            requests.extend(source.draw(workload, due));
            at = due;
        }
    }
    requests.sort_by(|a, b| a.due.total_cmp(&b.due));
    requests
}
