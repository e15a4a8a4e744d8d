/// A small number that is drawn once for each task, and that all its calls carry. Under overload the lower
/// ones are served first, so a task's calls fare alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cohort(u8);

impl Cohort {
    pub(crate) const COUNT: u8 = 128;

    pub(crate) fn draw() -> Self {
        Self(fastrand::u8(..Self::COUNT))
    }

    pub(crate) fn new(number: u64) -> Option<Self> {
        u8::try_from(number).ok().filter(|&number| number < Self::COUNT).map(Self)
    }

    pub(crate) fn number(self) -> u8 {
        self.0
    }

    /// The share of all tasks that come before it.
    pub(crate) fn rank(self) -> f64 {
        f64::from(self.0) / f64::from(Self::COUNT)
    }
}
