//! Gates of any type in one list, for the preset.

use crate::http::{Head, UploadListener};
use crate::limit::{Permit, WaitChange};
use crate::middleware::{Arrival, Ending, Gate, Hold};
use crate::observe::Inspect;
use crate::types::{Decision, Priority};
use crate::util::opaque_debug;
use bytes::Bytes;
use http::{Extensions, Response};
use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll};

/// A [`Gate`] without its type. It must be given a hold of its own kind.
pub(super) trait AnyGate: Inspect {
    fn new_hold(&self) -> Box<dyn Hold>;
    fn classify(&self, head: &Head<'_>) -> Option<Priority>;
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut dyn Hold) -> Decision;
    fn prepare(&self, hold: &mut dyn Hold, extensions: &mut Extensions);
    fn fork(&self) -> Arc<dyn AnyGate>;
}

fn typed<H: Hold>(hold: &mut dyn Hold) -> &mut H {
    (hold as &mut dyn Any).downcast_mut().expect("a hold is given to the gate that made it")
}

impl<G: Gate> AnyGate for G {
    fn new_hold(&self) -> Box<dyn Hold> {
        Box::<G::Hold>::default()
    }

    fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        Gate::classify(self, head)
    }

    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut dyn Hold) -> Decision {
        Gate::check(self, arrival, typed(hold))
    }

    fn prepare(&self, hold: &mut dyn Hold, extensions: &mut Extensions) {
        Gate::prepare(self, typed(hold), extensions);
    }

    fn fork(&self) -> Arc<dyn AnyGate> {
        Arc::new(Gate::fork(self))
    }
}

/// The user's own gates, which a request passes one after another.
#[derive(Clone, Default)]
pub(super) struct OwnGates(pub(super) Vec<Arc<dyn AnyGate>>);

/// A hold for each of those. Empty while there are none.
#[derive(Default)]
pub(super) struct OwnHolds(Option<Box<Holds>>);

struct Holds {
    all: Vec<Box<dyn Hold>>,
    /// How many gates have admitted the request, and whether the next has made it wait.
    passed: usize,
    is_waiting: bool,
}

opaque_debug!(OwnHolds);

impl OwnGates {
    fn holds<'a>(&self, OwnHolds(holds): &'a mut OwnHolds) -> Option<&'a mut Holds> {
        let new = || Holds {
            all: self.0.iter().map(|gate| gate.new_hold()).collect(),
            passed: 0,
            is_waiting: false,
        };
        (!self.0.is_empty()).then(|| &mut **holds.get_or_insert_with(|| Box::new(new())))
    }

    #[inline]
    pub(super) fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        self.0.iter().find_map(|gate| gate.classify(head))
    }

    pub(super) fn check(&self, arrival: &mut Arrival<'_>, holds: &mut OwnHolds) -> Decision {
        let Some(Holds { all, passed, is_waiting }) = self.holds(holds) else { return Decision::Admit };
        for (gate, hold) in self.0.iter().zip(all).skip(*passed) {
            // Each is told only of its own wait, as if it were a layer by itself.
            let layer_has_waited = std::mem::replace(&mut arrival.has_waited, *is_waiting);
            let decision = gate.check(arrival, &mut **hold);
            arrival.has_waited = layer_has_waited;
            match decision {
                Decision::Admit => {}
                Decision::Wait if arrival.is_observed_only() => arrival.would_hold = true,
                Decision::Wait | Decision::Refuse(_) => {
                    *is_waiting = decision == Decision::Wait;
                    return decision;
                }
            }
            (*passed, *is_waiting) = (*passed + 1, false);
        }
        Decision::Admit
    }

    pub(super) fn prepare(&self, holds: &mut OwnHolds, extensions: &mut Extensions) {
        let holds = self.holds(holds).into_iter().flat_map(|holds| &mut holds.all);
        self.0.iter().zip(holds).for_each(|(gate, hold)| gate.prepare(&mut **hold, extensions));
    }
}

impl OwnHolds {
    #[inline]
    fn all(&mut self) -> impl Iterator<Item = &mut Box<dyn Hold>> {
        self.0.as_mut().map_or(&mut [][..], |holds| &mut holds.all).iter_mut()
    }

    fn waiting(&mut self) -> Option<&mut Box<dyn Hold>> {
        self.0.as_mut().filter(|holds| holds.is_waiting).map(|holds| &mut holds.all[holds.passed])
    }
}

impl Hold for OwnHolds {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.waiting().map_or(Poll::Ready(()), |hold| hold.poll_wait(cx))
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.waiting().into_iter().for_each(|hold| hold.change_wait(change));
    }

    fn upload_listener(&mut self) -> Option<UploadListener> {
        self.all().filter_map(|hold| hold.upload_listener()).reduce(both)
    }

    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        self.all().map(|hold| hold.poll_expired(cx)).find(Poll::is_ready).unwrap_or(Poll::Pending)
    }

    #[inline]
    fn before_work(&mut self) {
        self.all().for_each(|hold| hold.before_work());
    }

    #[inline]
    fn after_work(&mut self) {
        self.all().for_each(|hold| hold.after_work());
    }

    fn meet_bottleneck(&mut self) {
        self.all().for_each(|hold| hold.meet_bottleneck());
    }

    fn fail(&mut self) {
        self.all().for_each(|hold| hold.fail());
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        self.0.as_ref()?;
        self.all().filter_map(|hold| hold.finish(ending)).reduce(Permit::and)
    }
}

pub(super) fn both(one: UploadListener, other: UploadListener) -> UploadListener {
    Box::new(|| {
        one();
        other();
    })
}
