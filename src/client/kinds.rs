//! The kinds of call that a destination has lately refused, as a Bloom filter in two generations.

/// A generation ends at the first refusal after this many seconds.
const GENERATION: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Kinds {
    newer: u128,
    older: u128,
    began: f64,
}

fn bits(kind: u64) -> u128 {
    [kind, kind >> u32::BITS].into_iter().fold(0, |bits, part| bits | 1 << (part % u64::from(u128::BITS)))
}

impl Kinds {
    pub(super) fn add(&mut self, kind: u64, now: f64) {
        if (now - self.began).abs() >= GENERATION {
            (self.older, self.newer, self.began) = (self.newer, 0, now);
        }
        self.newer |= bits(kind);
    }

    pub(super) fn has(&self, kind: u64) -> bool {
        (self.newer | self.older) & bits(kind) == bits(kind)
    }
}
