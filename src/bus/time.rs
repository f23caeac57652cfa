//! Stored timestamps and duration arguments.

use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use crate::error::{Error, Result};

/// The default claim duration, and how long an inactive agent whose process is not visible keeps its name.
pub const LEASE_DURATION: Duration = Duration::from_mins(15);

/// The minimum interval between writes by `record_heartbeat` and `extend_claims`, which are called very often.
pub(super) const BACKGROUND_WRITE_INTERVAL: Duration = Duration::from_secs(30);

/// Milliseconds since the epoch. Shown in RFC 3339, in whole seconds of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMillis(i64);

impl UnixMillis {
    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    pub(super) fn from_system_time(time: std::time::SystemTime) -> Option<Self> {
        Some(Self(Timestamp::try_from(time).ok()?.as_millisecond()))
    }

    pub fn saturating_add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis() as i64))
    }

    pub fn saturating_sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis() as i64))
    }

    /// Returns zero if `earlier` is after `self`.
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// Formats the time relative to now, such as "in 14m" or "3s ago".
    pub fn format_relative(self) -> String {
        let seconds = self.0.saturating_sub(Self::now().0) / 1000;
        let age = crate::text::format_age(seconds.abs());
        if seconds > 0 { format!("in {age}") } else { format!("{age} ago") }
    }
}

impl std::fmt::Display for UnixMillis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Timestamp::from_second(self.0 / 1000).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

impl serde::Serialize for UnixMillis {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl ToSql for UnixMillis {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for UnixMillis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

/// A duration greater than zero and at most one day, such as `500ms`, `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundedDuration(pub Duration);

impl std::fmt::Display for BoundedDuration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX))
    }
}

impl FromStr for BoundedDuration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse_result = text.trim().parse::<SignedDuration>();
        let signed_duration = parse_result.map_err(|_| {
            Error::usage(format!(
                "expected a duration of at most 24h with the unit ms, s, m or h, such as 1h30m, found `{text}`"
            ))
        })?;
        let is_in_range = |duration: &Duration| !duration.is_zero() && *duration <= Duration::from_hours(24);
        let duration = Duration::try_from(signed_duration).ok().filter(is_in_range);
        duration
            .map(Self)
            .ok_or_else(|| Error::usage(format!("expected a duration above zero and at most 24h, found `{text}`")))
    }
}
