//! Gives each route a small number, without a lock and within a bound.
//!
//! Entries are never evicted, so junk cannot push a real route out. And a key that the client chose
//! gets an entry only after the service has answered it as a route that exists, so junk does not
//! fill the table first.

use super::Head;
use super::grpc::is_grpc;
use crate::law::RouteId;
use crate::types::PerRoute;
use crate::util::Sparse;
use foldhash::fast::RandomState;
use http::Method;
use std::borrow::Cow;
use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16};

pub(crate) type RouteKey = dyn for<'a> Fn(&Head<'a>) -> Option<Cow<'a, str>> + Send + Sync;

/// The route of every request that has no entry.
const OTHER: RouteId = 0;
/// This bit of a hash says that the key is a gRPC method.
const GRPC: u64 = 2;
/// Names are cut to this many characters.
const LONGEST_NAME: usize = 200;

/// Twice as many cells as entries keeps searches short.
type Cells = Sparse<Entry, 128>;

#[derive(Debug)]
struct Entry {
    hash: NonZeroU64,
    id: RouteId,
    /// Spares each request a look at the names, which lie elsewhere in memory.
    is_named: AtomicBool,
}

#[derive(Debug, Default)]
pub(crate) struct Routes {
    /// Keyed at random, so that nobody can craft a collision.
    hasher: RandomState,
    cells: Cells,
    entries: AtomicU16,
    /// Some gRPC method has an entry.
    has_grpc: AtomicBool,
    names: PerRoute<Box<str>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Custom,
    Grpc,
    /// The router has matched it, so it exists.
    #[cfg(feature = "axum")]
    Router,
}

/// Where a request belongs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Routed {
    pub(crate) id: RouteId,
    pub(crate) unproven: Option<Unproven>,
}

/// The hash of a key that has no entry, and gets one if the route turns out to exist.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unproven(NonZeroU64);

impl Unproven {
    /// The key is a gRPC method, so only a gRPC response proves it.
    pub(crate) fn is_grpc(self) -> bool {
        self.0.get() & GRPC != 0
    }
}

impl Routes {
    #[inline(always)]
    pub(crate) fn route(&self, head: &Head<'_>, custom: Option<&RouteKey>) -> Routed {
        if let Some(key) = custom.and_then(|key| key(head)) {
            return self.look_up("", &key, Source::Custom);
        }
        // For tonic the matched path names only the service. The content type is the caller's claim,
        // so it can propose a gRPC method but never decides where a request belongs.
        let is_post = head.method == Method::POST;
        if !is_post || !self.has_grpc.load(Relaxed) && !is_grpc(head.headers) {
            return self.by_router(head);
        }
        match self.look_up("", head.path(), Source::Grpc) {
            Routed { unproven: Some(key), .. } => {
                Routed { unproven: is_grpc(head.headers).then_some(key), ..self.by_router(head) }
            }
            method => method,
        }
    }

    #[inline(always)]
    #[cfg_attr(not(feature = "axum"), allow(unused_variables))]
    fn by_router(&self, head: &Head<'_>) -> Routed {
        #[cfg(feature = "axum")]
        if let Some(matched) = head.extensions.get::<axum::extract::MatchedPath>() {
            return self.look_up(method_prefix(head.method), matched.as_str(), Source::Router);
        }
        Routed::default()
    }

    #[inline]
    fn look_up(&self, prefix: &str, key: &str, source: Source) -> Routed {
        let kind = if source == Source::Grpc { GRPC } else { 0 };
        let hash = NonZeroU64::MIN | self.hasher.hash_one((prefix, key)) & !GRPC | kind;
        let mut entries = Self::cells_for(hash).map_while(|cell| self.cells.get(cell));
        match entries.find(|entry| entry.hash == hash) {
            Some(entry) if entry.is_named.load(Acquire) => Routed { id: entry.id, unproven: None },
            None if matches!(source, Source::Custom | Source::Grpc) => {
                Routed { id: OTHER, unproven: Some(Unproven(hash)) }
            }
            entry => Routed { id: self.give_name(entry, hash, prefix, key), unproven: None },
        }
    }

    /// Names a route that exists, and makes its entry if it has none.
    #[cold]
    fn give_name(&self, entry: Option<&Entry>, hash: NonZeroU64, prefix: &str, key: &str) -> RouteId {
        let Some(entry) = entry.or_else(|| self.enter(Unproven(hash))) else { return OTHER };
        if entry.id != OTHER {
            self.names.get_or_init(entry.id.into(), || printable(prefix.chars().chain(key.chars())));
        }
        entry.is_named.store(true, Release);
        entry.id
    }

    fn cells_for(hash: NonZeroU64) -> impl Iterator<Item = usize> {
        (0..Cells::LEN).map(move |step| ((hash.get() >> 48) as usize + step) % Cells::LEN)
    }

    /// Makes an entry, unless the table is full.
    pub(crate) fn prove(&self, key: Unproven) {
        self.enter(key);
    }

    fn enter(&self, key @ Unproven(hash): Unproven) -> Option<&Entry> {
        // With a full table every request comes here, so they must not all write.
        if key.is_grpc() && !self.has_grpc.load(Relaxed) {
            self.has_grpc.store(true, Relaxed);
        }
        let next = |entries: RouteId| Some(entries + 1).filter(|&id| usize::from(id) < PerRoute::<()>::LEN);
        next(self.entries.load(Relaxed))?;
        let new = || {
            let id = self.entries.fetch_update(Relaxed, Relaxed, next).map_or(OTHER, |entries| entries + 1);
            Entry { hash, id, is_named: AtomicBool::new(false) }
        };
        Self::cells_for(hash).map(|cell| self.cells.get_or_init(cell, new)).find(|entry| entry.hash == hash)
    }

    pub(crate) fn name(&self, id: RouteId) -> &str {
        self.names.get(id.into()).map_or("other", |name| name)
    }
}

/// A name that is safe on one line of a log.
pub(crate) fn printable(name: impl Iterator<Item = char>) -> Box<str> {
    let breaks_line = |c: char| c.is_control() || c.is_whitespace() && c != ' ';
    name.take(LONGEST_NAME).map(|c| if breaks_line(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// Clients can invent methods, so the uncommon ones share a name. axum answers HEAD with the GET
/// handler, so it must not be a way round that route's queue.
#[cfg(feature = "axum")]
fn method_prefix(method: &Method) -> &'static str {
    match *method {
        Method::GET | Method::HEAD => "GET ",
        Method::POST => "POST ",
        Method::PUT => "PUT ",
        Method::DELETE => "DELETE ",
        Method::PATCH => "PATCH ",
        _ => "OTHER ",
    }
}
