use super::served;
use crate::limit::adaptive::group::{Group, Moment};
use crate::limit::adaptive::watch::Alarm;
use crate::limit::adaptive::{Outcome, Sample};

/// A surge on a route of 100 ms, which is now 400 ms late.
const SURGE: Alarm = Alarm {
    strong: true,
    slow: true,
    drowning: false,
    surge: true,
    parted_from: None,
    in_flight: 200,
    base: Some(0.1),
    ripe: true,
    sure: true,
    born: 0.0,
    latency: 0.5,
    throughput: 200.0,
    usual_throughput: 100.0,
};
const SLOWDOWN: Alarm = Alarm { surge: false, ..SURGE };

fn at(now: f64, held: usize, waiting: usize) -> Moment {
    Moment { now, held, waiting, spilled: 0 }
}

fn group_of(route: u16, alarm: Alarm) -> Group {
    let mut group = Group::new(at(100.0, 0, 0), &alarm);
    group.join(100.0, route, &alarm);
    group
}

/// Ends so many requests, `gap` apart, while others wait. Gives the time after the last.
fn end(
    group: &mut Group,
    from: f64,
    count: u32,
    gap: f64,
    slot: bool,
    sample: impl Fn(f64) -> Sample,
) -> f64 {
    for elapsed in (1..=count).map(|ended| gap * f64::from(ended)) {
        let now = at(from + elapsed, if slot { group.slots() } else { 0 }, 50);
        group.end(now, 1, Some(sample(elapsed)), slot);
        group.tick(Moment { held: now.held.saturating_sub(1), ..now });
    }
    from + gap * f64::from(count)
}

/// One that holds a pool which serves 200 a second, and the time.
fn settled() -> (Group, f64) {
    let mut group = group_of(1, SURGE);
    let now = end(&mut group, 100.0, 200, 0.005, false, |elapsed| served(0.5 + elapsed / 2.0));
    let now = end(&mut group, now, 200, 0.005, true, |_| served(0.14));
    assert_eq!((group.doubt(), group.limit()), (None, 30));
    (group, now)
}

/// One whose first round has found latency unchanged, and the time.
fn after_a_futile_cut() -> (Group, f64) {
    let mut group = group_of(1, SLOWDOWN);
    let mut now = end(&mut group, 100.0, 200, 0.0025, false, |_| served(0.6));
    while group.limit() == 50 {
        now = end(&mut group, now, 1, 0.012, true, |_| served(0.6));
    }
    (group, now)
}

#[test]
fn the_first_limit_fits_the_throughput_and_is_gentler_without_a_surge() {
    for (alarm, limit) in [
        (SURGE, 28),
        (Alarm { throughput: 0.0, ..SURGE }, 13),
        (Alarm { throughput: 2000.0, ..SURGE }, 100),
        (SLOWDOWN, 50),
        (Alarm { sure: false, ..SURGE }, 50),
        (Alarm { drowning: true, ..SLOWDOWN }, 10),
        (Alarm { parted_from: Some(0), in_flight: 0, ..SURGE }, 28),
    ] {
        let group = group_of(1, alarm);
        assert_eq!(group.limit(), limit, "{alarm:?}");
        assert_eq!(group.slots(), limit.saturating_sub(alarm.in_flight as usize), "the backlog drains first");
        assert!((0.12..0.16).contains(&group.service_time()));
    }
}

#[test]
fn doubt_is_more_lenient_without_a_surge_and_timeouts_end_it() {
    let doubt =
        |alarm| group_of(1, alarm).doubt().map(|doubt| (doubt.patience, doubt.spills, doubt.to_blame));
    assert_eq!([doubt(SURGE), doubt(SLOWDOWN)], [Some((16.0, false, false)), Some((4.0, true, true))]);
    assert_eq!(doubt(Alarm { drowning: true, ..SURGE }), None);

    for (lost_in_4, is_proof) in [(1, false), (2, true)] {
        let mut group = group_of(1, SURGE);
        let lost = |elapsed: f64| ((elapsed * 200.0).round() as u32 % 4) < lost_in_4;
        let outcome = |elapsed| if lost(elapsed) { Outcome::Abandoned } else { Outcome::Served };
        end(&mut group, 100.0, 100, 0.005, false, |elapsed| Sample {
            outcome: outcome(elapsed),
            ..served(1.0)
        });
        assert_eq!(group.doubt().is_none(), is_proof);
    }
}

#[test]
fn the_backlog_can_settle_what_kind_of_slowdown_it_is() {
    let mut queued = group_of(1, SLOWDOWN);
    end(&mut queued, 100.0, 20, 0.005, false, |elapsed| served(0.5 + elapsed / 2.0));
    assert_eq!((queued.limit(), queued.doubt().unwrap().spills), (28, false));

    for (throughput, limit) in [(10.0, 100), (200.0, 50)] {
        let mut slower = group_of(1, Alarm { throughput, ..SLOWDOWN });
        end(&mut slower, 100.0, 130, 0.002, false, |_| served(0.3));
        assert_eq!(slower.limit(), limit, "only a collapse cuts the experiment short");
    }
}

