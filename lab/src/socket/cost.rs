//! A request's cost on its way to the handler, in a header.

use std::{fmt, time::Duration};

use axum::extract::FromRequestParts;
use http::{StatusCode, request::Parts};

use crate::workload::{Kind, Pace, Reply, Request, Workload};

/// The request header that carries a [`Cost`].
pub const HEADER: &str = "x-cost";

/// The work of one request, done in the order of the fields. The default is no work at all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub(crate) sleep: Duration,
    pub(crate) pool: Duration,
    pub(crate) cpu: Duration,
    pub(crate) blocking: Duration,
    pub(crate) batch: Duration,
    pub(crate) row: Duration,
    /// The chunks of a streamed answer, and when their work is done.
    pub(crate) chunks: Option<(u32, Pace)>,
}

impl Cost {
    /// What a request of this workload is to spend.
    pub fn of(workload: &Workload, request: &Request) -> Self {
        let (stream, time) = (&workload.streams[request.stream], Duration::from_secs_f64);
        let mut cost = Self::default();
        if !stream.wire.uploads_slowly {
            cost.sleep = time(request.lead);
        }
        if let Reply::Chunks(count, pace) = stream.reply {
            cost.chunks = Some((count as u32, pace));
        }
        let part = match workload.resources[stream.resource].kind {
            Kind::Wide => &mut cost.sleep,
            Kind::Pool => &mut cost.pool,
            Kind::Runtime => &mut cost.cpu,
            Kind::Shared => &mut cost.blocking,
            Kind::Batch(fixed) => {
                cost.batch = time(fixed);
                &mut cost.row
            }
            Kind::Workers => unreachable!("`check` refuses a job queue"),
        };
        *part += time(request.cost);
        cost
    }

    /// All of its parts together.
    pub fn total(self) -> Duration {
        self.parts().iter().sum()
    }

    /// The part that is a wait for something unlimited.
    pub fn wait(self) -> Duration {
        self.sleep
    }

    /// One of so many equal pieces of it.
    pub(crate) fn piece(self, pieces: u32) -> Self {
        Self::from_parts(self.parts().map(|part| part / pieces))
    }

    /// Reads what `Display` wrote.
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        let mut number = || fields.next()?.parse::<u32>().ok();
        let mut next = || number().map(|micros| Duration::from_micros(micros.into()));
        let cost = Self::from_parts([next()?, next()?, next()?, next()?, next()?, next()?]);
        let mut chunks = || Some((number()?, *Pace::ALL.get(number()? as usize)?));
        Some(Self { chunks: chunks(), ..cost })
    }

    fn parts(self) -> [Duration; 6] {
        [self.sleep, self.pool, self.cpu, self.blocking, self.batch, self.row]
    }

    fn from_parts([sleep, pool, cpu, blocking, batch, row]: [Duration; 6]) -> Self {
        Self { sleep, pool, cpu, blocking, batch, row, chunks: None }
    }
}

/// A handler takes the cost that its request names as an argument.
impl<S: Sync> FromRequestParts<S> for Cost {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let cost = parts.headers.get(HEADER).and_then(|value| Self::parse(value.to_str().ok()?));
        cost.ok_or(StatusCode::BAD_REQUEST)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [sleep, pool, cpu, blocking, batch, row] = self.parts().map(|part| part.as_micros());
        write!(f, "{sleep},{pool},{cpu},{blocking},{batch},{row}")?;
        self.chunks.map_or(Ok(()), |(count, pace)| write!(f, ",{count},{}", pace as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::{Resource, Stream, Time};

    #[test]
    fn the_header_names_what_each_kind_of_resource_spends() {
        let header = |kind, stream| {
            let workload = Workload::new([Resource::new(kind, 1)], [stream], 0.0..1.0);
            let cost = Cost::of(&workload, &Request { lead: 0.25, cost: 0.5, ..Request::default() });
            assert_eq!(Cost::parse(&cost.to_string()), Some(cost));
            cost.to_string()
        };
        let stream = || Stream::new(1.0, 0.5);
        assert_eq!(header(Kind::Wide, stream()), "750000,0,0,0,0,0");
        assert_eq!(header(Kind::Pool, stream()), "250000,500000,0,0,0,0");
        assert_eq!(header(Kind::Runtime, stream()), "250000,0,500000,0,0,0");
        assert_eq!(header(Kind::Shared, stream()), "250000,0,0,500000,0,0");
        assert_eq!(header(Kind::Batch(1.0), stream()), "250000,0,0,0,1000000,500000");
        assert_eq!(header(Kind::Pool, stream().upload(1, Time::NONE)), "0,500000,0,0,0,0");
        let paged = stream().reply(Reply::Chunks(8, Pace::Paged));
        assert_eq!(header(Kind::Pool, paged), "250000,500000,0,0,0,0,8,2");
        assert_eq!(Cost::parse("1,2"), None);
    }
}
