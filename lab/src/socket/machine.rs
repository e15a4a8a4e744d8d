//! Cores and open files. Whatever the platform declines is done without.

use std::{io, panic, thread};

use tokio::{runtime::Builder, task::LocalSet};

/// Linux searches for a free port slowly once half of its 28,000 ephemeral ones are taken.
pub(super) const MOST_SOCKETS: usize = 14_000;

/// Keeps this thread on the first core. On Linux the threads that it starts stay there too.
pub(crate) fn pin_server() {
    if let Some(&core) = core_affinity::get_core_ids().unwrap_or_default().first() {
        core_affinity::set_for_current(core);
    }
}

/// Keeps this thread on the last core, which is the least likely to be the server's sibling.
pub fn pin_client() {
    if let Some(&core) = core_affinity::get_core_ids().unwrap_or_default().last() {
        core_affinity::set_for_current(core);
    }
}

/// Runs a client on its core, and tells it how many sockets it may hold. It has a thread of its own,
/// because later servers would inherit the caller's pinning.
pub fn on_client_core<T: Send>(client: impl AsyncFnOnce(usize) -> io::Result<T> + Send) -> io::Result<T> {
    let run = || {
        pin_client();
        let sockets = allow_sockets().min(MOST_SOCKETS);
        reserve_files(sockets);
        LocalSet::new().block_on(&Builder::new_current_thread().enable_all().build()?, client(sockets))
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}

/// Raises the open-file limit, and returns how many sockets this process may then hold.
pub(crate) fn allow_sockets() -> usize {
    const WANTED: u64 = 1 << 16;
    const OTHER_FILES: u64 = 64;
    let limit = rlimit::increase_nofile_limit(WANTED).unwrap_or(256);
    limit.min(WANTED).saturating_sub(OTHER_FILES) as usize
}

/// Makes room for `files` descriptors now. Linux pauses a threaded process for many milliseconds
/// each time that its table doubles, which would make the client late just as a surge begins.
pub(crate) fn reserve_files(files: usize) {
    if let Ok((pipe, _)) = std::io::pipe() {
        let copies: Vec<_> = (0..files).map_while(|_| pipe.try_clone().ok()).collect();
        drop(copies);
    }
}
