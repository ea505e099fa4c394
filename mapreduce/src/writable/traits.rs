//! The `Writable` and `Key` traits.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::java::{self, Class};

/// A type that a job can emit.
///
/// | Type | Hadoop class |
/// |---|---|
/// | `[u8]`, `Vec<u8>`, `str`, `String` | `Text` |
/// | [`Binary`](crate::Binary) | `BytesWritable` |
/// | `i32`, `i64`, `f32`, `f64` | `IntWritable`, `LongWritable`, `FloatWritable`, `DoubleWritable` |
/// | `u64` | an `IntWritable` count that widens instead of overflowing; `LongWritable` in files |
/// | `()` | `NullWritable` |
/// | tuples, [`Reverse`](std::cmp::Reverse), [`Serde`](crate::Serde) | a custom class; `BytesWritable` in files |
pub trait Writable: ToOwned + 'static {
    /// The class in a SequenceFile. Text output omits a `NullWritable` and its separator.
    const CLASS: Class = Class::BytesWritable;

    /// Returns the encoding, borrowed from `self` or built in `buffer`, which is initially empty.
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> &'a [u8];

    /// Decodes `bytes`, the output of [`encode`](Self::encode).
    fn decode(bytes: &[u8]) -> Cow<'_, Self>;

    /// Appends the value as it appears in a text output file.
    fn print(&self, output: &mut Vec<u8>);

    /// Appends the value in Hadoop's serialization of [`CLASS`](Self::CLASS).
    fn store(&self, output: &mut Vec<u8>) {
        java::push_bytes(output, self.encode(&mut Vec::new()));
    }

    /// Deserializes the output of [`store`](Self::store). Returns `None` if `serialized_bytes` is
    /// invalid.
    fn load(serialized_bytes: &[u8]) -> Option<Cow<'_, Self>> {
        java::parse_bytes_writable(serialized_bytes).map(Self::decode)
    }

    /// Returns the size that the value adds to the `Map output bytes` counter.
    fn hadoop_size(&self) -> usize {
        self.encode(&mut Vec::new()).len()
    }
}

/// Compares two encoded keys.
pub type Comparison = fn(&[u8], &[u8]) -> Ordering;

/// A type that a mapper can emit as a key.
pub trait Key: Writable {
    /// A custom comparator. With `None`, encoded keys are compared bytewise, which is much faster.
    const ORDER: Option<Comparison> = None;

    /// Returns Java's `hashCode` of the matching Hadoop class, which selects the key's partition.
    fn hash_code(&self) -> i32 {
        java::hash_bytes(self.encode(&mut Vec::new()))
    }
}

impl Writable for () {
    const CLASS: Class = Class::NullWritable;

    fn encode<'a>(&'a self, _: &'a mut Vec<u8>) -> &'a [u8] {
        &[]
    }

    fn decode(_: &[u8]) -> Cow<'_, Self> {
        Cow::Owned(())
    }

    fn print(&self, _: &mut Vec<u8>) {}

    fn store(&self, _: &mut Vec<u8>) {}

    fn load(_: &[u8]) -> Option<Cow<'_, Self>> {
        Some(Cow::Owned(()))
    }
}

impl Key for () {
    fn hash_code(&self) -> i32 {
        0
    }
}

/// Clears `buffer` and encodes `value` with it.
#[inline(always)]
pub(crate) fn encode_into<'a, W: Writable + ?Sized>(
    value: &'a W,
    buffer: &'a mut Vec<u8>,
) -> &'a [u8] {
    buffer.clear();
    value.encode(buffer)
}
