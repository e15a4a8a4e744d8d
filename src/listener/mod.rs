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
use std::sync::Arc;

/// What a listener shares with its connections.
#[derive(Debug)]
struct Shared {
    listening: Arc<Listening>,
    observer: Stripes<Observer>,
}

impl Shared {
    fn count(&self, event: ConnectionEvent) {
        self.observer.connection(event);
    }
}
