//! Small building blocks that know nothing of load shedding.

mod census;
pub(crate) mod clock;
mod float;
mod paged;
mod sparse;
mod striped;

pub(crate) use census::Census;
pub(crate) use float::AtomicF64;
pub(crate) use paged::{Paged, Pages};
pub(crate) use sparse::Sparse;
pub(crate) use striped::{Local, PerThread, STRIPES, Stripes};

use http_body::{Body, Frame};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks past poisoning: a panic elsewhere must not take every later request with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Those of the list that still exist. It forgets the others.
pub(crate) fn alive<W, T>(list: &Mutex<Vec<W>>, upgrade: impl Fn(&W) -> Option<T>) -> Vec<T> {
    let mut alive = Vec::new();
    lock(list).retain(|weak| upgrade(weak).map(|strong| alive.push(strong)).is_some());
    alive
}

/// A full fence just after an atomic read-modify-write. On x86 that instruction is one already.
#[inline]
fn fence_after_update() {
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        compiler_fence(SeqCst)
    } else {
        fence(SeqCst)
    }
}

/// Whether a body has ended with this frame. Its reader may never poll for the final `None`.
pub(crate) fn is_last<B: Body>(frame: &Option<Result<Frame<B::Data>, B::Error>>, body: &B) -> bool {
    !matches!(frame, Some(Ok(frame)) if frame.is_data() && !body.is_end_stream())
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
