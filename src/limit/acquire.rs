//! One request's way to a slot: straight in, or through the queue.

use super::slots::{Progress, Slots};
use super::waiter::Charge;
use super::{Bill, Class, Limiter, Permit, WaitChange};
use crate::types::{Decision, Priority, Reason};
use crate::util::{Local, clock};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::time::{Instant, Sleep, sleep_until};

/// Dropping it gives up whatever it has, be that a slot or a place in the queue.
#[derive(Debug, Default)]
pub(crate) enum Acquire {
    #[default]
    None,
    Queued(Box<Queued>),
    Held(Permit),
}

#[derive(Debug)]
pub(crate) struct Queued {
    slots: Local<Slots>,
    size: usize,
    charge: Charge,
    /// Its key in the queue, until the wait ends.
    key: Option<usize>,
    refused: Option<Reason>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Acquire {
    /// Asks for `size` slots. After [`Decision::Wait`], finish `poll_wait` and ask again. The rest
    /// of the `class` is needed only for a wait.
    #[inline(always)]
    pub(crate) fn advance(
        &mut self,
        limiter: &Limiter,
        (tier, size): (Priority, usize),
        class: impl FnOnce() -> Class,
    ) -> Decision {
        if let Self::None = self
            && let Some(permit) = limiter.try_acquire_as(tier, size)
        {
            *self = Self::Held(permit);
            return Decision::Admit;
        }
        match self.decision() {
            Some(decision) => decision,
            None if limiter.is_too_large(tier, size) => Decision::Refuse(Reason::TooLarge),
            None if limiter.room() == 0 => Decision::Refuse(Reason::ConcurrencyLimit),
            None => self.enqueue(limiter, Class { tier, size, ..class() }),
        }
    }

    /// Where it stands, once it has asked.
    pub(crate) fn decision(&self) -> Option<Decision> {
        match self {
            Self::None => None,
            Self::Queued(queued) => Some(queued.refused.map_or(Decision::Wait, Decision::Refuse)),
            Self::Held(_) => Some(Decision::Admit),
        }
    }

    #[cold]
    fn enqueue(&mut self, limiter: &Limiter, class: Class) -> Decision {
        match limiter.0.enqueue(limiter.1, class) {
            Ok((key, charge)) => {
                let slots = limiter.0.local();
                *self = Self::Queued(Box::new(Queued {
                    slots,
                    size: class.size,
                    charge,
                    key: Some(key),
                    refused: None,
                    timer: None,
                }));
                Decision::Wait
            }
            Err(reason) => Decision::Refuse(reason),
        }
    }

    pub(crate) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Self::Queued(queued) = self
            && let Some(key) = queued.key
        {
            match queued.slots.poll(key, cx.waker()) {
                Progress::Done(verdict) => {
                    (queued.key, queued.refused) = (None, verdict.err());
                    if verdict.is_ok() {
                        *self = Self::Held(Permit::granted(queued.slots.clone(), queued.size, queued.charge));
                    }
                }
                Progress::Until(due) => {
                    let due = Instant::now() + clock::duration(due - clock::now());
                    let timer = queued.timer.get_or_insert_with(|| Box::pin(sleep_until(due)));
                    timer.as_mut().reset(due);
                    ready!(timer.as_mut().poll(cx));
                }
            }
        }
        Poll::Ready(())
    }

    pub(crate) fn change_wait(&self, change: WaitChange) {
        if let Self::Queued(queued) = self
            && let Some(key) = queued.key
        {
            queued.slots.change_wait(key, change);
        }
    }

    /// For a holder that measures the request's cost by itself. There is none unless it waited.
    pub(crate) fn take_bill(&mut self) -> Option<Bill> {
        match self {
            Self::Held(permit) => permit.take_bill(),
            Self::None | Self::Queued(_) => None,
        }
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Permit> {
        match std::mem::take(self) {
            Self::Held(permit) => Some(permit),
            Self::None | Self::Queued(_) => None,
        }
    }
}

impl Drop for Queued {
    #[cold]
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.slots.cancel(key);
        }
    }
}
