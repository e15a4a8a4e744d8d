use super::{Shared, is_empty};
use crate::connection::{Entry, Wire};
use crate::observe::ConnectionEvent;
use crate::util::clock;
use std::io::{self, IoSlice};
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A connection from a [`Listener`](crate::Listener). It has the methods of a `TcpStream`, such as `peer_addr`.
///
/// When the listener closes it, reading finds its end, as if the client had left.
#[derive(Debug)]
pub struct Connection {
    // Before the entry, so that the descriptor is free when the listener hears of it.
    stream: TcpStream,
    entry: Entry,
    wire: Wire,
    shared: Arc<Shared>,
    /// Until its first write.
    handshake: Option<Stopwatch>,
    is_closed: bool,
}

/// Adds up the seconds from each read to the server's next use of the socket, in which it computes.
#[derive(Debug, Default)]
struct Stopwatch {
    read_at: Option<f64>,
    spent: f64,
}

impl Stopwatch {
    fn stop(&mut self) {
        self.spent += self.read_at.take().map_or(0.0, |at| clock::now() - at);
    }
}

impl Connection {
    pub(super) fn new(stream: TcpStream, shared: Arc<Shared>, now: f64) -> Self {
        let entry = shared.listening.table.insert(now);
        let wire = Wire::new(&entry.activity);
        Self { stream, entry, wire, shared, handshake: Some(Stopwatch::default()), is_closed: false }
    }

    /// Resolves when the listener would like it closed: for a [drain](crate::Handle::drain), or to make room while it
    /// is quiet.
    ///
    /// The listener cannot see whether HTTP/2 under TLS is idle, and never closes it. In your own accept loop, call
    /// hyper's `graceful_shutdown` on this, as `examples/tls.rs` does.
    pub fn closing(&self) -> impl Future<Output = ()> + Send + use<> {
        let activity = self.entry.activity.clone();
        activity.can_be_asked.store(true, Relaxed);
        async move { _ = activity.asked.wait().await }
    }

    /// Obeys the listener if it is still idle.
    #[cold]
    fn obey_eviction(&mut self) {
        let (activity, now) = (&self.entry.activity, clock::now());
        match self.wire.goaway() {
            _ if !self.wire.is_closable(activity, now) || !is_empty(&self.stream) => activity.spare(),
            Some(frame) => {
                self.wire.note_goaway(activity, self.stream.try_write(&frame).is_ok());
                activity.is_evicted.store(false, Relaxed);
                activity.is_going.store(self.wire.is_leaving(), Relaxed);
            }
            None => self.is_closed = true,
        }
    }

    fn write<'a>(
        &mut self,
        buffers: impl Iterator<Item = &'a [u8]>,
        write: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if let Some(mut handshake) = self.handshake.take() {
            handshake.stop();
            // Without TLS that time was a handler's, which the layer looks after.
            let is_plain = self.entry.activity.has_had_request();
            self.shared.listening.handshakes.learn(if is_plain { 0.0 } else { handshake.spent });
        }
        let written = write(Pin::new(&mut self.stream));
        let taken = if let Poll::Ready(Ok(taken)) = written { taken } else { 0 };
        self.wire.wrote(&self.entry.activity, buffers, taken);
        written
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let activity = &self.entry.activity;
        if self.is_closed
            || self.wire.is_leaving()
            || activity.asked.initialized() && activity.can_be_asked.load(Relaxed)
        {
            self.shared.count(ConnectionEvent::Evicted);
        }
    }
}

impl Deref for Connection {
    type Target = TcpStream;

    fn deref(&self) -> &TcpStream {
        &self.stream
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.is_closed {
            return Poll::Ready(Ok(()));
        }
        let (activity, before) = (&this.entry.activity, buffer.filled().len());
        activity.enter();
        this.handshake.iter_mut().for_each(Stopwatch::stop);
        let read = Pin::new(&mut this.stream).poll_read(cx, buffer);
        if let bytes @ [_, ..] = &buffer.filled()[before..] {
            this.wire.read(&this.entry, bytes);
            this.handshake.iter_mut().for_each(|handshake| handshake.read_at = Some(clock::now()));
        } else if read.is_pending() {
            activity.reader.register(cx.waker());
        }
        if activity.is_evicted.load(Relaxed) {
            this.obey_eviction();
        }
        if this.wire.is_leaving() && buffer.filled().len() > before {
            buffer.set_filled(before);
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if this.is_closed { Poll::Ready(Ok(())) } else { read }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().write([bytes].into_iter(), |stream| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().write(buffers.iter().map(|it| &**it), |stream| stream.poll_write_vectored(cx, buffers))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
