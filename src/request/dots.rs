//! Finds `..` segments in a path, however they are spelt.

/// Whether a server behind this one could resolve the path to another: `/checkout/../search`.
pub(crate) fn climbs(path: &str) -> bool {
    path.contains(['.', '%']) && {
        let mut segment = Some(0);
        // Counts the dots of a segment that has nothing else. Some servers end one at `\` or `;`.
        decoded(path.as_bytes()).chain([b'/']).any(|byte| match byte {
            b'/' | b'\\' | b';' => segment.replace(0) == Some(2),
            _ => {
                segment = segment.filter(|&dots| byte == b'.' && dots < 2).map(|dots| dots + 1);
                false
            }
        })
    }
}

/// The bytes of a path, with its percent escapes undone.
fn decoded(mut rest: &[u8]) -> impl Iterator<Item = u8> {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    std::iter::from_fn(move || {
        if let [b'%', high, low, after @ ..] = rest
            && let (Some(high), Some(low)) = (hex(*high), hex(*low))
        {
            rest = after;
            return Some((high * 16 + low) as u8);
        }
        rest.split_off_first().copied()
    })
}
