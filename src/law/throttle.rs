//! The share of its calls that a client sends to a destination that has refused some. Times are in seconds.
//!
//! `share = EXCESS * accepted / offered`, over about the last `SPAN`
//!
//! So the destination stays busy, and goes on choosing among the calls. Refusals only begin a spell, and do not
//! set the share: they come late and in bursts. It ends once they have stopped and what is sent is accepted.

const EXCESS: f64 = 1.4;
const SPAN: f64 = 0.4;
/// So many recent refusals may be chance, and throttle nothing. As many are added to the accepted calls.
const DOUBT: f64 = 4.0;
/// A call is always sent if none has been for this long.
const LOOK_EVERY: f64 = 0.05;
/// A spell ends after this long without a refusal, if this share of the calls that are sent is accepted.
const QUIET: f64 = 0.5;
const KEEPS_UP: f64 = 0.85;

#[derive(Debug)]
pub(crate) struct Throttle {
    /// Fading counts of calls.
    offered: f64,
    sent: f64,
    accepted: f64,
    refused: f64,
    faded_at: f64,
    /// When there were first more refusals than chance explains.
    proved_at: f64,
    sent_at: f64,
    refused_at: f64,
}

impl Throttle {
    /// Begins a spell.
    pub(crate) fn new(now: f64) -> Self {
        Self {
            offered: 0.0,
            sent: 0.0,
            accepted: 0.0,
            faded_at: now,
            proved_at: f64::INFINITY,
            refused: 0.0,
            sent_at: now,
            refused_at: now,
        }
    }

    fn fade(&mut self, now: f64) {
        let keep = ((std::mem::replace(&mut self.faded_at, now) - now) / SPAN).exp().min(1.0);
        self.refused *= keep;
        (self.offered, self.sent, self.accepted) =
            (keep * self.offered, keep * self.sent, keep * self.accepted);
    }

    pub(crate) fn is_over(&mut self, now: f64) -> bool {
        self.fade(now);
        now - self.refused_at > QUIET && self.accepted + 1.0 >= KEEPS_UP * self.sent
    }

    /// Whether to send a call that this share of all calls come before.
    pub(crate) fn sends(&mut self, now: f64, rank: f64) -> bool {
        self.fade(now);
        self.offered += 1.0;
        let sends = rank * self.offered < EXCESS * (self.accepted + DOUBT)
            || now - self.sent_at >= LOOK_EVERY
            || now - self.proved_at < LOOK_EVERY;
        if sends {
            (self.sent, self.sent_at) = (self.sent + 1.0, now);
        }
        sends
    }

    pub(crate) fn accept(&mut self, now: f64) {
        self.fade(now);
        self.accepted += 1.0;
    }

    pub(crate) fn refuse(&mut self, now: f64) {
        self.fade(now);
        (self.refused, self.refused_at) = (self.refused + 1.0, now);
        if self.refused > DOUBT {
            self.proved_at = self.proved_at.min(now);
        }
    }
}
