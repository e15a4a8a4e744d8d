use super::served;
use crate::limit::adaptive::quiet::Quiet;
use crate::limit::adaptive::watch::Alarm;

#[test]
fn a_pile_over_all_quiet_routes_makes_any_slow_one_believed_until_a_limit_clears_them() {
    let quiet = Quiet::default();
    let is_believed = |now, slow| {
        let mut alarm = Alarm { slow, ripe: true, ..Alarm::default() };
        quiet.second(now, &mut alarm);
        alarm.strong
    };
    for now in (0..100).map(|step| 0.1 * f64::from(step)) {
        assert_eq!(quiet.arrive(now), 0);
        quiet.end(now + 0.05, served(0.05));
    }
    assert!(!is_believed(10.0, true));
    for depth in 0..200 {
        assert_eq!(quiet.arrive(10.0 + 0.01 * f64::from(depth)), depth);
    }
    assert_eq!(
        [(12.0, true), (12.0, false), (13.0, true)].map(|(now, slow)| is_believed(now, slow)),
        [true, false, false]
    );
    quiet.stand_down(12.0);
    assert!(!is_believed(12.0, true));
}
