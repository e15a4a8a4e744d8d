//! What a server makes of a caller's tier and cohort.

use crate::*;
use proptest::prelude::*;

/// The tier that a handler has behind this layer, and the cohort that its calls carry.
fn read(layer: ShedLayer, request: Request<Body>) -> (Priority, u8) {
    let (client, next) = (seeded(), Fake::healthy());
    let proxy = layer.wrap(next.behind(&client));
    assert_eq!(paused().block_on(ask(&proxy, request)).status(), 200);
    let seen = next.last();
    (seen.head.extensions.get().copied().unwrap_or(Important), seen.header(COHORT).parse().unwrap())
}

fn with_lines(name: &'static str, lines: &[impl AsRef<[u8]>]) -> Request<Body> {
    lines.iter().fold(get("/"), |request, line| request.with(name, line))
}

/// Any bytes that a header may hold, with pieces of valid values among them.
fn junk() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let bytes = prop::collection::vec(prop_oneof![0x20..0x7f_u8, 0x80..=0xff_u8, Just(b'\t')], 0..6);
    let words =
        "critical|CRITICAL|optional|exempt|[0-9]{1,3}|[0-9]{25}|[-+., ]|,|,".prop_map(String::into_bytes);
    let line = prop::collection::vec(prop_oneof![bytes, words], 0..5).prop_map(|pieces| pieces.concat());
    prop::collection::vec(line, 0..3)
}

fn items(lines: &[Vec<u8>]) -> impl Iterator<Item = &[u8]> {
    lines.iter().flat_map(|line| line.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

#[test]
fn case_padding_and_repeats_read_as_clean_input() {
    let critical: [&[&str]; 5] = [
        &["critical"],
        &["CriTical"],
        &[" \tcritical "],
        &["critical, critical"],
        &["critical", "", "CRITICAL"],
    ];
    for lines in critical {
        assert_eq!(read(trusting(), with_lines(TIER, lines)).0, Critical, "{lines:?}");
    }
    let seven: [&[&str]; 5] = [&["7"], &["007"], &[" 7\t"], &["7,7"], &["7", "x", "07"]];
    for lines in seven {
        assert_eq!(read(trusting(), with_lines(COHORT, lines)).1, 7, "{lines:?}");
    }
}

#[test]
fn of_values_that_differ_the_least_favoured_counts() {
    for lines in [["critical", "optional"], ["optional", "critical"]] {
        assert_eq!(read(trusting(), with_lines(TIER, &lines)).0, Optional);
    }
    assert_eq!(read(trusting(), with_lines(COHORT, &["3, 127", "0"])).1, 127);
}

#[test]
fn a_malformed_value_is_as_good_as_none() {
    let layer = || trusting().priority(PriorityLayer::new().path("/", Optional));
    let without = read(layer(), get("/"));
    assert_eq!(without.0, Optional);
    let values =
        ["", ",", "exempt", "critical!", "\"critical\"", "crit ical", "128", "256", "-1", "+1", "1.0"];
    for value in values.into_iter().chain(["0x1", "1 2", "18446744073709551617", "\u{661}"]) {
        assert_eq!(read(layer(), get("/").with(TIER, value).with(COHORT, value)), without, "{value}");
    }
}

#[test]
fn a_tier_that_is_sent_comes_before_the_servers_rules() {
    let layer = || trusting().priority(PriorityLayer::new().path("/", Critical));
    assert_eq!(read(layer(), get("/")).0, Critical);
    assert_eq!(read(layer(), get("/").with(TIER, "optional")).0, Optional);
}

#[tokio::test(start_paused = true)]
async fn only_a_trusted_caller_can_talk_its_way_past_a_gate() {
    for (layer, expected) in [(ShedLayer::new(), "queue_depth"), (trusting(), "200")] {
        assert_eq!(App::new(layer.gauge(closed())).ask(get("/").with(TIER, "critical")), expected);
    }
}

#[test]
fn without_trust_no_header_changes_a_tier_or_a_cohort() {
    let without = read(ShedLayer::new(), get("/"));
    for_all((junk(), junk()), |(tiers, cohorts)| {
        let request =
            cohorts.iter().fold(with_lines(TIER, &tiers), |request, line| request.with(COHORT, line));
        assert_eq!(read(ShedLayer::new(), request), without);
    });
}

#[test]
fn any_bytes_raise_a_tier_only_by_naming_it() {
    for_all(junk(), |lines| {
        let names = |name: &str| items(&lines).any(|item| item.eq_ignore_ascii_case(name.as_bytes()));
        let expected = match (names("optional"), names("critical")) {
            (true, _) => Optional,
            (false, true) => Critical,
            (false, false) => Important,
        };
        assert_eq!(read(trusting(), with_lines(TIER, &lines)).0, expected);
    });
}

#[test]
fn any_bytes_give_a_cohort_that_they_name_or_a_drawn_one() {
    let drawn = read(trusting(), get("/")).1;
    for_all(junk(), |lines| {
        let digits = items(&lines).filter(|item| item.iter().all(u8::is_ascii_digit));
        let numbers = digits.filter_map(|item| str::from_utf8(item).unwrap().parse::<u8>().ok());
        let expected = numbers.filter(|&number| number < 128).max().unwrap_or(drawn);
        assert_eq!(read(trusting(), with_lines(COHORT, &lines)).1, expected);
    });
}

#[test]
fn what_a_client_writes_a_server_reads() {
    let tiers = prop::sample::select(vec![Optional, Important, Critical]);
    for_all((tiers, 0..128_u8, 5_000..50_000_000_u64), |(tier, cohort, millis)| {
        let (layer, last) = (seeded(), Fake::healthy());
        let second = trusting().wrap(last.behind(&layer));
        // Only the headers cross.
        let wire = second.map_request(|mut request: Request<Body>| {
            request.extensions_mut().clear();
            request
        });
        let first = relay(trusting(), layer.wrap(wire));
        let request =
            get("/").tier(tier).with(COHORT, cohort.to_string()).with(TIMEOUT, format!("{millis}m"));
        let began = std::time::Instant::now();
        paused().block_on(ask(&first, request));
        let seen = last.last();
        assert_eq!(seen.head.extensions.get().copied().unwrap_or(Important), tier);
        assert_eq!(seen.header(COHORT).parse(), Ok(cohort));
        // One of the deadline's headers follows the wall clock, and each hop rounds down.
        let lost = ms(millis).checked_sub(seen.time_left().unwrap()).expect("time is never gained");
        assert!(lost <= began.elapsed() + ms(3), "{lost:?}");
    });
}
