//! What a connection shares with the layers and with its listener.
//!
//! A server reads an HTTP/1 request and calls its service in one task. So a request belongs to the connection that
//! its task has read last.

use crate::http::upload;
use crate::util::{AtomicF64, clock};
use atomic_waker::AtomicWaker;
use http::{Method, Request, StatusCode};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use tokio::sync::SetOnce;
use tokio::task;

/// Set once the process has read a connection, so that requests in others need not look.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LAST_READ: RefCell<Option<(Option<task::Id>, Arc<Activity>)>> = const { RefCell::new(None) };
}

#[derive(Debug)]
pub(crate) struct Activity {
    pub(super) opened_at: f64,
    /// When it last read or wrote.
    pub(super) active_at: AtomicF64,
    /// From when it may be closed. Infinite unless it is known to be idle.
    pub(super) closable_at: AtomicF64,
    /// Its client has yet to send a request.
    pub(super) is_unused: AtomicBool,
    /// How many of its requests the layers have seen begin, and end.
    pub(super) begun: AtomicUsize,
    pub(super) ended: AtomicUsize,
    /// Its latest request is a CONNECT, or has a body whose end cannot be seen.
    is_connect: AtomicBool,
    pub(super) may_be_uploading: AtomicBool,
    pub(super) is_upgraded: AtomicBool,
    /// The listener wants it closed. Its own task decides, since only that knows whether it is still idle.
    pub(crate) is_evicted: AtomicBool,
    pub(crate) reader: AtomicWaker,
    /// Its client or its server has been asked to close it, and it is still open.
    pub(crate) is_going: AtomicBool,
    /// Its server would shut it down gracefully, and has been asked to.
    pub(crate) can_be_asked: AtomicBool,
    pub(crate) asked: SetOnce<()>,
}

/// Counts a request on its connection until it is dropped.
#[derive(Debug)]
pub(crate) struct InRequest(Arc<Activity>);

impl Activity {
    pub(super) fn new(now: f64) -> Self {
        Self {
            opened_at: now,
            active_at: AtomicF64::new(now),
            closable_at: AtomicF64::new(f64::INFINITY),
            is_unused: AtomicBool::new(true),
            begun: AtomicUsize::new(0),
            ended: AtomicUsize::new(0),
            is_connect: AtomicBool::new(false),
            may_be_uploading: AtomicBool::new(false),
            is_upgraded: AtomicBool::new(false),
            is_evicted: AtomicBool::new(false),
            reader: AtomicWaker::new(),
            is_going: AtomicBool::new(false),
            can_be_asked: AtomicBool::new(false),
            asked: SetOnce::new(),
        }
    }

    /// The current task is reading it.
    #[inline]
    pub(crate) fn enter(self: &Arc<Self>) {
        let task = task::try_id();
        let _ = LAST_READ.try_with(|last| match &mut *last.borrow_mut() {
            Some((reader, activity)) if Arc::ptr_eq(activity, self) => *reader = task,
            Some(last) => *last = (task, self.clone()),
            last => {
                IS_WANTED.store(true, Relaxed);
                *last = Some((task, self.clone()));
            }
        });
    }

    pub(crate) fn has_had_request(&self) -> bool {
        self.begun.load(Relaxed) > 0
    }

    /// It was evicted, and has turned out not to be idle. Its next read or write says when it is.
    pub(crate) fn spare(&self) {
        self.closable_at.update(|at| (at <= clock::now()).then_some(f64::INFINITY));
        self.is_evicted.store(false, Relaxed);
    }

    pub(super) fn evict(&self) {
        self.is_evicted.store(true, Relaxed);
        self.reader.wake();
    }
}

impl InRequest {
    fn new(activity: Arc<Activity>) -> Self {
        activity.begun.fetch_add(1, Relaxed);
        Self(activity)
    }

    /// For an HTTP/1 request that has just been read. Gives nothing if it did not come through a listener.
    #[inline]
    pub(crate) fn begin<B: 'static>(request: &mut Request<B>) -> Option<Self> {
        IS_WANTED.load(Relaxed).then(|| Self::find(request))?
    }

    #[inline(never)]
    fn find<B: 'static>(request: &mut Request<B>) -> Option<Self> {
        let (reader, activity) = LAST_READ.try_with(|last| last.borrow().clone()).ok()??;
        let this = (reader == task::try_id()).then(|| Self::new(activity))?;
        // A task of the handler's may go on reading an upload after the response.
        let is_unfollowed = upload::is_open(request) && {
            let uploading = Self::new(this.0.clone());
            !upload::report_end(request, Box::new(move || drop(uploading)))
        };
        this.0.may_be_uploading.store(is_unfollowed, Relaxed);
        this.0.is_connect.store(request.method() == Method::CONNECT, Relaxed);
        Some(this)
    }

    #[inline(never)]
    pub(crate) fn note_response(&self, status: StatusCode) {
        if status == StatusCode::SWITCHING_PROTOCOLS || status.is_success() && self.0.is_connect.load(Relaxed)
        {
            self.0.is_upgraded.store(true, Relaxed);
        }
    }
}

impl Drop for InRequest {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}
