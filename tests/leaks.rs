//! Dropped layers and bottlenecks leave nothing behind.
//!
//! Samplers free memory on their own threads, so this counts for the whole process, and must stay
//! the only test in it.

use cap::Cap;
use futures_util::FutureExt;
use http::{Request, Response};
use std::alloc::System;
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tower::{Layer, ServiceExt, service_fn};
use tower_shed::*;

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

const LAYERS: usize = 10_000;
/// So many are alive together, and share the samplers that can be shared.
const BATCH: usize = 100;

/// A layer with every part, which has served a request.
fn used_layer() -> ShedLayer {
    let hour = Duration::from_secs(3600);
    let layer = ShedLayer::new()
        .priority(PriorityLayer::new().path("/", Priority::Critical))
        .deadline(DeadlineLayer::new())
        .slow_start(SlowStartLayer::new(hour))
        .gauge(GaugeLayer::new(Gauge::polled(1.0, hour, || None)))
        .concurrency(ConcurrencyLayer::new(10).queue(Queue::new(10)));
    #[cfg(feature = "sysinfo")]
    let layer = layer.cpu(CpuLayer::new());
    let service = layer.layer(service_fn(async |_| Ok::<_, Infallible>(Response::new(()))));
    let response = service.oneshot(Request::new(())).now_or_never().expect("nothing waits");
    assert_eq!(response.unwrap().status(), 200);
    layer
}

/// One of each kind. The process lists them for its snapshots.
fn bottlenecks() -> impl Sized {
    let db = Bottleneck::new("db");
    assert_eq!(db.wait(async {}).now_or_never(), Some(Ok(())));
    (db, CpuBottleneck::with_cores("cpu", 1), TimedBottleneck::new("timed", || async {}))
}

/// Zero where there is no `/proc`. A thread that stays behind then shows in the memory that it holds.
fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

/// Samplers end in their own time.
fn await_at_most(most_threads: usize, most_bytes: usize) {
    let began = Instant::now();
    loop {
        let (threads, bytes) = (threads(), ALLOCATOR.allocated());
        if threads <= most_threads && bytes <= most_bytes {
            return;
        }
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "{threads} threads and {bytes} bytes remain, for at most {most_threads} and {most_bytes}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn ten_thousand_dropped_layers_and_bottlenecks_leave_no_thread_or_memory() {
    let threads = threads();
    // The first one sets up what a process needs only once.
    drop(used_layer());
    await_at_most(threads, usize::MAX);
    let bytes = ALLOCATOR.allocated();

    for _ in 0..LAYERS / BATCH {
        drop((0..BATCH).map(|_| used_layer()).collect::<Vec<_>>());
    }
    // Less than a byte each.
    await_at_most(threads, bytes + LAYERS - 1);

    // These keep the publisher of metrics alive. The list forgets dropped ones only when it is full.
    let kept = bottlenecks();
    (0..BATCH).for_each(|_| drop(bottlenecks()));
    let bytes = ALLOCATOR.allocated();
    (0..LAYERS).for_each(|_| drop(bottlenecks()));
    drop(kept);
    await_at_most(threads, bytes + LAYERS - 1);
}
