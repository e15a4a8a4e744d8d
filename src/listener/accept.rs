use super::room::Room;
use super::waiting::{Newcomer, Waiting};
use super::{Connection, Shared};
use crate::middleware::{Gate, GateLayer};
use crate::observe::ConnectionEvent;
use crate::types::setting::{at_least_one, or_panic};
use crate::util::{clock, opaque_debug};
use socket2::SockRef;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::time::{Sleep, sleep};

/// While it has no room, it looks again when a connection closes, and this often.
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Accepts TCP connections, and keeps serving the established ones while new ones flood in.
///
/// [`GateLayer::listener`] makes one. Give it to `axum::serve` or to tonic's `serve_with_incoming`, or call
/// [`accept`](Self::accept) in a loop and do TLS on what it gives.
///
/// - While the runtime is busy, only a few connections at a time get their TLS handshakes. The others wait, and
///   those that cannot be served in time are closed before they have cost anything.
/// - Near the limit on descriptors, it closes the connection that has been idle longest. It never closes one that
///   has a request in progress, a stream or a WebSocket.
///
/// ```no_run
/// # #[cfg(feature = "axum")]
/// # async fn serve(app: axum::Router) -> std::io::Result<()> {
/// let shed = tower_shed::ShedLayer::new();
/// let listener = shed.listener(tokio::net::TcpListener::bind("0.0.0.0:3000").await?);
/// axum::serve(listener, app.layer(shed)).await
/// # }
/// ```
pub struct Listener {
    socket: TcpListener,
    shared: Arc<Shared>,
    room: Room,
    waiting: Waiting,
    /// It has had its turn, and needs room.
    next: Option<Newcomer>,
    pause: Option<Pin<Box<Sleep>>>,
}

opaque_debug!(Listener);

impl<G: Gate> GateLayer<G> {
    /// Wraps a socket in a [`Listener`], which appears in this layer's snapshot and obeys its handle.
    ///
    /// It raises the socket's backlog to the most that the system allows, and turns Nagle's algorithm off.
    pub fn listener(&self, socket: TcpListener) -> Listener {
        // The socket works without either.
        let options = SockRef::from(&socket);
        let _ = (options.listen(i32::MAX), options.set_tcp_nodelay(true));
        let observer = self.observer().clone();
        let shared = Arc::new(Shared { listening: observer.listen(), observer, deserters: 0.into() });
        let room = Room::new(&shared, clock::now());
        Listener { socket, waiting: Waiting::new(shared.clone()), shared, room, next: None, pause: None }
    }
}

impl Listener {
    /// The most connections that it keeps open. At that number a newcomer takes the place of the one that has been
    /// idle longest, or waits until there is one.
    ///
    /// # Panics
    /// If it is 0.
    #[must_use]
    #[track_caller]
    pub fn max_connections(mut self, most: usize) -> Self {
        self.room.most = Some(or_panic(at_least_one("max_connections", most)));
        self.room.report(&self.shared.listening);
        self
    }

    /// The address that it listens on.
    ///
    /// # Errors
    /// If the system cannot tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// The next connection, and its peer's address. Errors are dealt with here. It is safe to cancel.
    pub async fn accept(&mut self) -> (Connection, SocketAddr) {
        poll_fn(|cx| self.poll_accept(cx)).await
    }

    /// As [`accept`](Self::accept), for a `poll` method.
    pub fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<(Connection, SocketAddr)> {
        loop {
            let (now, listening) = (clock::now(), &*self.shared.listening);
            self.room.advance(listening, now);
            let is_enforcing = self.shared.observer.flags().is_enforcing();
            self.next = self.next.take().or_else(|| self.waiting.next(cx));
            if let Some(next) =
                self.next.take_if(|_| !is_enforcing || self.room.admits(&listening.table, now))
            {
                return Poll::Ready(self.open(next, now));
            }
            let room = self.room.for_waiting();
            if self.next.is_none() && self.waiting.takes(room, now) {
                match ready!(self.socket.poll_accept(cx)) {
                    Ok((stream, peer)) => {
                        self.next = self.waiting.enter(stream, peer, room, now);
                        continue;
                    }
                    Err(error) if concerns_one_connection(&error) => continue,
                    Err(_) => self.shared.count(ConnectionEvent::AcceptFailed),
                }
                if is_enforcing {
                    self.room.note_shortage(listening, now);
                }
            }
            ready!(self.poll_pause(cx));
        }
    }

    fn open(
        &mut self,
        Newcomer { stream, peer, permit, .. }: Newcomer,
        now: f64,
    ) -> (Connection, SocketAddr) {
        self.shared.count(ConnectionEvent::Accepted);
        if let Some(permit) = permit {
            self.waiting.admit(peer);
            self.shared.listening.handshakes.clone().begin(permit);
        }
        (Connection::new(stream, self.shared.clone(), now), peer)
    }

    fn poll_pause(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let acceptor = &self.shared.listening.table.acceptor;
        // A connection may have closed before anyone was listening for that, so the first time it looks again at once.
        let was_listening = acceptor.take().is_some();
        acceptor.register(cx.waker());
        if was_listening {
            ready!(self.pause.get_or_insert_with(|| Box::pin(sleep(LOOK_EVERY))).as_mut().poll(cx));
            self.pause = None;
        }
        Poll::Ready(())
    }
}

/// Linux reports a network's errors for a new connection through `accept`. Any other error is a lack of descriptors or
/// of memory.
fn concerns_one_connection(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        ConnectionAborted
            | ConnectionRefused
            | ConnectionReset
            | HostUnreachable
            | NetworkDown
            | NetworkUnreachable
            | Interrupted
            | TimedOut
    )
}

/// For tonic's `serve_with_incoming`. It never fails or ends.
impl futures_core::Stream for Listener {
    type Item = io::Result<Connection>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_accept(cx).map(|(connection, _)| Some(Ok(connection)))
    }
}
