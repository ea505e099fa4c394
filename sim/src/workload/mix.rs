//! The built-in job mix, modelled on Facebook's in 2009: a heavy-tailed distribution of job sizes.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::job::{Arrival, Input};
use crate::scenario::Scenario;
use crate::seeds;

const DEFAULT_JOB_COUNT: u32 = 100;
const DEFAULT_GAP_S: f64 = 5.0;

/// The percentage of jobs in each range of maps, from the Delay Scheduling paper (EuroSys 2010).
/// The paper's last range has no upper bound.
const SIZE_BINS: [(f64, f64, f64); 9] = [
    (39.0, 1.0, 1.0),
    (16.0, 2.0, 2.0),
    (14.0, 3.0, 20.0),
    (9.0, 21.0, 60.0),
    (6.0, 61.0, 150.0),
    (6.0, 151.0, 300.0),
    (4.0, 301.0, 500.0),
    (4.0, 501.0, 1500.0),
    (3.0, 1501.0, 4800.0),
];

/// The shuffle and output sizes as fractions of the input, assigned round-robin: a scan, an
/// aggregation, a scan and a join.
const DATA_RATIOS: [(f64, f64); 4] = [(0.0, 0.01), (0.05, 0.01), (0.0, 0.01), (0.2, 0.05)];

pub fn generate_jobs(scenario: &Scenario, seed: u64) -> Vec<Arrival> {
    let count = scenario.workload.count.unwrap_or(DEFAULT_JOB_COUNT);
    let mean_gap_s = scenario.workload.mean_gap.map_or(DEFAULT_GAP_S, |gap| gap.0);
    let mut rng = seeds::create_rng(seed, "mix", 0);
    // Sampling is stratified, so that every seed has the same proportion of large jobs.
    let mut ranks: Vec<u32> = (0..count).collect();
    ranks.shuffle(&mut rng);
    let mut at_s = 0.0;
    let create_arrival = |(number, rank): (usize, u32)| {
        let maps = get_map_count((f64::from(rank) + rng.random::<f64>()) / f64::from(count));
        let input = maps.saturating_mul(scenario.storage.block_size.0);
        let (shuffle_ratio, output_ratio) = DATA_RATIOS[rank as usize % DATA_RATIOS.len()];
        let arrival = Arrival {
            shuffle_bytes: (input as f64 * shuffle_ratio) as u64,
            output_bytes: (input as f64 * output_ratio) as u64,
            ..Arrival::new(format!("job{}", number + 1), at_s, Input::File(input))
        };
        at_s -= mean_gap_s * (1.0 - rng.random::<f64>()).ln();
        arrival
    };
    ranks.into_iter().enumerate().map(create_arrival).collect()
}

/// The inverse CDF of the number of maps. It is log-uniform within each range of `SIZE_BINS`.
fn get_map_count(quantile: f64) -> u64 {
    let mut remainder = quantile * SIZE_BINS.iter().map(|size| size.0).sum::<f64>();
    for (percent, min_maps, max_maps) in SIZE_BINS {
        if remainder < percent {
            return (min_maps * (max_maps / min_maps).powf(remainder / percent)).round() as u64;
        }
        remainder -= percent;
    }
    SIZE_BINS[SIZE_BINS.len() - 1].2 as u64
}
