//! The server: how its process is started and stopped, what runs in it, and its one handler.

mod child;
mod commit;
mod cpu;
mod handler;
mod process;

use std::{env, process::Command, time::Duration};

pub use child::serve_if_child;
pub use process::Server;

/// The environment variable that makes a process the server, and carries its [`Setup`].
const SETUP: &str = "LOAD_SERVER";

/// The server's tokio runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runtime {
    /// The multi-thread runtime with one worker, on one core.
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
    const ALL: [Self; 6] = [
        Self::OneWorker,
        Self::TwoWorkers,
        Self::TwoCores,
        Self::CurrentThread,
        Self::ManyWorkers,
        Self::LocalSet,
    ];
}

/// What a server is to be.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The name of what to wrap the router in. Only the caller's own code gives it a meaning.
    pub shedder: String,
    /// The routes, each of which spends whatever cost a request names.
    pub paths: Vec<String>,
    /// The address of a real backend, if any, for the caller's own handlers. It may not have a line break.
    pub backend: String,
    /// The size of the pool.
    pub slots: usize,
    /// hyper's own limits on HTTP/2 streams apply.
    pub(crate) limits_streams: bool,
    pub(crate) runtime: Runtime,
    /// How long a background task computes between yields. Zero if there is no such task.
    pub(crate) background: Duration,
}

impl Setup {
    fn pass_to(&self, command: &mut Command) {
        let Self { shedder, paths, backend, slots, limits_streams, runtime, background } = self;
        let (background, paths) = (background.as_micros(), paths.join("\n"));
        command.env(
            SETUP,
            format!("{shedder}\n{slots}\n{runtime:?}\n{background}\n{limits_streams}\n{backend}\n{paths}"),
        );
    }

    fn received() -> Option<Self> {
        let text = env::var(SETUP).ok()?;
        let mut lines = text.lines();
        let (shedder, slots, runtime) = (lines.next()?, lines.next()?, lines.next()?);
        Some(Self {
            shedder: shedder.into(),
            slots: slots.parse().ok()?,
            runtime: Runtime::ALL.into_iter().find(|known| format!("{known:?}") == runtime)?,
            background: Duration::from_micros(lines.next()?.parse().ok()?),
            limits_streams: lines.next()?.parse().ok()?,
            backend: lines.next()?.into(),
            paths: lines.map(String::from).collect(),
        })
    }
}
