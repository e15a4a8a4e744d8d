//! Counts for each thread and each of many routes. A thread's counts of neighbouring routes lie together, so that
//! a thousand routes still fit in its cache.

use super::{PerThread, Sparse};
use std::sync::Arc;

/// So many neighbours share a page.
const PAGE: usize = 16;

type Page<T> = Arc<PerThread<[T; PAGE]>>;

/// Has places for the indices below 8,192.
#[derive(Debug, Default)]
pub(crate) struct Pages<T>(Sparse<Page<T>, 8>);

/// One place: a `T` for each stripe of threads.
#[derive(Debug)]
pub(crate) struct Paged<T> {
    page: Page<T>,
    place: usize,
}

impl<T: Default> Pages<T> {
    pub(crate) fn at(&self, index: usize) -> Paged<T> {
        Paged { page: self.0.get_or_init(index / PAGE, Arc::default).clone(), place: index % PAGE }
    }
}

impl<T> Paged<T> {
    #[inline]
    pub(crate) fn mine(&self) -> &T {
        &self.page.mine()[self.place % PAGE]
    }

    pub(crate) fn sum(&self, count: impl Fn(&T) -> u64) -> u64 {
        self.page.sum(|page| count(&page[self.place]))
    }
}
