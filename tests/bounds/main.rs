//! Each bound of the manual at ten times its size, in a process whose memory and time are capped.

#[path = "../it/support/mod.rs"]
mod support;

use cap::Cap;
use std::alloc::System;
use support::*;

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// Only work that grows faster than its input takes this long.
const LONGEST: Duration = secs(180);

/// A test in paused time, whose process aborts if it needs more than so many bytes.
macro_rules! capped {
    ($(#[$attribute:meta])* $name:ident, $bytes:expr, $body:block) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            let module = module_path!().split_once("::").expect("it is in a module").1;
            alone(&format!("{module}::{}", stringify!($name)), || under_caps($bytes, async $body));
        }
    };
}

mod bodies;
mod queues;
mod tables;

fn under_caps(bytes: usize, test: impl Future<Output = ()>) {
    std::thread::spawn(|| {
        std::thread::sleep(LONGEST);
        eprintln!("it has taken over {LONGEST:?}");
        std::process::exit(1);
    });
    // A backtrace needs memory of its own.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let _ = ALLOCATOR.set_limit(usize::MAX);
        report(panic);
    }));
    ALLOCATOR.set_limit(ALLOCATOR.allocated() + bytes).unwrap();
    paused().block_on(test);
}

/// Takes ten times `bound` steps. In the last tenth of them, memory must come back to about its peak in the first fifth.
async fn tenfold(bound: usize, mut step: impl AsyncFnMut(usize)) {
    let (before, mut early, mut late) = (ALLOCATOR.allocated(), 0, usize::MAX);
    for number in 0..10 * bound {
        step(number).await;
        let used = ALLOCATOR.allocated().saturating_sub(before);
        match number / bound {
            0 | 1 => early = early.max(used),
            9 => late = late.min(used),
            _ => {}
        }
    }
    assert!(late <= early + early / 50 + 64 * KIB, "{early} bytes grew to {late}");
}

/// Sends ten times `bound` requests, which nothing answers. Gives those that were let wait, once all the others have
/// been refused at once, for one of these reasons.
async fn flood(app: &App, bound: usize, reasons: &[&str], request: impl Fn() -> Request<Body>) -> Vec<Call> {
    let mut waiting = Vec::with_capacity(bound);
    tenfold(bound, async |_| {
        let mut call = app.send(request());
        match &*call.outcome() {
            "pending" => waiting.push(call),
            reason => assert!(reasons.contains(&reason), "{reason}"),
        }
    })
    .await;
    waiting
}

/// Answers nothing, and unlike a [`Backend`] records nothing.
fn hanging(layer: impl Wraps<Handler>) -> App {
    App::around(layer, handler(|_| std::future::pending()))
}
