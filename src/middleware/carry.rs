use super::current::Current;
use super::task;
use crate::types::Priority;
use crate::util::opaque_debug;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Carries the current request's tier, deadline, caller and cohort into a future that runs elsewhere.
///
/// A [`ClientLayer`](crate::ClientLayer) and a [`Bottleneck`](crate::Bottleneck) find those by themselves while a
/// handler is being polled, but not in a task that it spawns.
///
/// ```
/// # async fn notify() {}
/// async fn handler() {
///     tokio::spawn(tower_shed::carry(notify()));
/// }
/// ```
///
/// Outside any request it begins a new task, such as one message of a queue, whose calls then fare alike.
pub fn carry<F: IntoFuture>(future: F) -> Carried<F::IntoFuture> {
    Carried { future: future.into_future(), current: task::detach() }
}

pin_project! {
    /// The future of [`carry`].
    #[must_use = "a future does nothing until it is awaited"]
    pub struct Carried<F> {
        #[pin]
        future: F,
        current: Current,
    }
}

opaque_debug!(Carried<F>);

impl<F> Carried<F> {
    /// Gives its work this tier instead.
    pub fn tier(mut self, tier: Priority) -> Self {
        self.current.set_tier(tier);
        self
    }

    /// For work that is to go on after the request's caller has stopped waiting.
    pub fn without_deadline(mut self) -> Self {
        self.current.set_deadline(|| None);
        self
    }
}

impl<F: Future> Future for Carried<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let _lent = this.current.lend(None);
        this.future.poll(cx)
    }
}
