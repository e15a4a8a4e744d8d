//! How long this thread's event loop has been away from its sockets.
//!
//! A turn is the run of tasks between two polls of tokio's I/O driver. `yield_now` leaves its waker
//! with the scheduler until the turn ends, so a waker of our own, left the same way, marks the end
//! of a turn without making any request yield. Outside a tokio worker it is woken at once, and no
//! turn ever seems long.

use crate::util::{AtomicF64, clock};
use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

/// A turn longer than this many seconds is worth managing. Tokio ends one after 61 tasks, so
/// handlers below about 50 µs never get there, and refusing those would save little.
const LONG: f64 = 0.003;
/// A mark costs the worker one more poll of the driver, so short turns are only sampled.
const MARK_EVERY: f64 = 0.001;
/// More requests than this in one turn come from a single task's loop, and not from sockets.
const MOST_REQUESTS: u32 = 64;
/// Long turns this many seconds apart belong to one spell.
const SPELL_GAP: f64 = 0.25;

/// The clock is a large part of a quick request's cost, so it is read about this many seconds apart.
const READ_EVERY: f64 = 200e-6;
/// At most this many pass between two readings, which is as late as a long turn is noticed.
const UNTIMED: u8 = 15;

/// The scheduler holds a clone until the turn ends or the runtime shuts down.
#[derive(Debug)]
struct Mark {
    began: AtomicF64,
    /// When the last long turn ended.
    long_at: AtomicF64,
    /// When the last short one did.
    short_at: AtomicF64,
}

impl Wake for Mark {
    fn wake(self: Arc<Self>) {
        let now = clock::now();
        if now - self.began.get() > LONG { &self.long_at } else { &self.short_at }.set(now);
    }
}

struct Turn {
    mark: Arc<Mark>,
    requests: Cell<u32>,
    timed_at: Cell<f64>,
    /// How many were let pass untimed at that reading, and how many more may.
    allowed: Cell<u8>,
    untimed: Cell<u8>,
}

thread_local! {
    static TURN: Turn = {
        let never = || AtomicF64::new(f64::NEG_INFINITY);
        let mark = Arc::new(Mark { began: never(), long_at: never(), short_at: never() });
        let timed_at = Cell::new(f64::NEG_INFINITY);
        Turn { mark, requests: Cell::new(0), timed_at, allowed: Cell::new(0), untimed: Cell::new(0) }
    };
}

/// Notes a request if it may pass without a look at the clock, and says whether it may.
#[inline]
pub(super) fn passes_untimed() -> bool {
    let pass = |Turn { requests, untimed, .. }: &Turn| {
        untimed.set(untimed.get().checked_sub(1)?);
        requests.set(requests.get().saturating_add(1));
        Some(())
    };
    matches!(TURN.try_with(pass), Ok(Some(())))
}

/// Has the next request read the clock. Joining a queue is quick, and would pass for a quick handler.
pub(super) fn time_the_next() {
    let _ = TURN.try_with(|turn| (turn.allowed.take(), turn.untimed.take()));
}

/// Notes a request, and says whether the current turn is already long.
#[inline]
pub(super) fn is_long(now: f64) -> bool {
    let check = |Turn { mark, requests, timed_at, allowed, untimed }: &Turn| {
        let (age, gap) = (now - mark.began.get(), now - timed_at.replace(now));
        // No gap at all is a paused clock.
        let rapid = gap > 0.0 && gap < READ_EVERY && age < LONG && now - mark.long_at.get() > SPELL_GAP;
        allowed.set(if rapid { UNTIMED.min(allowed.get() + 1) } else { allowed.get() / 4 });
        untimed.set(if rapid { allowed.get() } else { 0 });
        // A negative age is from another runtime's paused clock.
        if (0.0..MARK_EVERY).contains(&age) {
            requests.set(requests.get().saturating_add(1));
            return false;
        }
        let marked = Arc::strong_count(mark) > 1;
        if marked && age >= 0.0 && requests.replace(requests.get().saturating_add(1)) < MOST_REQUESTS {
            return age > LONG;
        }
        mark.began.set(now);
        requests.set(0);
        if !marked {
            at_turn_end(mark.clone().into());
        }
        false
    };
    TURN.try_with(check).unwrap_or(false)
}

/// Whether a long turn has ended lately.
pub(super) fn were_long(now: f64) -> bool {
    TURN.try_with(|turn| (0.0..SPELL_GAP).contains(&(now - turn.mark.long_at.get()))).unwrap_or(false)
}

/// Whether every turn has been long for a whole spell.
pub(super) fn stay_long(now: f64) -> bool {
    were_long(now) && TURN.try_with(|turn| now - turn.mark.short_at.get() > 2.0 * SPELL_GAP).unwrap_or(false)
}

/// Wakes `waker` when this thread's turn ends, or drops it if the runtime shuts down first.
pub(super) fn at_turn_end(waker: Waker) {
    let _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use tokio::task::yield_now;

    /// Computes for this many seconds, and gives the time.
    fn burn(seconds: f64) -> f64 {
        tokio::time::advance(clock::duration(seconds)).now_or_never();
        clock::now()
    }

    /// Ends the turn after a request that takes this long.
    async fn turn_of(seconds: f64) -> f64 {
        assert!(!is_long(burn(0.002)));
        let now = burn(seconds);
        yield_now().await;
        now
    }

    #[tokio::test(start_paused = true)]
    async fn a_turn_is_long_after_three_milliseconds_unless_one_task_makes_all_the_requests() {
        assert_eq!([1000.0, 0.002, 0.002].map(|seconds| is_long(burn(seconds))), [false, false, true]);
        yield_now().await;
        assert!(!is_long(burn(0.01)), "that is a new turn");
        assert_eq!((0..65).filter(|_| is_long(burn(0.004))).count(), 64);
    }

    #[tokio::test(start_paused = true)]
    async fn long_turns_are_a_spell_and_then_a_state() {
        burn(1000.0);
        assert!(!were_long(turn_of(0.001).await));
        let now = turn_of(0.2).await;
        assert!(were_long(now + 0.2) && !were_long(now + 0.3) && !stay_long(now));
        assert!(!stay_long(turn_of(0.2).await));
        let now = turn_of(0.2).await;
        assert!(stay_long(now) && !stay_long(now + 0.3));
        assert!(!stay_long(turn_of(0.001).await));
    }

    #[tokio::test(start_paused = true)]
    async fn only_brisk_requests_skip_the_clock() {
        let skipped_after = |seconds| {
            is_long(burn(seconds));
            std::iter::from_fn(|| passes_untimed().then_some(())).take(100).count()
        };
        assert_eq!([1000.0, 1e-5, 1e-5, 0.0, 1e-5].map(skipped_after), [0, 1, 2, 0, 1]);
        assert_eq!([1e-6; 20].map(skipped_after)[19], 15);
        assert_eq!([3e-4, 1e-5].map(skipped_after), [0, 4]);
        is_long(burn(1e-6));
        time_the_next();
        assert!(!passes_untimed() && skipped_after(1e-6) == 1);
        turn_of(0.01).await;
        assert_eq!([0.002, 1e-5].map(skipped_after), [0, 0], "not in a spell of long turns");
    }
}
