//! Jobs on real threads. Paused time stands still while one runs, unless a test moves it.

use crate::support::*;
use crate::{places, shown};
use futures_util::poll;
use std::sync::{Arc, Mutex, mpsc};
use tokio::task::JoinSet;

/// A job that runs until the sender is dropped.
fn endless() -> (mpsc::Sender<()>, impl FnOnce() + Send) {
    let (sender, receiver) = mpsc::channel();
    (sender, move || _ = receiver.recv())
}

/// Takes a core with a job whose future is then dropped.
async fn occupy(cpu: &CpuBottleneck) -> mpsc::Sender<()> {
    let (running, job) = endless();
    assert!(poll!(Box::pin(cpu.spawn_blocking(job))).is_pending());
    running
}

async fn pass(time: Duration) {
    for _ in 0..time.as_millis() / 10 {
        tokio::time::advance(ms(10)).await;
    }
}

#[tokio::test]
async fn a_job_runs_on_another_thread_and_gives_its_result() {
    let (cpu, id) = (CpuBottleneck::new("result"), || std::thread::current().id());
    assert_ne!(cpu.spawn_blocking(id).await.unwrap(), id());
    assert_eq!((places("result"), shown("result").served), ((0, 0), 1));
}

#[tokio::test]
async fn a_panic_reaches_the_caller_and_frees_the_core() {
    let cpu = CpuBottleneck::with_cores("panic", 1);
    let copy = cpu.clone();
    let task = tokio::spawn(async move { copy.spawn_blocking::<()>(|| std::panic::panic_any(7_u8)).await });
    assert_eq!(task.await.unwrap_err().into_panic().downcast_ref(), Some(&7_u8));
    assert_eq!((places("panic"), cpu.spawn_blocking(|| 8).await), ((0, 0), Ok(8)));
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_its_core_when_its_caller_leaves_and_a_waiter_that_leaves_never_runs() {
    let cpu = CpuBottleneck::with_cores("kept", 2);
    let running = [occupy(&cpu).await, occupy(&cpu).await];
    let (ran, log) = mpsc::channel();
    let job = |name, ran: mpsc::Sender<_>| Box::pin(cpu.spawn_blocking(move || ran.send(name).unwrap()));
    let (mut leaving, mut staying) = (job("leaving", ran.clone()), job("staying", ran));
    assert!(poll!(&mut leaving).is_pending() && poll!(&mut staying).is_pending());
    assert_eq!(places("kept"), (2, 2));
    drop((leaving, running));
    assert_eq!((staying.await, Vec::from_iter(log)), (Ok(()), vec!["staying"]));
}

/// Each request's job writes its path in the log.
fn hashing(cpu: &CpuBottleneck, layer: ShedLayer) -> (App, Arc<Mutex<Vec<String>>>) {
    let (cpu, log) = (cpu.clone(), Arc::new(Mutex::new(Vec::new())));
    let written = log.clone();
    let hash = move |request: Request<Body>| {
        let (cpu, log, path) = (cpu.clone(), written.clone(), request.uri().to_string());
        let job = move || {
            log.lock().unwrap().push(path);
            // Shorter jobs would be let in several at a time.
            std::thread::sleep(ms(10));
        };
        async move { respond(cpu.spawn_blocking(job).await) }
    };
    (App::around(layer, handler(hash)), log)
}

#[tokio::test(start_paused = true)]
async fn jobs_run_by_tier_and_a_probe_does_not_wait() {
    let cpu = CpuBottleneck::with_cores("tiers", 1);
    let (running, (app, log)) = (occupy(&cpu).await, hashing(&cpu, ShedLayer::new()));
    let requests = [("/c", Optional), ("/b", Important), ("/a", Critical)];
    let calls: JoinSet<_> =
        requests.into_iter().map(|(path, tier)| app.request(get(path).tier(tier))).collect();
    assert_eq!(app.request(get("/readyz")).await.status(), 200);
    assert_eq!(places("tiers"), (1, 3));
    drop(running);
    calls.join_all().await;
    assert_eq!(*log.lock().unwrap(), ["/readyz", "/a", "/b", "/c"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_whose_turn_does_not_come_is_refused_and_counted() {
    let (cpu, layer) = (CpuBottleneck::with_cores("refused", 1), ShedLayer::new().max_wait(ms(100)));
    let (handle, _running, (app, log)) = (layer.handle(), occupy(&cpu).await, hashing(&cpu, layer));
    let mut call = app.send(get("/"));
    pass(ms(120)).await;
    assert_eq!((&*call.outcome(), log.lock().unwrap().len()), ("503", 0));
    assert_eq!((shown("refused").refused, handle.snapshot().total.overloaded), (1, 1));
}

#[test]
#[should_panic(expected = "cores")]
fn no_cores_is_an_error() {
    CpuBottleneck::with_cores("none", 0);
}

#[tokio::test(start_paused = true)]
async fn a_flood_from_cold_is_not_let_in_all_at_once() {
    let cpu = CpuBottleneck::with_cores("cold", 1);
    let (_running, jobs): (Vec<_>, Vec<_>) = (0..50).map(|_| endless()).unzip();
    for (job, cpu) in jobs.into_iter().zip(std::iter::repeat(cpu.clone())) {
        tokio::spawn(async move { cpu.spawn_blocking(job).await });
    }
    pass(secs(10)).await;
    let jobs = places("cold").0;
    assert!(jobs <= 8, "{jobs} jobs ran at once on one core");
}

#[tokio::test(start_paused = true)]
async fn jobs_that_are_known_to_be_short_share_a_core() {
    let cpu = CpuBottleneck::with_cores("short", 1);
    cpu.spawn_blocking(|| ()).await.unwrap();
    let _running = [occupy(&cpu).await, occupy(&cpu).await];
    assert_eq!(places("short"), (2, 0));
}
