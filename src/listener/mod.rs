//! A TCP listener that keeps serving established connections while new ones flood in.

mod accept;
mod room;
#[cfg(any(feature = "axum", feature = "tonic"))]
mod servers;
mod stream;
mod waiting;

pub use accept::Listener;
pub use stream::Connection;

use crate::observe::{ConnectionEvent, Listening, Observer};
use crate::util::Stripes;
use socket2::SockRef;
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::sync::{Arc, atomic::AtomicUsize};
use tokio::net::TcpStream;

/// What a listener shares with its connections.
#[derive(Debug)]
struct Shared {
    listening: Arc<Listening>,
    observer: Stripes<Observer>,
    /// Clients that have left while they waited.
    deserters: AtomicUsize,
}

impl Shared {
    fn count(&self, event: ConnectionEvent) {
        self.observer.connection(event);
    }
}

/// Whether it is open with nothing to read. tokio may not have heard yet, so the kernel is asked.
fn is_empty(stream: &TcpStream) -> bool {
    let peeked = SockRef::from(stream).peek(&mut [MaybeUninit::uninit()]);
    peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
