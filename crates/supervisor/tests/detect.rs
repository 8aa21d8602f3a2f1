//! The built-in detector of anomalies, on seeded series.

use std::f64::consts::TAU;

use hivewright_supervisor::detect::{Detector, Reading, Standard};
use jiff::{SignedDuration, Timestamp};

const DAY: usize = 96;

/// A value every quarter of an hour.
fn time(row: usize) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(15 * row as i64)
}

fn readings(values: &[f64]) -> Vec<Reading> {
    let mut detector = Standard::default();
    values.iter().enumerate().map(|(row, value)| detector.observe(time(row), *value)).collect()
}

fn alarms(values: &[f64]) -> Vec<usize> {
    readings(values).iter().enumerate().filter(|(_, reading)| reading.anomaly).map(|(row, _)| row).collect()
}

fn noise(rows: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..rows).map(|_| 57.0 + 6.0 * rng.f64()).collect()
}

/// Busy for the middle third of each day.
fn working_days(days: usize) -> Vec<f64> {
    let load = |row: usize| if (32..64).contains(&(row % DAY)) { 100.0 } else { 0.0 };
    noise(days * DAY).iter().enumerate().map(|(row, value)| value + load(row)).collect()
}

/// The alarms after the first two days, in which the routine is learnt.
fn later_alarms(values: &[f64]) -> Vec<usize> {
    alarms(values).into_iter().filter(|row| *row >= 2 * DAY).collect()
}

#[test]
fn a_prefix_gives_the_same_readings_as_the_whole() {
    let mut values = working_days(10);
    values[700] = 1e4;
    let whole = readings(&values);
    assert!(whole[700].anomaly);
    for length in [1, 40, 700, 701] {
        assert_eq!(readings(&values[..length]), whole[..length]);
    }
}

#[test]
fn a_job_that_takes_ten_times_as_long_is_an_anomaly() {
    for usual in [vec![60.0; 40], noise(40), noise(12), vec![0.0; 40]] {
        assert_eq!(alarms(&[usual.as_slice(), &[600.0]].concat()), [usual.len()]);
    }
}

#[test]
fn a_second_more_after_identical_runs_is_not_an_anomaly() {
    let values = [&[60.0; 40][..], &[61.0, 60.0, 60.0, 59.0], &[60.0; 20]].concat();
    assert_eq!(alarms(&values), [0; 0]);
}

#[test]
fn flat_noisy_and_daily_series_raise_no_alarm() {
    assert!(readings(&[0.1; 500]).iter().all(|reading| *reading == Reading::default()));
    assert_eq!(later_alarms(&noise(1000)), [0; 0]);
    assert_eq!(later_alarms(&working_days(12)), [0; 0]);
}

#[test]
fn a_day_whose_work_never_starts_is_found_though_its_values_are_ordinary() {
    let mut values = working_days(12);
    let start = 10 * DAY + 32;
    values[start..start + 32].iter_mut().for_each(|value| *value -= 100.0);
    let first = later_alarms(&values)[0];
    assert!((start..start + 6).contains(&first), "{first}");
}

#[test]
fn an_episode_is_reported_once_unless_it_gets_much_worse() {
    let mut values = noise(1000);
    values[800..].iter_mut().for_each(|value| *value += 20.0);
    assert_eq!(later_alarms(&values), [800]);
    values[830] = 5000.0;
    assert_eq!(later_alarms(&values), [800, 830]);
}

#[test]
fn steady_growth_does_not_raise_alarm_after_alarm() {
    let mut values: Vec<f64> = (0..2000).map(|row| (f64::from(row) / 500.0).exp()).collect();
    assert!(alarms(&values).len() <= 2, "{:?}", alarms(&values));
    values[1900] *= 3.0;
    assert!(alarms(&values).contains(&1900));
}

/// The alarms in a series with a value every so many `minutes`.
fn alarms_every(minutes: i64, values: &[f64]) -> Vec<usize> {
    let mut detector = Standard::default();
    let at = |row: usize| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes * row as i64);
    (0..values.len()).filter(|row| detector.observe(at(*row), values[*row]).anomaly).collect()
}

