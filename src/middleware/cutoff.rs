//! A deadline that covers a response's body.
//!
//! A server does not poll the body of a client that has stopped reading. So what the body holds is
//! given back by a task of its own.

use super::body::Held;
use crate::http::upload::BoxError;
use crate::observe::Observer;
use crate::util::{Local, lock};
use std::any::Any;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::Context;
use tokio::task::AbortHandle;
use tokio::time::{Instant, Sleep, sleep_until};

const MESSAGE: &str = "the deadline passed while the response's body was being sent";

pub(super) struct Cutoff {
    timer: Pin<Box<Sleep>>,
    held: Arc<Mutex<Held>>,
    task: AbortHandle,
}

impl Cutoff {
    pub(super) fn new(at: Instant, held: Held) -> Self {
        let held = Arc::new(Mutex::new(held));
        let shared = held.clone();
        let task = tokio::spawn(async move {
            sleep_until(at).await;
            release(&shared);
        });
        Self { timer: Box::pin(sleep_until(at)), held, task: task.abort_handle() }
    }

    pub(super) fn observer(&self) -> Option<Local<Observer>> {
        lock(&self.held).observer()
    }

    pub(super) fn has_passed(&mut self, cx: &mut Context<'_>) -> bool {
        self.timer.as_mut().poll(cx).is_ready()
    }
}

impl Drop for Cutoff {
    fn drop(&mut self) {
        self.task.abort();
        release(&self.held);
    }
}

fn release(held: &Mutex<Held>) {
    let _dropped_after_the_lock = std::mem::take(&mut *lock(held));
}

/// The error that cuts a body short, if one of this type can be made. Ending it without an error
/// would pass a part off as the whole.
pub(super) fn error<E: 'static>() -> Option<E> {
    fn fill<T: 'static>(slot: &mut dyn Any, make: impl FnOnce(io::Error) -> T) {
        if let Some(slot) = slot.downcast_mut::<Option<T>>() {
            *slot = Some(make(io::Error::new(io::ErrorKind::TimedOut, MESSAGE)));
        }
    }
    let mut error = None;
    fill(&mut error, io::Error::from);
    fill(&mut error, BoxError::from);
    #[cfg(feature = "axum")]
    fill(&mut error, axum::Error::new);
    #[cfg(feature = "tonic")]
    fill(&mut error, |_| tonic::Status::deadline_exceeded(MESSAGE));
    error
}
