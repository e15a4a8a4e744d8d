//! This process's CPU time and the host's, sampled by one thread however many layers read them.

use super::gauge::Reading;
use super::{Gauge, Sampler, Singleton, allowance};
use crate::util::{AtomicF64, clock};
use std::path::Path;
use std::sync::{Arc, Mutex};
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, ProcessRefreshKind, ProcessesToUpdate, System};

/// A sample is believed for this many seconds.
pub(crate) const MAX_AGE: f64 = 2.0;
/// The allowance is read again every this many samples, as a container can be resized in place.
const ALLOWANCE_EVERY: u32 = 25;
/// Use of this many times the allowance is more than rounding explains, so it is read again at once.
const ALLOWANCE_OUTGROWN: f64 = 1.1;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CpuSample {
    pub(crate) at: f64,
    /// CPU seconds that the process has used.
    pub(crate) process: f64,
    /// Seconds of the whole host that have been used.
    pub(crate) host: f64,
    /// CPUs that the process has used since the sample before, and the share of the host.
    pub(crate) process_use: Option<f64>,
    pub(crate) host_use: Option<f64>,
}

#[derive(Debug)]
pub(crate) struct Latest {
    /// The time of `sample`, for noticing a new one without the lock.
    pub(crate) at: AtomicF64,
    pub(crate) allowance: AtomicF64,
    pub(crate) sample: Mutex<CpuSample>,
    pressure: Arc<Reading>,
}

impl Latest {
    fn new(allowance: f64) -> Self {
        Self {
            at: AtomicF64::new(f64::NEG_INFINITY),
            allowance: AtomicF64::new(allowance),
            sample: Mutex::default(),
            pressure: Reading::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct CpuSignal {
    pub(crate) latest: Arc<Latest>,
    _sampler: Sampler,
}

impl CpuSignal {
    pub(crate) fn shared() -> Arc<Self> {
        static CPU: Singleton<CpuSignal> = Singleton::new();
        CPU.get(|| {
            let latest = Arc::new(Latest::new(allowance::read(Path::new("/"))));
            let mut meter = Meter::new(latest.clone());
            let every = MINIMUM_CPU_UPDATE_INTERVAL.max(std::time::Duration::from_millis(200));
            Self { latest, _sampler: Sampler::start("cpu", every, move || _ = meter.sample()) }
        })
    }
}

struct Meter {
    latest: Arc<Latest>,
    system: Option<System>,
    last: Option<CpuSample>,
    smooth: Option<f64>,
    samples: u32,
}

impl Meter {
    fn new(latest: Arc<Latest>) -> Self {
        Self { latest, system: System::new().ok(), last: None, smooth: None, samples: 0 }
    }

    fn sample(&mut self) -> Option<()> {
        let pid = sysinfo::get_current_pid().ok()?;
        let cpu_only = ProcessRefreshKind::nothing().without_tasks().with_cpu();
        let system = self.system.as_mut()?;
        system.refresh_cpu_usage();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, cpu_only);
        let process = system.process(pid)?.accumulated_cpu_time() as f64 / 1000.0;
        let mut sample = CpuSample { at: clock::now(), process, ..CpuSample::default() };
        // A first sample covers the time since boot, so it is only a starting point.
        if let Some(last) = self.last {
            let (elapsed, host_use) = (sample.at - last.at, f64::from(system.global_cpu_usage()) / 100.0);
            let process_use = (process - last.process) / elapsed;
            self.follow_allowance(process_use);
            sample = CpuSample {
                host: last.host + host_use * elapsed,
                process_use: Some(process_use),
                host_use: Some(host_use),
                ..sample
            };
            // Thresholds on this gauge are steps, so one busy sample must not cross them.
            let smooth = self.smooth.get_or_insert(0.0);
            *smooth += (process_use / self.latest.allowance.get() - *smooth) * 0.4;
            self.latest.pressure.set(*smooth);
        }
        self.last = Some(sample);
        *crate::util::lock(&self.latest.sample) = sample;
        self.latest.at.set(sample.at);
        Some(())
    }

    fn follow_allowance(&mut self, process_use: f64) {
        self.samples = (self.samples + 1) % ALLOWANCE_EVERY;
        if self.samples == 0 || process_use > ALLOWANCE_OUTGROWN * self.latest.allowance.get() {
            self.latest.allowance.set(allowance::read(Path::new("/")));
        }
    }
}

impl Gauge {
    /// This process's CPU use over about the last half second, against what it may use.
    pub fn cpu() -> Self {
        let signal = CpuSignal::shared();
        Self {
            reading: signal.latest.pressure.clone(),
            capacity: 1.0,
            max_age: MAX_AGE,
            _sampler: Some(signal),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_is_read_again_when_use_exceeds_it_or_it_is_old() {
        const STALE: f64 = 0.0001;
        for (process_use, samples) in [(2.0 * STALE, 1), (STALE, ALLOWANCE_EVERY)] {
            let latest = Arc::new(Latest::new(STALE));
            let mut meter = Meter::new(latest.clone());
            for _ in 0..samples {
                assert_eq!(latest.allowance.get(), STALE);
                meter.follow_allowance(process_use);
            }
            assert!(latest.allowance.get() > STALE);
        }
    }
}
