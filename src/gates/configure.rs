//! Builds the preset from a [`Config`].

use super::layers::*;
use crate::limit::Queue;
use crate::middleware::GateLayer;
use crate::types::{Config, Priority, SettingError};
use crate::util::lock;

impl ShedLayer {
    /// Adds what a [`Config`] says to what the layer has: it changes the parts that are there, and makes those that
    /// are not. It takes nothing away.
    ///
    /// # Errors
    /// If a value is impossible, or needs a part that cannot be made from it. The error names the key.
    pub fn configure(self, config: &Config) -> Result<Self, SettingError> {
        config.check()?;
        let mut layer = self.configure_limits(config)?.configure_tiers(config).configure_deadlines(config);
        #[cfg(feature = "sysinfo")]
        {
            layer = config.settings().fold(layer, Self::add_gate_for);
        }
        if let Some(paths) = &config.probe_paths {
            let probes = paths.iter().fold(layer.probe_list().clone(), |probes, path| probes.path(path));
            layer = layer.probes(probes);
        }
        if let Some(name) = &config.fair_by_header {
            layer = layer.fair_by_header(name);
        }
        if config.trust_callers == Some(true) {
            layer = layer.trust_callers();
        }
        let switches = [
            ("trust_callers", config.trust_callers, layer.trusts_callers()),
            ("deadlines", config.deadlines, layer.gate_ref().deadline.is_some()),
        ];
        if let Some((key, ..)) =
            switches.into_iter().find(|&(_, wanted, is_on)| wanted == Some(false) && is_on)
        {
            return Err(SettingError(format!(
                "{key} is false, but another setting or the code has turned that on"
            )));
        }
        {
            let built = &mut *lock(&layer.observer().config);
            *built = config.after(std::mem::take(built));
        }
        layer.observer().apply_all(config)?;
        Ok(layer)
    }

    #[cfg(feature = "sysinfo")]
    fn add_gate_for(self, (key, setting): (&str, crate::types::Setting<'_>)) -> Self {
        match key {
            _ if crate::middleware::Gate::takes(self.gate_ref(), setting) => self,
            "cpu_threshold" => self.cpu(CpuLayer::new()),
            "memory_threshold" => self.gauge(GaugeLayer::memory()),
            _ => self,
        }
    }

    fn configure_limits(self, config: &Config) -> Result<Self, SettingError> {
        let needs = |key: &str, other: &str| Err(SettingError(format!("{key} needs {other} too")));
        let fixed = self.gate_ref().fixed.clone().map(GateLayer::from_gate);
        let mut fixed = fixed.or(config.limit.map(ConcurrencyLayer::new));
        let queue = fixed.as_ref().and_then(|fixed| fixed.gate_ref().limiter.own_queue());
        let queue =
            config.queue_length.map(|length| queue.unwrap_or(Queue::new(length)).resized(length)).or(queue);
        match (queue, config.queue_max_wait, config.reserve_for_critical) {
            (None, Some(_), _) => return needs("queue_max_wait", "queue_length"),
            (Some(_), ..) if fixed.is_none() => return needs("queue_length", "limit"),
            (.., Some(_)) if fixed.is_none() => return needs("reserve_for_critical", "limit"),
            (Some(queue), wait, _) => {
                fixed = fixed.map(|fixed| fixed.queue(wait.into_iter().fold(queue, Queue::max_wait)))
            }
            _ => {}
        }
        let fixed = fixed.map(|fixed| {
            config.reserve_for_critical.into_iter().fold(fixed, ConcurrencyLayer::reserve_for_critical)
        });
        // This comes first, so that a layer that has clones gets an adaptive limit of its own.
        let layer = self.with_gate(|gate| gate.fixed = fixed.map(GateLayer::into_part));
        let adaptive = GateLayer::from_gate(layer.gate_ref().adaptive.clone());
        let adaptive = config.unlimited_paths.iter().flatten().fold(adaptive, |it, path| it.unlimited(path));
        Ok(layer.with_gate(|gate| gate.adaptive = adaptive.into_part()))
    }

    fn configure_tiers(self, config: &Config) -> Self {
        let tiers =
            [(&config.critical_paths, Priority::Critical), (&config.optional_paths, Priority::Optional)];
        let mut paths = tiers
            .into_iter()
            .flat_map(|(paths, tier)| paths.iter().flatten().map(move |path| (path, tier)))
            .peekable();
        if paths.peek().is_none() {
            return self;
        }
        let priority = GateLayer::from_gate(self.gate_ref().priority.clone().unwrap_or_default());
        self.priority(paths.fold(priority, |it, (path, tier)| it.path(path, tier)))
    }

    fn configure_deadlines(self, config: &Config) -> Self {
        if config.deadlines != Some(true) && config.default_budget.or(config.max_budget).is_none() {
            return self;
        }
        let deadline = GateLayer::from_gate(self.gate_ref().deadline.clone().unwrap_or_default());
        let deadline = config.default_budget.into_iter().fold(deadline, DeadlineLayer::default_budget);
        self.deadline(config.max_budget.into_iter().fold(deadline, DeadlineLayer::max_budget))
    }
}
