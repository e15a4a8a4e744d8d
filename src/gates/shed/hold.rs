use crate::gates::erased::{self, OwnHolds};
use crate::gates::{ConcurrencyHold, DeadlineHold, PriorityHold, RuntimeDelayHold};
use crate::http::UploadListener;
use crate::limit::adaptive::AdaptiveHold;
use crate::limit::{Permit, WaitChange};
use crate::middleware::{Ending, Hold};
use bytes::Bytes;
use http::Response;
use std::task::{Context, Poll, ready};

/// The hold of [`ShedGate`](super::ShedGate).
#[derive(Debug, Default)]
pub struct ShedHold {
    pub(super) adaptive: AdaptiveHold,
    pub(super) fixed: ConcurrencyHold,
    pub(super) runtime: RuntimeDelayHold,
    pub(super) own: OwnHolds,
    pub(super) deadline: DeadlineHold,
    pub(super) priority: PriorityHold,
    pub(super) past_runtime: bool,
}

impl Hold for ShedHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.own.poll_wait(cx));
        ready!(self.runtime.poll_wait(cx));
        ready!(self.fixed.poll_wait(cx));
        self.adaptive.poll_wait(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.own.change_wait(change);
        self.runtime.change_wait(change);
        self.fixed.change_wait(change);
        self.adaptive.change_wait(change);
    }

    fn upload_listener(&mut self) -> Option<UploadListener> {
        self.deadline.upload_listener().into_iter().chain(self.own.upload_listener()).reduce(erased::both)
    }

    fn meet_bottleneck(&mut self) {
        self.own.meet_bottleneck();
        self.adaptive.meet_bottleneck();
    }

    fn fail(&mut self) {
        self.own.fail();
        self.adaptive.fail();
    }

    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        match self.deadline.poll_expired(cx) {
            Poll::Pending => self.own.poll_expired(cx),
            expired => expired,
        }
    }

    #[inline]
    fn before_work(&mut self) {
        self.own.before_work();
        self.runtime.before_work();
    }

    #[inline]
    fn after_work(&mut self) {
        self.runtime.after_work();
        self.own.after_work();
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        self.priority.finish(ending);
        self.deadline.finish(ending);
        self.runtime.finish(ending);
        self.adaptive.finish(ending);
        match (self.fixed.finish(ending), self.own.finish(ending)) {
            (Some(fixed), Some(own)) => Some(fixed.and(own)),
            (fixed, own) => fixed.or(own),
        }
    }
}
