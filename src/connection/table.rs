//! A listener's open connections, and the choice of those to close. Times are in seconds.
//!
//! Clients send a request again if a kept connection closes under it, but not if a new one does. So an unused
//! connection has longer, by `min(HESITATIONS * longest recent pause before a first request, PATIENCE)`.

use super::Activity;
use super::wire::GRACE;
use crate::law::PATIENCE;
use crate::util::{AtomicF64, clock, lock};
use atomic_waker::AtomicWaker;
use slab::Slab;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The connections are sorted at most this often, and for at most about a tenth of the time.
const SORT_EVERY: f64 = 0.02;
const SORT_EVERY_EACH: f64 = 1e-6;

/// One that has been asked to close is expected to within this time.
const FAREWELL: f64 = 0.5;
const HESITATIONS: f64 = 4.0;
/// The longest pause fades over about this many pauses.
const PAUSES: f64 = 256.0;

/// The open connections of all listeners, which share the process's descriptors.
static IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug, Default)]
pub(crate) struct Table {
    open: Mutex<Slab<Arc<Activity>>>,
    len: AtomicUsize,
    hesitation: AtomicF64,
    evictions: Mutex<Evictions>,
    /// Woken when a connection has closed.
    pub(crate) acceptor: AtomicWaker,
}

#[derive(Debug, Default)]
struct Evictions {
    /// With the time of their last activity, the longest idle last.
    candidates: Vec<(f64, Arc<Activity>)>,
    sorted_at: Option<f64>,
    /// Those that have been told to close, with the time of that.
    leaving: Vec<(f64, Arc<Activity>)>,
}

/// A connection's place in its table.
#[derive(Debug)]
pub(crate) struct Entry {
    table: Arc<Table>,
    key: usize,
    pub(crate) activity: Arc<Activity>,
}

impl Table {
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn in_process() -> usize {
        IN_PROCESS.load(Relaxed)
    }

    pub(crate) fn insert(self: &Arc<Self>, now: f64) -> Entry {
        let activity = Arc::new(Activity::new(now));
        let key = lock(&self.open).insert(activity.clone());
        self.len.fetch_add(1, Relaxed);
        IN_PROCESS.fetch_add(1, Relaxed);
        Entry { table: self.clone(), key, activity }
    }

    fn select(&self, wanted: impl Fn(&Activity) -> bool) -> Vec<Arc<Activity>> {
        lock(&self.open).iter().filter(|(_, it)| wanted(it)).map(|(_, it)| it.clone()).collect()
    }

    fn is_closable(&self, activity: &Activity, now: f64) -> bool {
        let hesitation = if activity.is_unused.load(Relaxed) { self.hesitation.get() } else { 0.0 };
        activity.closable_at.get() + (HESITATIONS * hesitation).min(PATIENCE) <= now
            && !activity.is_evicted.load(Relaxed)
    }

    /// Sees that so many are closing, the longest idle first.
    pub(crate) fn evict(&self, count: usize, now: f64) {
        let Evictions { candidates, sorted_at, leaving } = &mut *lock(&self.evictions);
        // One whose server is not reading it, or that has a stream, may never go.
        leaving.retain(|(at, it)| {
            it.is_evicted.load(Relaxed) && now - at < GRACE
                || it.is_going.load(Relaxed) && now - at < FAREWELL
        });
        while leaving.len() < count {
            let pause = SORT_EVERY.max(SORT_EVERY_EACH * self.len() as f64);
            if candidates.is_empty() && sorted_at.is_none_or(|at| (now - at).abs() >= pause) {
                let idle = self.select(|it| self.is_closable(it, now) || it.is_askable(now));
                *candidates = idle.into_iter().map(|it| (it.active_at.get(), it)).collect();
                candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
                *sorted_at = Some(now);
            }
            let Some((active_at, activity)) = candidates.pop() else { break };
            if activity.active_at.get() == active_at && self.is_closable(&activity, now) {
                activity.evict();
                leaving.push((now, activity));
            } else if activity.active_at.get() == active_at && activity.is_askable(now) {
                let _ = activity.asked.set(());
                activity.is_going.store(true, Relaxed);
                leaving.push((now, activity));
            }
        }
    }

    /// Closes those that were opened by this time, as far as is safe. Says whether any is left to wait for.
    pub(crate) fn drain(&self, opened_by: f64, now: f64) -> bool {
        let mut is_left = false;
        for activity in self.select(|it| it.opened_at <= opened_by) {
            is_left |= activity.closable_at.get().is_finite() || activity.is_upgraded.load(Relaxed);
            let _ = activity.asked.set(());
            if self.is_closable(&activity, now) {
                activity.evict();
            }
        }
        is_left
    }
}

impl Entry {
    /// Its client has sent something.
    #[inline]
    pub(super) fn note_input(&self) {
        if self.activity.is_unused.load(Relaxed) {
            let pause = clock::now() - self.activity.active_at.get();
            self.table.hesitation.update(|longest| Some(pause.max(longest - longest / PAUSES)));
        }
    }
}

impl Activity {
    /// Whether it is quiet, and its server could find out whether it is idle.
    fn is_askable(&self, now: f64) -> bool {
        self.can_be_asked.load(Relaxed)
            && !self.asked.initialized()
            && !self.is_unused.load(Relaxed)
            && !self.is_evicted.load(Relaxed)
            && !self.is_upgraded.load(Relaxed)
            && self.begun.load(Relaxed) == self.ended.load(Relaxed)
            && self.active_at.get() + GRACE <= now
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Self { table, key, activity } = self;
        lock(&table.open).remove(*key);
        activity.closable_at.set(f64::INFINITY);
        activity.can_be_asked.store(false, Relaxed);
        activity.is_evicted.store(false, Relaxed);
        activity.is_going.store(false, Relaxed);
        // Its task must not live on in a list of candidates.
        drop(activity.reader.take());
        table.len.fetch_sub(1, Relaxed);
        IN_PROCESS.fetch_sub(1, Relaxed);
        table.acceptor.wake();
    }
}
