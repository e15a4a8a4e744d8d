//! Copies of a body that is to be sent, so that it can be sent again.

use super::{Known, ReadAhead, is_cheap_to_wrap, wrap_body};
use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Empty, Full};
use std::any::{Any, TypeId};

/// A body that has to be read in order to be copied is, up to so many bytes.
const LONGEST: u64 = 1 << 20;

/// Makes another body like the first.
pub(crate) type Copier<B> = Box<dyn Fn() -> Option<B> + Send + Sync>;

type Cloner<B> = fn(&B) -> Option<Copier<B>>;

/// What makes its copier, if it is of a type that holds all its data.
pub(super) fn cloner<B: 'static>() -> Option<Cloner<B>> {
    fn cloned<T: Clone + Send + Sync + 'static, B: 'static>(body: &B) -> Option<Copier<B>> {
        let body = (body as &dyn Any).downcast_ref::<T>()?.clone();
        Some(Box::new(move || (&mut Some(body.clone()) as &mut dyn Any).downcast_mut::<Option<B>>()?.take()))
    }
    fn of<T: Clone + Send + Sync + 'static, B: 'static>() -> Option<Cloner<B>> {
        (TypeId::of::<T>() == TypeId::of::<B>()).then_some(cloned::<T, B>)
    }
    [
        of::<Full<Bytes>, B>,
        of::<Empty<Bytes>, B>,
        of::<String, B>,
        of::<Bytes, B>,
        of::<Vec<u8>, B>,
        of::<(), B>,
    ]
    .into_iter()
    .find_map(|of| of())
}

/// Gives the request back, with a copier if all of its body is at hand.
pub(crate) fn copier<B: 'static>(request: Request<B>) -> (Request<B>, Option<Copier<B>>) {
    let copier = cloner::<B>().and_then(|cloner| cloner(request.body()));
    fn least_length<K: Known>(body: &dyn Any) -> Option<u64> {
        Some(body.downcast_ref::<K>()?.size_hint().lower())
    }
    if copier.is_some()
        || !is_cheap_to_wrap(&request)
        || for_known!(least_length(request.body())) > Some(LONGEST)
    {
        return (request, copier);
    }
    let (request, whole) = ReadAhead::read_ready(request, LONGEST);
    let copier = |whole: Bytes| -> Copier<B> {
        Box::new(move || wrap_body(Full::new(whole.clone()).map_err(Into::into).boxed_unsync()))
    };
    (request, whole.map(copier))
}
