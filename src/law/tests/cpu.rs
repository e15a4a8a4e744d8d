use crate::law::cpu::{CpuLaw, Totals};

/// Offers `load` requests a second that cost `cost` each, beside `background` use, and gives the
/// share admitted and the use in each sample.
fn serve(seconds: usize, cost: f64, background: f64, load: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    let (mut law, mut totals) = (CpuLaw::default(), Totals::default());
    let mut rate = law.step(totals, 0.9);
    let sample = |_| {
        let offered = load(totals.at);
        let admitted = rate.map_or(offered, |rate| rate.min(offered));
        let served = admitted.min(cost.recip());
        let usage = (background + served * cost).min(1.0);
        totals.at += 0.2;
        totals.counted_at = totals.at;
        totals.used += 0.2 * usage;
        totals.admitted += (0.2 * served).round() as u64;
        rate = law.step(totals, 0.9);
        (admitted / offered, usage)
    };
    (0..5 * seconds).map(sample).collect()
}

#[test]
fn steady_overload_is_held_level_at_the_threshold() {
    for (cost, load) in [(0.002, 2000.0), (0.0003, 7000.0), (0.01, 1000.0)] {
        let samples = serve(60, cost, 0.0, |_| load);
        assert!(samples[2].0 < 1.0, "refusals begin after two hot samples");
        assert!(samples[5..].iter().all(|(_, usage)| (usage - 0.9).abs() < 0.03), "{samples:?}");
    }
}

#[test]
fn a_busy_service_and_a_single_hot_sample_are_left_alone() {
    let samples = serve(10, 0.002, 0.0, |at| if (3.0..3.2).contains(&at) { 2000.0 } else { 430.0 });
    assert!(samples.iter().any(|&(_, usage)| usage == 1.0));
    assert!(samples.iter().all(|&(admitted, _)| admitted == 1.0), "{samples:?}");
}

#[test]
fn refusals_end_with_the_overload() {
    let samples = serve(10, 0.002, 0.0, |at| if at < 5.0 { 2000.0 } else { 200.0 });
    assert!(samples[24].0 < 0.25);
    assert!(samples[26..].iter().all(|&(admitted, _)| admitted == 1.0), "{samples:?}");
}

#[test]
fn the_limit_goes_with_the_overload_so_the_next_burst_is_served() {
    let load = |at: f64| if at < 5.0 || (8.0..8.1).contains(&at) { 2000.0 } else { 200.0 };
    let samples = serve(10, 0.002, 0.0, |at| load(at + 0.01));
    assert!(samples[30..].iter().any(|&(_, usage)| usage == 1.0));
    assert!(samples[30..].iter().all(|&(admitted, _)| admitted == 1.0), "{samples:?}");
}

#[test]
fn a_finding_of_background_work_lasts_a_minute_or_until_traffic_doubles() {
    let refuses_again_at = |later: f64| {
        let samples = serve(90, 0.0001, 1.0, |at| if at < 10.0 { 500.0 } else { later });
        samples[25..].iter().position(|&(admitted, _)| admitted < 1.0).map(|sample| 5 + sample / 5)
    };
    assert_eq!([1005.0, 1100.0].map(refuses_again_at), [Some(61), Some(10)]);
}

#[test]
fn a_few_costly_requests_are_judged_over_a_longer_window() {
    let samples = serve(10, 0.2, 0.0, |_| 20.0);
    let first_refusal = samples.iter().position(|&(admitted, _)| admitted < 1.0);
    assert!(first_refusal.is_some_and(|sample| (20..=22).contains(&sample)), "{samples:?}");
}

#[test]
fn background_work_does_not_close_the_service() {
    let samples = serve(300, 0.0001, 1.0, |_| 500.0);
    let admitted = samples.iter().map(|sample| sample.0).sum::<f64>() / samples.len() as f64;
    assert!(admitted > 0.99, "{admitted}");
    assert!(samples.iter().all(|&(admitted, _)| admitted > 0.25));
}

#[test]
fn streams_that_open_in_a_spike_do_not_keep_the_rate_down() {
    let (mut law, mut totals) = (CpuLaw::default(), Totals::default());
    let mut rate = law.step(totals, 0.9);
    for sample in 0..30 {
        let served = rate.unwrap_or(500.0).min(500.0);
        let streams = if sample == 5 { 1000 } else { 0 };
        totals.at += 0.2;
        totals.counted_at = totals.at;
        totals.used += 0.2 * served * 0.002;
        totals.admitted += (0.2 * served) as u64 + streams;
        totals.in_flight += streams;
        rate = law.step(totals, 0.9);
    }
    assert!(rate.is_some_and(|rate| (430.0..470.0).contains(&rate)), "{rate:?}");
}

#[test]
fn requests_share_what_background_work_leaves() {
    let samples = serve(60, 0.002, 0.5, |_| 2000.0);
    assert!(
        samples[250..].iter().all(|&(admitted, usage)| (admitted - 0.1).abs() < 0.02 && usage < 0.93),
        "{samples:?}"
    );
}
