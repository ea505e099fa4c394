//! Text and binary strings.

use std::borrow::Cow;

use super::java::{self, Class};
use super::traits::{Key, Writable};

/// Implements `Writable` and `Key` as `Text`. `$from_bytes` converts a slice to a `Cow<$type>`.
macro_rules! impl_text {
    ($type:ty, $from_bytes:expr) => {
        impl Writable for $type {
            const CLASS: Class = Class::Text;

            #[inline]
            fn encode<'a>(&'a self, _: &'a mut Vec<u8>) -> &'a [u8] {
                self.as_ref()
            }

            #[inline]
            fn decode(bytes: &[u8]) -> Cow<'_, Self> {
                $from_bytes(bytes)
            }

            #[inline]
            fn print(&self, output: &mut Vec<u8>) {
                output.extend_from_slice(self.as_ref());
            }

            fn store(&self, output: &mut Vec<u8>) {
                java::push_text(output, self.as_ref());
            }

            fn load(serialized_bytes: &[u8]) -> Option<Cow<'_, Self>> {
                java::parse_text(serialized_bytes).map(Self::decode)
            }

            #[inline]
            fn hadoop_size(&self) -> usize {
                let length = self.len();
                if length < 128 {
                    return 1 + length;
                }
                std::hint::cold_path();
                1 + java::count_significant_bytes(length as u64) + length
            }
        }

        impl Key for $type {}
    };
}

impl_text!([u8], Cow::Borrowed);
impl_text!(str, String::from_utf8_lossy);
impl_text!(Vec<u8>, |bytes: &[u8]| Cow::Owned(bytes.to_vec()));
impl_text!(String, |bytes| Cow::Owned(String::from_utf8_lossy(bytes).into_owned()));

/// Binary data, equivalent to Hadoop's `BytesWritable`. Prints in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Binary(pub Vec<u8>);

impl Writable for Binary {
    fn encode<'a>(&'a self, _: &'a mut Vec<u8>) -> &'a [u8] {
        &self.0
    }

    fn decode(bytes: &[u8]) -> Cow<'_, Self> {
        Cow::Owned(Self(bytes.to_vec()))
    }

    fn print(&self, output: &mut Vec<u8>) {
        java::print_hex(&self.0, output);
    }

    fn hadoop_size(&self) -> usize {
        size_of::<u32>() + self.0.len()
    }
}

impl Key for Binary {}
