//! The request that this thread is working on, for parts that are called from inside a handler.
//!
//! A layer lends its record of a request to the thread for each piece of the inner service's work. The
//! records of nested layers form a chain. Nothing is recorded until some part of the process asks.

use super::tab::Tab;
use crate::http::Deadline;
use crate::limit::Class;
use crate::limit::adaptive::Excused;
use crate::observe::Observer;
use crate::types::{Begun, Cohort, Priority};
use crate::util::Local;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::time::Instant;

/// A thread keeps so many records for reuse, so that admitting allocates nothing.
const SPARES: usize = 1024;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Option<Box<Record>>> = const { Cell::new(None) };
    #[expect(clippy::vec_box, reason = "it is the boxes that are reused")]
    static SPARE: RefCell<Vec<Box<Record>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) class: Class,
    /// What its own calls carry, which is drawn here unless it was told one.
    pub(super) cohort: Cohort,
    pub(super) deadline: Option<Deadline>,
    pub(super) is_enforcing: bool,
    pub(super) notes: Notes,
    /// It has been counted as overloaded.
    is_counted: bool,
    pub(super) tab: Tab,
    excused: Option<Excused>,
    outer: Option<Box<Record>>,
}

/// What has happened to a request in the handler. The first three are cleared when its layer looks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Notes {
    pub(crate) met_queue: bool,
    pub(crate) has_turn: bool,
    pub(crate) is_overloaded: bool,
    /// A call of its own has had all the retries that it will get.
    pub(crate) forbids_retry: bool,
    pub(crate) begun: Begun,
    /// The seconds that its calls have taken which another service queued or refused, if there were any.
    downstream: Option<Downstream>,
}

#[derive(Clone, Copy, Debug)]
struct Downstream {
    seconds: f64,
    until: f64,
}

impl Notes {
    /// Such a call has ended. Time that calls have in common counts once.
    pub(crate) fn add_downstream(&mut self, since: f64, now: f64) {
        let Downstream { seconds, until } =
            self.downstream.unwrap_or(Downstream { seconds: 0.0, until: since });
        self.downstream = Some(Downstream { seconds: seconds + now - since.max(until), until: now });
    }
}

/// A layer's record of one request, if anyone wants it.
#[derive(Debug, Default)]
pub(super) struct Current {
    pub(super) record: Option<Box<Record>>,
}

/// Takes the record back when the inner service returns or panics.
pub(super) struct Lent<'a>(Option<&'a mut Current>);

/// Has every layer keep records from now on.
pub(crate) fn want() {
    IS_WANTED.store(true, Relaxed);
}

#[inline]
pub(super) fn is_wanted() -> bool {
    IS_WANTED.load(Relaxed)
}

impl Current {
    #[inline(never)]
    pub(super) fn new(class: Class) -> Self {
        let record = Record {
            class,
            cohort: class.cohort.unwrap_or_else(Cohort::draw),
            deadline: None,
            is_enforcing: false,
            is_counted: false,
            notes: Notes::default(),
            tab: Tab::default(),
            excused: None,
            outer: None,
        };
        let record = match SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten() {
            Some(mut spare) => {
                *spare = record;
                spare
            }
            None => Box::new(record),
        };
        Self { record: Some(record) }
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, deadline: impl FnOnce() -> Option<Deadline>) {
        if let Some(record) = &mut self.record {
            record.deadline = deadline();
        }
    }

    #[inline(always)]
    pub(super) fn lend(&mut self, observer: Option<&Local<Observer>>) -> Lent<'_> {
        if self.record.is_some() { self.lend_record(observer) } else { Lent(None) }
    }

    fn lend_record(&mut self, observer: Option<&Local<Observer>>) -> Lent<'_> {
        let Some(mut record) = self.record.take() else { return Lent(None) };
        if let Some(observer) = observer {
            record.is_enforcing = observer.flags().is_enforcing();
        }
        let lend = |current: &Cell<_>| {
            record.outer = current.take();
            current.set(Some(record));
        };
        Lent(CURRENT.try_with(lend).ok().map(|()| self))
    }

    /// Counts a bottleneck's refusal, and says whether the request has met a bottleneck's queue since this
    /// was last called.
    #[inline]
    pub(super) fn read_notes(&mut self, observer: impl Fn() -> Option<Local<Observer>>) -> bool {
        let Some(Record { notes, class, is_counted, excused, .. }) = self.record.as_deref_mut() else {
            return false;
        };
        if std::mem::take(&mut notes.is_overloaded)
            && !std::mem::replace(is_counted, true)
            && let Some(observer) = observer().and_then(|observer| observer.stripes())
        {
            observer.overloaded(class.route, class.tier);
        }
        if std::mem::take(&mut notes.has_turn) && excused.is_none() {
            *excused =
                observer().and_then(|observer| Some(Excused::new(observer.adaptive.get()?, class.route)));
        }
        std::mem::take(&mut notes.met_queue)
    }

    #[inline]
    pub(super) fn forbids_retry(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.notes.forbids_retry)
    }

    #[inline]
    pub(super) fn downstream(&self) -> Option<f64> {
        Some(self.record.as_ref()?.notes.downstream?.seconds)
    }

    #[inline]
    pub(super) fn body_deadline(&self) -> Option<Instant> {
        self.record.as_ref()?.deadline?.body
    }

    pub(super) fn set_tier(&mut self, tier: Priority) {
        self.record.iter_mut().for_each(|record| record.class.tier = tier);
    }

    /// Its response's head has gone, and from now on only this deadline holds.
    #[inline]
    pub(super) fn enter_body(&mut self, at: Option<Instant>) {
        self.settle();
        self.set_deadline(|| at.map(|at| Deadline { at, enforced: true, body: Some(at) }));
    }

    /// It no longer holds anything from a bottleneck, as far as can be known.
    #[inline]
    pub(super) fn settle(&mut self) {
        if let Some(record) = &mut self.record {
            record.tab.settle();
            record.excused.take().into_iter().for_each(Excused::answer);
        }
    }
}

impl Record {
    pub(super) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |record| record.outer.as_deref())
    }
}

impl Drop for Lent<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(current) = &mut self.0 {
            current.record = CURRENT.take();
            CURRENT.set(current.record.as_mut().and_then(|record| record.outer.take()));
        }
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn recycle(mut record: Box<Record>) {
            record.tab.settle();
            record.excused = None;
            let _ = SPARE.try_with(|spare| {
                let spare = &mut *spare.borrow_mut();
                spare.extend((spare.len() < SPARES).then_some(record));
            });
        }
        if let Some(record) = self.record.take() {
            recycle(record);
        }
    }
}

pub(super) fn with<T>(read: impl FnOnce(&mut Record) -> T) -> Option<T> {
    let mut record = CURRENT.try_with(Cell::take).ok()??;
    let result = read(&mut record);
    CURRENT.set(Some(record));
    Some(result)
}

/// Tells each layer around the current request.
pub(crate) fn note(change: impl Fn(&mut Notes)) {
    with(|mut record| {
        change(&mut record.notes);
        while let Some(outer) = &mut record.outer {
            record = outer;
            change(&mut record.notes);
        }
    });
}

/// Gives nothing outside a request.
pub(crate) fn tab<T>(change: impl FnOnce(&mut Tab) -> T) -> Option<T> {
    with(|record| change(&mut record.tab))
}
