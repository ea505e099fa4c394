//! Hadoop's `KeyFieldBasedPartitioner` and `KeyFieldBasedComparator`, with `sort -k` options.
//!
//! The shuffle compares keys only as bytes, so the comparator is implemented as an encoding: each
//! key maps to a *sort key* whose byte order is the order that the options specify.

use super::line_splitter::Separator;

/// The option syntax, for error messages.
pub const OPTION_SYNTAX: &str =
    "options such as -k2,2nr -k1,1: -n, -r, -nr or -k F[.C][nr][,F[.C][nr]]";

/// The key fields that a list of options selects.
#[derive(Clone, Debug)]
pub struct KeyFields {
    specs: Vec<KeySpec>,
    separator: Separator,
}

/// One `-k` option. Field and byte numbers are 1-based. In `end`, 0 means the last.
#[derive(Clone, Copy, Debug)]
struct KeySpec {
    start: Position,
    end: Position,
    flags: Flags,
}

#[derive(Clone, Copy, Debug)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Flags {
    is_numeric: bool,
    is_reversed: bool,
}

impl Flags {
    /// Adds the flags at the end of `text` to `self`, and returns the rest of `text`.
    fn strip_suffix_flags<'a>(&mut self, text: &'a str) -> &'a str {
        let (rest, letters) = text.split_at(text.trim_end_matches(['n', 'r']).len());
        self.is_numeric |= letters.contains('n');
        self.is_reversed |= letters.contains('r');
        rest
    }
}

impl KeySpec {
    fn parse(text: &str) -> Option<Self> {
        let mut flags = Flags::default();
        let mut parse_position = |text: &str, default_byte: &str| {
            let text = flags.strip_suffix_flags(text);
            let (field, byte) = text.split_once('.').unwrap_or((text, default_byte));
            Some(Position { field: field.parse().ok()?, byte: byte.parse().ok()? })
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let (start, end) = (parse_position(start, "1")?, parse_position(end, "0")?);
        (start.field > 0 && start.byte > 0).then_some(Self { start, end, flags })
    }

    /// Returns the selected bytes, or `None` if `key` ends before `start`, as with an empty last
    /// field.
    fn select_bytes<'a>(&self, key: &'a [u8], separator: &Separator) -> Option<&'a [u8]> {
        let find_field_start = |field: usize| match field {
            1 => Some(0),
            _ => separator.find_nth(key, field - 1).map(|range| range.end),
        };
        let start = find_field_start(self.start.field)?.saturating_add(self.start.byte - 1);
        let end = match self.end {
            Position { field: 0, .. } => None,
            Position { field, byte: 0 } => separator.find_nth(key, field).map(|range| range.start),
            Position { field, byte } => {
                find_field_start(field).map(|offset| offset.saturating_add(byte))
            }
        };
        (start < key.len()).then(|| &key[start..end.unwrap_or(usize::MAX).clamp(start, key.len())])
    }
}

impl KeyFields {
    /// Parses `options`. Returns `None` if they are malformed.
    pub fn parse(options: &str, separator: Separator) -> Option<Self> {
        let (mut specs, mut global_flags) = (Vec::new(), Flags::default());
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            match word.strip_prefix("-k") {
                Some("") => specs.push(KeySpec::parse(words.next()?)?),
                Some(spec) => specs.push(KeySpec::parse(spec)?),
                None if word.len() > 1 && global_flags.strip_suffix_flags(word) == "-" => {}
                None => return None,
            }
        }
        if specs.is_empty() && global_flags != Flags::default() {
            specs.extend(KeySpec::parse("1"));
        }
        for spec in specs.iter_mut().filter(|spec| spec.flags == Flags::default()) {
            spec.flags = global_flags;
        }
        Some(Self { specs, separator })
    }

    /// Returns whether the options were empty.
    pub fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    /// Returns the partitioner's hash. As in Hadoop, invalid UTF-8 in `key` is replaced first.
    pub fn hash_code(&self, key: &[u8]) -> i32 {
        let hash_step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        let text = String::from_utf8_lossy(key);
        if self.is_empty() {
            return text.encode_utf16().map(i32::from).fold(0, hash_step);
        }
        let parts =
            self.specs.iter().flat_map(|spec| spec.select_bytes(text.as_bytes(), &self.separator));
        parts.flatten().map(|&byte| i32::from(byte as i8)).fold(0, hash_step)
    }

    /// Appends the sort key of `key`. Sort keys are prefix-free, so any bytes may follow.
    pub fn append_sort_key(&self, key: &[u8], output: &mut Vec<u8>) {
        for spec in &self.specs {
            let start = output.len();
            match spec.select_bytes(key, &self.separator) {
                None => output.push(MISSING_TAG),
                Some(part) if spec.flags.is_numeric => append_number(part, output),
                Some(part) => append_text(part, output),
            }
            if spec.flags.is_reversed {
                invert_bits(&mut output[start..]);
            }
        }
    }
}

const MISSING_TAG: u8 = 0;
const NEGATIVE_TAG: u8 = 1;
const ZERO_TAG: u8 = 2;
const POSITIVE_TAG: u8 = 3;

