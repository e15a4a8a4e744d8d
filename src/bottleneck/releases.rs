//! Sees which request wakes a pending wait, since that one has just given something back.

use crate::middleware::{Source, current};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

struct Witness {
    source: Arc<Source>,
    waker: Waker,
}

impl Wake for Witness {
    fn wake(self: Arc<Self>) {
        current::tab(|tab| tab.release(&self.source));
        self.waker.wake_by_ref();
    }
}

pub(super) async fn watched<F: Future>(source: &Arc<Source>, mut future: Pin<&mut F>) -> F::Output {
    let poll = |cx: &mut Context<'_>| {
        let witness = Arc::new(Witness { source: source.clone(), waker: cx.waker().clone() });
        future.as_mut().poll(&mut Context::from_waker(&witness.into()))
    };
    poll_fn(poll).await
}
