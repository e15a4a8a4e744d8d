use super::Bill;
use super::slots::Slots;
use super::waiter::Charge;
use crate::util::{Local, clock};
use std::sync::Arc;

/// One slot of a limit, returned when this is dropped.
#[derive(Debug)]
#[must_use = "the slot is returned as soon as the permit is dropped"]
pub struct Permit(Owner);

#[derive(Debug)]
enum Owner {
    /// With the number of slots.
    Sole(Local<Slots>, u32),
    /// Boxed, so that no other permit needs the room for so great a number.
    Vast(Box<(Local<Slots>, usize)>),
    Timed(Box<Timed>),
    Both {
        _permits: Box<[Permit; 2]>,
    },
    Shared {
        _permit: Arc<Permit>,
    },
}

/// Tells the queue what a request has cost. Only those that had to wait are timed.
#[derive(Debug)]
struct Timed {
    bill: Option<Bill>,
    began: f64,
    _permit: Permit,
}

impl Drop for Timed {
    fn drop(&mut self) {
        if let Some(bill) = self.bill.take() {
            bill.pay(clock::now() - self.began);
        }
    }
}

impl Permit {
    /// Owns slots that have been counted.
    #[inline]
    pub(super) fn taken(slots: Local<Slots>, size: usize) -> Self {
        Self(match size.try_into() {
            Ok(size) => Owner::Sole(slots, size),
            Err(_) => Owner::Vast(Box::new((slots, size))),
        })
    }

    /// Owns the slots that the queue has counted for a waiter.
    pub(super) fn granted(slots: Local<Slots>, size: usize, charge: Charge) -> Self {
        if !charge.is_wanted {
            return Self::taken(slots, size);
        }
        let bill = Some(Bill { slots: slots.clone(), charge });
        Self(Owner::Timed(Box::new(Timed { bill, began: clock::now(), _permit: Self::taken(slots, size) })))
    }

    pub(crate) fn take_bill(&mut self) -> Option<Bill> {
        if let Owner::Timed(timed) = &mut self.0 { timed.bill.take() } else { None }
    }

    /// One that owns both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self(Owner::Both { _permits: Box::new([self, other]) })
    }

    /// Leaves a share of the slot in `permit` and gives another. It returns when both are gone.
    pub(crate) fn share(permit: &mut Option<Self>) -> Slot {
        let shared = permit.take().map(Arc::new);
        *permit = shared.clone().map(|shared| Self(Owner::Shared { _permit: shared }));
        Slot { _permit: shared }
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        match &self.0 {
            Owner::Sole(slots, size) => slots.release(*size as usize),
            Owner::Vast(vast) => vast.0.release(vast.1),
            _ => {}
        }
    }
}

/// A request's slot, which stays taken for as long as any clone of this lives.
///
/// It is a request extension under [`share_slot`](crate::ConcurrencyLayer::share_slot). Move it
/// into work that goes on when the client disconnects, such as `spawn_blocking` or a WebSocket.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Probes hold no slot, and nor do requests while the layer is off.
    _permit: Option<Arc<Permit>>,
}
