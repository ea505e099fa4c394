//! Java-compatible serialization and text formatting of Hadoop's `Writable` classes.

use std::fmt::{Display, LowerExp};
use std::io::{self, Read, Write};

use serde::Deserialize;
use serde::de::value::{self, StrDeserializer};

const PACKAGE: &str = "org.apache.hadoop.io.";

/// The Java class of a SequenceFile's keys or values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[allow(missing_docs, reason = "each is the Java class of that name")]
pub enum Class {
    Text,
    BytesWritable,
    NullWritable,
    BooleanWritable,
    ByteWritable,
    ShortWritable,
    IntWritable,
    LongWritable,
    VIntWritable,
    VLongWritable,
    FloatWritable,
    DoubleWritable,
}

impl Class {
    /// Returns the fully qualified name, such as `org.apache.hadoop.io.Text`.
    pub fn to_java_name(self) -> String {
        format!("{PACKAGE}{self:?}")
    }

    pub(crate) fn from_java_name(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<value::Error>::new(name.strip_prefix(PACKAGE)?)).ok()
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::ByteWritable | Self::ShortWritable | Self::IntWritable)
            || matches!(self, Self::LongWritable | Self::VIntWritable | Self::VLongWritable)
    }

    /// Appends the result of Java's `toString`. Returns `None` if `bytes` is invalid for the class.
    pub(crate) fn print(self, mut bytes: &[u8], output: &mut Vec<u8>) -> Option<()> {
        let integer = match self {
            Self::ByteWritable => i8::from_be_bytes(bytes.try_into().ok()?).into(),
            Self::ShortWritable => i16::from_be_bytes(bytes.try_into().ok()?).into(),
            Self::IntWritable => i32::from_be_bytes(bytes.try_into().ok()?).into(),
            Self::LongWritable => i64::from_be_bytes(bytes.try_into().ok()?),
            Self::VIntWritable | Self::VLongWritable => read_vint(&mut bytes).ok()?,
            _ => return self.print_non_integer(bytes, output),
        };
        output.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
        Some(())
    }

    fn print_non_integer(self, bytes: &[u8], output: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text => output.extend_from_slice(parse_text(bytes)?),
            Self::BytesWritable => print_hex(parse_bytes_writable(bytes)?, output),
            Self::BooleanWritable => write!(output, "{}", *bytes.first()? != 0).ok()?,
            Self::FloatWritable => print_float(f32::from_be_bytes(bytes.try_into().ok()?), output),
            Self::DoubleWritable => print_float(f64::from_be_bytes(bytes.try_into().ok()?), output),
            _ => output.extend_from_slice(b"(null)"),
        }
        Some(())
    }
}

/// Appends a VInt: one byte for -112 to 127, else a sign-and-width byte and the magnitude.
pub fn push_vint(output: &mut Vec<u8>, number: i64) {
    if (-112..=127).contains(&number) {
        return output.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let width = count_significant_bytes(magnitude as u64);
    output.push((base - width as i8) as u8);
    output.extend_from_slice(&magnitude.to_be_bytes()[8 - width..]);
}

pub fn read_vint(source: &mut impl Read) -> io::Result<i64> {
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes[..1])?;
    let (width, sign) = match std::mem::take(&mut bytes[0]) as i8 {
        value @ -112.. => return Ok(value.into()),
        first @ -120.. => (-112 - first, 0),
        first => (-120 - first, -1),
    };
    source.read_exact(&mut bytes[8 - width as usize..])?;
    Ok(i64::from_be_bytes(bytes) ^ sign)
}

/// Appends `text` serialized as a `Text`.
pub fn push_text(output: &mut Vec<u8>, text: &[u8]) {
    push_vint(output, text.len() as i64);
    output.extend_from_slice(text);
}

pub fn parse_text(mut bytes: &[u8]) -> Option<&[u8]> {
    (read_vint(&mut bytes).ok()? == bytes.len() as i64).then_some(bytes)
}

/// Appends `bytes` serialized as a `BytesWritable`.
pub fn push_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend((bytes.len() as u32).to_be_bytes());
    output.extend_from_slice(bytes);
}

pub fn parse_bytes_writable(bytes: &[u8]) -> Option<&[u8]> {
    let (length, bytes) = bytes.split_first_chunk()?;
    (u32::from_be_bytes(*length) as usize == bytes.len()).then_some(bytes)
}

/// Computes Hadoop's `WritableComparator.hashBytes`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i32 {
    bytes.iter().fold(1, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add(byte as i8 as i32))
}

/// Appends `bytes` as space-separated hexadecimal, such as `0a ff`.
pub fn print_hex(bytes: &[u8], output: &mut Vec<u8>) {
    let to_hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    let digits = bytes.iter().flat_map(|byte| [b' ', to_hex(byte >> 4), to_hex(byte & 15)]);
    output.extend(digits.skip(1));
}

pub fn print_float<F: Copy + Display + LowerExp + Into<f64>>(number: F, output: &mut Vec<u8>) {
    output.extend_from_slice(format_float(number).as_bytes());
}

/// Formats `number` as Java 19 and later do: `1.0`, `0.001`, `1.0E7`.
pub fn format_float<F: Copy + Display + LowerExp + Into<f64>>(number: F) -> String {
    let add_decimal_point =
        |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    match format!("{number:e}").split_once('e') {
        None => number.to_string().replace("inf", "Infinity"),
        Some(_) if number.into() == 0.0 || (1e-3..1e7).contains(&number.into().abs()) => {
            add_decimal_point(&number.to_string())
        }
        Some((digits, exponent)) if digits.contains('.') => format!("{digits}E{exponent}"),
        // Java prints at least two digits, and the second is nonzero for the smallest subnormals.
        Some(_) => format!("{number:.1e}").replace('e', "E"),
    }
}

#[inline]
pub fn count_significant_bytes(number: u64) -> usize {
    8 - number.leading_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vint_encoding_matches_hadoop() {
        let cases: [(i64, &[u8]); 6] = [
            (127, &[0x7f]),
            (-112, &[0x90]),
            (128, &[0x8f, 0x80]),
            (-113, &[0x87, 0x70]),
            (65536, &[0x8d, 1, 0, 0]),
            (i64::MIN, &[0x80, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]),
        ];
        for (number, mut bytes) in cases {
            let mut output = Vec::new();
            push_vint(&mut output, number);
            assert_eq!(output, bytes);
            assert_eq!(read_vint(&mut bytes).unwrap(), number);
        }
    }

    #[test]
    fn float_format_matches_java() {
        let mut output = Vec::new();
        for number in
            [-0.0, 1.0, 0.001, 0.00099, 9999999.5, 1e7, -1.25e21, f64::NAN, -f64::INFINITY]
        {
            print_float(number, &mut output);
            output.push(b' ');
        }
        print_float(0.1f32, &mut output);
        assert_eq!(format_float(f64::from_bits(1)), "4.9E-324");
        assert_eq!(format_float(f32::from_bits(1)), "1.4E-45");
        assert_eq!(output, b"-0.0 1.0 0.001 9.9E-4 9999999.5 1.0E7 -1.25E21 NaN -Infinity 0.1");
    }
}
