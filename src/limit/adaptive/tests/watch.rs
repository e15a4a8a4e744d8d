use super::{assert_close, served};
use crate::limit::adaptive::watch::{Alarm, Flow, Watch};
use crate::limit::adaptive::{Outcome, Sample};
use std::collections::BTreeMap;

/// A watch on evenly spaced requests. Times here are in milliseconds.
#[derive(Default)]
struct Route {
    watch: Watch,
    now: u32,
    arrived: u64,
    /// By the time at which they end.
    open: BTreeMap<(u32, u64), Sample>,
    tick_at: f64,
}

impl Route {
    /// One that has served 100 a second in 100 ms each, so that they are overdue after 175.
    fn warm() -> Self {
        let mut route = Self::default();
        assert!(route.run(6000, 100, |_| served(0.1)).is_none());
        route
    }

    fn flow(&self) -> Flow {
        Flow {
            at: f64::from(self.now) / 1e3,
            arrived: self.arrived,
            departed: self.arrived - self.open.len() as u64,
        }
    }

    /// Gives the first strong alarm, and how long it took. `sample` is given the time since the start.
    fn run(&mut self, millis: u32, rate: u32, sample: impl Fn(u32) -> Sample) -> Option<(u32, Alarm)> {
        (1..=millis).find_map(|elapsed| {
            self.now += 1;
            for _ in (elapsed - 1) * rate / 1000..elapsed * rate / 1000 {
                let sample = Sample { depth: self.open.len() as u16, ..sample(elapsed) };
                self.arrived += 1;
                self.open.insert((self.now + (1e3 * sample.latency) as u32, self.arrived), sample);
            }
            while let Some(first) = self.open.first_entry().filter(|first| first.key().0 <= self.now) {
                let (sample, flow) = (first.remove(), self.flow());
                self.watch.sample(flow.at, sample, || flow);
            }
            let flow = Some(self.flow()).filter(|flow| flow.at >= self.tick_at)?;
            self.tick_at = flow.at + self.watch.period();
            Some((elapsed, self.watch.tick(flow).filter(|alarm| alarm.strong)?))
        })
    }
}

/// The latency in a queue that gets `load` times what it serves.
fn queue(load: f64) -> impl Fn(u32) -> Sample {
    move |elapsed| served(0.1 + (load - 1.0) * f64::from(elapsed) / 1e3)
}

#[test]
fn no_step_in_traffic_alarms_a_route_that_keeps_up() {
    for rate in [0, 10, 300, 5000] {
        assert!(Route::warm().run(3000, rate, |_| served(0.1)).is_none(), "{rate}");
    }
    let tail = |elapsed| served(if elapsed % 500 == 0 { 2.0 } else { 0.1 });
    assert!(Route::warm().run(5000, 100, tail).is_none());
}

#[test]
fn a_surge_into_a_queue_is_seen_within_three_latencies() {
    let (after, alarm) = Route::warm().run(3000, 800, queue(4.0)).unwrap();
    assert!(
        after <= 310 && alarm.surge && alarm.sure && alarm.ripe && alarm.slow && !alarm.drowning,
        "{after} {alarm:?}"
    );
    assert_close(alarm.base.unwrap(), 0.1);
    assert!(
        alarm.in_flight > 100 && (100.0..250.0).contains(&alarm.throughput) && alarm.latency > 0.14,
        "{alarm:?}"
    );
    assert!((90.0..110.0).contains(&alarm.usual_throughput) && alarm.born < 0.1, "{alarm:?}");
}

#[test]
fn slow_answers_and_silence_are_seen_too_but_are_no_surge() {
    let (after, alarm) = Route::warm().run(5000, 100, queue(1.2)).unwrap();
    assert!((800..1300).contains(&after) && !alarm.surge && alarm.latency > 0.22, "{after} {alarm:?}");
    let (after, alarm) = Route::warm().run(5000, 100, |_| served(60.0)).unwrap();
    assert!((320..400).contains(&after) && !alarm.surge && alarm.throughput == 0.0, "{after} {alarm:?}");
    assert_close(alarm.latency, 0.175);
}

