//! The wall clock, for records only. Deadlines use the monotonic clock, which skips time asleep.

pub use jiff::Timestamp;

#[expect(clippy::disallowed_methods, reason = "the one reader of the wall clock")]
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

/// Seconds from `start` to `end`, and zero if the clock stepped back between them.
pub fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64().max(0.0)
}
