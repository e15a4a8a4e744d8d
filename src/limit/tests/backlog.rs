use crate::limit::backlog::{Backlog, Reading};

const STEP: f64 = 0.01;
const AT_REST: Reading = Reading {
    now: 100.0,
    len: 0,
    full: false,
    wait: 0.0,
    target: 0.06,
    look: 0.145,
    firm: true,
    excused: false,
};

/// A lane that serves so many at each step. A look is fifteen steps.
struct Lane {
    backlog: Backlog,
    at: Reading,
    serves: usize,
}

impl Lane {
    /// One that has just become long.
    fn long(len: usize, serves: usize) -> Self {
        let mut lane = Self { backlog: Backlog::Short, at: Reading { len, wait: 0.5, ..AT_REST }, serves };
        lane.backlog.observe(lane.at);
        assert!(matches!(lane.backlog, Backlog::Long(_)));
        lane
    }

    fn standing() -> Self {
        let mut lane = Self::long(20, 1);
        assert_eq!(lane.run(3, 2), Some(3));
        lane
    }

    /// Grows by so many at each step, and gives the look at which it first stands.
    fn run(&mut self, looks: usize, growth: isize) -> Option<usize> {
        let step = |_: &usize| {
            (0..self.serves).for_each(|_| self.backlog.serve());
            self.at.now += STEP;
            self.at.len = self.at.len.saturating_add_signed(growth);
            self.backlog.observe(self.at);
            self.backlog.stands()
        };
        (1..=15 * looks).find(step).map(|steps| steps.div_ceil(15))
    }

    /// Changes by this many at once, and then stays level for a look.
    fn jump(&mut self, change: isize) -> bool {
        self.at.len = self.at.len.saturating_add_signed(change);
        self.run(1, 0).is_some()
    }
}

#[test]
fn a_queue_is_long_when_many_have_waited_and_short_again_once_none_has() {
    let is_long = |backlog: &mut Backlog, len, wait, full| {
        backlog.observe(Reading { len, wait, full, ..AT_REST });
        matches!(backlog, Backlog::Long(_))
    };
    for (len, wait, full) in [(1000, 0.05, true), (8, 0.1, false), (3, 5.0, false)] {
        assert!(!is_long(&mut Backlog::Short, len, wait, full), "{len} for {wait}");
    }
    for (len, wait, full) in [(9, 0.1, false), (4, 5.0, false), (1, 0.07, true)] {
        let mut backlog = Backlog::Short;
        assert!(is_long(&mut backlog, len, wait, full), "{len} for {wait}");
        let mut lossy = backlog;
        assert!(is_long(&mut backlog, 1, 0.07, false) && !is_long(&mut backlog, 1, 0.05, false));
        lossy.lose(100.0);
        assert!(is_long(&mut lossy, 1, 0.05, false), "dropping the oldest hides their wait");
        assert!(!is_long(&mut lossy, 0, 0.0, false));
    }
}

#[test]
fn a_growing_queue_serves_the_newest_at_once_and_stands_at_the_third_look() {
    let mut lane = Lane::long(100, 1);
    let mut goes_last_first = |len| {
        lane.backlog.observe(Reading { len, ..lane.at });
        lane.backlog.newest_first()
    };
    assert_eq!([100, 105, 106].map(&mut goes_last_first), [false, false, true]);
    assert_eq!(lane.run(9, 2), Some(3));
}

#[test]
fn a_stall_or_a_burst_is_worked_off_in_order() {
    let mut lane = Lane::long(400, 1);
    assert_eq!(lane.run(20, -2), None);
    assert!(!lane.backlog.newest_first());

    let mut lane = Lane::long(50, 1);
    assert!(!lane.jump(200) && !lane.jump(200));
    assert_eq!(lane.run(14, -2), None);
}

#[test]
fn growth_must_be_beyond_chance_and_still_going_on() {
    for (first, rise, stands) in [(30, 7, false), (30, 8, true), (300, 49, false), (300, 50, true)] {
        let mut lane = Lane::long(first, 1);
        assert_eq!([rise; 3].map(|rise| lane.jump(rise)), [false, false, stands], "{first} + 3 x {rise}");
    }
    let mut lane = Lane::long(30, 1);
    lane.at.firm = false;
    assert_eq!(lane.run(3, 2), None);
    lane.at.firm = true;
    assert_eq!([-1, 2].map(|change| lane.jump(change)), [false, true]);
}

#[test]
fn a_queue_that_is_served_quickly_does_not_stand_until_it_is_late() {
    // At 1,000 a second, it is late from 232.
    assert_eq!(Lane::long(20, 10).run(8, 2), Some(8));
}

#[test]
fn a_level_queue_keeps_its_order_unless_it_is_late_and_then_stands_in_time() {
    let mut prompt = Lane::long(20, 10);
    assert!(!prompt.jump(100) && prompt.backlog.newest_first());
    assert!(!prompt.jump(0) && !prompt.backlog.newest_first());
    assert_eq!(prompt.run(100, 0), None);

    let mut late = Lane::long(20, 1);
    assert!(!late.jump(100) && !late.jump(0) && late.backlog.newest_first());
    assert_eq!(late.run(100, 0), Some(7));
    assert_eq!(Lane::long(20, 0).run(100, 0), None, "so few are no overload");
}

#[test]
fn callers_who_leave_count_as_growth_but_the_odd_one_does_not_add_up() {
    let stands_at = |serves, leavers| {
        let mut lane = Lane::long(100, serves);
        (1..500).find(|_| {
            (0..leavers).for_each(|_| lane.backlog.lose(lane.at.now));
            lane.jump(0)
        })
    };
    assert_eq!([stands_at(1, 30), stands_at(10, 2)], [Some(3), None]);
}

#[test]
fn growth_that_an_experiment_caused_is_not_held_against_the_service() {
    for (excused, looks) in [(false, 1), (true, 3)] {
        let mut lane = Lane::long(20, 1);
        (lane.at.firm, lane.at.excused) = (false, excused);
        assert_eq!(lane.run(12, 2), None);
        (lane.at.firm, lane.at.excused) = (true, false);
        assert_eq!(lane.run(12, 2), Some(looks));
    }
}

#[test]
fn a_queue_stops_standing_when_it_has_no_more_need_to() {
    let stands_after = |event: &dyn Fn(&mut Lane)| {
        let mut lane = Lane::standing();
        event(&mut lane);
        lane.backlog.stands()
    };
    let later = |seconds| {
        move |lane: &mut Lane| lane.backlog.observe(Reading { now: lane.at.now + seconds, ..lane.at })
    };
    assert_eq!([0.4, 0.5].map(|seconds| stands_after(&later(seconds))), [true, false]);
    assert_eq!([23.0, 24.0].map(|idle| stands_after(&|lane| lane.backlog.rest(idle))), [true, false]);
    assert!(!stands_after(&|lane| lane.backlog.observe(Reading { firm: false, ..lane.at })));

    let empties = |times, refusals| {
        stands_after(&|lane| {
            for _ in 0..times {
                (0..refusals).for_each(|_| lane.backlog.lose(lane.at.now));
                lane.backlog.run_empty();
            }
        })
    };
    assert_eq!([empties(7, 0), empties(8, 0), empties(100, 1)], [true, false, true]);
}
