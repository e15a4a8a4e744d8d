//! What the most lenient server behind this one could take a path to mean.

use smallvec::SmallVec;

/// Longer paths take an allocation.
const USUAL_LENGTH: usize = 256;

type Text = SmallVec<[u8; USUAL_LENGTH]>;

/// A path in lower case, with all escapes undone, and without empty segments, `.` or parameters.
pub(crate) struct Plain {
    pub(crate) path: Text,
    /// It has a `..` segment, so where it leads depends on the server.
    pub(crate) climbs: bool,
}

impl Plain {
    /// Whether [`of`](Self::of) could give anything but the path itself, or that less a last slash.
    pub(crate) fn may_differ(path: &str) -> bool {
        let mut last = 0;
        path.bytes().any(|byte| {
            let begins_segment = std::mem::replace(&mut last, byte) == b'/';
            matches!(byte, b'%' | b'\\' | b';' | b'A'..=b'Z') || begins_segment && matches!(byte, b'/' | b'.')
        })
    }

    pub(crate) fn of(path: &str) -> Self {
        let mut plain = Self { path: Text::new(), climbs: false };
        for segment in decoded(path).split(|byte| b"/\\".contains(byte)) {
            let mut parts = segment.split(|byte| b";?#\0".contains(byte)).map(<[u8]>::trim_ascii);
            plain.climbs |= parts.clone().any(|part| part == b"..");
            if let Some(name) = parts.next().filter(|name| !matches!(name, [] | [b'.'])) {
                plain.path.push(b'/');
                plain.path.extend(name.iter().map(u8::to_ascii_lowercase));
            }
        }
        plain
    }
}

/// Undoes percent escapes, and those that this brings to light: `%252e` is `%2e`, and then `.`.
fn decoded(path: &str) -> Text {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let mut text = Text::new();
    for byte in path.bytes() {
        text.push(byte);
        while let [.., b'%', high, low] = text[..]
            && let (Some(high), Some(low)) = (hex(high), hex(low))
        {
            text.truncate(text.len() - 3);
            text.push((high * 16 + low) as u8);
        }
    }
    text
}
