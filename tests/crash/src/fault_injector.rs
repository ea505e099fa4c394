//! The only source of randomness, and the fault rates of a seed.

use mini_dfs_disk::fake::Fault;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Each value `n` is a probability of `1 / n`, and 0 disables the fault. The rates vary by seed,
/// since some bugs need frequent faults of one kind and others a long fault-free period.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultRates {
    /// A message is lost, delayed or duplicated.
    pub message: u32,
    /// The namenode stops, or its disk fails, during an operation.
    pub namenode_disk: u32,
    /// A datanode stops, or its disk fails, during an operation.
    pub datanode_disk: u32,
    /// A machine stops between two operations.
    pub machine_crash: u32,
}

/// The outcome of a request. Its sender gets an error unless it is `Delivered` or `Duplicated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    Duplicated,
    RequestLost,
    ResponseLost,
    Delayed,
}

pub struct FaultInjector {
    pub rng: Xoshiro256PlusPlus,
    pub rates: FaultRates,
    /// The disk faults that this seed injects.
    pub disk_faults: &'static [Fault],
}

impl FaultInjector {
    pub fn new(seed: u64) -> Self {
        use Fault::{Halt, Io, NoSpace};
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut injector = Self { rng, rates: FaultRates::default(), disk_faults: &[] };
        injector.disk_faults =
            injector.choose_from::<&[_]>(&[&[Halt], &[Io], &[Halt, Io, NoSpace]]);
        injector.rates = FaultRates {
            message: injector.choose_from(&[0, 0, 12, 40]),
            namenode_disk: injector.choose_from(&[0, 0, 5, 20]),
            datanode_disk: injector.choose_from(&[0, 5, 12, 40]),
            machine_crash: injector.choose_from(&[0, 0, 30, 100]),
        };
        injector
    }

    /// Returns `true` with probability `1 / denominator`, and never if `denominator` is 0.
    pub fn is_one_in(&mut self, denominator: u32) -> bool {
        denominator > 0 && self.rng.random_ratio(1, denominator)
    }

    pub fn choose_below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    pub fn choose_from<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.choose_below(choices.len())]
    }

    pub fn remove_random<T>(&mut self, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(self.choose_below(items.len())))
    }

    pub fn choose_delivery(&mut self) -> Delivery {
        use Delivery::{Delayed, Delivered, Duplicated, RequestLost, ResponseLost};
        if !self.is_one_in(self.rates.message) {
            return Delivered;
        }
        self.choose_from(&[Duplicated, RequestLost, ResponseLost, Delayed])
    }
}
