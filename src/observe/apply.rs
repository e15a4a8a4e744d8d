//! Applies a [`Config`] to a layer that may be serving.

use super::switches::{OBSERVE, OFF};
use super::{Handle, Observer};
use crate::types::{Config, SettingError};
use crate::util::lock;

impl Handle {
    /// Applies all of a [`Config`], or none of it. It may be the one that the layer was built from, with changes.
    ///
    /// # Errors
    /// If a value is impossible, is for a part that the layer lacks, or is one that cannot change while serving and
    /// differs. The error names the key.
    pub fn apply(&self, config: &Config) -> Result<(), SettingError> {
        config.check()?;
        self.0.apply_all(config)
    }
}

impl Observer {
    /// It has been checked.
    pub(crate) fn apply_all(&self, config: &Config) -> Result<(), SettingError> {
        // The lock also keeps two that are applied at once from mixing.
        let (built, gate) = (lock(&self.config), self.gate());
        config.fits(&built)?;
        if let Some((key, setting)) = config.settings().find(|&(_, setting)| !gate.takes(setting)) {
            return Err(SettingError(format!("{key}: {}", self.lacks(setting).0)));
        }
        config.settings().for_each(|(_, setting)| _ = gate.apply(setting));
        config.enabled.inspect(|&enabled| self.switch(OFF, !enabled));
        config.observe_only.inspect(|&observes| self.switch(OBSERVE, observes));
        Ok(())
    }
}
