//! Sizes, times and log lines in Hadoop's formats, and plain-text tables.

use std::fmt::Display;

use comfy_table::{Table, presets};
use jiff::{Timestamp, ZonedDateTime};

/// Formats a size as `64.5 M`, with no decimals for a whole number of units.
pub fn format_human_size(bytes: u64) -> String {
    let (number, prefix) = scale_size(bytes, 1);
    format!("{number} {prefix}").trim_end().to_owned()
}

/// Formats a size as `64.50 MB`, with no decimals for a whole number of units.
pub fn format_byte_description(bytes: u64) -> String {
    let (number, prefix) = scale_size(bytes, 2);
    format!("{number} {prefix}B")
}

/// Formats a size as a plain number or, if `is_human_readable` is set by `-h`, with a unit prefix.
pub fn format_size(bytes: u64, is_human_readable: bool) -> String {
    if is_human_readable { format_human_size(bytes) } else { bytes.to_string() }
}

fn scale_size(bytes: u64, decimal_count: u32) -> (String, &'static str) {
    let mut scaled_size = (String::new(), "");
    for (power, prefix) in (0..).zip(["", "K", "M", "G", "T", "P", "E"]) {
        let unit = 1u64 << (10 * power);
        let number = match bytes % unit {
            0 => (bytes / unit).to_string(),
            _ => format_quotient(bytes.into(), unit.into(), decimal_count),
        };
        scaled_size = (number, prefix);
        if bytes / unit < 1024 && !scaled_size.0.starts_with("1024") {
            break;
        }
    }
    scaled_size
}

/// Formats `part / total` as `12.50%`. A `total` of 0 counts as 1.
pub fn format_percent(part: u64, total: u64, decimal_count: u32) -> String {
    format_quotient(u128::from(part) * 100, total.max(1).into(), decimal_count) + "%"
}

/// Formats `dividend / divisor` with `decimal_count` digits, rounding half up as Java does.
fn format_quotient(dividend: u128, divisor: u128, decimal_count: u32) -> String {
    let scale = 10u128.pow(decimal_count);
    let scaled_quotient = (dividend * scale + divisor / 2) / divisor;
    match decimal_count as usize {
        0 => scaled_quotient.to_string(),
        width => format!("{}.{:0width$}", scaled_quotient / scale, scaled_quotient % scale),
    }
}

/// Formats aligned columns without borders, so that `awk` can parse them.
pub fn format_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Formats a log line in Hadoop's layout, which tools such as mrjob parse.
pub fn format_log_line(level: &str, logger: &str, message: impl Display) -> String {
    format!("{} {level} {logger}: {message}", ZonedDateTime::now().strftime("%F %T,%3f"))
}

/// Formats `time` like Java's `Date.toString`.
pub fn format_java_date(time: &ZonedDateTime) -> String {
    time.strftime("%a %b %d %H:%M:%S %Z %Y").to_string()
}

/// Converts `time_ms` since the Unix epoch to a timestamp. Returns the epoch if `time_ms` is out of
/// range.
pub fn to_timestamp(time_ms: u64) -> Timestamp {
    Timestamp::from_millisecond(time_ms.cast_signed()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_match_hadoop_format() {
        let sizes =
            [1023, 1024, 123_456, (1 << 20) - 1, 128 << 20, i64::MAX as u64].map(format_human_size);
        assert_eq!(sizes, ["1023", "1 K", "120.6 K", "1.0 M", "128 M", "8.0 E"]);
        assert_eq!([0, 1536, 1 << 30].map(format_byte_description), ["0 B", "1.50 KB", "1 GB"]);
        assert_eq!(
            [format_percent(1, 8, 0), format_percent(1, 8, 2), format_percent(0, 0, 2)],
            ["13%", "12.50%", "0.00%"]
        );
    }
}
