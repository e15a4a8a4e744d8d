//! The alert rules, as promtool checks and tests them.

use crate::support::{monitoring, promtool};

#[test]
#[ignore = "needs promtool"]
fn the_rules_are_valid() {
    promtool("check", &monitoring("alerts.yml"));
}

#[test]
#[ignore = "needs promtool"]
fn each_fires_in_trouble_and_is_quiet_in_health() {
    promtool("test", &monitoring("alerts.test.yml"));
}
