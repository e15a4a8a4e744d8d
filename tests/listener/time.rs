//! A paused clock jumps whenever the runtime waits for a socket, unless a blocking task is running.

use crate::*;
use futures_util::FutureExt;

/// Loopback delivers at once, so all that can happen has after this many turns.
const TURNS: usize = 40;
const STEP: Duration = ms(20);

/// Runs a test in which time passes only through [`pass`], [`within`] and [`burn`].
pub fn run(test: impl Future<Output = ()>) {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    let (_running, ended) = std::sync::mpsc::channel::<()>();
    runtime.spawn_blocking(move || ended.recv());
    runtime.block_on(test);
}

pub async fn settle() {
    for _ in 0..TURNS {
        tokio::task::yield_now().await;
    }
}

pub async fn pass(time: Duration) {
    assert!(within(time, std::future::pending::<()>()).await.is_none());
}

/// Gives nothing if it takes longer.
pub async fn within<T>(time: Duration, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, end) = (std::pin::pin!(future), tokio::time::Instant::now() + time);
    loop {
        let output = tokio::select! { biased; output = &mut future => Some(output), () = settle() => None };
        if output.is_some() || tokio::time::Instant::now() >= end {
            return output.or_else(|| future.now_or_never());
        }
        tokio::time::advance(STEP).await;
    }
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    within(secs(1), future).await.expect("it took over a second")
}
