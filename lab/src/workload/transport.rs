//! The parts of a workload that matter only on real sockets. The simulation ignores all but
//! a reader's pauses.

/// How a stream talks to the server.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Protocol {
    /// One request to a connection at a time, and a new connection whenever none is idle.
    #[default]
    Http1,
    /// A few shared connections, with prior knowledge.
    Http2,
    /// Only the first of those, as from a proxy.
    Http2OneConnection,
}

/// How a stream's requests are sent and its answers read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wire {
    pub protocol: Protocol,
    /// The bytes that are posted, which the handler reads before it works. With none, it is a GET.
    pub body: usize,
    /// A request's lead is spent on sending its body, and not on a wait in the handler.
    pub uploads_slowly: bool,
    /// The time between reading the pieces of a response body.
    pub read_pause: f64,
}

/// The server's tokio runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Runtime {
    /// The multi-thread runtime with one worker, on one core.
    #[default]
    OneWorker,
    /// Two workers that share one core, so capacity is as with one.
    TwoWorkers,
    /// Two workers that may run anywhere, beside the client if there are only two cores.
    TwoCores,
    /// The current-thread runtime, on one core.
    CurrentThread,
    /// Sixteen workers that share one core, as in a container that sees all of its host's cores.
    ManyWorkers,
    /// As `OneWorker`, but connections are served on a `LocalSet` by the thread in `block_on`.
    LocalSet,
}

impl Runtime {
    pub(crate) const ALL: [Self; 6] = [
        Self::OneWorker,
        Self::TwoWorkers,
        Self::TwoCores,
        Self::CurrentThread,
        Self::ManyWorkers,
        Self::LocalSet,
    ];
}

/// The two processes that a workload is played between.
#[derive(Clone, Copy, Debug, Default)]
pub struct Host {
    pub runtime: Runtime,
    /// hyper's limit of 200 streams on a connection is in force. The rest wait in the client.
    pub limits_streams: bool,
    /// The server is stopped for 50 ms of every 100, as by a CPU quota. Unix only.
    pub frozen: bool,
    /// Caps the client's HTTP/1.1 connections. A request that finds them all busy goes unsent.
    pub sockets: Option<usize>,
}