/// Fifty days of hourly prices, which stay between 8 and 12.
fn prices(seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..1200).map(|hour| 9.0 + (TAU * f64::from(hour) / 24.0).sin() + rng.f64() + rng.f64()).collect()
}

#[test]
fn an_early_spike_does_not_hide_a_smaller_one_in_a_short_series() {
    for seed in 0..5 {
        let mut values = prices(seed);
        values[100] = 40.0;
        values[400] = 15.0;
        let found = alarms_every(60, &values);
        assert!(found.contains(&400) && found.len() <= 3, "seed {seed}: {found:?}");
    }
}

#[test]
fn events_two_days_apart_in_a_short_hourly_series_are_both_found() {
    for seed in 0..5 {
        let mut values = prices(seed);
        values[900] = 18.0;
        values[948] = 2.0;
        let found = alarms_every(60, &values);
        assert!(found.ends_with(&[900, 948]) && found.len() <= 3, "seed {seed}: {found:?}");
    }
}

/// Seven weeks of counts with a daily rhythm. Small bursts are common, and a large one comes every other day or so.
fn mentions(seed: u64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut burst = 0.0;
    let count = |row: i32| {
        burst *= 0.6;
        match rng.u32(..500) {
            0 => burst += 400.0 + 400.0 * rng.f64(),
            1..10 => burst += 20.0 * rng.f64().powf(-0.5).min(20.0),
            _ => {}
        }
        ((20.0 + 10.0 * (TAU * f64::from(row) / 288.0).sin()) * (0.5 + rng.f64()) + burst).round()
    };
    (0..15_000).map(count).collect()
}

#[test]
fn long_spiky_counts_raise_few_alarms_but_a_far_larger_burst_is_found() {
    let mut false_alarms = 0;
    for seed in 0..3 {
        let mut values = mentions(seed);
        values[14_000] = 3000.0;
        let found = alarms_every(5, &values);
        assert!(found.contains(&14_000), "seed {seed}: {found:?}");
        false_alarms += found.iter().filter(|row| **row >= 7500 && **row != 14_000).count();
    }
    assert!(false_alarms <= 24, "{false_alarms} in the second halves");
}

#[test]
fn the_unit_of_measure_does_not_matter() {
    let mut values = noise(400);
    values[300] = 90.0;
    let expected = alarms(&values);
    assert!(expected.contains(&300));
    for unit in [1e-300, -1.0, 1e300] {
        assert_eq!(alarms(&values.iter().map(|value| value * unit).collect::<Vec<_>>()), expected);
    }
}

#[test]
fn a_value_that_is_not_finite_changes_nothing() {
    let values = noise(300);
    let mut detector = Standard::default();
    for (row, expected) in readings(&values).into_iter().enumerate() {
        let missing = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][row % 3];
        assert_eq!(detector.observe(time(row), missing), Reading::default());
        assert_eq!(detector.observe(time(row), values[row]), expected);
    }
}

#[test]
fn one_wild_value_does_not_blind_the_detector() {
    let mut values = noise(2000);
    values[600] = f64::MAX;
    values[1900] = 600.0;
    let found = alarms(&values);
    assert!(found.contains(&600) && found.contains(&1900), "{found:?}");
}

#[test]
fn scores_stay_in_range_for_any_values_and_times() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut detector = Standard::default();
    for row in 0..1500 {
        let at = [Timestamp::MIN, Timestamp::MAX, time(row), time(rng.usize(..1_000_000))][rng.usize(..4)];
        let Reading { score, anomaly } = detector.observe(at, f64::from_bits(rng.u64(..)));
        assert!((0.0..=1.0).contains(&score), "{score}");
        assert_eq!(anomaly, score >= 0.5);
    }
}

#[test]
fn memory_starts_small_and_stops_growing() {
    let mut detector = Standard::default();
    let sizes: Vec<usize> = (noise(4000).into_iter().enumerate())
        .map(|(row, value)| {
            detector.observe(time(row * 4), value);
            detector.footprint()
        })
        .collect();
    assert!(sizes[0] < 4 << 10 && sizes[40] < 32 << 10, "{} and {}", sizes[0], sizes[40]);
    assert!(sizes[3999] <= 128 << 10, "{}", sizes[3999]);
    assert_eq!(sizes[3000], sizes[3999]);
}
