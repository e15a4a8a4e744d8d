use super::slots::Slots;
use super::waiter::Charge;
use crate::util::Local;

/// Tells a queue what a request that it served has cost. If it is dropped, the queue's guess stands.
#[derive(Debug)]
pub(crate) struct Bill {
    pub(super) slots: Local<Slots>,
    pub(super) charge: Charge,
}

impl Bill {
    /// The request has held its slot for so long.
    pub(crate) fn pay(self, seconds: f64) {
        self.slots.learn(self.charge, seconds);
    }
}
