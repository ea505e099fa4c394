//! Inlined SIMD and word-sized byte operations. Lines, words and keys are too short to amortize a
//! library call.

use wide::u8x32;

/// The number of bytes in one SIMD vector.
pub const VECTOR_BYTES: usize = 32;

/// Returns a mask with bit `i` set if `bytes[i]` is in `needles`, none of which may be zero.
#[inline(always)]
pub fn find_bytes<const N: usize>(bytes: &[u8], needles: [u8; N]) -> u32 {
    let vector = u8x32::from_array(load_window(bytes));
    let mut mask = u8x32::splat(0);
    for byte in needles {
        mask |= vector.simd_eq(u8x32::splat(byte));
    }
    mask.to_bitmask()
}

/// Returns the length of the common prefix of `a` and `b`.
#[inline]
pub fn get_common_prefix_length(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let word_bytes = 8 * words.take_while(|(a, b)| a == b).count();
    word_bytes + a[word_bytes..].iter().zip(&b[word_bytes..]).take_while(|(a, b)| a == b).count()
}

/// Appends `window[..length]` to `output`.
#[inline(always)]
pub fn append_prefix(output: &mut Vec<u8>, window: &[u8], length: usize) {
    match window.first_chunk::<VECTOR_BYTES>() {
        // A fixed-size copy is four instructions, and `truncate` only sets the length.
        Some(chunk) if length <= VECTOR_BYTES => {
            let end = output.len() + length;
            output.extend_from_slice(chunk);
            output.truncate(end);
        }
        _ => output.extend_from_slice(&window[..length]),
    }
}

/// Returns the first `N` of `bytes`, zero-padded if there are fewer.
#[inline(always)]
pub fn load_window<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| pad_with_zeros(bytes))
}

#[cold]
fn pad_with_zeros<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut window = [0; N];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(256))]

        #[test]
        fn common_prefix_and_append_match_bytewise_reference(shared_prefix: Vec<u8>, a in "a{0,9}b?", b in "a{0,9}c?") {
            let [a, b] = [a, b].map(|suffix| [&shared_prefix, suffix.as_bytes()].concat());
            let expected: Vec<u8> = a.iter().zip(&b).map_while(|(a, b)| (a == b).then_some(*a)).collect();
            let mut output = vec![7];
            append_prefix(&mut output, &a, get_common_prefix_length(&a, &b));
            prop_assert_eq!(&output[1..], expected);
        }
    }
}