#[test]
fn long_polls_among_prompt_answers_raise_no_alarm_even_when_they_end() {
    let mixed = |elapsed| served(if elapsed % 20 == 0 { 8.0 } else { 0.1 });
    let mut route = Route::warm();
    assert!(route.run(20_000, 100, mixed).is_none());
    assert!(route.run(10_000, 100, |_| served(0.1)).is_none());
    assert!(route.run(1000, 800, queue(4.0)).is_some(), "once they are gone, it is watched again");
}

#[test]
fn quick_failures_do_not_hide_a_queue() {
    let failing = |elapsed| match elapsed % 5 {
        0 => queue(2.0)(elapsed),
        _ => Sample { outcome: Outcome::Failed, ..served(0.0) },
    };
    let (after, _) = Route::warm().run(5000, 1000, failing).unwrap();
    assert!(after < 450, "{after}");
}

#[test]
fn timeouts_are_seen_though_they_keep_the_count_level() {
    let mut route = Route::warm();
    let timeout = |_| Sample { outcome: Outcome::Failed, ..served(1.0) };
    while !route.run(5000, 100, timeout).unwrap().1.drowning {
        assert!(route.now < 10_000);
    }
    assert!((7100..7300).contains(&route.now), "{}", route.now);
    assert!((0.6..=1.0).contains(&route.watch.shortfall()));
}

#[test]
fn the_shortfall_is_the_share_of_arrivals_that_pile_up() {
    let mut route = Route::warm();
    (0..100).for_each(|_| _ = route.run(20, 400, |elapsed| served(if elapsed <= 5 { 0.1 } else { 60.0 })));
    assert!((0.7..0.8).contains(&route.watch.shortfall()), "{}", route.watch.shortfall());
}

#[test]
fn a_route_that_was_parted_asks_for_its_own_limit_once() {
    let mut route = Route::warm();
    route.watch.resume(6.0, 0.1, Some((3, 40.0)), false);
    let alarm = route.watch.tick(route.flow()).unwrap();
    assert!(alarm.strong && alarm.surge && alarm.slow);
    assert_eq!((alarm.parted_from, alarm.throughput), (Some(3), 40.0));
    assert!(route.watch.tick(route.flow()).is_none());
}

#[test]
fn a_new_route_offers_to_join_others_without_being_slow() {
    let mut route = Route::default();
    route.run(150, 100, |_| served(0.1));
    assert!(route.watch.tick(route.flow()).is_some_and(|alarm| !alarm.slow && alarm.in_flight == 10));
}

#[test]
fn busy_and_resting_routes_are_sampled_and_quiet_ones_are_not() {
    for (rate, latency, stride, quiet, rests) in [
        (100, 0.1, 1, false, false),
        (20_000, 0.002, 4, false, false),
        (500, 0.0, 4, false, true),
        (100, 0.0, 1, true, true),
    ] {
        let mut route = Route::default();
        route.run(6000, rate, |_| served(latency));
        let watch = &route.watch;
        let rest = watch.rests_until(6.0) - 6.0;
        assert_eq!((watch.stride().min(4), watch.is_quiet()), (stride, quiet), "{rate}");
        assert_close(rest, if rests { 0.02 } else { 0.0 });
    }
}

#[test]
fn a_flood_is_seen_before_its_requests_are_overdue() {
    // The last prompt answer comes after 100 ms, and a usual alarm would take 175 more.
    let (after, alarm) = Route::warm().run(1000, 2000, |_| served(60.0)).unwrap();
    assert!((220..250).contains(&after) && alarm.surge, "{after} {alarm:?}");
}

#[test]
fn a_few_overdue_requests_are_only_a_reason_to_join_others() {
    let alarm = |latency| {
        let mut route = Route::default();
        assert!(route.run(10_000, 10, |_| served(0.1)).is_none());
        assert!(route.run(1000, 10, |_| served(latency)).is_none());
        route.watch.tick(route.flow()).map(|alarm| (alarm.slow, alarm.strong))
    };
    assert_eq!([alarm(0.1), alarm(0.5)], [None, Some((true, false))]);
}

#[test]
fn long_polls_that_end_are_no_latency_but_their_failures_are() {
    for (outcome, counts) in [(Outcome::Served, false), (Outcome::Failed, true)] {
        let mut route = Route::warm();
        route.watch.resume(6.0, 0.1, None, true);
        let flow = route.flow();
        route.watch.sample(6.0, Sample { outcome, ..served(8.0) }, || flow);
        assert_eq!(route.watch.baseline.recent > 1.0, counts);
    }
}
