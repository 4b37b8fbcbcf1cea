//! The wall clock, for records only. Deadlines use the monotonic clock, which skips time asleep.

use std::time::Duration;

pub use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

/// Returns the current time, to the millisecond.
#[expect(clippy::disallowed_methods, reason = "the one reader of the wall clock")]
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// Returns the seconds from `start` to `end`, or zero if the clock stepped back between them.
pub fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64().max(0.0)
}

/// Returns the time `seconds` before `moment`, or the Unix epoch if that cannot be represented.
pub fn seconds_before(moment: Timestamp, seconds: f64) -> Timestamp {
    Duration::try_from_secs_f64(seconds)
        .ok()
        .and_then(|span| moment.checked_sub(span).ok())
        .unwrap_or(Timestamp::UNIX_EPOCH)
}

/// Formats `moment` as `2030-01-02 07:30`, in this machine's time zone.
pub fn format_local(moment: Timestamp) -> String {
    moment.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Parses a past time that a person has typed: a span such as `12h` (ago), a time of day such as `18:00` (its latest
/// occurrence), `today`, `yesterday`, or a date with or without a time.
pub fn parse_past(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let today = now().to_zoned_datetime(TimeZone::system()).start_of_day().ok()?;
    match text.to_lowercase().as_str() {
        "today" => return Some(today.timestamp()),
        "yesterday" => return Some(today.yesterday().ok()?.timestamp()),
        _ => {}
    }
    if let Ok(span) = humantime::parse_duration(text.to_lowercase().trim_end_matches("ago").trim()) {
        return Some(seconds_before(now(), span.as_secs_f64()).max(Timestamp::UNIX_EPOCH));
    }
    let named = parse_upcoming(text)?.to_zoned_datetime(TimeZone::system());
    Some(if Time::strptime("%H:%M", text).is_ok() { named.yesterday().ok()? } else { named }.timestamp())
}

/// Parses a time that a person has typed: a time of day such as `07:30` (its next occurrence in this machine's time
/// zone), or a date and time.
pub fn parse_upcoming(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let now = now().to_zoned_datetime(TimeZone::system());
    if let Ok(time) = Time::strptime("%H:%M", text) {
        let today = now.with().time(time).build().ok()?;
        return Some(if today > now { today } else { today.tomorrow().ok()? }.timestamp());
    }
    text.parse()
        .ok()
        .or_else(|| Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_next_one() {
        for text in ["0:00", "7:30", "23:59"] {
            let ahead = parse_upcoming(text).unwrap().duration_since(now()).as_secs();
            assert!((0..=25 * 3600).contains(&ahead), "{text}");
        }
        assert_eq!(parse_upcoming("2030-01-02T03:04:05Z").unwrap().as_second(), 1_893_553_445);
        assert_eq!(parse_upcoming("25:00"), None);
    }

    #[test]
    fn a_past_time_is_a_span_the_last_time_of_day_or_a_date() {
        let age = |text| -parse_past(text).unwrap().duration_since(now()).as_secs();
        assert!(["12h", " 12 Hours ago", "720m"].iter().all(|text| (43_200..43_300).contains(&age(text))));
        assert!(["0:00", "18:00", "23:59", "Today"].iter().all(|text| (0..=25 * 3600).contains(&age(text))));
        assert_eq!(format_local(parse_past("2020-01-02").unwrap()), "2020-01-02 00:00");
        assert_eq!([parse_past("100000years"), parse_past("12")], [Some(Timestamp::UNIX_EPOCH), None]);
    }
}
