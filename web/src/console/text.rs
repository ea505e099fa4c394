//! Formatting of sizes, counts, times and names.

use std::borrow::Borrow;

use indicatif::{HumanBytes, HumanCount};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Html, html};

/// Formats a size as `140.8 MiB`.
pub fn format_bytes(size: u64) -> String {
    let text = HumanBytes(size).to_string();
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => text,
    }
}

/// Formats a number as `1,024`.
pub fn format_count(number: impl TryInto<u64>) -> String {
    HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// Formats a number and a noun as `1 block` or `1,024 blocks`.
pub fn format_quantity(number: impl TryInto<u64>, noun: &str) -> String {
    let number = format_count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        ..100.0 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.0} s"),
    }
}

/// Formats a timestamp in the server's time zone.
pub fn format_time(timestamp_ms: u64) -> String {
    let time = Timestamp::from_millisecond(timestamp_ms.cast_signed()).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

/// Escapes control, zero-width and bidirectional formatting characters.
pub fn escape_invisible(text: &str) -> String {
    let mut escaped_text = String::with_capacity(text.len());
    for character in text.chars() {
        // The two joiners are kept, because some scripts and emoji need them.
        let is_zero_width = matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}');
        let is_bidi_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
        let is_bidi_control =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character.is_control() || is_zero_width || is_bidi_mark || is_bidi_control {
            true => escaped_text.extend(character.escape_default()),
            false => escaped_text.push(character),
        }
    }
    escaped_text
}

/// Renders user-supplied text, preserving its spaces and isolating its writing direction.
pub fn render_name(text: &str) -> Html {
    html! { bdi { (escape_invisible(text)) } }
}

/// Renders the first `limit` of `names`, and how many of `total_count` are omitted.
pub fn render_names(names: &[impl Borrow<str>], total_count: usize, limit: usize) -> Html {
    let listed_names = render_name(&names[..names.len().min(limit)].join(", "));
    html! { (listed_names) @if total_count > limit { " and " (format_count(total_count - limit)) " more" } }
}

/// Keeps the last `max_chars` characters of `text`, including a leading ellipsis if it is longer.
pub fn truncate_start(text: &str, max_chars: usize) -> String {
    let characters: Vec<char> = escape_invisible(text).chars().collect();
    match characters.len() <= max_chars {
        true => characters.into_iter().collect(),
        false => ['…'].iter().chain(&characters[characters.len() + 1 - max_chars..]).collect(),
    }
}

/// Returns a sort key that orders `dn2` before `dn10`.
pub fn to_sort_key(name: &str) -> (usize, &str) {
    (name.len(), name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_no_trailing_zeros() {
        let sizes = [0, 100, 100 << 20, 1536, 147_639_500].map(format_bytes);
        assert_eq!(sizes, ["0 B", "100 B", "100 MiB", "1.5 KiB", "140.8 MiB"]);
    }

    #[test]
    fn invisible_and_bidirectional_characters_are_escaped() {
        assert_eq!(escape_invisible("é\n\u{202e}txt.exe"), "é\\n\\u{202e}txt.exe");
        assert_eq!(escape_invisible("\u{feff}a\u{200b}"), "\\u{feff}a\\u{200b}");
        assert_eq!(truncate_start("worker-é12", 5), "…-é12");
    }
}
