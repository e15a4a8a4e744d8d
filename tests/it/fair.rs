//! Each caller's share of slot time, in each kind of queue.

use crate::support::fairness::*;
use crate::support::*;

fn fixed() -> App {
    Work::Sleep.behind(by_tenant(ConcurrencyLayer::new(4).queue(Queue::new(1000))))
}

shares_are_fair!(in_a_fixed_queue, 20, fixed());
shares_are_fair!(at_the_runtime_gate, 5, Work::Compute.behind(by_tenant(RuntimeDelayLayer::new())));
shares_are_fair!(under_the_adaptive_limit, 20, Work::pool(4).behind(by_tenant(ShedLayer::new())));

/// How many are served of two floods with these weights.
async fn served([one, other]: [&str; 2]) -> [usize; 2] {
    contend(fixed(), [(300, &|_| from(one, 20)), (300, &|_| from(other, 20))]).await.map(|tally| tally.served)
}

#[tokio::test(start_paused = true)]
async fn a_weight_that_is_not_a_number_is_one() {
    let [odd, usual] = served(["NaN", "1"]).await;
    assert_ratio(odd, usual, 1.0);
}

#[tokio::test(start_paused = true)]
async fn extreme_weights_give_one_caller_nearly_all() {
    for weights in [["1", "0"], ["1", "-5"], ["inf", "1"]] {
        let [more, less] = served(weights).await;
        assert!(more >= 1900 && less <= 100, "{weights:?}: {more} and {less}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_without_weight_has_what_is_left_and_upsets_no_later_shares() {
    let app = fixed();
    let [alone] = play(&app, [(400, &|_| from(0, 20))], 3..8).await;
    assert!(alone.served >= 950, "{alone:?}");
    let [heavy, light] = contend(app, [(300, &|_| from(3, 20)), (300, &|_| from(1, 20))]).await;
    assert_ratio(heavy.served, light.served, 3.0);
}

/// Slot time is then bytes times seconds, so a queue soon counts in very large numbers.
#[tokio::test(start_paused = true)]
async fn shares_of_a_limit_in_bytes_stay_fair() {
    let layer = ConcurrencyLayer::new(1 << 30).cost(|_| 1 << 28).queue(Queue::new(1000).fifo());
    let app = Work::Sleep.behind(by_tenant(layer));
    play(&app, [(300, &|_| from("c", 20))], 0..15).await;
    let [quiet, _] = contend(app, [(40, &|_| from("a", 20)), (600, &|_| from("b", 20))]).await;
    assert!(quiet.share() >= 0.99, "{quiet:?}");
}

#[tokio::test(start_paused = true)]
async fn the_tier_comes_before_the_share() {
    let [quiet, critical] =
        contend(fixed(), [(40, &|_| from("a", 20)), (600, &|_| from("b", 20).tier(Critical))]).await;
    assert!(quiet.served <= 20 && critical.served >= 1900, "{quiet:?} {critical:?}");
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_drops_from_the_caller_that_fills_it() {
    use DropPolicy::*;
    for policy in [Oldest, Newest, Random, LowestPriority] {
        let app = App::new(by_tenant(ConcurrencyLayer::new(1).queue(Queue::new(6).drop_policy(policy))));
        assert_eq!(["a", "b", "flood"].map(|tenant| app.ask(from(tenant, 0))), ["200"; 3]);
        let _holder = app.send(get("/hold"));
        let (mut quiet, mut flood) = (Vec::new(), Vec::new());
        for tenant in ["a", "b", "a"] {
            quiet.push(app.send(from(tenant, 0)));
            flood.extend((0..20).map(|_| app.send(from("flood", 0))));
        }
        assert!(quiet.iter_mut().all(|call| call.outcome() == "pending"), "{policy:?}");
        let dropped = flood.iter_mut().map(Call::outcome).filter(|outcome| outcome == "queue_full");
        assert_eq!(dropped.count(), 57, "{policy:?}");
    }
}
