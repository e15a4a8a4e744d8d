//! Small building blocks that know nothing of load shedding.

pub(crate) mod clock;
mod float;
mod sparse;
mod striped;

pub(crate) use float::AtomicF64;
pub(crate) use sparse::Sparse;
pub(crate) use striped::{Local, PerThread, STRIPES, Stripes};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks past poisoning: a panic elsewhere must not take every later request with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Implements `Debug` as the bare type name, for types that hold closures or a user's service.
macro_rules! opaque_debug {
    ($name:ident $(<$($param:ident),+>)?) => {
        impl$(<$($param),+>)? std::fmt::Debug for $name$(<$($param),+>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;
