//! How many connections may be open, and how many may wait. Times are in seconds.
//!
//! `cap = descriptors - reserve`, where `reserve = clamp(descriptors / RESERVE, LEAST_RESERVE, descriptors / 2)`

use super::Shared;
use crate::connection::Table;
use crate::observe::Listening;
use crate::util::{alive, lock};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

/// Half of the reserve is for connections that wait, and half for the rest of the program.
const RESERVE: usize = 8;
const LEAST_RESERVE: usize = 32;
const MOST_WAITING: usize = 100_000;
/// The descriptor limit is read this often. A shortage below it is believed for as long.
const BELIEVED: f64 = 2.0;
/// If it stays at the cap for this long, the connections are in use, and newcomers may have the reserve.
const IN_USE: f64 = 0.25;

static LISTENERS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

#[derive(Debug, Default)]
pub(super) struct Room {
    /// The user's cap, which is never exceeded.
    pub(super) most: Option<usize>,
    descriptors: usize,
    read_at: Option<f64>,
    /// Since when it has been at the cap.
    stuck_since: Option<f64>,
}

#[cfg(unix)]
fn descriptor_limit() -> usize {
    let soft = rlimit::Resource::NOFILE.get_soft().ok().and_then(|soft| soft.try_into().ok());
    soft.unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn descriptor_limit() -> usize {
    usize::MAX
}

impl Room {
    pub(super) fn new(shared: &Arc<Shared>, now: f64) -> Self {
        let listeners = &mut *lock(&LISTENERS);
        listeners.retain(|it| it.strong_count() > 0);
        listeners.push(Arc::downgrade(shared));
        let mut room = Self::default();
        room.advance(&shared.listening, now);
        room
    }

    pub(super) fn advance(&mut self, listening: &Listening, now: f64) {
        if self.read_at.is_none_or(|at| (now - at).abs() >= BELIEVED) {
            self.set_descriptors(listening, descriptor_limit(), now);
        }
    }

    /// The process has run out, so the rest of it holds more than the reserve.
    pub(super) fn note_shortage(&mut self, listening: &Listening, now: f64) {
        let held = Table::in_process() + listening.waiting.load(Relaxed);
        self.set_descriptors(listening, held, now);
        evict_in_process(Table::in_process().saturating_sub(self.cap()), now);
    }

    fn set_descriptors(&mut self, listening: &Listening, descriptors: usize, now: f64) {
        (self.descriptors, self.read_at) = (descriptors, Some(now));
        self.report(listening);
    }

    pub(super) fn report(&self, listening: &Listening) {
        listening.limit.store(self.cap().min(self.most.unwrap_or(usize::MAX)), Relaxed);
    }

    fn reserve(&self) -> usize {
        (self.descriptors / RESERVE).max(LEAST_RESERVE).min(self.descriptors / 2)
    }

    fn cap(&self) -> usize {
        self.descriptors - self.reserve()
    }

    /// How many connections may wait for their handshakes. They never take an open one's place.
    pub(super) fn for_waiting(&self) -> usize {
        (self.cap().saturating_sub(Table::in_process()) + self.reserve() / 2).clamp(1, MOST_WAITING)
    }

    /// Whether one more may be opened now. Closes idle ones to make it so.
    pub(super) fn admits(&mut self, table: &Table, now: f64) -> bool {
        let over_most = self.most.map_or(0, |most| (table.len() + 1).saturating_sub(most));
        let over_cap = (Table::in_process() + 1).saturating_sub(self.cap());
        match (over_most, over_cap) {
            (0, 0) => {
                self.stuck_since = None;
                true
            }
            (0, _) => {
                evict_in_process(over_cap, now);
                self.cap() == 0 || now - *self.stuck_since.get_or_insert(now) >= IN_USE
            }
            _ => {
                table.evict(over_most, now);
                false
            }
        }
    }
}

/// Listeners share the process's descriptors, so room is made in the one that has most.
fn evict_in_process(count: usize, now: f64) {
    let all = alive(&LISTENERS, Weak::upgrade);
    let tables = all.iter().filter(|it| it.observer.flags().is_enforcing()).map(|it| &it.listening.table);
    tables.max_by_key(|table| table.len()).inspect(|table| table.evict(count, now));
}
