//! Settings from a file or the environment.

use super::setting::{self, at_least_one, not_zero, positive_share, share};
use super::{Setting, SettingError};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

/// A value as it is written.
trait Written: Sized {
    fn read<'de, A: MapAccess<'de>>(map: &mut A) -> Result<Option<Self>, A::Error>;
}

impl Written for Duration {
    fn read<'de, A: MapAccess<'de>>(map: &mut A) -> Result<Option<Self>, A::Error> {
        // humantime panics on a sum at the very end of a `Duration`'s range, which so few digits cannot reach.
        const MOST_DIGITS: usize = 11;
        let parse = |text: String| match text.bytes().filter(u8::is_ascii_digit).count() {
            ..=MOST_DIGITS => humantime::parse_duration(&text).map_err(A::Error::custom),
            _ => Err(A::Error::custom("it has too many digits")),
        };
        map.next_value::<Option<String>>()?.map(parse).transpose()
    }
}

macro_rules! written_plainly {
    ($($type:ty),*) => {$(
        impl Written for $type {
            fn read<'de, A: MapAccess<'de>>(map: &mut A) -> Result<Option<Self>, A::Error> {
                map.next_value()
            }
        }
    )*};
}

written_plainly!(bool, usize, f64, String, Vec<String>, BTreeMap<String, f64>);

