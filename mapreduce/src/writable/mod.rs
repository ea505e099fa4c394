//! Key and value types, the counterpart of Hadoop's `Writable`.
//!
//! Map output is encoded as bytes. Key encodings are order-preserving, so sort and merge do not
//! decode keys, and all jobs share one implementation of them.

mod composite;
pub(crate) mod java;
mod numbers;
mod text;
mod traits;

pub use composite::Serde;
pub use java::Class;
pub use text::Binary;
pub(crate) use traits::encode_into;
pub use traits::{Comparison, Key, Writable};

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::fmt::Debug;

    use proptest::prelude::*;

    use super::*;

    const TEXT_PATTERN: &str = "[\0\u{1}aÿ]{0,3}";

    #[track_caller]
    fn assert_round_trip_and_order<K: Key<Owned = K> + PartialOrd + Debug>(a: K, b: K) {
        let [bytes_a, bytes_b] = [&a, &b].map(|key| key.encode(&mut Vec::new()).to_vec());
        assert_eq!(*K::decode(&bytes_a), a);
        assert_eq!(Some(K::ORDER.unwrap_or(Ord::cmp)(&bytes_a, &bytes_b)), a.partial_cmp(&b));
        let mut serialized_bytes = Vec::new();
        a.store(&mut serialized_bytes);
        assert_eq!(K::load(&serialized_bytes).as_deref(), Some(&a));
        assert!(K::CLASS.print(&serialized_bytes, &mut Vec::new()).is_some());
    }

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(512))]

        #[test]
        fn number_encoding_preserves_order(a: i64, b: i64, shift_a in 0..63, shift_b in 0..63) {
            let (a, b): (i64, i64) = (a >> shift_a, b >> shift_b);
            assert_round_trip_and_order(a, b);
            assert_round_trip_and_order(a as i32, b as i32);
            assert_round_trip_and_order(a.unsigned_abs(), b.unsigned_abs());
            assert_round_trip_and_order(a as f64 / 7.0, b as f64 / 7.0);
            assert_round_trip_and_order(a as f32 / 7.0, b as f32 / 7.0);
        }

        #[test]
        fn composite_key_encoding_preserves_order(
            a in TEXT_PATTERN, b in TEXT_PATTERN, c in TEXT_PATTERN, d in TEXT_PATTERN, m in -2..300i64, n in -2..300i64,
        ) {
            assert_round_trip_and_order((a.clone(), c.clone()), (b.clone(), d.clone()));
            assert_round_trip_and_order((Reverse(a.clone()), m), (Reverse(b.clone()), n));
            assert_round_trip_and_order((a.clone(), Reverse(m), c.clone()), (b.clone(), Reverse(n), d.clone()));
            assert_round_trip_and_order(Serde((m, vec![a, c])), Serde((n, vec![b, d])));
        }
    }

    #[test]
    fn text_size_includes_length_prefix() {
        let get_prefix_size = |length: usize| vec![b'x'; length].hadoop_size() - length;
        assert_eq!([0, 127, 128, 255, 256, 65536].map(get_prefix_size), [1, 1, 2, 2, 3, 4]);
    }
}
