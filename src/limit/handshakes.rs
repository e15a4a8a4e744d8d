//! Lets a few new connections do their handshakes in each turn of the event loop, and keeps the rest in the one queue.
//!
//! A slot is held for a turn. On an idle runtime that takes no time, so only a busy one holds connections back:
//!
//! `limit = workers * max(BATCH, SHARE * time that a slot is held) / cost`

use super::slots::Steering;
use super::{Caller, Class, Limiter, Permit, Proof, Queue, Rules};
use crate::law::batch::TRIVIAL;
use crate::types::{Priority, Reason};
use crate::util::{AtomicF64, clock};
use std::sync::Arc;
use tokio::runtime::Handle;

/// The seconds of handshakes that a worker does in a row.
const BATCH: f64 = 0.002;
/// Handshakes have this share of the time, however long other work makes the turns.
const SHARE: f64 = 0.15;
/// What a handshake is taken to cost until one is measured, in seconds.
const FIRST_COST: f64 = 0.0003;
/// The cost is a mean over about this many. One counts for at most this many times the mean, since its thread may
/// have been interrupted.
const COSTS: f64 = 16.0;
const OUTLIER: f64 = 4.0;
/// Their share of the time is a mean over about this many, so that a few long turns refuse nobody.
const SHARES: f64 = 256.0;

#[derive(Debug)]
pub(crate) struct Handshakes {
    pub(crate) limiter: Limiter,
    cost: AtomicF64,
    /// The share of the workers' time that handshakes can have.
    share: AtomicF64,
}

impl Default for Handshakes {
    fn default() -> Self {
        Self {
            limiter: Limiter::self_sizing((BATCH / FIRST_COST) as usize),
            cost: AtomicF64::new(FIRST_COST),
            share: AtomicF64::new(1.0),
        }
    }
}

impl Handshakes {
    /// The seconds that a server computes before it first answers a connection, apart from any handler.
    pub(crate) fn cost(&self) -> f64 {
        self.cost.get()
    }

    pub(crate) fn is_measured(&self) -> bool {
        self.cost() != FIRST_COST
    }

    pub(crate) fn learn(&self, seconds: f64) {
        let weight = if self.is_measured() { COSTS.recip() } else { 1.0 };
        self.cost.update(|cost| Some(cost + (seconds.min(OUTLIER * cost.max(TRIVIAL)) - cost) * weight));
    }

    /// Whether they cost so little, as without TLS, that closing a connection would save nothing.
    pub(crate) fn are_trivial(&self) -> bool {
        self.cost() < TRIVIAL
    }

    /// Waits for a slot, in a queue of this length.
    pub(crate) async fn enter(&self, caller: Caller, length: usize) -> Result<Permit, Reason> {
        let limiter = self.limiter.clone().queue(Queue(Rules { length, ..Rules::SELF_SIZING }));
        let mut permit = limiter
            .acquire_as(Class { caller, cost: Some(self.cost()), ..Priority::Important.into() })
            .await?;
        permit.take_bill().into_iter().for_each(|bill| bill.pay(self.cost()));
        Ok(permit)
    }

    /// A connection is handed to its server. Its slot comes back after the sockets have next been read.
    pub(crate) fn begin(self: Arc<Self>, permit: Permit) {
        let began = clock::now();
        tokio::spawn(async move {
            tokio::task::yield_now().await;
            let (held, cost) = (clock::now() - began, self.cost().max(TRIVIAL));
            let workers = Handle::current().metrics().num_workers() as f64;
            let had = (self.limiter.limit() as f64 * cost / held / workers).clamp(SHARE, 1.0);
            self.share.update(|share| Some(share + (had - share) / SHARES));
            let limit = (workers * BATCH.max(SHARE * held) / cost).max(workers) as usize;
            self.limiter.0.steer(Steering::new(limit, workers * self.share.get(), Proof::Confirmed));
            drop(permit);
        });
    }
}
