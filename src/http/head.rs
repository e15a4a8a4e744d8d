use super::deadline_headers::number;
use http::header::CONTENT_LENGTH;
use http::{Extensions, HeaderMap, HeaderName, Method, Request, Uri, Version};

/// A request without its body.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Head<'a> {
    /// The method.
    pub method: &'a Method,
    /// The URI as this layer sees it. Under axum's `nest`, [`path`](Self::path) has the full path.
    pub uri: &'a Uri,
    /// The HTTP version.
    pub version: Version,
    /// The headers.
    pub headers: &'a HeaderMap,
    /// The extensions.
    pub extensions: &'a Extensions,
}

impl<'a> Head<'a> {
    pub(crate) fn of<B>(request: &'a Request<B>) -> Self {
        Self {
            method: request.method(),
            uri: request.uri(),
            version: request.version(),
            headers: request.headers(),
            extensions: request.extensions(),
        }
    }

    /// The path that the client asked for, including any prefix that axum's `nest` has stripped.
    #[inline(always)]
    pub fn path(&self) -> &'a str {
        #[cfg(feature = "axum")]
        if let Some(original) = self.extensions.get::<axum::extract::OriginalUri>() {
            return original.0.path();
        }
        self.uri.path()
    }

    /// The length that the request declares for its body. A chunked upload declares none.
    pub fn content_length(&self) -> Option<usize> {
        Some(number(self.items(&CONTENT_LENGTH).next()?)?.try_into().unwrap_or(usize::MAX))
    }

    /// Whether it has its connection to itself, unlike a stream of HTTP/2.
    #[inline]
    pub(crate) fn is_http1(&self) -> bool {
        self.version <= Version::HTTP_11
    }

    pub(crate) fn items(&self, name: &HeaderName) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        items(self.headers, name)
    }
}

/// Each item of a header, however it is split over lines and commas, without padding.
pub(super) fn items<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let values = headers.get_all(name).into_iter();
    values.flat_map(|value| value.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
