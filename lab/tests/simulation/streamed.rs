//! Work that is done after the response's head, and bodies that only stay open.

use crate::{bare, shed, surge};
use lab::score::Harm;
use lab::workload::{Kind, Pace, Reply, Resource, Stream, Time, Workload};

#[track_caller]
fn assert_goodput(kind: Kind, slots: usize, pace: Pace, least: f64) {
    let mut workload = surge(kind, slots, 0.02, 3.0);
    workload.streams.iter_mut().for_each(|stream| stream.reply = Reply::Chunks(5, pace));
    let (with, without) = (shed(&workload).goodput(), bare(&workload).goodput());
    assert!(with > least && without < 0.1, "{with} {without}");
}

#[test]
fn work_in_the_body_is_shed_like_any_other() {
    assert_goodput(Kind::Pool, 8, Pace::Held, 0.85);
    assert_goodput(Kind::Pool, 8, Pace::Paged, 0.85);
    assert_goodput(Kind::Shared, 4, Pace::Paged, 0.85);
    assert_goodput(Kind::Runtime, 1, Pace::Paged, 0.85);
}

#[test]
fn a_body_that_computes_and_yields_is_shed_too() {
    assert_goodput(Kind::Runtime, 1, Pace::Yielding, 0.7);
}

/// Beside ordinary requests on their route, which use half of a pool.
#[track_caller]
fn assert_harmless(bodies: Stream) {
    let workload = Workload::new([Resource::pool(8)], [Stream::new(200.0, 0.02), bodies], 0.0..15.0);
    assert_eq!(shed(&workload).harm(&bare(&workload)), Harm::default());
}

#[test]
fn idle_event_streams_cost_nothing() {
    for (heartbeat, ends) in [(f64::INFINITY, false), (1.0, false), (1.0, true)] {
        let reply = Reply::Events { lasts: Time::Between(2.0, 60.0), heartbeat, ends };
        assert_harmless(Stream::waiting(50.0, Time::NONE).reply(reply));
        assert_harmless(Stream::waiting(2000.0, Time::NONE).reply(reply).during(5.0..5.5));
    }
}

#[test]
fn slow_readers_cost_nothing() {
    for pace in [Pace::Ready, Pace::Paged] {
        assert_harmless(Stream::new(80.0, 0.02).reply(Reply::Chunks(5, pace)).read_pause(1.0).from(5.0));
    }
}
