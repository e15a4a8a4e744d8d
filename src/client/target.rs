//! Where a call goes, as hashes.

use crate::http::Head;
use crate::limit::Class;
use foldhash::fast::FixedState;
use http::header::HOST;
use std::hash::{BuildHasher, Hash, Hasher};

/// A segment of a path is taken for an id if it is all digits, or has this many. A version has fewer.
const ID_DIGITS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    /// The authority and the tier.
    pub(super) destination: u64,
    /// Calls that the destination is likely to treat alike: those of one caller to one route.
    pub(super) kind: u64,
}

impl Target {
    /// One bit for its destination, which another may share.
    pub(super) fn mark(self) -> u64 {
        1 << (self.destination % u64::from(u64::BITS))
    }

    /// A `service` that adds the authority by itself, as tonic's `Channel` does, is one destination.
    pub(super) fn of(head: &Head<'_>, class: &Class, service: u64) -> Self {
        let state = FixedState::default();
        let authority = head.uri.authority().map(|it| it.as_str().as_bytes());
        let mut destination = state.build_hasher();
        match authority.or_else(|| Some(head.headers.get(HOST)?.as_bytes())) {
            Some(name) => name.iter().for_each(|byte| destination.write_u8(byte.to_ascii_lowercase())),
            None => destination.write_u64(service),
        }
        class.tier.hash(&mut destination);
        let mut kind = state.build_hasher();
        (head.method, class.caller.id).hash(&mut kind);
        head.uri
            .path()
            .split('/')
            .filter(|segment| !is_id(segment.as_bytes()))
            .for_each(|segment| segment.hash(&mut kind));
        Self { destination: destination.finish(), kind: kind.finish() }
    }
}

fn is_id(segment: &[u8]) -> bool {
    let digits = segment.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits == segment.len() || digits >= ID_DIGITS
}
