//! Parses quantities with units: `128MiB`, `10Gbit`, `3s`, `5%`.
//!
//! A unit is required wherever a bare number is ambiguous. Ambiguous units are rejected too: `10Gb`
//! is used for both bits and bytes.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer};

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Bytes(pub u64);

/// A positive rate, in bytes per second.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize)]
pub struct Rate(pub f64);

/// A virtual time or duration.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, serde::Serialize)]
pub struct Seconds(pub f64);

/// A fraction from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, serde::Serialize)]
pub struct Fraction(pub f64);

trait Quantity: Sized {
    const EXPECTED: &'static str;

    fn from_parts(number: f64, unit: &str) -> Option<Self>;
}

impl Quantity for Bytes {
    const EXPECTED: &'static str = "a size such as \"128MiB\" or \"1.5TB\"";

    fn from_parts(number: f64, unit: &str) -> Option<Self> {
        let bytes = number * if unit.is_empty() { 1.0 } else { parse_byte_unit(unit)? };
        (bytes < u64::MAX as f64).then_some(Self(bytes.round() as u64))
    }
}

impl Quantity for Rate {
    const EXPECTED: &'static str = "a positive rate such as \"10Gbit\" or \"200MB/s\"";

    fn from_parts(number: f64, unit: &str) -> Option<Self> {
        let lower = unit.to_ascii_lowercase();
        let bit_prefix =
            ["bit/s", "bit", "bps"].iter().find_map(|suffix| lower.strip_suffix(suffix));
        let scale = match bit_prefix {
            Some(prefix) if !unit.ends_with("Bps") => parse_prefix(prefix)? / 8.0,
            _ if unit.ends_with("b/s") => return None,
            _ => parse_byte_unit(lower.strip_suffix("/s").or(lower.strip_suffix("ps"))?)?,
        };
        (1.0..=1e18).contains(&(number * scale)).then_some(Self(number * scale))
    }
}

impl Quantity for Seconds {
    const EXPECTED: &'static str = "a time such as \"300ms\", \"3s\", \"10min\" or \"2h\"";

    fn from_parts(number: f64, unit: &str) -> Option<Self> {
        let seconds_per_unit = match unit.to_ascii_lowercase().as_str() {
            "" if number == 0.0 => 0.0,
            "ms" => number / 1e3,
            "s" | "sec" => number,
            "m" | "min" => number * 60.0,
            "h" => number * 3600.0,
            "d" => number * 86_400.0,
            _ => return None,
        };
        (seconds_per_unit <= Self::MAX.0).then_some(Self(seconds_per_unit))
    }
}

impl Seconds {
    /// The maximum time: about 30 years, at which an `f64` still resolves microseconds.
    pub const MAX: Self = Self(1e9);
}

impl Quantity for Fraction {
    const EXPECTED: &'static str = "a fraction from 0 to 1 such as 0.05 or \"5%\"";

    fn from_parts(number: f64, unit: &str) -> Option<Self> {
        let fraction = match unit {
            "" => number,
            "%" => number / 100.0,
            _ => return None,
        };
        (fraction <= 1.0).then_some(Self(fraction))
    }
}

fn parse_byte_unit(unit: &str) -> Option<f64> {
    parse_prefix(unit.to_ascii_lowercase().strip_suffix('b')?)
}

fn parse_prefix(prefix: &str) -> Option<f64> {
    let (letter, base) = prefix.strip_suffix('i').map_or((prefix, 1000u64), |rest| (rest, 1024));
    let exponent = ["", "k", "m", "g", "t", "p"].iter().position(|&known| known == letter)?;
    Some(base.pow(exponent as u32) as f64)
}

fn parse_quantity<Q: Quantity>(text: &str) -> Option<Q> {
    let trimmed_text = text.trim();
    let number = trimmed_text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = trimmed_text[number.len()..].trim();
    let number = number.replace('_', "").parse::<f64>().ok().filter(|n| n.is_sign_positive())?;
    Q::from_parts(number, unit)
}

struct QuantityVisitor<Q>(PhantomData<Q>);

impl<Q: Quantity> de::Visitor<'_> for QuantityVisitor<Q> {
    type Value = Q;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Q::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Q, E> {
        let to_error = || E::custom(format!("expected {}, found {text:?}", Q::EXPECTED));
        parse_quantity(text).ok_or_else(to_error)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Q, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Q, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! impl_deserialize {
    ($($quantity:ty),*) => {$(
        impl<'de> Deserialize<'de> for $quantity {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(QuantityVisitor(PhantomData))
            }
        }
    )*};
}

impl_deserialize!(Bytes, Rate, Seconds, Fraction);

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_rejected<Q: Quantity>(text: &str) {
        let visitor = QuantityVisitor::<Q>(PhantomData);
        let error = de::Visitor::visit_str::<de::value::Error>(visitor, text).err();
        let expected = format!("expected {}, found {text:?}", Q::EXPECTED);
        assert_eq!(error.map(|error| error.to_string()), Some(expected));
    }

    #[test]
    fn si_and_iec_prefixes_scale_quantities() {
        assert_eq!(parse_quantity("128MiB"), Some(Bytes(128 << 20)));
        assert_eq!(parse_quantity(" 1.5 tb "), Some(Bytes(1_500_000_000_000)));
        assert_eq!(parse_quantity("4_096"), Some(Bytes(4096)));
        for ten_gigabits in ["10Gbit", "10 Gbps", "10gbit/s", "1250MB/s", "1.25GBps"] {
            assert_eq!(parse_quantity(ten_gigabits), Some(Rate(1.25e9)), "{ten_gigabits}");
        }
        assert_eq!(parse_quantity("300ms"), Some(Seconds(0.3)));
        assert_eq!(parse_quantity("10min"), Some(Seconds(600.0)));
        assert_eq!(parse_quantity("0"), Some(Seconds(0.0)));
        assert_eq!(parse_quantity("5%"), Some(Fraction(0.05)));
    }

    #[test]
    fn ambiguous_and_out_of_range_quantities_are_rejected() {
        for rate in ["10", "10Gb", "10Gb/s", "10GB", "0Gbit", "-1Gbit", "fast", "1e999Gbit", ""] {
            assert_rejected::<Rate>(rate);
        }
        for size in ["128M", "1,5GB", "-1", "1Gbit", "99999999PB", "1é"] {
            assert_rejected::<Bytes>(size);
        }
        assert_rejected::<Seconds>("3");
        assert_rejected::<Fraction>("5");
    }
}
