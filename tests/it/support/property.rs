use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs a property test, with the same cases each time.
pub fn for_all<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let case = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, case).unwrap();
}
