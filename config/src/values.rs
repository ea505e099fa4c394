//! The syntax of Hadoop's integers, sizes and durations.

use std::time::Duration;

/// Parses a decimal integer, or a hexadecimal one with the prefix `0x`.
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    match magnitude.strip_prefix("0x").or_else(|| magnitude.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?.checked_mul(sign),
        None => text.parse().ok(),
    }
}

pub(super) fn parse_size(text: &str) -> Option<u64> {
    let suffix = text.chars().next_back()?.to_ascii_lowercase();
    match "kmgtpe".find(suffix) {
        Some(power) => {
            text[..text.len() - 1].parse::<u64>().ok()?.checked_mul(1024 << (10 * power))
        }
        None => text.parse().ok(),
    }
}

/// Parses a count with an optional unit suffix, which defaults to `default_unit`.
pub(super) fn parse_duration(text: &str, default_unit: Duration) -> Option<Duration> {
    let count = text.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let unit = match &*text[count.len()..].to_ascii_lowercase() {
        "" => default_unit,
        "ns" => Duration::from_nanos(1),
        "us" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_mins(1),
        "h" => Duration::from_hours(1),
        "d" => Duration::from_hours(24),
        _ => return None,
    };
    let nanos = unit.as_nanos().checked_mul(count.parse().ok()?)?;
    (nanos <= Duration::MAX.as_nanos()).then(|| Duration::from_nanos_u128(nanos))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_integer_accepts_sign_and_hexadecimal() {
        let parsed = ["12", "+12", "-1", "0x1F", "-0X10", "1.5", "0x", ""].map(parse_integer);
        assert_eq!(parsed, [Some(12), Some(12), Some(-1), Some(31), Some(-16), None, None, None]);
    }

    #[test]
    fn parse_size_accepts_binary_suffixes() {
        assert_eq!(parse_size("512"), Some(512));
        assert_eq!(parse_size("128m"), Some(128 << 20));
        assert_eq!(parse_size("2G"), Some(2 << 30));
        for invalid in ["", "m", "1.5g", "-1", "128mb", "99e", "1é"] {
            assert_eq!(parse_size(invalid), None, "{invalid}");
        }
    }

    #[test]
    fn parse_duration_accepts_unit_suffixes() {
        let parse = |text| parse_duration(text, Duration::from_secs(1));
        for (text, expected_ms) in
            [("3", 3000), ("500ms", 500), ("2M", 120_000), ("1d", 86_400_000)]
        {
            assert_eq!(parse(text), Some(Duration::from_millis(expected_ms)), "{text}");
        }
        for invalid in ["", "s", "1.5s", "-1", "3ss", "3 weeks", "99999999999999999999d"] {
            assert_eq!(parse(invalid), None, "{invalid}");
        }
    }
}
