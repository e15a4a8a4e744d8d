use std::sync::OnceLock;

const CHUNK: usize = 64;

/// A fixed array of `CHUNKS * 64` write-once cells, read without a lock.
///
/// Memory is taken a chunk at a time, so an almost empty array is small.
#[derive(Debug)]
pub(crate) struct Sparse<T, const CHUNKS: usize>([OnceLock<Box<[OnceLock<T>; CHUNK]>>; CHUNKS]);

impl<T, const CHUNKS: usize> Default for Sparse<T, CHUNKS> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; CHUNKS])
    }
}

impl<T, const CHUNKS: usize> Sparse<T, CHUNKS> {
    pub(crate) const LEN: usize = CHUNKS * CHUNK;

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.0[index / CHUNK].get()?[index % CHUNK].get()
    }

    #[inline]
    pub(crate) fn get_or_init(&self, index: usize, init: impl FnOnce() -> T) -> &T {
        self.get(index).unwrap_or_else(|| self.init(index, init))
    }

    #[cold]
    #[inline(never)]
    fn init(&self, index: usize, init: impl FnOnce() -> T) -> &T {
        let chunk = self.0[index / CHUNK].get_or_init(|| Box::new([const { OnceLock::new() }; CHUNK]));
        chunk[index % CHUNK].get_or_init(init)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        let chunks = self.0.iter().filter_map(OnceLock::get);
        chunks.flat_map(|chunk| chunk.iter().filter_map(OnceLock::get))
    }
}
