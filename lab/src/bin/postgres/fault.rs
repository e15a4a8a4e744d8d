//! What happens to the database during a run.

use std::{
    io,
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use crate::{app::HOT_ITEM, cluster::Cluster};

/// Spans are seconds from the start of the run.
#[derive(Clone)]
pub enum Fault {
    None,
    /// A transaction from outside the pool holds the row of [`HOT_ITEM`].
    RowLock(Range<f64>),
    /// The database is down.
    Outage(Range<f64>),
}

impl Fault {
    /// Causes it in a run that began at `start`, and ends it. After an outage, returns when in the run
    /// the database was seen to accept connections again.
    pub fn cause(&self, cluster: &Cluster, start: Instant) -> io::Result<Option<f64>> {
        let wait_for = |time| thread::sleep(Duration::from_secs_f64(time).saturating_sub(start.elapsed()));
        match self {
            Self::None => Ok(None),
            Self::RowLock(span) => {
                wait_for(span.start);
                let seconds = span.end - span.start;
                cluster.execute(&format!(
                    "SELECT FROM items WHERE id = {HOT_ITEM} FOR UPDATE; SELECT pg_sleep({seconds})"
                ))?;
                Ok(None)
            }
            Self::Outage(span) => {
                wait_for(span.start);
                cluster.stop()?;
                wait_for(span.end);
                cluster.start()?;
                Ok(Some(start.elapsed().as_secs_f64()))
            }
        }
    }
}
