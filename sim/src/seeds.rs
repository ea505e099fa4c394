//! Independent random streams from one seed.
//!
//! Each purpose has its own stream, so a policy that draws more random numbers than another still
//! gets the same arrivals, placement and stragglers.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// Creates the generator for `purpose`, such as `"placement"`, and `item`, such as a job index.
pub fn create_rng(seed: u64, purpose: &str, item: u64) -> Xoshiro256PlusPlus {
    let words = purpose.bytes().map(u64::from).chain([item]);
    let hash = words.fold(mix_bits(seed), |hash, word| mix_bits(hash ^ word));
    Xoshiro256PlusPlus::seed_from_u64(hash)
}

/// The SplitMix64 finalizer, which maps similar inputs to uncorrelated outputs.
fn mix_bits(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
