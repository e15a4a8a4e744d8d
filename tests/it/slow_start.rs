//! The ramp after a recovery.

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_admitted_share_follows_its_line() {
    let layer = SlowStartLayer::new(secs(100)).trickle(0).start_now();
    let app = App::new(&layer);
    for share in [100, 325, 550, 775, 1000, 1000] {
        assert_near(app.served_of_1000(Important), share);
        assert_near(app.served_of_1000(Optional), share * share / 1000);
        assert_eq!(app.served_of_1000(Critical), 1000);
        assert_eq!((layer.handle().snapshot().ramp_share.unwrap() * 1000.0).round(), share as f64);
        sleep(secs(25)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_begins_when_asked_and_can_be_restarted() {
    let layer = SlowStartLayer::new(secs(100)).trickle(0).floor(0.0);
    let recovery = layer.recovery();
    let app = App::new(ShedLayer::new().slow_start(layer));
    assert_eq!(app.served_of_1000(Optional), 1000);
    for _ in 0..2 {
        recovery.report();
        assert_eq!(app.ask(get("/")), "slow_start");
        sleep(secs(50)).await;
        assert_near(app.served_of_1000(Important), 500);
    }
    sleep(secs(50)).await;
    assert_eq!(app.served_of_1000(Optional), 1000);
}

/// How many of `count` requests, this far apart, are served.
async fn served(app: &App, count: usize, gap: Duration) -> usize {
    let mut served = 0;
    for _ in 0..count {
        served += usize::from(app.ask(get("/")) == "200");
        sleep(gap).await;
    }
    served
}

#[tokio::test(start_paused = true)]
async fn a_trickle_always_passes_and_adds_nothing_to_a_flood() {
    let app = App::new(SlowStartLayer::new(secs(1_000_000)).start_now());
    assert_eq!(served(&app, 200, ms(100)).await, 200);
    served(&app, 200, ms(25)).await;
    assert_near(served(&app, 400, ms(25)).await, 100);
    served(&app, 500, ms(1)).await;
    assert_near(served(&app, 1000, ms(1)).await, 100);
}
