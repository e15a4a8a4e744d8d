//! The names of callers, for those who ask to see them. Busy callers hold their places in a table of fixed size.

use crate::http::printable;
use crate::limit::Caller;
use crate::util::lock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

const PLACES: usize = 4096;
/// A caller whose place another has takes it once in so many tries.
const TRIES: u8 = 16;

#[derive(Debug, Default)]
struct Place {
    /// Spares a caller that is there the lock.
    id: AtomicU64,
    entry: Mutex<(u64, Box<str>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Names(OnceLock<Box<[Place]>>);

impl Names {
    pub(crate) fn note(&self, id: u64, name: impl FnOnce() -> Option<String>) {
        let places = self.0.get_or_init(|| (0..PLACES).map(|_| Place::default()).collect());
        let place = &places[id as usize % PLACES];
        let holder = place.id.load(Relaxed);
        if holder != id
            && (holder == 0 || fastrand::u8(..TRIES) == 0)
            && let Ok(mut entry) = place.entry.try_lock()
        {
            *entry = (id, name().map_or_else(|| "(no key)".into(), |name| printable(name.chars())));
            place.id.store(id, Relaxed);
        }
    }

    /// Without a name, some digits of its hash, whose seed is secret.
    pub(super) fn get(&self, id: u64) -> String {
        match self.0.get().map(|places| lock(&places[id as usize % PLACES].entry)) {
            _ if id == Caller::STRANGERS.id => "(those never served before)".into(),
            Some(entry) if entry.0 == id => entry.1.to_string(),
            _ => format!("unnamed #{:04x}", id >> 48),
        }
    }
}
