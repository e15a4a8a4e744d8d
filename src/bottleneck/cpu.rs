use super::{Overloaded, queue};
use crate::limit::threads::{Job, Threads};
use crate::middleware::{current, task};
use crate::observe::Named;
use crate::types::Reason;
use crate::types::setting::{at_least_one, or_panic};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Instant;

/// A [`Bottleneck`](crate::Bottleneck) for work that computes in `spawn_blocking`, such as hashing a password.
///
/// tokio would start hundreds of threads for a flood of those, and all would finish late. This runs about
/// one for each core, and keeps the rest in a queue. A job whose caller has left is never started.
///
/// ```
/// use tower_shed::{CpuBottleneck, Overloaded};
///
/// async fn login(hashing: &CpuBottleneck, password: String) -> Result<usize, Overloaded> {
///     hashing.spawn_blocking(move || password.len()).await
/// }
/// ```
///
/// Clones share the cores, so use one for all such work. It is not for work that blocks on I/O.
#[derive(Clone, Debug)]
pub struct CpuBottleneck(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    threads: Threads,
    named: Arc<Named>,
}

impl CpuBottleneck {
    /// For all the cores that the process may use. The name is for snapshots, metrics and logs.
    pub fn new(name: &'static str) -> Self {
        Self::with_cores(name, std::thread::available_parallelism().map_or(1, NonZero::get))
    }

    /// For so many cores.
    ///
    /// # Panics
    /// If that is 0.
    #[track_caller]
    pub fn with_cores(name: &'static str, cores: usize) -> Self {
        current::want();
        let threads = Threads::new(or_panic(at_least_one("cores", cores)));
        Self(Arc::new(Shared { named: Named::of(name, threads.limiter.clone()), threads }))
    }

    /// Runs the job on tokio's blocking pool in its turn, and gives its result.
    ///
    /// Once started, it keeps its core until it ends, even if this future is dropped.
    ///
    /// # Errors
    /// If its turn would not come within the request's patience, or the runtime shuts down first.
    ///
    /// # Panics
    /// If the job does.
    pub async fn spawn_blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Overloaded> {
        let Shared { threads, named } = &*self.0;
        let mut core = threads.try_enter();
        if core.is_none()
            && let Some(class) = task::class()
        {
            core = queue(named, threads.enter(class)).await?;
        }
        named.served();
        let shared = self.0.clone();
        let job = tokio::task::spawn_blocking(move || {
            let _running = Running { shared, core, began: Instant::now() };
            job()
        });
        job.await.map_err(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Overloaded::at(named, Reason::Draining),
        })
    }
}

/// Reports a job's end, even by a panic.
struct Running {
    shared: Arc<Shared>,
    core: Option<Job>,
    began: Instant,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(core) = self.core.take() {
            self.shared.threads.end(core, self.began.elapsed().as_secs_f64());
        }
    }
}
