//! An answer, from either protocol.

use crate::score::UNNAMED;

pub(super) enum Reply {
    Served,
    Refused {
        reason: Box<str>,
        headers: String,
    },
    Other,
    /// The client had no socket to send the request on.
    Unsent,
}

impl Reply {
    pub fn new<'a>(status: u16, fields: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        match status {
            200 => Self::Served,
            503 => {
                let (mut reason, mut headers) = (UNNAMED, String::with_capacity(256));
                for (name, value) in fields {
                    let value = str::from_utf8(value).unwrap_or_default();
                    headers.extend([name, ": ", value, "\n"]);
                    if name.eq_ignore_ascii_case("x-shed-reason") {
                        reason = value;
                    }
                }
                Self::Refused { reason: reason.into(), headers }
            }
            _ => Self::Other,
        }
    }
}
