//! What became of one request.

use crate::workload::Request;

/// The reason of a refusal that gave none.
pub const UNNAMED: &str = "unnamed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// A 200, however late.
    Served,
    /// A 503, with its reason, or `unnamed` if it gave none.
    Refused(&'static str),
    /// Any other status, or a broken connection.
    Failed,
    /// Its caller gave up.
    TimedOut,
    /// The client had no socket for it.
    Unsent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub request: Request,
    /// How long after it was due the client sent it.
    pub lag: f64,
    pub ended: f64,
    pub fate: Fate,
}

impl Record {
    pub fn is_served(&self) -> bool {
        self.fate == Fate::Served
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.fate, Fate::Refused(_))
    }

    /// Counted from when it was due.
    pub fn latency(&self) -> f64 {
        self.ended - self.request.due
    }

    /// Its latency less its own time.
    pub fn delay(&self) -> f64 {
        self.latency() - self.request.lead - self.request.cost - self.request.reading
    }
}