/// Declares each key once, with its type and the check of its value. serde's derive would not name the key of a value
/// that it cannot read.
macro_rules! config {
    (
        live { $($(#[$live_doc:meta])* $live:ident: $live_type:ty = $live_check:expr,)* }
        fixed { $($(#[$fixed_doc:meta])* $fixed:ident: $fixed_type:ty = $fixed_check:expr,)* }
    ) => {
        config!($($(#[$live_doc])* $live: $live_type = $live_check,)* $(
            $(#[$fixed_doc])* #[doc = ""] #[doc = "It cannot change while serving."] $fixed: $fixed_type = $fixed_check,
        )*);

        impl Config {
            /// Fails if it would change what cannot change in a layer that was built from `built`.
            pub(crate) fn fits(&self, built: &Self) -> Result<(), SettingError> {
                $(if self.$fixed.is_some() && self.$fixed != built.$fixed {
                    let key = stringify!($fixed);
                    return Err(SettingError(format!("{key} cannot change while serving, so give it to `ShedLayer::configure`")));
                })*
                Ok(())
            }

            /// With the fixed settings of an `earlier` one that it leaves as they are.
            pub(crate) fn after(&self, earlier: Self) -> Self {
                Self { $($fixed: self.$fixed.clone().or(earlier.$fixed),)* ..Self::default() }
            }
        }
    };
    ($($(#[$doc:meta])* $key:ident: $type:ty = $check:expr,)*) => {
        /// Settings for [`ShedLayer::configure`](crate::ShedLayer::configure) and [`Handle::apply`](crate::Handle::apply), which
        /// any configuration library can load. A key that is absent changes nothing.
        ///
        /// Durations are written as `200ms` or `1m 30s`, and shares as `0.9`. An unknown key or an impossible value fails
        /// to load, with an error that names the key.
        ///
        /// ```
        /// use tower_shed::{Config, ShedLayer};
        ///
        /// let config: Config = serde_json::from_str(r#"{ "max_wait": "200ms", "limit": 500 }"#)?;
        /// let layer = ShedLayer::new().configure(&config)?;
        ///
        /// // Later, while it serves:
        /// layer.handle().apply(&serde_json::from_str(r#"{ "limit": 100 }"#)?)?;
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Config {
            $($(#[$doc])* pub $key: Option<$type>,)*
        }

        const KEYS: &[&str] = &[$(stringify!($key)),*];

        impl Config {
            pub(crate) fn check(&self) -> Result<(), SettingError> {
                $(if let Some(value) = &self.$key {
                    let check: fn(&str, &$type) -> Result<(), SettingError> = $check;
                    check(stringify!($key), value)?;
                })*
                Ok(())
            }

            fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                let named = |error| A::Error::custom(format_args!("{key}: {error}"));
                match key {
                    $(stringify!($key) => self.$key = Written::read(map).map_err(named)?,)*
                    _ => return Err(A::Error::unknown_field(key, KEYS)),
                }
                Ok(())
            }
        }
    };
}

config! {
    live {
        /// The [off switch](crate::Handle::set_enabled).
        enabled: bool = any,
        /// [Counts](crate::Handle::set_observe_only) what it would refuse.
        observe_only: bool = any,
        /// [`ShedLayer::max_wait`](crate::ShedLayer::max_wait).
        max_wait: Duration = duration,
        /// The adaptive limit's [ceiling](crate::AdaptiveLayer::ceiling).
        ceiling: usize = count,
        /// A [fixed limit](crate::ConcurrencyLayer::new).
        limit: usize = count,
        /// A CPU gate, at this share of the allowance.
        cpu_threshold: f64 = |key, &value| positive_share(key, value).map(drop),
        /// A memory gate, at this share of the memory.
        memory_threshold: f64 = any_share,
        /// The thresholds of the layer's own [gauges](crate::GaugeLayer::reason), by their names.
        gauge_thresholds: BTreeMap<String, f64> =
            |key, all| all.iter().try_for_each(|(name, value)| any_share(&format!("{key}.{name}"), value)),
        /// [`PriorityLayer::degrade_above`](crate::PriorityLayer::degrade_above).
        degrade_above: f64 = any_share,
        /// [`PriorityLayer::refuse_optional_above`](crate::PriorityLayer::refuse_optional_above).
        refuse_optional_above: f64 = any_share,
    }
    fixed {
        /// The length of the fixed limit's [queue](crate::Queue).
        queue_length: usize = count,
        /// Its [longest wait](crate::Queue::max_wait).
        queue_max_wait: Duration = duration,
        /// The share of the fixed limit that is [kept for critical requests](crate::ConcurrencyLayer::reserve_for_critical).
        reserve_for_critical: f64 = any_share,
        /// [Paths](crate::PriorityLayer::path) whose requests are critical.
        critical_paths: Vec<String> = paths,
        /// Paths whose requests are optional.
        optional_paths: Vec<String> = paths,
        /// Paths that are [left to the ceiling](crate::AdaptiveLayer::unlimited).
        unlimited_paths: Vec<String> = paths,
        /// More [probes](crate::Probes::path).
        probe_paths: Vec<String> = paths,
        /// Honours the callers' [deadlines](crate::DeadlineLayer), as either budget does too.
        deadlines: bool = any,
        /// [`DeadlineLayer::default_budget`](crate::DeadlineLayer::default_budget).
        default_budget: Duration = duration,
        /// [`DeadlineLayer::max_budget`](crate::DeadlineLayer::max_budget).
        max_budget: Duration = duration,
        /// [`fair_by_header`](crate::GateLayer::fair_by_header).
        fair_by_header: String = |key, name| setting::header(key, name).map(drop),
        /// [`ShedLayer::trust_callers`](crate::ShedLayer::trust_callers).
        trust_callers: bool = any,
    }
}

fn any<T>(_: &str, _: &T) -> Result<(), SettingError> {
    Ok(())
}

fn duration(key: &str, &time: &Duration) -> Result<(), SettingError> {
    not_zero(key, time).map(drop)
}

fn count(key: &str, &count: &usize) -> Result<(), SettingError> {
    at_least_one(key, count).map(drop)
}

fn any_share(key: &str, &value: &f64) -> Result<(), SettingError> {
    share(key, value).map(drop)
}

#[expect(clippy::ptr_arg, reason = "it is the key's type")]
fn paths(key: &str, paths: &Vec<String>) -> Result<(), SettingError> {
    paths.iter().try_for_each(|path| setting::path(key, path).map(drop))
}

impl Config {
    /// Those that a part of the layer must take, each with its key.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&'static str, Setting<'_>)> {
        let memory = |value| Setting::GaugeThreshold(super::Reason::MemoryPressure.as_str(), value);
        let single = [
            ("max_wait", self.max_wait.map(Setting::MaxWait)),
            ("ceiling", self.ceiling.map(Setting::Ceiling)),
            ("limit", self.limit.map(Setting::Limit)),
            ("cpu_threshold", self.cpu_threshold.map(Setting::CpuThreshold)),
            ("memory_threshold", self.memory_threshold.map(memory)),
            ("degrade_above", self.degrade_above.map(Setting::DegradeAbove)),
            ("refuse_optional_above", self.refuse_optional_above.map(Setting::RefuseOptionalAbove)),
        ];
        let gauges = self.gauge_thresholds.iter().flatten();
        let gauges = gauges.map(|(name, &value)| ("gauge_thresholds", Setting::GaugeThreshold(name, value)));
        single.into_iter().filter_map(|(key, setting)| Some((key, setting?))).chain(gauges)
    }
}

struct Keys;

impl<'de> Visitor<'de> for Keys {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tower-shed's settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let (mut config, mut seen) = (Config::default(), BTreeSet::new());
        while let Some(key) = map.next_key::<String>()? {
            config.read(&key, &mut map)?;
            if let Some(key) = seen.replace(key) {
                return Err(A::Error::custom(format_args!("{key} is given twice")));
            }
        }
        config.check().map_err(A::Error::custom)?;
        Ok(config)
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Config", KEYS, Keys)
    }
}
