//! An MSD radix sort of entries by key prefix. Hadoop uses quicksort.
//!
//! Text varies in only a few bits of each byte: four for digits, five for letters. Each pass finds
//! the bits that differ among its entries and packs them, from up to three bytes, into one digit.
//! A pass therefore partitions text about as well as random bytes.

use crate::cache::allocate_huge_vec;

/// The maximum entry count at which a comparison sort is faster than a counting pass.
const MAX_COMPARISON_SORT_ENTRIES: usize = 48;
const MAX_DIGIT_BITS: u32 = 12;

/// A key prefix in the high 64 bits, and a tie-breaker in the low 64 bits.
pub type Entry = u128;

#[inline(always)]
pub fn get_prefix(entry: Entry) -> u64 {
    (entry >> 64) as u64
}

/// Sorts entries, reusing its buffers between calls.
pub struct RadixSorter {
    temporary_entries: Vec<Entry>,
    /// The bucket bounds of every pass in progress, the innermost last.
    bounds: Vec<u32>,
}

impl RadixSorter {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { temporary_entries: allocate_huge_vec(capacity), bounds: Vec::new() }
    }

    /// Sorts `entries` into the same order as `entries.sort_unstable()`.
    pub fn sort(&mut self, entries: &mut [Entry]) {
        if self.temporary_entries.len() < entries.len() {
            self.temporary_entries.resize(entries.len(), 0);
        }
        sort_msd(entries, &mut self.temporary_entries[..entries.len()], false, &mut self.bounds);
    }
}

/// Sorts `entries`. The result is in `buffer` if `into_other` is set, and otherwise in `entries`.
fn sort_msd(entries: &mut [Entry], buffer: &mut [Entry], into_other: bool, bounds: &mut Vec<u32>) {
    let Some(digit) = Digit::from_entries(entries) else {
        entries.sort_unstable();
        if into_other {
            buffer.copy_from_slice(entries);
        }
        return;
    };
    let first_bound = bounds.len();
    bounds.resize(first_bound + digit.bucket_count, 0);
    distribute_entries(entries, buffer, &digit, &mut bounds[first_bound..]);
    let mut start = 0;
    for bucket in 0..digit.bucket_count {
        let end = bounds[first_bound + bucket] as usize;
        match end - start {
            0 => {}
            1 => entries[start] = buffer[start],
            2 => {
                let min_index = start + usize::from(buffer[start + 1] < buffer[start]);
                let pair = [buffer[min_index], buffer[2 * start + 1 - min_index]];
                entries[start..end].copy_from_slice(&pair);
                buffer[start..end].copy_from_slice(&pair);
            }
            _ => sort_msd(&mut buffer[start..end], &mut entries[start..end], !into_other, bounds),
        }
        start = end;
    }
    bounds.truncate(first_bound);
}

/// Copies `source` into the buckets of `target`, stably, and stores each bucket's end in `bounds`.
fn distribute_entries(source: &[Entry], target: &mut [Entry], digit: &Digit, bounds: &mut [u32]) {
    for &entry in source {
        bounds[digit.get_bucket(entry)] += 1;
    }
    let mut start = 0;
    for bound in bounds.iter_mut() {
        start += std::mem::replace(bound, start);
    }
    for &entry in source {
        let next_index = &mut bounds[digit.get_bucket(entry)];
        target[*next_index as usize] = entry;
        *next_index += 1;
    }
}

/// The bit fields of a prefix that one pass sorts by.
struct Digit {
    /// The `(rotation, mask)` of each field, whose value is `prefix.rotate_right(rotation) & mask`.
    fields: [(u32, u64); 3],
    bucket_count: usize,
}

impl Digit {
    /// Selects the digit for `entries`. Returns `None` if they are sorted, have equal prefixes, or
    /// number at most `MAX_COMPARISON_SORT_ENTRIES`.
    fn from_entries(entries: &[Entry]) -> Option<Self> {
        if entries.len() <= MAX_COMPARISON_SORT_ENTRIES || entries.is_sorted() {
            return None;
        }
        let first_prefix = get_prefix(entries[0]);
        let mut varying_bits =
            entries.iter().fold(0, |bits, &entry| bits | (get_prefix(entry) ^ first_prefix));
        let mut spans = [(0, 0); 3];
        let mut bits = 0;
        let max_bits = (entries.len().ilog2() + 1).min(MAX_DIGIT_BITS);
        for (lowest_bit, width) in &mut spans {
            let Some(highest_bit) = varying_bits.checked_ilog2() else { break };
            let byte_start = highest_bit & !7;
            *width = (highest_bit + 1 - byte_start - (varying_bits >> byte_start).trailing_zeros())
                .min(max_bits - bits);
            *lowest_bit = highest_bit + 1 - *width;
            varying_bits &= (1 << byte_start) - 1;
            bits += *width;
        }
        let mut shift = bits;
        let fields = spans.map(|(lowest_bit, width)| {
            shift -= width;
            (lowest_bit.wrapping_sub(shift) % 64, ((1 << width) - 1) << shift)
        });
        (bits > 0).then_some(Self { fields, bucket_count: 1 << bits })
    }

    #[inline(always)]
    fn get_bucket(&self, entry: Entry) -> usize {
        let extract_field =
            |(rotation, mask): (u32, u64)| get_prefix(entry).rotate_right(rotation) & mask;
        let [a, b, c] = self.fields;
        (extract_field(a) | extract_field(b) | extract_field(c)) as usize
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(128))]

        #[test]
        fn radix_sort_matches_standard_sort(
            random_entries in prop::collection::vec(any::<u128>(), 0..3000),
            masks: [u128; 4],
            mask_count in 0..=4usize,
        ) {
            let varying_bits = masks[..mask_count].iter().fold(u128::MAX, |bits, mask| bits & mask);
            let mut entries: Vec<Entry> = random_entries.iter().map(|entry| entry & varying_bits).collect();
            let mut expected = entries.clone();
            expected.sort_unstable();
            RadixSorter::with_capacity(0).sort(&mut entries);
            prop_assert_eq!(entries, expected);
        }
    }
}
