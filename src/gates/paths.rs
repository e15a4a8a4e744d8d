use crate::setting::{self, or_panic};
use foldhash::HashMap;

/// Values for path prefixes of whole segments: `/a` covers `/a/b`, and not `/ab`.
#[derive(Clone, Debug)]
pub(super) struct Paths<T> {
    prefixes: HashMap<Box<[u8]>, T>,
    /// Bounds a lookup however long the client's path is.
    longest: usize,
}

impl<T> Default for Paths<T> {
    fn default() -> Self {
        Self { prefixes: HashMap::default(), longest: 0 }
    }
}

/// A prefix that has been checked, without its trailing slash.
pub(super) struct Prefix<'a>(&'a str);

impl<'a> Prefix<'a> {
    #[track_caller]
    pub(super) fn new(setting: &str, path: &'a str) -> Self {
        Self(or_panic(setting::path(setting, path)).trim_end_matches('/'))
    }
}

impl<T: Copy> Paths<T> {
    pub(super) fn insert(&mut self, Prefix(prefix): Prefix<'_>, value: T) {
        self.longest = self.longest.max(prefix.len());
        self.prefixes.insert(prefix.as_bytes().into(), value);
    }

    pub(super) fn values(&self) -> impl Iterator<Item = T> {
        self.prefixes.values().copied()
    }

    /// The value of the longest prefix that covers the path.
    #[inline]
    pub(super) fn get<'a>(&self, path: impl FnOnce() -> &'a str) -> Option<T> {
        if self.prefixes.is_empty() { None } else { self.search(path().as_bytes()) }
    }

    fn search(&self, path: &[u8]) -> Option<T> {
        let mut ends = (0..=path.len().min(self.longest))
            .rev()
            .filter(|&end| path.get(end).is_none_or(|&next| next == b'/'));
        ends.find_map(|end| self.prefixes.get(&path[..end])).copied()
    }
}
