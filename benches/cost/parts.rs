//! What an optional part adds. Each group begins with the same stack and requests without that part.

use crate::cases::LIMIT;
use crate::driver::{Case, Group};
use crate::stacks::{Answer, Stack, Via};
use std::hint::black_box;
use std::sync::LazyLock;
use tokio::sync::Semaphore;
use tower_shed::{Bottleneck, ConcurrencyLayer, CpuBottleneck, ShedLayer};

static POOL: Semaphore = Semaphore::const_new(10);
static DB: LazyLock<Bottleneck> = LazyLock::new(|| Bottleneck::new("db"));
static CPU: LazyLock<CpuBottleneck> = LazyLock::new(|| CpuBottleneck::new("cpu"));

pub fn all() -> Vec<Case> {
    let stack = |via: Via, part: &str, keys, answer| {
        let name = format!("part-{part}-{}", via.name()).leak();
        Stack { group: Group { name, threads: 1 }, via, keys, answer }
    };
    let mut cases = Vec::new();
    for via in [Via::Tower, Via::Axum, Via::Tonic] {
        for keys in [10, 100_000] {
            cases.extend(fair(stack(via, &format!("{keys}-keys"), keys, Answer::Whole)));
        }
    }
    for via in [Via::Axum, Via::Tonic] {
        let stack = |part| stack(via, part, 1, Answer::Whole);
        cases.extend(cost(stack("cost")));
        cases.extend(streamed(stack("stream")));
        cases.extend(waiting(stack("wait")));
        cases.extend(computing(stack("cpu")));
    }
    cases
}

fn fair(stack: Stack) -> [Case; 3] {
    let by_extension = ShedLayer::new().fair_by(|head| head.extensions.get::<u64>().copied());
    [
        stack.case("shed", ShedLayer::new(), async || ()),
        stack.case("fair_by_header", ShedLayer::new().fair_by_header("x-tenant"), async || ()),
        stack.case("fair_by", by_extension, async || ()),
    ]
}

fn cost(stack: Stack) -> [Case; 2] {
    let limit = || ConcurrencyLayer::new(LIMIT);
    [
        stack.case("concurrency", limit(), async || ()),
        stack.case("cost", limit().cost(|head| head.content_length().unwrap_or(1)), async || ()),
    ]
}

/// A body is followed only once it has had to wait. What is added includes the framework's second poll.
fn streamed(stack: Stack) -> [Case; 2] {
    [("ready-body", false), ("waiting-body", true)].map(|(name, waits)| {
        Stack { answer: Answer::Stream { waits }, ..stack }.case(name, ShedLayer::new(), async || ())
    })
}

/// `records` is what any request pays once the process has a bottleneck, and `wait` includes that.
fn waiting(stack: Stack) -> [Case; 3] {
    let unnamed = async || {
        black_box(&*DB);
        drop(POOL.acquire().await);
    };
    [
        stack.case("shed", ShedLayer::new(), async || drop(POOL.acquire().await)),
        stack.case("records", ShedLayer::new(), unnamed).keeping_records(),
        stack
            .case("wait", ShedLayer::new(), async || drop(DB.wait(POOL.acquire()).await.unwrap()))
            .keeping_records(),
    ]
}

/// A hand-over between threads varies by more than the records cost, so both are measured with them.
fn computing(stack: Stack) -> [Case; 2] {
    let plain = async || {
        black_box(&*CPU);
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    };
    [
        stack.case("spawn_blocking", ShedLayer::new(), plain),
        stack.case("cpu-bottleneck", ShedLayer::new(), async || CPU.spawn_blocking(|| ()).await.unwrap()),
    ]
    .map(Case::keeping_records)
}
