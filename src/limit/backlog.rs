//! Tells a burst from an overload by watching one lane of a queue. Times are in seconds.
//!
//! A burst or a stall makes a queue long once, and then it shrinks. Only overload keeps it growing.
//! While that is in doubt nobody is refused: the newest are served first, so they are on time
//! either way, and the rest wait for the verdict.

/// A queue whose length times its wait, in targets, is below this is ordinary chance.
const LONG: f64 = 14.0;
/// Growth that chance does not explain in a service that keeps up.
const GROWTH: usize = 24;
/// Growth must show in this many looks. One stall, however long, shows in one or two.
const RISES: u32 = 3;
/// A queue is late if it would take this many looks to serve. One that is not never stands.
const LATE: f64 = 1.6;
/// A queue that is late for this many looks, and hardly shrinks, stands without growing.
const LATE_LOOKS: u32 = 8;
/// How many more times than it refuses a standing queue must run empty to be cleared.
const DEBT: u32 = 8;
/// So is one that stays empty for as long as this many take. A few would not do, because nobody can
/// arrive while one long handler keeps the sockets unread.
const REST: f64 = 24.0;

/// One lane at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) now: f64,
    pub(super) len: usize,
    /// The lane cannot get longer.
    pub(super) full: bool,
    /// How long its oldest has waited.
    pub(super) wait: f64,
    /// A wait that is of no concern.
    pub(super) target: f64,
    /// The time between looks at its trend.
    pub(super) look: f64,
    /// Whether the limit is known to be right, so that a growing queue means overload.
    pub(super) firm: bool,
    /// This look does not count toward standing.
    pub(super) excused: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Backlog {
    #[default]
    Short,
    Long(Trend),
    Standing {
        debt: u32,
        refused_at: f64,
    },
}

/// Sizes include `lost`: those who left unserved would otherwise hide the growth.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trend {
    lost: usize,
    served: usize,
    began: f64,
    first: usize,
    size: usize,
    highest: usize,
    looked_at: f64,
    rises: u32,
    /// The last look found it neither longer than ever nor late.
    level: bool,
    /// Looks in a row that found it late, or else not.
    late_looks: u32,
    timely_looks: u32,
    peak_while_late: usize,
}

impl Backlog {
    pub(super) fn observe(&mut self, at: Reading) {
        match self {
            Self::Short
                if at.wait > at.target
                    && (at.len as f64 * at.wait >= LONG * at.target && at.len >= 4 || at.full) =>
            {
                *self = Self::Long(Trend::starting(at));
            }
            Self::Long(trend) if at.len == 0 || at.wait <= at.target && trend.lost == 0 => {
                *self = Self::Short
            }
            Self::Long(trend) => {
                let stands = trend.stands(at);
                if at.excused {
                    (trend.rises, trend.late_looks) = (0, 0);
                }
                if stands && at.firm {
                    *self = Self::Standing { debt: DEBT, refused_at: at.now };
                }
            }
            Self::Standing { refused_at, .. }
                if !at.firm || at.now - *refused_at > f64::from(RISES) * at.look =>
            {
                *self = Self::Short;
            }
            _ => {}
        }
    }

    /// A waiter was refused, or gave up after a long wait.
    pub(super) fn lose(&mut self, now: f64) {
        match self {
            Self::Short => {}
            Self::Long(trend) => trend.lost += 1,
            Self::Standing { debt, refused_at } => (*debt, *refused_at) = (DEBT.min(*debt + 1), now),
        }
    }

    /// A waiter was served.
    pub(super) fn serve(&mut self) {
        if let Self::Long(trend) = self {
            trend.served += 1;
        }
    }

    /// Nobody has waited for as long as this many take to serve.
    pub(super) fn rest(&mut self, requests: f64) {
        if requests >= REST {
            *self = Self::Short;
        }
    }

    /// The last waiter was served. A short allowed wait refuses a few even when the service keeps
    /// up, so refusals alone must not keep the queue standing.
    pub(super) fn run_empty(&mut self) {
        match self {
            Self::Standing { debt: debt @ 2.., .. } => *debt -= 1,
            _ => *self = Self::Short,
        }
    }

    pub(super) fn stands(&self) -> bool {
        matches!(self, Self::Standing { .. })
    }

    /// A queue that is level or shrinking will serve everyone, so it keeps its order.
    pub(super) fn newest_first(&self) -> bool {
        match self {
            Self::Short => false,
            Self::Long(trend) => !trend.level && trend.size > trend.first + trend.first.isqrt() / 2,
            Self::Standing { .. } => true,
        }
    }
}

impl Trend {
    fn starting(Reading { now, len, .. }: Reading) -> Self {
        Self { first: len, size: len, highest: len, began: now, looked_at: now, ..Self::default() }
    }

    fn stands(&mut self, at: Reading) -> bool {
        self.size = at.len + self.lost;
        if at.now - self.looked_at < at.look {
            return false;
        }
        self.looked_at = at.now;
        let rose = self.size > self.highest;
        self.rises += u32::from(rose);
        self.highest = self.highest.max(self.size);
        // Not the wait of the oldest, which grows even in a level queue while the newest go first.
        let late = self.size as f64 * (at.now - self.began) >= LATE * at.look * self.served as f64;
        self.level = !rose && !late;
        self.timely_looks = if late { 0 } else { self.timely_looks + 1 };
        if self.timely_looks > LATE_LOOKS {
            // The odd caller who gives up would otherwise add up to an overload.
            *self = Self::starting(at);
            return false;
        }
        if !late || self.size < self.peak_while_late * 7 / 8 {
            self.late_looks = 0;
        }
        self.peak_while_late =
            if self.late_looks == 0 { self.size } else { self.peak_while_late.max(self.size) };
        self.late_looks += 1;
        let grew = self.size >= self.first + GROWTH.max(self.first / 2);
        late && rose && grew && self.rises >= RISES || self.late_looks > LATE_LOOKS && self.size >= GROWTH
    }
}
