//! Named bottlenecks, through the public API.
//!
//! Making one has every layer of the process keep records of its requests, so they are apart from
//! `tests/it`, which tests the layers without. Snapshots add up those with one name, so each test has its own.

#[path = "../it/support/mod.rs"]
mod support;

mod cancelling;
mod cpu;
mod current;
mod explain;
mod harmless;
#[cfg(all(feature = "axum", feature = "tonic"))]
mod servers;
#[cfg(any(feature = "metrics", feature = "tracing"))]
mod telemetry;
mod timed;
mod waiting;

use support::*;

fn shown(name: &str) -> BottleneckSnapshot {
    ConcurrencyLayer::new(1).handle().snapshot().bottlenecks[name].clone()
}

/// How many are pending there, and how many are queued.
fn places(name: &str) -> (usize, usize) {
    let now = shown(name);
    (now.pending, now.queued)
}

/// Leaves four waits pending until the result is dropped. Others are then held back, for 25 ms until one may look.
async fn block(bottleneck: &Bottleneck) -> impl Sized {
    let mut blocker =
        futures_util::future::join_all([(); 4].map(|()| bottleneck.wait(std::future::pending::<()>())));
    assert!(futures_util::poll!(&mut blocker).is_pending());
    sleep(ms(15)).await;
    blocker
}

/// A bottleneck that soon gives up on a pool without connections.
fn hopeless(name: &'static str) -> Work {
    Work::named(&Bottleneck::new(name).max_wait(ms(10)), 0)
}
