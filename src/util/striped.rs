//! Reference counts and counters that threads do not fight over.
//!
//! Servers clone the service for each request. With a plain `Arc`, that moves one cache line
//! between cores twice a request, which costs more than everything else a gate does.

use super::Census;
use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

/// Threads beyond this many share stripes, which is slower but just as correct.
pub(crate) const STRIPES: usize = 16;

/// How many threads have been given a stripe.
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static STRIPE: Cell<usize> = const { Cell::new(usize::MAX) });

#[inline]
fn this_thread() -> usize {
    #[cold]
    fn assign() -> usize {
        STRIPE.set(THREADS.fetch_add(1, Relaxed) % STRIPES);
        STRIPE.get()
    }
    match STRIPE.get() {
        stripe @ ..STRIPES => stripe,
        _ => assign() % STRIPES,
    }
}

#[derive(Debug, Default)]
#[repr(align(64))]
struct CacheLine<T>(T);

/// A `T` for each stripe of threads, each on its own cache line.
#[derive(Debug, Default)]
pub(crate) struct PerThread<T>([CacheLine<T>; STRIPES]);

impl<T> PerThread<T> {
    #[inline]
    pub(crate) fn mine(&self) -> &T {
        &self.0[this_thread()].0
    }

    pub(crate) fn sum(&self, count: impl Fn(&T) -> u64) -> u64 {
        // Each line may be a cache miss, and those that no thread has been given hold nothing.
        self.0.iter().take(THREADS.load(Relaxed)).map(|line| count(&line.0)).sum()
    }
}

type Stripe<T> = CacheLine<Arc<Shared<T>>>;

struct Shared<T> {
    value: T,
    /// Weak, because each stripe owns this.
    stripes: OnceLock<[Weak<Stripe<T>>; STRIPES]>,
    all: OnceLock<Weak<[Arc<Stripe<T>>; STRIPES]>>,
}

/// Shared ownership of a `T`, which hands out [`Local`] references.
pub(crate) struct Stripes<T> {
    all: Arc<[Arc<Stripe<T>>; STRIPES]>,
    /// Each stripe leads here too, but in two more steps.
    shared: Arc<Shared<T>>,
}

impl<T> Stripes<T> {
    pub(crate) fn new(value: T) -> Self {
        let shared = Arc::new(Shared { value, stripes: OnceLock::new(), all: OnceLock::new() });
        let stripes = std::array::from_fn(|_| Arc::new(CacheLine(shared.clone())));
        shared.stripes.get_or_init(|| stripes.each_ref().map(Arc::downgrade));
        let all = Arc::new(stripes);
        shared.all.get_or_init(|| Arc::downgrade(&all));
        Self { all, shared }
    }

    pub(crate) fn local(&self) -> Local<T> {
        Local(self.all[this_thread()].clone())
    }

    /// Gives these stripes back for as long as someone else keeps them.
    #[cfg(feature = "metrics")]
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<T> {
        let weak = Arc::downgrade(&self.all);
        move || weak.upgrade().map(|all| Self { shared: all[0].0.clone(), all })
    }

    /// Whether this has no clone, and there is no [`Local`] reference.
    pub(crate) fn is_unique(&self) -> bool {
        Arc::strong_count(&self.all) == 1 && self.locals() == 0
    }

    /// How many [`Local`] references exist.
    pub(crate) fn locals(&self) -> usize {
        self.all.iter().map(|stripe| Arc::strong_count(stripe) - 1).sum()
    }
}

/// A reference to a `T` that is counted on the stripe of the thread that made it.
pub(crate) struct Local<T>(Arc<Stripe<T>>);

impl<T> Local<T> {
    /// Those that it came from, unless they have all been dropped.
    pub(crate) fn stripes(&self) -> Option<Stripes<T>> {
        Some(Stripes { all: self.0.0.all.get()?.upgrade()?, shared: self.0.0.clone() })
    }
}

impl<T> Census for Stripes<T> {
    type Member = Local<T>;

    fn add(&self) -> Local<T> {
        self.local()
    }

    fn sum(&self) -> usize {
        self.locals()
    }

    fn on_stripe(local: &Local<T>) -> usize {
        Arc::strong_count(&local.0) - 1
    }
}

impl<T> Clone for Local<T> {
    /// Once the [`Stripes`] are dropped, unused stripes go with them and clones share this one.
    fn clone(&self) -> Self {
        let mine = self.0.0.stripes.get().and_then(|all| all[this_thread()].upgrade());
        Self(mine.unwrap_or_else(|| self.0.clone()))
    }
}

impl<T> Clone for Stripes<T> {
    fn clone(&self) -> Self {
        Self { all: self.all.clone(), shared: self.shared.clone() }
    }
}

impl<T> Deref for Stripes<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.shared.value
    }
}

impl<T> Deref for Local<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0.0.value
    }
}

super::opaque_debug!(Stripes<T>);
super::opaque_debug!(Local<T>);
