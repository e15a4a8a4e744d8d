use crate::http::Plain;
use crate::types::setting::{self, or_panic};
use foldhash::HashMap;

/// Values for path prefixes of whole segments: `/a` covers `/a/b`, and not `/ab`.
#[derive(Clone, Debug)]
pub(super) struct Paths<T> {
    /// With the length of each one's plain spelling.
    prefixes: HashMap<Box<[u8]>, (T, usize)>,
    /// The least value for each plain spelling.
    plain: HashMap<Box<[u8]>, T>,
    /// Bounds a lookup however long the client's path is.
    longest: usize,
    /// Some prefix is not spelt plainly.
    has_odd: bool,
}

impl<T> Default for Paths<T> {
    fn default() -> Self {
        Self { prefixes: HashMap::default(), plain: HashMap::default(), longest: 0, has_odd: false }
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

/// The values that a path could have.
pub(super) struct Found<T> {
    /// That of the longest prefix that covers it as it is spelt.
    pub(super) spelt: Option<T>,
    /// The least of the others that a lenient server could take it to be under.
    pub(super) lenient: Option<T>,
    /// It could be under any prefix, or none.
    pub(super) climbs: bool,
}

impl<T: Copy + Ord> Paths<T> {
    pub(super) fn insert(&mut self, Prefix(prefix): Prefix<'_>, value: T) {
        self.longest = self.longest.max(prefix.len());
        self.has_odd |= Plain::may_differ(prefix);
        let plain = Plain::of(prefix).path;
        self.prefixes.insert(prefix.as_bytes().into(), (value, plain.len()));
        let alike = |other: &[u8]| Plain::of(&String::from_utf8_lossy(other)).path == plain;
        let values = self.prefixes.iter().filter(|(other, _)| alike(other)).map(|(_, &(value, _))| value);
        self.plain.insert(plain[..].into(), values.fold(value, T::min));
    }

    /// Gives nothing if there are no prefixes.
    #[inline]
    pub(super) fn get<'a>(&self, path: impl FnOnce() -> &'a str) -> Option<Found<T>> {
        (!self.prefixes.is_empty()).then(|| self.search(path()))
    }

    fn search(&self, path: &str) -> Found<T> {
        let spelt = self.prefixes_of(path.as_bytes()).find_map(|prefix| self.prefixes.get(prefix));
        let mut found = Found { spelt: spelt.map(|&(value, _)| value), lenient: None, climbs: false };
        if self.has_odd || Plain::may_differ(path) {
            let Plain { path, climbs } = Plain::of(path);
            let is_longer = |prefix: &&[u8]| spelt.is_none_or(|&(_, length)| prefix.len() > length);
            let covering = self.prefixes_of(&path).filter(is_longer).filter_map(|it| self.plain.get(it));
            found.lenient = if climbs { self.plain.values().min() } else { covering.min() }.copied();
            found.climbs = climbs;
        }
        found
    }

    /// Longest first.
    fn prefixes_of<'a>(&self, path: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let ends = (0..=path.len().min(self.longest)).rev();
        ends.filter(|&end| path.get(end).is_none_or(|&next| next == b'/')).map(|end| &path[..end])
    }
}
