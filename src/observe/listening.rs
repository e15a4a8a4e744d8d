//! What is known of one listener.

use crate::connection::Table;
use crate::limit::handshakes::Handshakes;
use crate::types::ConnectionSnapshot;
use crate::util::clock;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(crate) struct Listening {
    pub(crate) table: Arc<Table>,
    pub(crate) handshakes: Arc<Handshakes>,
    pub(crate) peers: super::Names,
    /// Accepted, and not yet handed to the server.
    pub(crate) waiting: AtomicUsize,
    pub(crate) limit: AtomicUsize,
}

/// What has happened to a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConnectionEvent {
    Accepted,
    Refused,
    Evicted,
    AcceptFailed,
}

/// A layer's counts of each [`ConnectionEvent`], which outlast its listeners.
#[derive(Debug, Default)]
pub(super) struct ConnectionCounts([AtomicU64; 4]);

impl ConnectionCounts {
    pub(super) fn add(&self, event: ConnectionEvent) {
        self.0[event as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn snapshot(&self, listeners: &[Arc<Listening>]) -> ConnectionSnapshot {
        let [accepted, refused, evicted, accept_errors] = self.0.each_ref().map(|count| count.load(Relaxed));
        let mut snapshot =
            ConnectionSnapshot { accepted, refused, evicted, accept_errors, ..Default::default() };
        for Listening { table, handshakes, waiting, limit, .. } in listeners.iter().map(|it| &**it) {
            snapshot.open += table.len();
            snapshot.limit = snapshot.limit.max(limit.load(Relaxed));
            snapshot.waiting += waiting.load(Relaxed);
            snapshot.wait = snapshot.wait.max(handshakes.limiter.queued().1);
            snapshot.handshake = snapshot.handshake.max(clock::duration(handshakes.cost()));
        }
        snapshot
    }
}
