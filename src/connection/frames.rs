//! Follows TLS records and HTTP/2 frames by their headers alone.

use std::collections::VecDeque;

/// What an HTTP/2 client sends first.
pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// With more streams open than any server allows, a connection is no longer followed.
const MOST_STREAMS: usize = 1 << 16;

/// The types of TLS record.
pub(crate) const HANDSHAKE: u8 = 22;
const ENCRYPTED: u8 = 23;
/// The types of HTTP/2 frame, and the flag that ends a stream.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;

/// Splits bytes into headers of `N` bytes, each followed by a payload.
#[derive(Debug)]
struct Splitter<const N: usize> {
    header: [u8; N],
    filled: usize,
    /// What is left of the payload.
    skip: usize,
}

impl<const N: usize> Splitter<N> {
    fn after(skip: usize) -> Self {
        Self { header: [0; N], filled: 0, skip }
    }

    /// Calls `length` with each header, which gives its payload's.
    fn feed(&mut self, mut bytes: &[u8], mut length: impl FnMut([u8; N]) -> usize) {
        while !bytes.is_empty() {
            let skipped = self.skip.min(bytes.len());
            let (taken, rest) = bytes[skipped..].split_at((N - self.filled).min(bytes.len() - skipped));
            self.header[self.filled..][..taken.len()].copy_from_slice(taken);
            (self.skip, self.filled, bytes) = (self.skip - skipped, self.filled + taken.len(), rest);
            if self.filled == N {
                (self.skip, self.filled) = (length(self.header), 0);
            }
        }
    }

    fn is_between(&self) -> bool {
        self.skip == 0 && self.filled == 0
    }
}

/// The records that a TLS client has sent.
#[derive(Debug)]
pub(super) struct Records {
    splitter: Splitter<5>,
    handshake: u8,
    encrypted: u8,
}

impl Records {
    pub(super) fn new() -> Self {
        Self { splitter: Splitter::after(0), handshake: 0, encrypted: 0 }
    }

    pub(super) fn read(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |[kind, _, _, high, low]| {
            self.handshake = self.handshake.saturating_add((kind == HANDSHAKE).into());
            self.encrypted = self.encrypted.saturating_add((kind == ENCRYPTED).into());
            u16::from_be_bytes([high, low]).into()
        });
    }

    /// In TLS 1.3 the first encrypted record, after a single hello, ends the handshake.
    pub(super) fn may_hold_request(&self) -> bool {
        self.encrypted > u8::from(self.handshake == 1)
    }

    pub(super) fn has_finished(&self) -> bool {
        self.encrypted > 0 && self.splitter.is_between()
    }
}

/// The open streams of an HTTP/2 connection without TLS.
#[derive(Debug)]
pub(super) struct Streams {
    reading: Splitter<9>,
    writing: Splitter<9>,
    /// In rising order, as clients must open them.
    open: VecDeque<u32>,
    newest: u32,
}

/// A frame's length, type, flags and stream.
fn parse([l0, l1, l2, kind, flags, id @ ..]: [u8; 9]) -> (usize, u8, u8, u32) {
    (u32::from_be_bytes([0, l0, l1, l2]) as usize, kind, flags, u32::from_be_bytes(id) & u32::MAX >> 1)
}

fn close(open: &mut VecDeque<u32>, id: u32) {
    open.binary_search(&id).ok().map(|place| open.remove(place));
}

impl Streams {
    pub(super) fn new() -> Self {
        let (reading, writing) = (Splitter::after(PREFACE.len()), Splitter::after(0));
        Self { reading, writing, open: VecDeque::new(), newest: 0 }
    }

    pub(super) fn read(&mut self, bytes: &[u8]) {
        self.reading.feed(bytes, |header| {
            let (length, kind, _, id) = parse(header);
            if kind == HEADERS && id > self.newest {
                self.newest = id;
                self.open.push_back(id);
            } else if kind == RST_STREAM {
                close(&mut self.open, id);
            }
            length
        });
    }

    pub(super) fn wrote(&mut self, bytes: &[u8]) {
        self.writing.feed(bytes, |header| {
            let (length, kind, flags, id) = parse(header);
            if kind == RST_STREAM || matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0 {
                close(&mut self.open, id);
            }
            length
        });
    }

    pub(super) fn is_idle(&self) -> bool {
        self.open.is_empty() && self.reading.is_between() && self.writing.is_between()
    }

    pub(super) fn is_unused(&self) -> bool {
        self.newest == 0
    }

    /// Says that no stream after the newest has been taken, with no error. An unused connection has nothing to lose.
    pub(super) fn goaway(&self) -> Option<[u8; 17]> {
        let [a, b, c, d] = self.newest.to_be_bytes();
        (!self.is_unused()).then_some([0, 0, 8, GOAWAY, 0, 0, 0, 0, 0, a, b, c, d, 0, 0, 0, 0])
    }

    pub(super) fn is_too_many(&self) -> bool {
        self.open.len() > MOST_STREAMS
    }
}
