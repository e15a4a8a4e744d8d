//! Reads the body of an HTTP/2 request while it waits.
//!
//! The streams of a connection share one flow-control window, which only reading gives back. Bodies
//! that lay unread in a queue would fill it, and then the admitted requests could not get theirs.

use super::{BoxBody, BoxError, Known, is_open, wrap};
use crate::http::Head;
use crate::types::Priority;
use bytes::Bytes;
use http::{Request, header::EXPECT};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use std::any::Any;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use tokio::task::coop::unconstrained;

/// The bytes that have been read ahead, in the whole process.
static MEMORY: Budget = Budget::new(256 << 20);
/// The bytes that lie unread, as their type is unknown. They may all be on one connection, so this
/// is half of hyper's window.
static WINDOW: Budget = Budget::new(512 << 10);
/// Such a body that declares no length is taken to be one full frame.
const UNDECLARED: usize = 16 << 10;
/// One part in this many of a budget is kept for critical requests.
const RESERVE: usize = 8;

type Item = Result<Frame<Bytes>, BoxError>;

#[derive(Debug)]
struct Budget {
    used: AtomicUsize,
    size: usize,
}

impl Budget {
    const fn new(size: usize) -> Self {
        Self { used: AtomicUsize::new(0), size }
    }
}

/// A part of a budget, which is given back when this is dropped.
#[derive(Debug)]
struct Share {
    budget: &'static Budget,
    bytes: usize,
}

impl Share {
    /// Grows even beyond the budget, since what has been read must be kept. Says whether it fits.
    fn grow(&mut self, bytes: usize, tier: Priority) -> bool {
        let bytes = bytes.min(self.budget.size + 1);
        self.bytes += bytes;
        let reserved = if tier < Priority::Critical { self.budget.size / RESERVE } else { 0 };
        self.budget.used.fetch_add(bytes, Relaxed) + bytes <= self.budget.size - reserved
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// What has been read of one request's body.
#[derive(Debug, Default)]
pub(crate) struct ReadAhead {
    tier: Priority,
    items: VecDeque<Item>,
    /// The data in those.
    length: u64,
    /// It stops reading beyond this length.
    most: Option<u64>,
    has_ended: bool,
    is_over_budget: bool,
    share: Option<Share>,
}

impl ReadAhead {
    pub(crate) fn new(tier: Priority) -> Self {
        Self { tier, ..Self::default() }
    }

    /// Keeps a waiting request from filling the window. Says whether there is room for it to go on
    /// waiting.
    pub(crate) fn clear_window<B: 'static>(
        &mut self,
        request: &mut Request<B>,
        cx: &mut Context<'_>,
    ) -> bool {
        if Head::of(request).is_http1() {
            return true;
        }
        if self.read(request, cx).is_none() && self.share.is_none() {
            self.take(&WINDOW, Head::of(request).content_length().unwrap_or(UNDECLARED));
        }
        !self.is_over_budget
    }

    /// Reads what has come, and says whether that was all. A client that awaits `100 Continue` is not
    /// asked for its body yet.
    pub(crate) fn has_arrived<B: 'static>(&mut self, request: &mut Request<B>, cx: &mut Context<'_>) -> bool {
        if !request.headers().contains_key(EXPECT) {
            self.read(request, cx);
        }
        self.has_ended || !is_open(request)
    }

    /// Reads what is ready, up to about so many bytes. Gives the request back, and its body's data if that was
    /// all of it.
    pub(super) fn read_ready<B: 'static>(mut request: Request<B>, most: u64) -> (Request<B>, Option<Bytes>) {
        let mut ahead = Self { most: Some(most), ..Self::default() };
        // tokio's budget makes a body say `Pending` with its data at hand.
        let read = poll_fn(|cx| Poll::Ready(ahead.read(&mut request, cx)));
        let _ = pin!(unconstrained(read)).poll(&mut Context::from_waker(Waker::noop()));
        let data: Option<Vec<&[u8]>> =
            ahead.items.iter().map(|item| Some(&**item.as_ref().ok()?.data_ref()?)).collect();
        let is_whole = (ahead.has_ended || !is_open(&request)) && ahead.length <= most;
        let whole = data.filter(|_| is_whole).map(|data| data.concat().into());
        (ahead.restore(request), whole)
    }

    /// Gives nothing if there is a body, and its type is unknown.
    fn read<B: 'static>(&mut self, request: &mut Request<B>, cx: &mut Context<'_>) -> Option<()> {
        fn poll_item<K: Known>(body: &mut dyn Any, cx: &mut Context<'_>) -> Option<Poll<Option<Item>>> {
            Some(Pin::new(body.downcast_mut::<K>()?).poll_frame(cx).map_err(K::cause))
        }
        while !self.is_over_budget
            && self.most.is_none_or(|most| self.length <= most)
            && !self.has_ended
            && is_open(request)
            && let Poll::Ready(item) = for_known!(poll_item(request.body_mut(), cx))?
        {
            self.keep(item);
        }
        Some(())
    }

    fn take(&mut self, budget: &'static Budget, bytes: usize) {
        self.is_over_budget = !self.share.get_or_insert(Share { budget, bytes: 0 }).grow(bytes, self.tier);
    }

    fn keep(&mut self, item: Option<Item>) {
        self.has_ended = !matches!(&item, Some(Ok(frame)) if frame.is_data());
        let Some(item) = item else { return };
        let length = length_of(&item);
        // A frame is a slice of the connection's buffer, all of which it would keep alive.
        self.items.push_back(item.map(|frame| frame.map_data(|data| Bytes::copy_from_slice(&data))));
        self.length += length as u64;
        self.take(&MEMORY, length + size_of::<Item>());
    }

    /// Puts what has been read back in front of the rest.
    pub(crate) fn restore<B: 'static>(self, request: Request<B>) -> Request<B> {
        let has_trailers = matches!(self.items.back(), Some(Ok(frame)) if frame.is_trailers());
        match self.items.is_empty() && !self.has_ended {
            true => request,
            false => wrap(request, has_trailers, |rest| Replay { ahead: self, rest }.boxed_unsync()),
        }
    }
}

fn length_of(item: &Item) -> usize {
    item.as_ref().ok().and_then(Frame::data_ref).map_or(0, Bytes::len)
}

struct Replay {
    ahead: ReadAhead,
    rest: BoxBody,
}

impl Body for Replay {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        let Self { ahead, rest } = &mut *self;
        let Some(item) = ahead.items.pop_front() else {
            return if ahead.has_ended { Poll::Ready(None) } else { Pin::new(rest).poll_frame(cx) };
        };
        ahead.length -= length_of(&item) as u64;
        if ahead.items.is_empty() {
            (ahead.items, ahead.share) = Default::default();
        }
        Poll::Ready(Some(item))
    }

    fn is_end_stream(&self) -> bool {
        self.ahead.items.is_empty() && (self.ahead.has_ended || self.rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let (rest, mut hint) = (self.rest.size_hint(), SizeHint::new());
        hint.set_lower(rest.lower().saturating_add(self.ahead.length));
        rest.upper().inspect(|upper| hint.set_upper(upper.saturating_add(self.ahead.length)));
        hint
    }
}
