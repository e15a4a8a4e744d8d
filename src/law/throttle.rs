//! The share of its calls that a client sends to a destination that refuses some. Times are in seconds.
//!
//! After each window of answers:
//!
//! `share = min(1, share * (none refused ? RECOVERY : EXCESS * accepted / answers))`
//!
//! So the destination gets `EXCESS` times what it accepts, and goes on choosing among those.

const EXCESS: f64 = 1.5;
const RECOVERY: f64 = 3.0;
/// A window is at least so many answers and this long, or else the longest.
const ANSWERS: f64 = 20.0;
const SHORTEST: f64 = 0.1;
const LONGEST: f64 = 0.3;
/// One window divides the share by at most this.
const STEEPEST: f64 = 4.0;
const LEAST_SHARE: f64 = 0.01;
/// A call is always sent if none has been for this long.
const LOOK_EVERY: f64 = 0.05;
/// A refusal is forgotten after this long.
pub(crate) const MEMORY: f64 = 1.0;

#[derive(Debug)]
pub(crate) struct Throttle {
    share: f64,
    began: f64,
    answers: f64,
    accepted: f64,
    sent_at: f64,
}

impl Throttle {
    pub(crate) fn new(now: f64) -> Self {
        Self { share: 1.0, began: now, answers: 0.0, accepted: 0.0, sent_at: now }
    }

    /// Whether to send a call that this share of all calls come before.
    pub(crate) fn sends(&mut self, now: f64, rank: f64) -> bool {
        let sends = rank < self.share || now - self.sent_at >= LOOK_EVERY;
        self.sent_at = if sends { now } else { self.sent_at };
        sends
    }

    pub(crate) fn answer(&mut self, now: f64, is_refusal: bool) {
        self.answers += 1.0;
        self.accepted += f64::from(u8::from(!is_refusal));
        if now - self.began >= if self.answers >= ANSWERS { SHORTEST } else { LONGEST } {
            // A few refusals may be chance, so every window counts one more as accepted.
            let accepted = (self.accepted + 1.0) / (self.answers + 1.0);
            let change = if accepted == 1.0 { RECOVERY } else { (EXCESS * accepted).max(STEEPEST.recip()) };
            *self = Self {
                share: (self.share * change).clamp(LEAST_SHARE, 1.0),
                sent_at: self.sent_at,
                ..Self::new(now)
            };
        }
    }
}
