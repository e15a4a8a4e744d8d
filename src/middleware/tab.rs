//! What one request has had from named bottlenecks, and for how long.
//!
//! Nothing tells when a connection is given back. But most pools then wake their next waiter at once, on the
//! thread and in the poll of the request that held it. Where that is seen, it ends the time that is billed.
//! Otherwise, as with sqlx, the request is taken to hold it until its response's head or next frame.

use crate::limit::Bill;
use crate::util::clock;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// A request that has had its turn passes the queue so many times more. It may hold a connection, and if it waited
/// behind newcomers, they could take all the others.
const PASSES: u8 = 16;
/// A pool is taken to show its releases until so many more have been missed than seen.
const MISSES: u8 = 16;

/// One bottleneck, as requests' tabs know it.
#[derive(Debug)]
pub(crate) struct Source {
    /// One bit, which another may share.
    mark: u64,
    seen: AtomicU8,
}

impl Default for Source {
    fn default() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Self { mark: 1 << (MADE.fetch_add(1, Relaxed) % u64::BITS), seen: AtomicU8::new(0) }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tab {
    /// The marks of the bottlenecks that have served it.
    served_by: u64,
    passes: u8,
    owed: Option<Owed>,
}

#[derive(Debug)]
struct Owed {
    bill: Bill,
    source: Arc<Source>,
    spent: f64,
    /// Set while it is taken to hold something.
    since: Option<f64>,
}

impl Tab {
    /// For a task that it spawns, which may be handed what it holds.
    pub(super) fn fork(&self) -> Self {
        Self { owed: None, ..*self }
    }

    /// Whether it may pass this bottleneck's queue, which it then has done.
    pub(crate) fn passes(&mut self, source: &Source) -> bool {
        let passes = self.served_by & source.mark != 0 && self.passes < PASSES;
        self.passes += u8::from(passes);
        passes
    }

    /// It has been served, with a bill if it had to queue.
    #[inline]
    pub(crate) fn acquire(&mut self, source: &Arc<Source>, bill: Option<Bill>) {
        self.served_by |= source.mark;
        if let Some(bill) = bill {
            self.settle();
            self.owed = Some(Owed { bill, source: source.clone(), spent: 0.0, since: None });
        }
        self.owed_to(source).map(|owed| owed.since.get_or_insert_with(clock::now));
    }

    /// It has woken one of this bottleneck's waiters.
    pub(crate) fn release(&mut self, source: &Arc<Source>) {
        if let Some(owed) = self.owed_to(source)
            && let Some(since) = owed.since.take()
        {
            owed.spent += clock::now() - since;
            let _ = source.seen.fetch_update(Relaxed, Relaxed, |seen| (seen < MISSES).then(|| seen + 1));
        }
    }

    fn owed_to(&mut self, source: &Arc<Source>) -> Option<&mut Owed> {
        self.owed.as_mut().filter(|owed| Arc::ptr_eq(&owed.source, source))
    }

    #[inline]
    pub(super) fn settle(&mut self) {
        if let Some(owed) = self.owed.take() {
            owed.pay();
        }
    }
}

impl Owed {
    /// If its release should have been seen and was not, the queue's guess stands.
    fn pay(self) {
        match self.since {
            None => self.bill.pay(self.spent),
            Some(_)
                if self.source.seen.fetch_update(Relaxed, Relaxed, |seen| seen.checked_sub(1)).is_ok() => {}
            Some(since) => self.bill.pay(self.spent + clock::now() - since),
        }
    }
}
