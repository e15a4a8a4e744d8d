//! A wait that is dropped at any point loses no connection and no place.

use crate::places;
use crate::support::*;
use deadpool::managed::{Manager, Metrics, Pool, RecycleResult};
use futures_util::future::join_all;
use std::future::poll_fn;
use std::task::Poll;
use tokio::time::timeout;

/// Runs a future until it has been polled so often and is woken again. Says whether it ended.
async fn ends_within(mut polls: usize, future: impl Future) -> bool {
    let mut future = std::pin::pin!(future);
    poll_fn(|cx| match polls.checked_sub(1) {
        None => Poll::Ready(false),
        Some(fewer) => {
            polls = fewer;
            future.as_mut().poll(cx).map(|_| true)
        }
    })
    .await
}

/// Crowds a bottleneck with waits, of which every other is dropped after `polls`. It does so for each
/// number until none is dropped.
async fn cancel_at_each_point<T>(
    name: &'static str,
    acquire: impl AsyncFn() -> T,
    is_whole: impl Fn() -> bool,
) {
    let bottleneck = Bottleneck::new(name);
    for polls in 1.. {
        let user = async |number: u64| {
            sleep(ms(3 * number)).await;
            let work = async {
                let _connection = bottleneck.wait(acquire()).await.unwrap();
                sleep(ms(15)).await;
            };
            ends_within(if number.is_multiple_of(2) { polls } else { usize::MAX }, work).await
        };
        // This polls each of them only when it is woken.
        let users: futures_util::stream::FuturesUnordered<_> = (0..60).map(user).collect();
        let ended =
            timeout(PATIENCE, futures_util::StreamExt::collect::<Vec<_>>(users)).await.expect("one is stuck");
        assert!(places(name) == (0, 0) && is_whole(), "after {polls} polls: {:?}", places(name));
        if !ended.contains(&false) {
            assert!(polls > 3, "none was queued, pending and then served");
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn with_a_mutex() {
    let mutex = tokio::sync::Mutex::new(());
    cancel_at_each_point("mutex", async || mutex.lock().await, || mutex.try_lock().is_ok()).await;
}

/// Connecting and checking a connection both take time.
struct Database;

impl Manager for Database {
    type Type = ();
    type Error = Infallible;

    async fn create(&self) -> Result<(), Infallible> {
        sleep(ms(5)).await;
        Ok(())
    }

    async fn recycle(&self, (): &mut (), _: &Metrics) -> RecycleResult<Infallible> {
        sleep(ms(1)).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn with_deadpool() {
    let pool: Pool<Database> = Pool::builder(Database).max_size(2).build().unwrap();
    let is_whole = || pool.status().waiting == 0 && pool.status().available == pool.status().size;
    cancel_at_each_point("deadpool", async || pool.get().await.unwrap(), is_whole).await;
    assert!(timeout(PATIENCE, join_all([pool.get(), pool.get()])).await.is_ok());
}
