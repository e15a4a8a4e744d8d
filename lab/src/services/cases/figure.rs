//! A number from a run, and what it has to be.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    AtLeast(f64),
    AtMost(f64),
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, ">= {least}"),
            Self::AtMost(most) => write!(f, "<= {most}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    /// What a run with both layers must reach, if anything.
    pub mark: Option<Mark>,
}

impl Figure {
    pub(super) fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, mark: None }
    }

    pub(super) fn percent(name: &str, share: f64) -> Self {
        Self::new(format!("{name}, %"), 100.0 * share)
    }

    pub(super) fn at_least(self, least: f64) -> Self {
        Self { mark: Some(Mark::AtLeast(least)), ..self }
    }

    pub(super) fn at_most(self, most: f64) -> Self {
        Self { mark: Some(Mark::AtMost(most)), ..self }
    }

    /// NaN misses any mark.
    pub fn meets_its_mark(&self) -> bool {
        self.mark.is_none_or(|mark| match mark {
            Mark::AtLeast(least) => self.value >= least,
            Mark::AtMost(most) => self.value <= most,
        })
    }
}
