//! Reads and writes the headers that tie the calls of one task together, for servers and clients alike.
//! Anything malformed reads as nothing.

use super::deadline_headers::number;
use super::{Head, head::items};
use crate::types::{Cohort, Priority};
use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) const TIER: HeaderName = HeaderName::from_static("x-shed-tier");
const COHORT: HeaderName = HeaderName::from_static("x-shed-cohort");
const BEGUN: HeaderName = HeaderName::from_static("x-shed-begun");
const TRUE: &str = "true";
const RETRY: HeaderName = HeaderName::from_static("x-shed-retry");
const QUEUED: HeaderName = HeaderName::from_static("x-shed-queued");
const NO: &str = "no";

/// Each cohort as three digits, so that writing one allocates nothing.
static DIGITS: [[u8; 3]; Cohort::COUNT as usize] = {
    let (mut all, mut number) = ([[0; 3]; Cohort::COUNT as usize], 0);
    while number < Cohort::COUNT {
        all[number as usize] = [b'0' + number / 100, b'0' + number / 10 % 10, b'0' + number % 10];
        number += 1;
    }
    all
};

/// Of several, the lowest counts.
pub(crate) fn tier(head: &Head<'_>, name: &HeaderName) -> Option<Priority> {
    let named = |item: &[u8]| {
        Priority::TIERS.into_iter().find(|tier| item.eq_ignore_ascii_case(tier.as_str().as_bytes()))
    };
    head.items(name).filter_map(named).min()
}

/// Of several, the one that is served last counts.
pub(crate) fn cohort(head: &Head<'_>) -> Option<Cohort> {
    let cohort = head.items(&COHORT).filter_map(|item| Cohort::new(number(item)?)).max()?;
    Some(cohort.begun_if(says(head.headers, &BEGUN, TRUE)))
}

/// Replaces whatever a proxy has copied from its own caller. The usual tier is not sent, so the server's
/// own rules apply to it.
pub(crate) fn write(tier: Priority, cohort: Cohort, headers: &mut HeaderMap) {
    match tier.min(Priority::Critical) {
        Priority::Important => headers.remove(TIER),
        tier => headers.insert(TIER, HeaderValue::from_static(tier.as_str())),
    };
    match cohort.has_begun() {
        true => headers.insert(BEGUN, HeaderValue::from_static(TRUE)),
        false => headers.remove(BEGUN),
    };
    let digits = str::from_utf8(&DIGITS[usize::from(cohort.number())]).unwrap_or_default();
    headers.insert(COHORT, HeaderValue::from_static(digits));
}

pub(crate) fn forbids_retry(response: &HeaderMap) -> bool {
    says(response, &RETRY, NO)
}

pub(crate) fn forbid_retry(response: &mut HeaderMap) {
    response.insert(RETRY, HeaderValue::from_static(NO));
}

pub(crate) fn was_queued(response: &HeaderMap) -> bool {
    says(response, &QUEUED, TRUE)
}

pub(crate) fn mark_queued(response: &mut HeaderMap) {
    response.insert(QUEUED, HeaderValue::from_static(TRUE));
}

fn says(headers: &HeaderMap, name: &HeaderName, word: &str) -> bool {
    items(headers, name).any(|item| item.eq_ignore_ascii_case(word.as_bytes()))
}
