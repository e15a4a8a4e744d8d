//! The task that the current request belongs to, from the records of all its layers.

use super::current::{Current, Record, tab, with};
use crate::http::Deadline;
use crate::limit::Class;
use crate::types::{Begun, Cohort, Priority};

/// The current request, with what all its layers know of it.
#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) class: Class,
    pub(crate) cohort: Cohort,
    pub(crate) deadline: Option<Deadline>,
    pub(crate) begun: Begun,
    is_enforcing: bool,
}

/// Work outside any request is important, and a new task each time.
pub(crate) fn current() -> Task {
    let merge = |record: &mut Record| {
        let classes = || record.chain().map(|record| record.class);
        let class = Class {
            caller: classes()
                .map(|it| it.caller)
                .find(|it| it.is_told_apart())
                .unwrap_or(record.class.caller),
            cohort: classes().find_map(|class| class.cohort),
            max_wait: classes().map(|class| class.max_wait).fold(f64::INFINITY, f64::min),
            ..record.class
        };
        let cohort =
            class.cohort.or(record.chain().last().map(|outermost| outermost.cohort)).unwrap_or(record.cohort);
        Task {
            class,
            cohort,
            deadline: record.deadline,
            begun: record.notes.begun,
            is_enforcing: record.chain().any(|record| record.is_enforcing),
        }
    };
    let new = || Task {
        class: Priority::Important.into(),
        cohort: Cohort::draw(),
        deadline: None,
        begun: Begun::default(),
        is_enforcing: true,
    };
    with(merge).unwrap_or_else(new)
}

/// A record of the current task that needs no layer.
pub(super) fn detach() -> Current {
    let Task { class, cohort, deadline, begun, is_enforcing } = self::current();
    let mut current = Current::new(class);
    if let Some(record) = &mut current.record {
        (record.cohort, record.deadline, record.is_enforcing) = (cohort, deadline, is_enforcing);
        record.notes.begun = begun;
        record.tab = tab(|tab| tab.fork()).unwrap_or_default();
    }
    current
}

/// The current request as a queue sees it. Gives nothing for what must not be held back: a probe, or a request
/// whose layers are all off or only observing.
pub(crate) fn class() -> Option<Class> {
    let Task { class, deadline, is_enforcing, .. } = self::current();
    let deadline = deadline.and_then(|deadline| deadline.seconds_left());
    (is_enforcing && class.tier != Priority::Exempt).then_some(Class { deadline, ..class })
}
