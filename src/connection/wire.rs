//! Works out from one connection's reads and writes when it may be closed. Times are in seconds.

use super::frames::{HANDSHAKE, PREFACE, Records, Streams};
use super::{Activity, Entry};
use crate::law::PATIENCE;
use crate::util::clock;
use std::sync::atomic::Ordering::Relaxed;

/// A connection is idle after so long. Until then its client is likely to be sending.
pub(super) const GRACE: f64 = 0.1;

#[derive(Debug)]
enum Protocol {
    /// Its client has sent nothing. An HTTP/2 server may have.
    Silent(Streams),
    Handshake(Records),
    Http2(Streams),
    /// It has been sent GOAWAY. Its client closes it, once it has read all that came before.
    Leaving,
    /// It is HTTP/1, or is encrypted. Input while no request is in progress must be a request that the layers see, and
    /// the end of each must be followed by a write, or else something is going on that they do not know of.
    Opaque {
        expected: usize,
        written: usize,
    },
}

impl Protocol {
    const OPAQUE: Self = Self::Opaque { expected: 0, written: 0 };
}

#[derive(Debug)]
pub(crate) struct Wire {
    protocol: Protocol,
    /// Its last write was not taken whole.
    is_blocked: bool,
}

impl Wire {
    pub(crate) fn new(activity: &Activity) -> Self {
        activity.closable_at.set(activity.opened_at + GRACE);
        Self { protocol: Protocol::Silent(Streams::new()), is_blocked: false }
    }

    pub(crate) fn read(&mut self, entry: &Entry, bytes: &[u8]) {
        entry.note_input();
        let activity = &*entry.activity;
        if let Protocol::Silent(streams) = &mut self.protocol {
            self.protocol = match bytes {
                [HANDSHAKE, ..] => Protocol::Handshake(Records::new()),
                _ if bytes.starts_with(PREFACE) => {
                    Protocol::Http2(std::mem::replace(streams, Streams::new()))
                }
                _ => Protocol::OPAQUE,
            };
        }
        let is_lost = match &mut self.protocol {
            Protocol::Handshake(records) => {
                records.read(bytes);
                records.may_hold_request()
            }
            Protocol::Http2(streams) => {
                streams.read(bytes);
                streams.is_too_many()
            }
            _ => false,
        };
        if is_lost {
            self.protocol = Protocol::OPAQUE;
        }
        if let Protocol::Opaque { expected, .. } = &mut self.protocol {
            let begun = activity.begun.load(Relaxed);
            *expected = begun.wrapping_add((begun == activity.ended.load(Relaxed)).into());
        }
        let is_unused = match &self.protocol {
            Protocol::Http2(streams) => streams.is_unused(),
            protocol => matches!(protocol, Protocol::Silent(_) | Protocol::Handshake(_)),
        };
        activity.is_unused.store(is_unused, Relaxed);
        self.publish(activity);
    }

    /// Of these buffers, the socket has taken so many bytes.
    pub(crate) fn wrote<'a>(
        &mut self,
        activity: &Activity,
        buffers: impl Iterator<Item = &'a [u8]>,
        mut taken: usize,
    ) {
        self.is_blocked = false;
        for buffer in buffers {
            let (sent, unsent) = buffer.split_at(taken.min(buffer.len()));
            (taken, self.is_blocked) = (taken - sent.len(), self.is_blocked || !unsent.is_empty());
            if let Protocol::Silent(streams) | Protocol::Http2(streams) = &mut self.protocol {
                streams.wrote(sent);
            }
        }
        if let Protocol::Opaque { written, .. } = &mut self.protocol {
            *written = activity.ended.load(Relaxed);
        }
        self.publish(activity);
    }

    /// How long after its last activity it may be closed, if it has no request in progress.
    fn grace(&self, activity: &Activity) -> Option<f64> {
        let is_idle = match &self.protocol {
            Protocol::Silent(_) => true,
            Protocol::Handshake(records) if !records.has_finished() => return Some(PATIENCE),
            Protocol::Handshake(_) => true,
            // Its client is told which streams were not taken, so a drain need not wait for a pause.
            Protocol::Http2(streams)
                if streams.is_idle() && !self.is_blocked && activity.asked.initialized() =>
            {
                return Some(0.0);
            }
            Protocol::Http2(streams) => streams.is_idle(),
            Protocol::Leaving => return Some(PATIENCE),
            &Protocol::Opaque { expected, written } => {
                let begun = activity.begun.load(Relaxed);
                let goes_on = activity.is_upgraded.load(Relaxed) || activity.may_be_uploading.load(Relaxed);
                written == begun && begun >= expected && !goes_on
            }
        };
        (is_idle && !self.is_blocked).then_some(GRACE)
    }

    /// The time of its activity matters only if it may be closed or asked to, so the clock is often spared.
    fn publish(&self, activity: &Activity) {
        let grace = self.grace(activity);
        if grace.is_some() || activity.can_be_asked.load(Relaxed) {
            activity.active_at.set(clock::now());
        }
        activity.closable_at.set(activity.active_at.get() + grace.unwrap_or(f64::INFINITY));
    }

    /// The frame with which its client is to be sent away, if it speaks HTTP/2.
    pub(crate) fn goaway(&self) -> Option<[u8; 17]> {
        if let Protocol::Http2(streams) = &self.protocol { streams.goaway() } else { None }
    }

    /// That frame has been sent, or could not be yet.
    pub(crate) fn note_goaway(&mut self, activity: &Activity, is_sent: bool) {
        if is_sent {
            self.protocol = Protocol::Leaving;
        }
        self.publish(activity);
    }

    /// Whether its input must be kept from the server, since its client will send that again elsewhere.
    pub(crate) fn is_leaving(&self) -> bool {
        matches!(self.protocol, Protocol::Leaving)
    }

    pub(crate) fn is_closable(&self, activity: &Activity, now: f64) -> bool {
        self.grace(activity).is_some_and(|grace| now >= activity.active_at.get() + grace)
    }
}
