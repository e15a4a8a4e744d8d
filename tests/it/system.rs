//! The CPU and memory signals, on this very process.

use crate::support::*;
use std::time::Instant;

#[test]
fn cpu_is_sampled_while_every_worker_spins() {
    let layer = CpuLayer::new().allowance(0.001);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let (handle, app, began) = (layer.handle(), App::new(&layer), Instant::now());
        // This never yields, so nothing else on the runtime can run.
        while app.ask(get("/")) == "200" {
            assert!(began.elapsed() < PATIENCE, "never refused: {:?}", handle.snapshot());
        }
        let now = handle.snapshot();
        assert_eq!((now.cpu_allowance, now.total.refused), (Some(0.001), [("cpu_saturation", 1)].into()));
        assert_eq!(app.served_of_1000(Critical), 1000);
    });
}

#[tokio::test]
async fn cpu_is_reported_for_the_process_or_the_host() {
    let (process, host) =
        (CpuLayer::new().handle(), ShedLayer::new().cpu(CpuLayer::new().host_wide()).handle());
    let gauge = Gauge::cpu();
    until("there is a sample", || process.snapshot().cpu.and(gauge.pressure()).is_some()).await;
    assert!(process.snapshot().cpu_allowance.unwrap() > 0.0);
    assert_eq!(host.snapshot().cpu_allowance, None);
    until("the host's share is known", || host.snapshot().cpu.is_some_and(|cpu| (0.0..=1.0).contains(&cpu)))
        .await;
    host.set(Setting::CpuThreshold(0.5)).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn pinning_the_main_thread_leaves_the_allowance_as_it_was() {
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    alone("system::pinning_the_main_thread_leaves_the_allowance_as_it_was", || {
        // Each call reads it afresh, as the layer before has been dropped.
        let allowance = || CpuLayer::new().handle().snapshot().cpu_allowance.unwrap();
        let before = allowance();
        let _workers = tokio::runtime::Runtime::new().unwrap();
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(Some(rustix::process::getpid()), &one).unwrap();
        assert_eq!(allowance(), before);
    });
}

#[tokio::test]
async fn memory_refuses_past_its_threshold() {
    let layer = GaugeLayer::memory().threshold(0.0).hard_step();
    let (handle, app) = (layer.handle(), App::new(layer));
    until("it refuses", || app.ask(get("/")) == "memory_pressure").await;
    assert_eq!(app.ask(get("/").tier(Critical)), "200");
    handle.set(Setting::GaugeThreshold("memory_pressure", 1.0)).unwrap();
    assert_eq!(app.ask(get("/")), "200");
}

#[cfg(target_os = "linux")]
#[test]
fn layers_share_their_samplers_which_end_with_the_last_of_them() {
    alone("system::layers_share_their_samplers_which_end_with_the_last_of_them", || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let layers = [(); 10].map(|()| ShedLayer::new().cpu(CpuLayer::new()).gauge(GaugeLayer::memory()));
        assert_eq!(threads(), before + 2);
        layers.iter().for_each(|layer| drop(App::new(layer).ask(get("/"))));
        drop(layers);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(until("the samplers end", || threads() == before));
    });
}