#[test]
fn routes_join_if_they_are_about_as_late_and_the_limit_has_no_grip_yet() {
    let weak = Alarm { strong: false, ..SURGE };
    let new = Alarm { slow: false, sure: false, born: 99.5, base: Some(0.5), ..weak };
    let young = group_of(1, SURGE);
    for (alarm, suits) in [
        (Alarm { latency: 0.14, ..SURGE }, true),
        (Alarm { latency: 0.12, ..SURGE }, false),
        (Alarm { latency: 0.23, ..weak }, true),
        (Alarm { latency: 0.21, ..weak }, false),
        (Alarm { slow: false, ..weak }, false),
        (Alarm { base: None, ..weak }, true),
        (Alarm { parted_from: Some(0), ..SURGE }, false),
        (new, true),
        (Alarm { born: 98.5, ..new }, false),
        (Alarm { sure: true, ..new }, false),
        (Alarm { latency: 0.2, ..new }, false),
        (Alarm { latency: 2.1, ..new }, false),
    ] {
        assert_eq!(young.suits(100.0, &alarm), suits, "{alarm:?}");
    }
    assert!(!young.suits(102.0, &weak), "in a hang, the silence is how late it is");
    assert!(!young.suits(102.0, &Alarm { base: None, ..weak }));
    assert!(young.suits(102.0, &Alarm { base: None, drowning: true, ..weak }));

    let (settled, now) = settled();
    assert!(!settled.suits(now, &SURGE));
}

#[test]
fn a_route_that_brings_a_backlog_later_drains_it_under_the_same_limit() {
    let (mut group, now) = settled();
    group.join(now, 2, &Alarm { in_flight: 10, ..SURGE });
    assert_eq!((group.limit(), group.slots()), (30, 20));
    assert!(group.suits(now, &SURGE), "what it had found no longer holds");

    let (mut group, now) = settled();
    group.join(now, 2, &Alarm { in_flight: 7, base: Some(1.0), sure: false, ..SURGE });
    assert!(!group.suits(now, &SURGE));
    assert!((group.members.routes[&2].base - 0.2).abs() < 1e-6, "a new base may hold the queue");
}

#[test]
fn groups_with_about_the_same_delay_merge() {
    let absorbs = |ours, theirs, later: f64| {
        let mut group = group_of(1, Alarm { latency: ours, ..SURGE });
        let mut other = Group::new(at(100.0 + later, 0, 0), &Alarm { latency: theirs, ..SURGE });
        other.join(100.0 + later, 2, &SURGE);
        let moved = group.absorb(&mut other);
        assert_eq!(
            (group.members.routes.len(), other.members.routes.len()),
            (1 + moved.len(), 1 - moved.len())
        );
        moved == [2]
    };
    assert!(absorbs(0.5, 0.8, 4.0) && absorbs(0.5, 0.32, 0.0));
    assert_eq!(
        [absorbs(0.5, 1.0, 0.0), absorbs(0.5, 0.28, 0.0), absorbs(0.13, 0.13, 0.0), absorbs(0.5, 0.5, 6.0)],
        [false; 4]
    );
}

#[test]
fn a_limit_is_dropped_when_unused_and_sooner_if_it_was_never_proven() {
    let lets_go_after = |mut group: Group, from: f64, waiting| {
        (1..100).find(|&tenths| {
            group.tick(at(from + f64::from(tenths) / 10.0 + 0.05, 0, waiting));
            !group.members.leaving.is_empty()
        })
    };
    let (firm, now) = settled();
    assert_eq!([lets_go_after(firm, now, 0), lets_go_after(settled().0, now, 1)], [Some(20), None]);
    assert_eq!(lets_go_after(group_of(1, Alarm { in_flight: 1, ..SURGE }), 100.0, 0), Some(10));
    // A backlog that never ends is forgotten first.
    assert_eq!(
        [SLOWDOWN, SURGE].map(|alarm| lets_go_after(group_of(1, alarm), 100.0, 0)),
        [Some(15), Some(50)]
    );
}

#[test]
fn slots_that_never_end_are_long_polls_unless_a_surge_may_have_swamped_the_cores() {
    for (alarm, seconds) in [(SLOWDOWN, 10), (SURGE, 12)] {
        let mut group = group_of(1, alarm);
        let held = group.limit();
        let after = (1..200).find(|&tenths| {
            group.tick(at(100.01 + f64::from(tenths) * 0.101, held, 50));
            !group.members.leaving.is_empty()
        });
        assert_eq!(after.map(|tenths| (tenths + 5) / 10), Some(seconds));
        assert!(group.members.leaving[0].idle);
    }
}

#[test]
fn an_experiment_that_spills_gives_way() {
    let (mut group, now) = after_a_futile_cut();
    let limit = group.limit();
    group.join(now, 2, &Alarm { in_flight: limit as u64, ..SLOWDOWN });
    group.tick(at(now, 1000, 50));
    assert_eq!(group.limit(), limit);
    group.tick(Moment { spilled: 1, ..at(now, 1000, 50) });
    assert_eq!(group.limit(), 1000 + limit);
}

#[test]
fn slots_held_past_their_lease_do_not_count_against_a_proven_limit() {
    let (mut group, now) = settled();
    (1..=40).for_each(|tenths| group.tick(at(now + f64::from(tenths) / 10.0, 5, 50)));
    assert_eq!(group.slots(), group.limit() + 5);
}

#[test]
fn a_cut_that_changes_nothing_sends_it_looking_for_another_group() {
    let (group, now) = after_a_futile_cut();
    assert!(group.baffled && !settled().0.baffled);
    assert!(group.modest.is_some_and(|(length, _)| (length - (now - 100.0)).abs() < 1e-6));
}
