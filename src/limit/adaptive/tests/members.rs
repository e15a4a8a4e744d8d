use super::assert_close;
use crate::limit::adaptive::members::{Member, Members};

/// Routes numbered from 0, each with its base, whether that is sure, its latency and its samples.
fn members(routes: &[(f64, bool, f64, usize)]) -> Members {
    let member = |&(base, sure, latency, samples)| {
        let mut member = Member::new(base, sure);
        (0..samples).for_each(|_| member.add(latency));
        member
    };
    Members { routes: (0..).zip(routes.iter().map(member)).collect(), leaving: Vec::new() }
}

#[test]
fn a_route_that_meets_no_queue_parts_from_one_that_does() {
    let queued = (0.1, true, 0.4, 60);
    let parted = |first, second| {
        let mut members = members(&[first, second]);
        members.part_ways(100.0, 0.1);
        members.leaving.pop().inspect(|leaver| assert!(leaver.route == 1 && members.routes.len() == 1))
    };
    let leaver = parted(queued, (0.1, true, 0.09, 20)).unwrap();
    assert_eq!((leaver.parted, leaver.idle), (Some(25.0), false));
    assert_close(leaver.base, 0.09);
    assert!(
        parted(queued, (0.1, true, 0.16, 20)).is_some() && parted(queued, (0.04, false, 0.04, 20)).is_some()
    );

    for (why, first, second) in [
        ("too few samples", queued, (0.1, true, 0.1, 15)),
        ("within its error of the same delay", queued, (0.1, true, 0.18, 20)),
        ("delayed by as much time", queued, (1.0, true, 1.3, 20)),
        ("delayed by as great a share", queued, (0.01, true, 0.04, 20)),
        ("its base may hold the queue", queued, (0.06, false, 0.06, 20)),
        ("the other's base is new", (0.1, false, 0.4, 60), (0.1, true, 0.1, 20)),
        ("nobody queues", (0.1, true, 0.135, 60), (0.1, true, 0.05, 20)),
    ] {
        assert!(parted(first, second).is_none(), "{why}");
    }
}

#[test]
fn old_rounds_fade() {
    let mut members = members(&[(0.1, true, 0.4, 40), (0.1, true, 0.4, 40)]);
    let rounds = (1..20).find(|_| {
        members.start_round(1.0);
        for (member, latency) in members.routes.values_mut().zip([0.4, 0.1]) {
            (0..40).for_each(|_| member.add(latency));
        }
        members.part_ways(100.0, 0.1);
        !members.leaving.is_empty()
    });
    assert_eq!(rounds, Some(2));
}

#[test]
fn only_a_new_base_is_replaced_by_what_the_route_took() {
    let routes = [(0.1, true, 0.5, 24), (0.1, false, 0.5, 24), (0.1, false, 0.5, 8)];
    for (idle, bases) in [(false, [0.2, 0.5, 0.2]), (true, [0.2; 3])] {
        let mut members = members(&routes);
        members.let_go(2.0, idle);
        assert!(members.routes.is_empty());
        assert_eq!(members.leaving.iter().map(|leaver| leaver.base).collect::<Vec<_>>(), bases);
    }
    let mut members = members(&routes);
    members.start_round(2.0);
    members
        .routes
        .values()
        .zip([0.1, 0.2125, 0.175])
        .for_each(|(member, base)| assert_close(member.base, base));
}

#[test]
fn modest_is_an_even_share_of_the_throughput_and_well_below_the_mean_demand() {
    let modest = |routes, throughput| {
        let mut members = members(&vec![(0.1, true, 0.1, 0); routes]);
        members.routes.values_mut().for_each(|member| member.demand = 400.0);
        members.modest_demand(throughput)
    };
    assert_eq!([modest(1, 100.0), modest(4, 100.0), modest(4, 1000.0)], [0.0, 25.0, 100.0]);
}
