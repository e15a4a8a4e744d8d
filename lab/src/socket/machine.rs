//! Cores and open files. Whatever the platform declines is done without.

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
