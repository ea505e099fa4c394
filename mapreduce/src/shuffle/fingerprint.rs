//! A 16-byte representation of a key in a hash table. Keys of up to 15 bytes are stored inline.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::FixedState;

const SHORT_KEY_BYTES: usize = 15;
const LONG_KEY_TAG: u64 = 0xff << 56;

/// A short key's zero-padded bytes and its length, or a long key's hash and its length.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Fingerprint(u64, u64);

/// A fingerprint and its hash.
#[derive(Clone, Copy)]
pub struct HashedKey {
    pub fingerprint: Fingerprint,
    pub hash: u64,
}

impl Fingerprint {
    #[inline(always)]
    pub fn from_key(key: &[u8]) -> Self {
        match key.len() {
            1..=SHORT_KEY_BYTES => Self::from_short_key(key),
            0 => Self::default(),
            length => Self(FixedState::default().hash_one(key), LONG_KEY_TAG | length as u64),
        }
    }

    /// Packs a short `key` with overlapping loads, because a branch on its length would mispredict.
    #[inline(always)]
    fn from_short_key(key: &[u8]) -> Self {
        let length = key.len();
        let low_length = length.min(8);
        let load_byte = |index: usize| u64::from(key[index]) << (8 * index);
        let up_to_three = load_byte(0) | load_byte(low_length / 2) | load_byte(low_length - 1);

        let four_or_more = select_unpredictable(length >= 4, &key[..low_length], &[0; 4]);
        let load_u32 =
            |bytes: Option<&[u8; 4]>| bytes.map_or(0, |chunk| u32::from_le_bytes(*chunk).into());
        let (first_word, last_word): (u64, u64) =
            (load_u32(four_or_more.first_chunk()), load_u32(four_or_more.last_chunk()));
        let up_to_eight = first_word | last_word << (8 * (four_or_more.len() - 4));

        let nine_or_more = select_unpredictable(length > 8, key, &[0; 9]);
        let last_eight = nine_or_more.last_chunk().map_or(0, |chunk| u64::from_le_bytes(*chunk));
        let high_bytes = last_eight >> (8 * (16 - nine_or_more.len()));
        Self(up_to_three | up_to_eight, high_bytes | (length as u64) << 56)
    }

    /// Whether the key is stored inline, so that equal fingerprints imply equal keys.
    #[inline(always)]
    pub fn is_inline(self) -> bool {
        self.1 < LONG_KEY_TAG
    }

    #[inline(always)]
    pub fn key_length(self) -> usize {
        if self.is_inline() { (self.1 >> 56) as usize } else { (self.1 & !LONG_KEY_TAG) as usize }
    }

    /// Returns the fingerprint's bytes, which start with the key if it is inline.
    #[inline(always)]
    pub fn to_bytes(self) -> [u8; 16] {
        self.to_u128().to_le_bytes()
    }

    #[inline(always)]
    pub fn to_hashed(self) -> HashedKey {
        // A fixed seed makes the combiner's groups, and so its counters, deterministic.
        // The `fast` hasher would cluster sequential keys in adjacent slots.
        let hash = foldhash::quality::FixedState::default().hash_one(self.to_u128());
        HashedKey { fingerprint: self, hash }
    }

    #[inline(always)]
    fn to_u128(self) -> u128 {
        u128::from(self.1) << 64 | u128::from(self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(512))]

        #[test]
        fn short_key_is_stored_inline_with_zero_padding(key in prop::collection::vec(any::<u8>(), 0..20)) {
            let fingerprint = Fingerprint::from_key(&key);
            prop_assert_eq!(fingerprint.key_length(), key.len());
            prop_assert_eq!(fingerprint.is_inline(), key.len() <= SHORT_KEY_BYTES);
            if fingerprint.is_inline() {
                let mut expected = key.clone();
                expected.resize(SHORT_KEY_BYTES, 0);
                prop_assert_eq!(&fingerprint.to_bytes()[..SHORT_KEY_BYTES], expected);
            }
        }
    }
}
