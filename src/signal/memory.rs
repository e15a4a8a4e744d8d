use super::{Gauge, Singleton, cgroup_memory};
use std::path::Path;
use std::time::Duration;
use sysinfo::{MemoryRefreshKind, System};

const EVERY: Duration = Duration::from_millis(250);

impl Gauge {
    /// Memory in use against the cgroup's limit, or else the host's.
    ///
    /// It counts what the kernel cannot free, including tmpfs and the kernel's own memory, and not
    /// page cache. Where the cgroup's ancestors have limits too, it is that of the fullest.
    pub fn memory() -> Self {
        static MEMORY: Singleton<Gauge> = Singleton::new();
        let shared = MEMORY.get(|| {
            let mut system = System::new().ok();
            Self::polled(1.0, EVERY, move || read(system.as_mut()?))
        });
        Self { _sampler: Some(shared.clone()), ..Self::clone(&shared) }
    }
}

fn read(system: &mut System) -> Option<f64> {
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let host = system.total_memory();
    let on_host = || (host > 0).then(|| host.saturating_sub(system.available_memory()) as f64 / host as f64);
    cgroup_memory::pressure(Path::new("/"), host).or_else(on_host)
}
