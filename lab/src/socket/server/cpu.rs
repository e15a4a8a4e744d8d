//! Work that only computes.

use std::{hint::black_box, time::Duration};

use cpu_time::ThreadTime;

/// Spins on this thread's CPU clock, so that time spent preempted or frozen gets no work done.
pub(crate) fn burn(time: Duration) {
    let start = ThreadTime::now();
    while start.elapsed() < time {
        // Reading that clock is a system call: keep most of the time out of the kernel.
        for turn in 0..1000_u32 {
            black_box(turn);
        }
    }
}

/// Computes for `busy` and then sleeps for `pause`, or only yields, for as long as the server runs.
pub(super) async fn background(busy: Duration, pause: Duration) {
    loop {
        burn(busy);
        if pause.is_zero() {
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(pause).await;
        }
    }
}