fn append_text(text: &[u8], output: &mut Vec<u8>) {
    output.push(POSITIVE_TAG);
    // The terminator is 0, so the bytes 0 and 1 are escaped with a leading 1.
    if text.iter().fold(true, |is_unescaped, &byte| is_unescaped & (byte > 1)) {
        output.extend_from_slice(text);
    } else {
        text.iter().for_each(|&byte| output.extend(&[1, byte][usize::from(byte > 1)..]));
    }
    output.push(0);
}

/// Encodes the prefix of `text` that matches `-?[0-9]*(\.[0-9]*)?`, which may have any length.
fn append_number(text: &[u8], output: &mut Vec<u8>) {
    fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let magnitude = text.strip_prefix(b"-");
    let (integer, rest) = split_digits(magnitude.unwrap_or(text));
    let fraction = split_digits(rest.strip_prefix(b".").unwrap_or_default()).0;
    let integer = &integer[integer.iter().take_while(|&&digit| digit == b'0').count()..];
    let fraction_end =
        fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |offset| offset + 1);
    let fraction = &fraction[..fraction_end];
    if integer.is_empty() && fraction.is_empty() {
        return output.push(ZERO_TAG);
    }
    output.push(if magnitude.is_some() { NEGATIVE_TAG } else { POSITIVE_TAG });
    let start = output.len();
    output.push(integer.len().min(u8::MAX.into()) as u8);
    if integer.len() >= u8::MAX.into() {
        output.extend_from_slice(&(integer.len() as u64).to_be_bytes());
    }
    output.extend_from_slice(integer);
    output.extend_from_slice(fraction);
    output.push(0);
    if magnitude.is_some() {
        invert_bits(&mut output[start..]);
    }
}

fn invert_bits(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse_key_fields(options: &str) -> Option<KeyFields> {
        KeyFields::parse(options, Separator::default())
    }

    fn encode_sort_key(options: &str, key: &[u8]) -> Vec<u8> {
        let mut sort_key = Vec::new();
        parse_key_fields(options).unwrap().append_sort_key(key, &mut sort_key);
        sort_key
    }

    #[test]
    fn partitions_match_hadoop_vectors() {
        let cases = include_str!("../../tests/vectors/partitions.jsonl").lines();
        assert_eq!(cases.clone().count(), 300);
        for case in cases.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()) {
            let key = hex::decode(case["key"].as_str().unwrap()).unwrap();
            let hash = parse_key_fields(case["key_field_options"].as_str().unwrap())
                .unwrap()
                .hash_code(&key);
            let partition = i64::from(hash & i32::MAX) % case["reduces"].as_i64().unwrap();
            assert_eq!(case["key_field"], partition, "{case}");
        }
    }

    #[test]
    fn sort_keys_follow_option_order() {
        let (long_number, longer_number) = ("9".repeat(254), format!("1{}", "0".repeat(300)));
        let numbers = [
            "",
            "-10",
            "-9.5",
            "-9",
            "-.5",
            "x",
            ".05",
            "0.5",
            "007",
            "10",
            &long_number,
            &longer_number,
        ];
        for (options, keys) in [
            ("-n", &numbers[..]),
            ("-rn", &["10", "9", "-1", ""]),
            ("-k2,2nr -k1,1", &["b\t10", "a\t9", "b\t9", "a", "b"]),
            ("-r -k 2,2n -k1.2,1.3", &["xzz\t1", "zyz\t1", "a\t2"]),
            ("-k2", &["z", "z\t\tb", "y\ta", "x\ta\tb"]),
        ] {
            assert!(
                keys.is_sorted_by(|a, b| encode_sort_key(options, a.as_bytes())
                    < encode_sort_key(options, b.as_bytes())),
                "{options}"
            );
        }
        assert_eq!(encode_sort_key("-n", b"-0.0"), encode_sort_key("-n", b"0"));
        assert_eq!(encode_sort_key("-n", b"01.50kg"), encode_sort_key("-n", b"1.5"));
    }

    #[test]
    fn parse_rejects_malformed_options() {
        for options in ["-k", "-k0", "-k1.0", "-k1,x", "-k1,1g", "-t,", "k1", "-", "-k1,2,3"] {
            assert!(parse_key_fields(options).is_none(), "{options}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(1000))]

        #[test]
        fn two_text_fields_sort_lexicographically(
            a in prop::array::uniform2(prop::collection::vec(prop::sample::select(&[0, 1, 2, 255][..]), 1..4)),
            b in prop::array::uniform2(prop::collection::vec(prop::sample::select(&[0, 1, 2, 255][..]), 1..4)),
        ) {
            let encode_key = |key: &[Vec<u8>; 2]| encode_sort_key("-k1,1r -k2,2", &key.join(&b'\t'));
            prop_assert_eq!(encode_key(&a).cmp(&encode_key(&b)), (&b[0], &a[1]).cmp(&(&a[0], &b[1])));
        }

        #[test]
        fn decimals_sort_by_value(a in -20_000..20_000i32, b in -20_000..20_000i32) {
            let encode_cents = |cents: i32| encode_sort_key("-n", (f64::from(cents) / 100.0).to_string().as_bytes());
            prop_assert_eq!(encode_cents(a).cmp(&encode_cents(b)), a.cmp(&b));
        }
    }
}
