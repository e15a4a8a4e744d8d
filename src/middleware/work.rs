//! What the gates go on measuring after a response's head, since its body may do the work.

use crate::law::{Outcome, RouteId};
use crate::limit::adaptive::{Adaptive, Stay, Stream};
use crate::limit::runtime::RuntimeDelayHold;

/// It takes no allocation unless the body has to wait, or the request met an overload.
#[derive(Debug, Default)]
pub(crate) struct BodyWork {
    /// The adaptive limit's route, until the body first has to wait.
    route: Option<RouteId>,
    measures: Option<Box<Measures>>,
}

#[derive(Debug, Default)]
struct Measures {
    /// The body's polls are pieces of the handler.
    runtime: RuntimeDelayHold,
    /// A slot that was taken for the body, until that becomes a stream.
    stay: Option<Box<Stay>>,
    stream: Option<Stream>,
}

impl BodyWork {
    pub(crate) fn measure_pieces(&mut self, hold: RuntimeDelayHold) {
        self.measures.get_or_insert_default().runtime = hold;
    }

    #[inline]
    pub(crate) fn watch(&mut self, (route, stay): (Option<RouteId>, Option<Box<Stay>>)) {
        self.route = route;
        if stay.is_some() {
            self.measures.get_or_insert_default().stay = stay;
        }
    }

    /// Call this once the gates have had their say.
    #[inline]
    pub(super) fn start<'a>(&mut self, adaptive: impl FnOnce() -> Option<&'a Adaptive>) {
        if let Some(measures) = &mut self.measures
            && let Some((stay, adaptive)) = measures.stay.take().zip(adaptive())
        {
            (measures.stream, self.route) = (Some(Stream::of(adaptive, *stay)), None);
        }
    }

    #[inline]
    pub(super) fn before_poll(&mut self) {
        if let Some(measures) = &mut self.measures {
            measures.stream.iter_mut().for_each(Stream::resume);
            measures.runtime.begin_piece();
        }
    }

    /// The body has given a frame. If that was its last, this is how it ended.
    #[inline]
    pub(super) fn after_frame(&mut self, outcome: impl FnOnce() -> Option<Outcome>) {
        let Some(measures) = &mut self.measures else { return };
        measures.runtime.end_piece();
        match outcome() {
            Some(outcome) => self.end(outcome),
            None => measures.stream.iter_mut().for_each(|stream| stream.pause(true)),
        }
    }

    /// The body has to wait.
    pub(super) fn after_pending(&mut self, adaptive: impl FnOnce() -> Option<Adaptive>) {
        if let Some(route) = self.route.take() {
            self.measures.get_or_insert_default().stream = adaptive().map(|it| Stream::begin(&it, route));
        }
        if let Some(measures) = &mut self.measures {
            measures.runtime.end_piece();
            measures.runtime.pause_body();
            measures.stream.iter_mut().for_each(|stream| stream.pause(false));
        }
    }

    pub(super) fn end(&mut self, outcome: Outcome) {
        let stream = std::mem::take(self).measures.and_then(|measures| measures.stream);
        stream.into_iter().for_each(|mut stream| stream.end(outcome));
    }
}
