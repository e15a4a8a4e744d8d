//! A stand-in for a connection pool.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

/// A connection pool whose capacity is exactly its slots over the mean hold.
pub(crate) struct Pool {
    slots: Arc<Semaphore>,
    /// tokio's timers fire about a millisecond late. Each hold is cut by what earlier ones overran.
    overrun: Mutex<Duration>,
}

impl Pool {
    /// Lateness beyond this is a stalled runtime and not the timer's rounding, so it is not made up.
    const MOST_ROUNDING: Duration = Duration::from_millis(3);

    pub fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots).into(), overrun: Mutex::default() }
    }

    pub async fn acquire(&self) -> OwnedSemaphorePermit {
        self.slots.clone().acquire_owned().await.expect("it is never closed")
    }

    pub async fn hold(&self, _slot: &OwnedSemaphorePermit, time: Duration) {
        let overrun = mem::take(&mut *self.overrun.lock().unwrap());
        let end = Instant::now() + time.saturating_sub(overrun);
        sleep_until(end).await;
        *self.overrun.lock().unwrap() += end.elapsed().min(Self::MOST_ROUNDING);
    }
}
