//! Percentiles within a run, and confidence intervals across runs.

use hdrhistogram::Histogram;
use serde::Serialize;

const MICROS_PER_SECOND: f64 = 1e6;

/// Student's t for a two-sided 95% interval, by degrees of freedom from 1.
const STUDENT_T: [f64; 15] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160,
    2.145, 2.131,
];

/// A distribution of times, in seconds. Percentiles have three significant digits. All fields are 0
/// for an empty distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Distribution {
    /// The exact mean.
    pub mean: f64,
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The exact maximum.
    pub max: f64,
}

impl Distribution {
    pub(super) fn from_times(times_s: &[f64]) -> Self {
        let max = times_s.iter().copied().fold(0.0, f64::max);
        let mut histogram = Histogram::<u64>::new(3).expect("3 significant digits are supported");
        for time_s in times_s {
            let time_us = (time_s * MICROS_PER_SECOND) as u64;
            histogram.record(time_us).expect("the histogram auto-resizes");
        }
        let get_quantile =
            |quantile| (histogram.value_at_quantile(quantile) as f64 / MICROS_PER_SECOND).min(max);
        let mean = compute_fraction(times_s.iter().sum(), times_s.len() as f64);
        Self { mean, p50: get_quantile(0.5), p95: get_quantile(0.95), p99: get_quantile(0.99), max }
    }
}

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The half-width of the 95% confidence interval; `None` for a single seed.
    pub ci95: Option<f64>,
}

impl Estimate {
    /// Estimates the mean of independent `samples`. Returns `None` if there are none.
    pub fn from_samples(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let samples: Vec<f64> = samples.into_iter().collect();
        let degrees = samples.len().checked_sub(1)?;
        let mean = samples.iter().sum::<f64>() / samples.len() as f64;
        let square_sum: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
        let standard_error = (square_sum / (degrees * samples.len()) as f64).sqrt();
        Some(Self { mean, ci95: (degrees > 0).then(|| get_student_t(degrees) * standard_error) })
    }
}

fn get_student_t(degrees: usize) -> f64 {
    // Beyond `STUDENT_T`, this expansion about the normal quantile is accurate to 0.001.
    let dof = degrees as f64;
    STUDENT_T.get(degrees - 1).copied().unwrap_or(1.96 + 2.3723 / dof + 2.8225 / (dof * dof))
}

/// Computes Jain's fairness index: 1 if all values are equal, and 1/n if only one is non-zero.
pub fn compute_jain_index(values: &[f64]) -> f64 {
    let square_sum: f64 = values.iter().map(|value| value * value).sum();
    let sum: f64 = values.iter().sum();
    if square_sum > 0.0 { sum.powi(2) / (values.len() as f64 * square_sum) } else { 1.0 }
}

/// Returns `numerator / denominator`, or 0 if `denominator` is 0.
pub fn compute_fraction(numerator: f64, denominator: f64) -> f64 {
    if denominator > 0.0 { numerator / denominator } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_use_students_t() {
        let estimate = Estimate::from_samples([2.0, 4.0, 6.0, 8.0]).unwrap();
        assert_eq!(estimate.mean, 5.0);
        assert!((estimate.ci95.unwrap() - 4.108).abs() < 1e-3);
        assert_eq!(Estimate::from_samples([7.0]), Some(Estimate { mean: 7.0, ci95: None }));
        assert_eq!(Estimate::from_samples([]), None);
        for (degrees_of_freedom, expected) in [(16, 2.120), (30, 2.042), (120, 1.980)] {
            assert!(
                (get_student_t(degrees_of_freedom) - expected).abs() < 1e-3,
                "{degrees_of_freedom}"
            );
        }
    }

    #[test]
    fn percentiles_have_three_significant_digits() {
        let distribution = Distribution::from_times(&(1..=1000).map(f64::from).collect::<Vec<_>>());
        assert_eq!((distribution.mean, distribution.max), (500.5, 1000.0));
        for (actual, exact) in
            [(distribution.p50, 500.0), (distribution.p95, 950.0), (distribution.p99, 990.0)]
        {
            assert!((actual / exact - 1.0).abs() <= 1e-3, "{actual}");
        }
        assert_eq!(Distribution::from_times(&[]), Distribution::default());
    }

    #[test]
    fn jain_index_ranges_from_one_over_n_to_one() {
        assert_eq!(compute_jain_index(&[3.0, 3.0]), 1.0);
        assert_eq!(compute_jain_index(&[1.0, 0.0, 0.0, 0.0]), 0.25);
    }
}
