//! The recorders of `metrics` 0.24 and 0.25, behind one trait.
//!
//! Each version of that crate has a global recorder of its own, and an exporter installs only one.
//! Nothing tells which, so everything goes to both. The other discards it.

use std::borrow::Cow;

pub(super) type Label = (&'static str, Cow<'static, str>);

/// Adds to a counter that has been looked up.
pub(super) type Add = Box<dyn Fn(u64) + Send + Sync>;

pub(super) trait Recorder {
    fn describe_counter(&self, name: &'static str, text: &'static str);
    fn describe_gauge(&self, name: &'static str, text: &'static str);
    fn count(&self, name: &'static str, labels: &[Label]);
    fn counter(&self, name: &'static str, labels: &[Label]) -> Add;
    fn set_counter(&self, name: &'static str, labels: &[Label], value: u64);
    fn set_gauge(&self, name: &'static str, labels: &[Label], value: f64);
    /// Tells the global recorder from one that this thread has set for itself.
    fn address(&self) -> usize;
}

macro_rules! recorder_of {
    ($metrics:ident) => {{
        struct Version;

        fn convert(labels: &[Label]) -> Vec<$metrics::Label> {
            labels.iter().map(|(key, value)| $metrics::Label::new(*key, value.clone())).collect()
        }

        impl Recorder for Version {
            fn describe_counter(&self, name: &'static str, text: &'static str) {
                $metrics::describe_counter!(name, $metrics::Unit::Count, text);
            }

            fn describe_gauge(&self, name: &'static str, text: &'static str) {
                $metrics::describe_gauge!(name, text);
            }

            fn count(&self, name: &'static str, labels: &[Label]) {
                $metrics::counter!(name, convert(labels)).increment(1);
            }

            fn counter(&self, name: &'static str, labels: &[Label]) -> Add {
                let counter = $metrics::counter!(name, convert(labels));
                Box::new(move |count| counter.increment(count))
            }

            fn set_counter(&self, name: &'static str, labels: &[Label], value: u64) {
                $metrics::counter!(name, convert(labels)).absolute(value);
            }

            fn set_gauge(&self, name: &'static str, labels: &[Label], value: f64) {
                $metrics::gauge!(name, convert(labels)).set(value);
            }

            fn address(&self) -> usize {
                $metrics::with_recorder(|recorder| std::ptr::from_ref(recorder).addr())
            }
        }

        &Version
    }};
}

pub(super) const VERSIONS: usize = 2;
pub(super) const RECORDERS: [&dyn Recorder; VERSIONS] = [recorder_of!(metrics_0_24), recorder_of!(metrics)];
