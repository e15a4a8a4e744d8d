//! What an operator has asked of a layer, in one word.

use super::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) const OBSERVE: u8 = 1;
pub(crate) const OFF: u8 = 2;
pub(crate) const DRAINING: u8 = 4;
/// Readiness fails, and requests are still served.
pub(crate) const LAME_DUCK: u8 = 8;
/// Long streams should end.
pub(crate) const CLOSING: u8 = 16;
/// A test decides.
pub(crate) const FORCED: u8 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Enforce,
    Observe,
    Off,
    Draining,
}

/// A drain is ordered against requests by the fences of their census.
#[derive(Debug, Default)]
pub(crate) struct Switches(AtomicU8);

/// The switches at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flags(pub(crate) u8);

impl Switches {
    pub(crate) fn set(&self, flags: u8, on: bool) {
        match on {
            true => self.0.fetch_or(flags, Relaxed),
            false => self.0.fetch_and(!flags, Relaxed),
        };
    }

    #[inline]
    pub(crate) fn get(&self) -> Flags {
        Flags(self.0.load(Relaxed))
    }
}

impl Flags {
    pub(crate) fn any(self, flags: u8) -> bool {
        self.0 & flags != 0
    }

    pub(crate) fn mode(self) -> Mode {
        match self.0 & (OBSERVE | OFF | DRAINING) {
            0 => Mode::Enforce,
            OBSERVE => Mode::Observe,
            DRAINING.. => Mode::Draining,
            _ => Mode::Off,
        }
    }

    pub(crate) fn is_enforcing(self) -> bool {
        !self.any(OBSERVE | OFF)
    }

    /// Whether callers should take their next request elsewhere.
    pub(crate) fn closes_connections(self) -> bool {
        self.any(DRAINING | LAME_DUCK)
    }
}
