//! The fronts that a command line can ask for.

use lab::simulation::Front;
use lab::workload::{Kind, Workload};

#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Bare,
    Oracle,
    Plain,
    Fair,
    Fixed,
    Named,
    Timed,
}

impl Choice {
    /// The one that a long option asks for.
    pub fn of(option: &str) -> Option<Self> {
        Some(match option {
            "bare" => Self::Bare,
            "oracle" => Self::Oracle,
            "plain" => Self::Plain,
            "fair" => Self::Fair,
            "fixed" => Self::Fixed,
            "named" => Self::Named,
            "timed" => Self::Timed,
            _ => return None,
        })
    }

    /// A fixed limit has none for a workload whose bottleneck is no pool.
    pub fn front(self, workload: &Workload) -> Option<Front> {
        Some(match self {
            Self::Bare => Front::Bare,
            Self::Oracle => Front::Oracle,
            Self::Plain => Front::shed(),
            Self::Fair => Front::fair(),
            Self::Fixed if workload.resources[0].kind != Kind::Pool => return None,
            Self::Fixed => Front::fixed(workload),
            Self::Named => Front::named(workload),
            Self::Timed => Front::timed(workload),
        })
    }
}
