//! What the server's process holds while idle, and whether that stays level.

use std::error::Error;

use lab::socket::Server;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::server;

/// Tables and queues keep the size that the worst surge so far needed, so the heap may creep up by
/// this much. A leak of one byte for every ten requests of a full soak is about the same.
const HEAP_SLACK_KIB: usize = 1024;

/// The allocator keeps the pages of the worst surge too, and those are mostly connections' buffers.
const RSS_SLACK_PERCENT: usize = 25;

#[derive(Clone, Copy)]
pub struct Vitals {
    pub rss_kib: usize,
    pub heap_kib: usize,
    /// Zero where the platform does not tell.
    pub threads: usize,
    pub files: usize,
    pub in_flight: usize,
    pub queued: usize,
}

impl Vitals {
    pub fn of(server: &Server) -> Result<Self, Box<dyn Error>> {
        let (mut system, id) = (System::new()?, Pid::from_u32(server.id()));
        let wanted = ProcessRefreshKind::nothing().with_memory().with_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, wanted);
        let process = system.process(id).ok_or("the server is gone")?;
        // The task list leaves out the main thread.
        let threads = process.tasks().map_or(0, |tasks| tasks.len() + 1);
        let (rss_kib, files) = (process.memory() as usize / 1024, process.open_files().unwrap_or(0));
        let [in_flight, queued, heap_kib] = server::counts(server)?;
        Ok(Self { rss_kib, heap_kib, threads, files, in_flight, queued })
    }
}

/// Compares the median of the last third of three or more samples with the peak of the first third.
pub fn faults(samples: &[Vitals]) -> Vec<String> {
    let third = samples.len() / 3;
    let growth = |name: &str, slack: usize, figure: fn(&Vitals) -> usize| {
        let early = samples[..third].iter().map(figure).max()?;
        let mut late: Vec<_> = samples[samples.len() - third..].iter().map(figure).collect();
        let late = *late.select_nth_unstable(third / 2).1;
        (late > early + slack).then(|| format!("{name} grew from {early} to {late}"))
    };
    let rss_slack = samples[third].rss_kib * RSS_SLACK_PERCENT / 100;
    let stuck = samples.last().filter(|last| last.in_flight + last.queued > 0);
    let faults = [
        growth("RSS in KiB", rss_slack, |vitals| vitals.rss_kib),
        growth("heap in KiB", HEAP_SLACK_KIB, |vitals| vitals.heap_kib),
        growth("threads", 0, |vitals| vitals.threads),
        growth("open files", 0, |vitals| vitals.files),
        stuck.map(|last| format!("{} still in flight and {} queued", last.in_flight, last.queued)),
    ];
    faults.into_iter().flatten().collect()
}
