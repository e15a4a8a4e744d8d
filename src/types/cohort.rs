/// A small number that is drawn once for each task, and that all its calls carry. Under overload the lower
/// ones are served first, so a task's calls fare alike.
///
/// A task that has *begun*, by having a call served there, comes before all that have not. Chance decides for the
/// cohorts at the margin, and it should do so only once for each task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cohort {
    is_fresh: bool,
    number: u8,
}

impl Cohort {
    pub(crate) const COUNT: u8 = 128;

    pub(crate) fn draw() -> Self {
        Self { is_fresh: true, number: fastrand::u8(..Self::COUNT) }
    }

    pub(crate) fn new(number: u64) -> Option<Self> {
        u8::try_from(number)
            .ok()
            .filter(|&number| number < Self::COUNT)
            .map(|number| Self { is_fresh: true, number })
    }

    pub(crate) fn begun_if(self, has_begun: bool) -> Self {
        Self { is_fresh: self.is_fresh && !has_begun, ..self }
    }

    pub(crate) fn has_begun(self) -> bool {
        !self.is_fresh
    }

    pub(crate) fn number(self) -> u8 {
        self.number
    }

    /// The share of all fresh tasks that come before it.
    pub(crate) fn rank(self) -> f64 {
        if self.is_fresh { f64::from(self.number) / f64::from(Self::COUNT) } else { 0.0 }
    }
}

/// A task that has had more calls served than this is a loop, and counts as fresh again.
const MOST_CALLS: u8 = 64;

/// The destinations at which a task has begun, each as a bit that another may share.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Begun {
    marks: u64,
    calls: u8,
}

impl Begun {
    pub(crate) fn add(&mut self, mark: u64) {
        (self.marks, self.calls) = (self.marks | mark, self.calls.saturating_add(1));
    }

    pub(crate) fn has(self, mark: u64) -> bool {
        self.marks & mark != 0 && self.calls <= MOST_CALLS
    }
}
