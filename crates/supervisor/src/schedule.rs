//! Cron schedules in a time zone, and arithmetic on times.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use hivewright_core::text::clip;
use hivewright_core::{Invalid, invalid};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Time zones differ by a multiple of this, and by less than a day.
const ZONE_STEP: i64 = 30 * 60;
/// How far from such a multiple a start may be, and still suggest the wrong zone.
const ZONE_SLACK: i64 = 120;

pub(crate) struct CronSchedule {
    times: Times,
    /// For people to read.
    pub(crate) text: String,
}

enum Times {
    Cron(Box<Cron>, TimeZone),
    /// `@every 1h30m`, as Kubernetes has it: this long after the last run.
    Every(SignedDuration),
}

impl CronSchedule {
    /// At a clock change this follows Vixie cron: a fixed time that is skipped is due when the gap ends, and one
    /// that is repeated is due once.
    pub(crate) fn new(cron: &str, zone: Option<&str>) -> Result<Self, Invalid> {
        if let Some(interval) = cron.trim().strip_prefix("@every") {
            let interval = interval.trim().parse().ok().filter(|interval| *interval >= seconds(1));
            let interval = interval.ok_or_else(|| {
                invalid!("{:?} is not an interval such as \"@every 1h30m\"", clip(cron, 80))
            })?;
            return Ok(Self { times: Times::Every(interval), text: format!("every {}", span(interval)) });
        }
        let parser =
            CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let unreadable =
            |error| invalid!("{:?} is not a cron schedule such as \"0 2 * * *\": {error}", clip(cron, 80));
        let unknown = |name| invalid!("{:?} is not a time zone such as \"Europe/Berlin\"", clip(name, 80));
        let times = Times::Cron(
            Box::new(parser.parse(&cron.replace("@midnight", "@daily")).map_err(unreadable)?),
            zone.map_or(Ok(TimeZone::UTC), |name| TimeZone::get(name).map_err(|_| unknown(name)))?,
        );
        Ok(Self { times, text: format!("\"{cron}\" in {}", zone.unwrap_or("UTC")) })
    }

    /// Whether it goes by the last run, and not by the clock.
    pub(crate) fn is_interval(&self) -> bool {
        matches!(self.times, Times::Every(_))
    }

    pub(crate) fn after(&self, at: Timestamp) -> Option<Timestamp> {
        match &self.times {
            Times::Cron(cron, zone) => {
                let from = Timestamp::from_second(at.as_second()).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&from, false).ok()?.timestamp())
            }
            Times::Every(interval) => Some(later(at, *interval)),
        }
    }

    /// The last time that was due, up to and including `at`.
    pub(crate) fn latest(&self, at: Timestamp) -> Option<Timestamp> {
        let Times::Cron(cron, zone) = &self.times else { return Some(at) };
        let from = Timestamp::from_second(at.as_second()).ok()?.to_zoned_datetime(zone.clone());
        Some(cron.find_previous_occurrence(&from, true).ok()?.timestamp())
    }

    /// When the next run is due, after one that began at `began`. One that was a little early counts for the time it was early for.
    pub(crate) fn due_after(&self, began: Timestamp, grace: SignedDuration) -> Option<Timestamp> {
        let next = self.after(began)?;
        let early = next.duration_since(began);
        let is_nearer = || self.latest(began).is_none_or(|last| early < began.duration_since(last));
        if early <= grace && is_nearer() { self.after(next) } else { Some(next) }
    }

    /// How far off a start was, if that looks like the difference between two time zones.
    pub(crate) fn zone_offset(&self, began: Timestamp) -> Option<SignedDuration> {
        let times = [self.latest(began), self.after(began)].into_iter().flatten();
        let off = times.map(|due| began.duration_since(due).as_secs().abs()).min()?;
        let steps = (off + ZONE_STEP / 2) / ZONE_STEP;
        let is_whole = (1..48).contains(&steps) && (off - steps * ZONE_STEP).abs() <= ZONE_SLACK;
        is_whole.then(|| SignedDuration::from_secs(steps * ZONE_STEP))
    }
}

pub(crate) fn seconds(count: u32) -> SignedDuration {
    SignedDuration::from_secs(count.into())
}

/// Never panics, whatever time a source gave.
pub(crate) fn later(at: Timestamp, by: SignedDuration) -> Timestamp {
    at.checked_add(by).unwrap_or(if by.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

pub(crate) fn moment(at: Timestamp) -> String {
    at.strftime("%F %T UTC").to_string()
}

/// A length of time as people say it, such as `1h 30m`.
pub fn span(duration: SignedDuration) -> String {
    let two = |large: i64, unit: &str, small: i64, lesser: &str| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{lesser}"),
    };
    match duration.as_secs().max(0) {
        all @ ..60 => format!("{all}s"),
        all @ ..3600 => two(all / 60, "m", all % 60, "s"),
        all @ ..86_400 => two(all / 3600, "h", all % 3600 / 60, "m"),
        all => two(all / 86_400, "d", all % 86_400 / 3600, "h"),
    }
}
