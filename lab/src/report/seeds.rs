//! The seeds that a command line asks for.

use std::ops::Range;

/// The values of `--first-seed` and `--seeds`. The default is seed 1 alone.
#[derive(Clone, Copy, Debug)]
pub struct Seeds {
    /// The first seed.
    pub first: u32,
    /// How many seeds there are.
    pub count: u32,
}

impl Default for Seeds {
    fn default() -> Self {
        Self { first: 1, count: 1 }
    }
}

impl Seeds {
    /// The seeds, or what to tell someone who asked for none.
    pub fn range(self) -> Result<Range<u64>, &'static str> {
        if self.count == 0 {
            return Err("--seeds must be at least 1");
        }
        Ok(u64::from(self.first)..u64::from(self.first) + u64::from(self.count))
    }
}
