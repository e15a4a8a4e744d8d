//! Requests that run or wait.

use crate::*;
use futures_util::FutureExt;
use std::collections::VecDeque;

/// The length of each queue that sizes itself, and the ceiling.
const BUILT_IN: usize = 100_000;

capped!(
    #[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
    the_ceiling,
    64 * MIB,
    {
        let admitted = flood(&hanging(ShedLayer::new()), BUILT_IN, &["concurrency_limit"], || get("/")).await;
        assert_eq!(admitted.len(), BUILT_IN);
    }
);

capped!(a_fixed_queue_and_its_wait, 4 * MIB, {
    let app = hanging(ConcurrencyLayer::new(1).queue(Queue::new(1_000).drop_policy(DropPolicy::Newest)));
    let _running = app.send(get("/"));
    let mut waiting = flood(&app, 1_000, &["queue_full"], || get("/")).await;
    assert_eq!(waiting.len(), 1_000);
    sleep(ms(1_001)).await;
    assert!(waiting.iter_mut().all(|call| call.outcome() == "queue_timeout"));
});

capped!(optional_requests, MIB, {
    let optional = || get("/").tier(Optional);
    let admitted = flood(&hanging(ConcurrencyLayer::new(1_000)), 900, &["concurrency_limit"], optional).await;
    assert_eq!(admitted.len(), 900);
});

/// Floods a queue that pushes out its oldest waiter for a newcomer, and gives the most that were left unanswered.
async fn most_unanswered(app: &App, reasons: &[&str]) -> usize {
    let (mut waiting, mut most) = (VecDeque::with_capacity(3 * BUILT_IN), 0);
    tenfold(BUILT_IN, async |number| {
        waiting.push_back(app.send(job(1)));
        if number % (BUILT_IN / 20) == 0 {
            waiting.retain_mut(|call| match &*call.outcome() {
                "pending" => true,
                reason if reasons.contains(&reason) => false,
                other => panic!("{other}"),
            });
            most = most.max(waiting.len());
        }
    })
    .await;
    most
}

capped!(
    #[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
    the_runtime_gates_queue,
    256 * MIB,
    {
        // The turn never ends, so no slot comes back.
        let app = Work::Compute.behind(RuntimeDelayLayer::new());
        let most = most_unanswered(&app, &["200", "runtime_delay"]).await;
        assert!((1..=BUILT_IN).contains(&most), "{most}");
    }
);

capped!(
    #[cfg_attr(debug_assertions, ignore = "takes ten seconds or more without `--release`")]
    a_bottlenecks_queue,
    320 * MIB,
    {
        let cpu = CpuBottleneck::with_cores("busy", 1);
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        assert!(cpu.spawn_blocking(move || ended.recv()).now_or_never().is_none());
        let hash = handler(move |_| {
            let cpu = cpu.clone();
            async move { respond(cpu.spawn_blocking(|| ()).await) }
        });
        let app = App::around(ConcurrencyLayer::new(usize::MAX), hash);
        let most = most_unanswered(&app, &["503"]).await;
        assert!((1..=BUILT_IN).contains(&most), "{most}");
    }
);

capped!(a_deadline_of_ten_years, MIB, {
    const YEAR: u64 = 365 * 24 * 3600;
    let app = hanging(DeadlineLayer::new());
    let mut call = app.send(get("/").with("grpc-timeout", format!("{}H", 10 * YEAR / 3600)));
    sleep(secs(YEAR - 1)).await;
    assert_eq!(call.outcome(), "pending");
    sleep(secs(2)).await;
    assert_eq!(call.response().status(), 504);
});
