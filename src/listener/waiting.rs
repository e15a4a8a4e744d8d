//! Connections between the kernel's queue and the server. Each that has to wait is a task in the one queue, where its
//! peer's address is its caller.

use super::{Shared, is_empty};
use crate::law::PATIENCE;
use crate::limit::{Known, Permit};
use crate::observe::ConnectionEvent;
use foldhash::quality::RandomState;
use std::future::poll_fn;
use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

/// A full queue leaves newcomers in the kernel's, so that a burst loses none. It is a flood once so many clients have
/// given up, or after the default patience. They would all grow too old there, so then they push the oldest out.
const DESERTERS: usize = 4;
/// A turn would be wasted on a client whose hello has not come, so that is awaited for this long.
const HELLO: Duration = Duration::from_secs(1);

/// A connection that the server has not seen yet.
#[derive(Debug)]
pub(super) struct Newcomer {
    pub(super) stream: TcpStream,
    pub(super) peer: SocketAddr,
    /// Its turn, unless handshakes are not paced.
    pub(super) permit: Option<Permit>,
    _counted: Counted,
}

#[derive(Debug)]
struct Counted(Arc<Shared>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.listening.waiting.fetch_sub(1, Relaxed);
    }
}

#[derive(Debug)]
pub(super) struct Waiting {
    shared: Arc<Shared>,
    /// It holds only those that have a permit.
    ready: (UnboundedSender<Newcomer>, UnboundedReceiver<Newcomer>),
    known: Known,
    seed: RandomState,
    /// Since when it has been full, or has been since and never empty, and how many had given up by then.
    full_since: Option<(f64, usize)>,
}

impl Waiting {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            ready: unbounded_channel(),
            known: Known::default(),
            seed: Default::default(),
            full_since: None,
        }
    }

    /// Whether fewer than `room` wait.
    pub(super) fn takes(&mut self, room: usize, now: f64) -> bool {
        let waiting = self.shared.listening.waiting.load(Relaxed);
        if waiting >= room {
            self.full_since.get_or_insert((now, self.shared.deserters.load(Relaxed)));
        } else if waiting == 0 {
            self.full_since = None;
        }
        waiting < room
    }

    /// Gives it back if it need not wait.
    pub(super) fn enter(
        &mut self,
        stream: TcpStream,
        peer: SocketAddr,
        room: usize,
        now: f64,
    ) -> Option<Newcomer> {
        let listening = &self.shared.listening;
        let waiting = listening.waiting.fetch_add(1, Relaxed);
        let mut newcomer = Newcomer { stream, peer, permit: None, _counted: Counted(self.shared.clone()) };
        if listening.handshakes.are_trivial() || !self.shared.observer.flags().is_enforcing() {
            return Some(newcomer);
        }
        let awaits_hello =
            listening.handshakes.is_measured() && 2 * waiting < room && is_empty(&newcomer.stream);
        newcomer.permit = if awaits_hello { None } else { listening.handshakes.limiter.try_acquire() };
        if newcomer.permit.is_some() {
            return Some(newcomer);
        }
        let deserters = self.shared.deserters.load(Relaxed);
        let is_flood =
            |(since, before)| now - since >= PATIENCE || deserters.wrapping_sub(before) >= DESERTERS;
        let length = if self.full_since.is_some_and(is_flood) { room.div_ceil(2) } else { usize::MAX };
        let caller = self.known.caller(self.hash(peer), || 1.0);
        listening.peers.note(caller.id, || Some(peer.ip().to_canonical().to_string()));
        let (shared, ready) = (self.shared.clone(), self.ready.0.clone());
        tokio::spawn(async move {
            let turn = async {
                if awaits_hello {
                    let _ = timeout(HELLO, newcomer.stream.peek(&mut [0])).await;
                }
                let turn =
                    unless(shared.listening.handshakes.enter(caller, length), hang_up(&newcomer.stream))
                        .await;
                shared.deserters.fetch_add(turn.is_none().into(), Relaxed);
                turn?.ok()
            };
            newcomer.permit = unless(turn, ready.closed()).await.flatten();
            if newcomer.permit.is_none() || ready.send(newcomer).is_err() {
                shared.count(ConnectionEvent::Refused);
            }
            shared.listening.table.acceptor.wake();
        });
        None
    }

    /// One whose turn has come.
    pub(super) fn next(&mut self, cx: &mut Context<'_>) -> Option<Newcomer> {
        match self.ready.1.poll_recv(cx) {
            Poll::Ready(newcomer) => newcomer,
            Poll::Pending => None,
        }
    }

    /// A connection from this peer is being served, so it has a share of its own from now on.
    pub(super) fn admit(&self, peer: SocketAddr) {
        self.known.admit(self.hash(peer));
    }

    /// One IPv6 host has a whole /64 to choose from.
    fn hash(&self, peer: SocketAddr) -> u64 {
        match peer.ip().to_canonical() {
            IpAddr::V4(address) => self.seed.hash_one(address),
            IpAddr::V6(address) => self.seed.hash_one(address.to_bits() >> u64::BITS),
        }
    }
}

/// Gives nothing if `stop` resolves first.
async fn unless<T>(work: impl Future<Output = T>, stop: impl Future) -> Option<T> {
    let (mut work, mut stop) = (pin!(work), pin!(stop));
    poll_fn(|cx| {
        if stop.as_mut().poll(cx).is_ready() { Poll::Ready(None) } else { work.as_mut().poll(cx).map(Some) }
    })
    .await
}

/// Resolves when the peer has left. Readability cannot tell that, since its hello lies unread.
#[cfg(any(target_os = "linux", target_os = "android"))]
async fn hang_up(stream: &TcpStream) {
    let _ = stream.ready(tokio::io::Interest::PRIORITY).await;
    // Without TLS, a client may close its side after a request, and still await the answer.
    let mut first = [0];
    if stream.peek(&mut first).await.is_ok_and(|length| length > 0) && first != [crate::connection::HANDSHAKE]
    {
        std::future::pending().await
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
async fn hang_up(_: &TcpStream) {
    std::future::pending().await
}
