//! The local time, for every front end.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// Returns the current local time. Resolving the time zone reads files, so call this only when the time is needed.
pub fn get_local_time() -> ZonedDateTime {
    // Read `/etc/localtime` directly, since `TimeZone::system` first lists the whole time zone database.
    let tzif = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
    let zone = tzif.and_then(|tzif| TimeZone::tzif("local", &tzif).ok()).unwrap_or_else(TimeZone::system);
    Timestamp::now().to_zoned_datetime(zone)
}
