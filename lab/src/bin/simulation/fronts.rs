//! The fronts that a command line can ask for.

use lab::simulation::Front;
use lab::workload::Workload;

#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Bare,
    Oracle,
    Plain,
}

impl Choice {
    /// The one that a long option asks for.
    pub fn of(option: &str) -> Option<Self> {
        Some(match option {
            "bare" => Self::Bare,
            "oracle" => Self::Oracle,
            "plain" => Self::Plain,
            _ => return None,
        })
    }

    pub fn front(self, _: &Workload) -> Option<Front> {
        Some(match self {
            Self::Bare => Front::Bare,
            Self::Oracle => Front::Oracle,
            Self::Plain => Front::shed(),
        })
    }
}
