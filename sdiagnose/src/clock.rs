//! Times as a reader wants them.

use jiff::{Zoned, tz::TimeZone};
use record::{Millis, Timestamp};

fn zoned(time: Timestamp) -> Zoned {
    jiff::Timestamp::from_millisecond(time.0 as i64).unwrap_or_default().to_zoned(TimeZone::system())
}

/// `14:02` today, and `Mar 3 14:02` on another day.
pub fn clock(time: Timestamp) -> String {
    let (time, now) = (zoned(time), zoned(Timestamp::now()));
    let format = match time.date() {
        date if date == now.date() => "%H:%M",
        date if date.year() == now.year() => "%b %-d %H:%M",
        _ => "%b %-d %Y %H:%M",
    };
    time.strftime(format).to_string()
}

/// `14:30 (in 25m)`.
pub fn ahead(time: Timestamp) -> String {
    match time.since(Timestamp::now()) {
        Millis(0) => clock(time),
        left => format!("{} (in {})", clock(time), rough(left)),
    }
}

/// Without the seconds, once they are noise.
pub fn rough(time: Millis) -> Millis {
    if time.0 < 120_000 {
        Millis::seconds(time.0.div_ceil(1000).max(1))
    } else {
        Millis::minutes((time.0 + 30_000) / 60_000)
    }
}

/// RFC 3339, for JSON.
pub fn exact(time: Timestamp) -> String {
    zoned(time).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}
