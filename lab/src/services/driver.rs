//! Begins each task when it is due, whatever became of the earlier ones.

use super::caller::{Caller, Transport};
use super::scenario::{Origin, Script};
use super::{Run, ledger};
use crate::score::{Fate, Outcome, Record};
use crate::workload::Request;
use std::sync::{Arc, Mutex};
use std::{io, time::Duration};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};
use tower_shed::carry;

/// A task that is due while `most_open` are under way is not sent.
pub(super) async fn drive(
    script: Arc<Script>,
    transport: Transport,
    addresses: &[String],
    most_open: u32,
) -> io::Result<Run> {
    let [user, service] =
        [Caller::user, Caller::service].map(|new| Arc::new(new(&script, transport.clone(), addresses)));
    let unsent = |&request: &Request| Record { request, lag: 0.0, ended: request.due, fate: Fate::Unsent };
    let records = Arc::new(Mutex::new(script.tasks.iter().map(unsent).collect::<Vec<_>>()));
    let (open, began) = (Arc::new(Semaphore::new(most_open as usize)), Instant::now());
    let now = move || began.elapsed().as_secs_f64();

    for (task, &request) in script.tasks.iter().enumerate() {
        if request.due > now() {
            sleep_until(began + Duration::from_secs_f64(request.due)).await;
        }
        tokio::task::consume_budget().await;
        let Ok(place) = open.clone().try_acquire_owned() else { continue };
        let origin = script.origin(task);
        let caller = if origin == Origin::Users { user.clone() } else { service.clone() };
        let records = records.clone();
        let play = async move {
            let (lag, fate) = (now() - request.due, caller.perform(task, 0).await);
            records.lock().unwrap()[task] = Record { request, lag, ended: now(), fate };
            drop(place);
        };
        match origin {
            Origin::Users => tokio::spawn(play),
            Origin::Service => tokio::spawn(carry(play).tier(script.stream(task).tier)),
        };
    }
    let _all_ended = open.acquire_many(most_open).await;

    let records = std::mem::take(&mut *records.lock().unwrap());
    let bottom =
        ledger::fetch(transport, &addresses[script.scenario.relays]).await.map_err(io::Error::other)?;
    Ok(Run { tasks: Outcome::new(&script.scenario.workload, records), bottom })
}
