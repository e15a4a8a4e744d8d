//! Ordinary uses of a pool that holding waits back could harm.

use crate::support::*;
use futures_util::future::join_all;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

/// Each request holds one connection throughout, and a second one for a moment.
#[tokio::test(start_paused = true)]
async fn a_request_that_holds_a_connection_does_not_queue_behind_newcomers_for_another() {
    let (db, pool) = (Bottleneck::new("second"), Arc::new(Semaphore::new(2)));
    let held = pool.clone().try_acquire_owned().unwrap();
    let twice = || {
        carry(async {
            let _first = db.wait(pool.acquire()).await.unwrap();
            sleep(ms(20)).await;
            db.wait(async {}).await.unwrap();
        })
    };
    let newcomers = (0..50).map(|_| async {
        sleep(ms(1)).await;
        let _ = timeout(ms(30), db.wait(pool.acquire())).await;
    });
    let began = Instant::now();
    let holder = async {
        twice().await;
        began.elapsed()
    };
    assert_eq!(tokio::join!(holder, join_all(newcomers)).0, ms(20));
    drop(held);
}

#[tokio::test(start_paused = true)]
async fn waits_that_are_stuck_hold_up_others_only_once_and_briefly() {
    let db = Bottleneck::new("stuck");
    let mut stuck = join_all((0..20).map(|_| db.wait(std::future::pending::<()>())));
    assert!(timeout(ms(15), &mut stuck).await.is_err());
    let began = Instant::now();
    for _ in 0..100 {
        db.wait(sleep(ms(1))).await.unwrap();
    }
    assert!(began.elapsed() < ms(150), "{:?}", began.elapsed());
}

/// The quiet tenant gives its connection back after 10 ms, and then waits three seconds for something else.
#[tokio::test(start_paused = true)]
async fn a_caller_is_not_billed_for_what_it_does_after_giving_its_connection_back() {
    let (db, pool) = (Bottleneck::new("billed"), Arc::new(Semaphore::new(2)));
    let query = move |request: Request<Body>| {
        let (db, pool) = (db.clone(), pool.clone());
        async move {
            let connection = db.wait(pool.acquire()).await;
            sleep(ms(10)).await;
            let outcome = connection.map(drop);
            sleep(if request.headers()["x-tenant"] == "quiet" { secs(3) } else { ms(0) }).await;
            respond(outcome)
        }
    };
    let app = App::around(ShedLayer::new().fair_by_header("x-tenant"), handler(query));
    let of = |tenant| Request::builder().header("x-tenant", tenant).body(Body::empty()).unwrap();
    let send = async |tenant, gap: u64, count: u64| {
        let request = async |number| {
            sleep(ms(gap * number)).await;
            let began = Instant::now();
            (app.request(of(tenant)).await.status(), began.elapsed())
        };
        join_all((0..count).map(|number| tokio::task::unconstrained(request(number)))).await
    };
    let (quiet, _) = tokio::join!(send("quiet", 100, 80), send("flood", 2, 4000));
    assert!(quiet.iter().all(|&(status, time)| status == 200 && time < ms(3200)), "{quiet:?}");
}

#[tokio::test]
async fn a_short_job_does_not_wait_for_the_end_of_a_long_one() {
    let cpu = CpuBottleneck::with_cores("short-job", 1);
    let (ending, ended) = std::sync::mpsc::channel();
    let long = cpu.spawn_blocking(move || ended.recv_timeout(secs(20)));
    let short = cpu.spawn_blocking(move || ending.send(()));
    assert_eq!(tokio::join!(long, short), (Ok(Ok(())), Ok(Ok(()))));
}
