//! Order-preserving encodings of numbers.

use std::borrow::Cow;

use super::java::{self, Class};
use super::traits::{Key, Writable};

/// The smallest `u64` that takes several bytes. A first byte of at least 248 encodes the width.
const MIN_MULTIBYTE_VALUE: u8 = 248;

impl Writable for u64 {
    const CLASS: Class = Class::LongWritable;

    #[inline]
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if *self < MIN_MULTIBYTE_VALUE.into() {
            buffer.push(*self as u8);
        } else {
            let width = java::count_significant_bytes(*self);
            buffer.push(MIN_MULTIBYTE_VALUE + (width as u8 - 1));
            buffer.extend_from_slice(&self.to_be_bytes()[8 - width..]);
        }
        buffer
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Cow<'_, Self> {
        Cow::Owned(match bytes {
            [] => 0,
            [byte] => u64::from(*byte),
            [_, bytes @ ..] => bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)),
        })
    }

    #[inline]
    fn print(&self, output: &mut Vec<u8>) {
        match *self {
            digit @ 0..10 => output.push(b'0' + digit as u8),
            number => print_integer(number, output),
        }
    }

    fn store(&self, output: &mut Vec<u8>) {
        output.extend(self.to_be_bytes());
    }

    fn load(serialized_bytes: &[u8]) -> Option<Cow<'_, Self>> {
        Some(Cow::Owned(Self::from_be_bytes(serialized_bytes.try_into().ok()?)))
    }

    #[inline]
    fn hadoop_size(&self) -> usize {
        if i32::try_from(*self).is_ok() { 4 } else { 8 }
    }
}

impl Key for u64 {
    fn hash_code(&self) -> i32 {
        *self as i32
    }
}

/// Implements a fixed-width number encoding. `$bits` is the signed integer of the type's width.
/// `$order` is a self-inverse function that makes the bits sort as signed integers. Flipping the
/// sign bit gives big-endian bytes the same order.
macro_rules! impl_fixed_width {
    ($type:ty, $class:ident, $bits:ty, $order:expr, $print:expr) => {
        impl Writable for $type {
            const CLASS: Class = Class::$class;

            #[inline]
            fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
                let bits = <$bits>::from_ne_bytes(self.to_ne_bytes());
                buffer.extend_from_slice(&($order(bits) ^ <$bits>::MIN).to_be_bytes());
                buffer
            }

            #[inline]
            fn decode(bytes: &[u8]) -> Cow<'_, Self> {
                let bits = bytes.try_into().map_or(0, <$bits>::from_be_bytes) ^ <$bits>::MIN;
                Cow::Owned(Self::from_ne_bytes($order(bits).to_ne_bytes()))
            }

            #[inline]
            fn print(&self, output: &mut Vec<u8>) {
                $print(*self, output);
            }

            fn store(&self, output: &mut Vec<u8>) {
                output.extend(self.to_be_bytes());
            }

            fn load(serialized_bytes: &[u8]) -> Option<Cow<'_, Self>> {
                Some(Cow::Owned(Self::from_be_bytes(serialized_bytes.try_into().ok()?)))
            }

            #[inline]
            fn hadoop_size(&self) -> usize {
                size_of::<Self>()
            }
        }

        impl Key for $type {
            fn hash_code(&self) -> i32 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()) as i32
            }
        }
    };
}

/// Inverts all bits except the sign of a negative float, whose magnitude increases with its bits.
macro_rules! invert_negative {
    ($bits:ty) => {
        |bits: $bits| bits ^ (bits >> (<$bits>::BITS - 1) & <$bits>::MAX)
    };
}

impl_fixed_width!(i32, IntWritable, i32, std::convert::identity, print_integer);
impl_fixed_width!(i64, LongWritable, i64, std::convert::identity, print_integer);
impl_fixed_width!(f32, FloatWritable, i32, invert_negative!(i32), java::print_float);
impl_fixed_width!(f64, DoubleWritable, i64, invert_negative!(i64), java::print_float);

#[inline]
fn print_integer(number: impl itoa::Integer, output: &mut Vec<u8>) {
    output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
