//! Maps data values to positions on an axis, and chooses round tick values.

/// An axis: its title, range and ticks.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(crate) title: String,
    pub(crate) ticks: Vec<(f64, String)>,
    min: f64,
    max: f64,
    is_log: bool,
}

impl Axis {
    /// Creates an axis from zero to a round number that is at least `max`.
    pub fn new_linear(title: &str, max: f64) -> Self {
        let max = if max > 0.0 && max.is_finite() { max } else { 1.0 };
        let step = iter_round_numbers(max / 6.0).find(|&step| max / step <= 6.0).unwrap_or(max);
        let step_count = (max / step - 1e-9).ceil();
        let ticks =
            (0..=step_count as u32).map(|index| make_tick(f64::from(index) * step)).collect();
        Self { title: title.into(), ticks, min: 0.0, max: step_count * step, is_log: false }
    }

    /// Creates an axis from zero to exactly `max`, with round ticks.
    pub fn new_fitted(title: &str, max: f64) -> Self {
        let mut axis = Self::new_linear(title, max);
        if max > 0.0 {
            axis.max = max.min(axis.max);
            axis.ticks.retain(|tick| tick.0 <= axis.max);
        }
        axis
    }

    /// Creates an axis from zero to `max` with ticks only at its ends, for a count in a short
    /// chart.
    pub fn new_count(title: &str, max: f64) -> Self {
        let max = max.max(1.0);
        Self { ticks: vec![make_tick(0.0), make_tick(max)], ..Self::new_fitted(title, max) }
    }

    /// Creates a logarithmic axis between round numbers that enclose `min` and `max`.
    pub fn new_logarithmic(title: &str, min: f64, max: f64) -> Self {
        let min = min.clamp(1e-3, 1e15);
        let lower = iter_round_numbers(min).take_while(|&round| round <= min).last().unwrap_or(min);
        let upper = iter_round_numbers(min).find(|&round| round > lower && round >= max.min(1e15));
        let (min, max) = (lower, upper.unwrap_or(max));
        let candidates = iter_round_numbers(min).take_while(|&round| round <= max);
        let stride = if max / min > 1000.0 { 3 } else { 1 };
        let ticks =
            candidates.step_by(stride).filter(|&round| round >= min).map(make_tick).collect();
        Self { title: title.into(), ticks, min, max, is_log: true }
    }

    /// Creates an axis with `names` at the values 0, 1, 2 and so on.
    pub fn new_categorical(title: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        let max = ticks.len().max(1) as f64 - 0.5;
        Self { title: title.into(), ticks, min: -0.5, max, is_log: false }
    }

    /// Returns the position of `value` on the axis, from 0 to 1.
    pub(crate) fn normalize_value(&self, value: f64) -> f64 {
        let value = value.clamp(self.min, self.max);
        match self.is_log {
            true => (value / self.min).ln() / (self.max / self.min).ln(),
            false => (value - self.min) / (self.max - self.min),
        }
    }
}

/// Iterates over 1, 2, 5, 10, 20 and so on, from the power of ten at or below `start`.
fn iter_round_numbers(start: f64) -> impl Iterator<Item = f64> {
    (start.log10().floor() as i32..)
        .flat_map(|exponent| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(exponent)))
}

fn make_tick(value: f64) -> (f64, String) {
    let digits = format!("{value:.9}");
    (value, digits.trim_end_matches('0').trim_end_matches('.').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join_labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_enclose_the_data() {
        assert_eq!(join_labels(Axis::new_linear("", 100.0)), "0 20 40 60 80 100");
        assert_eq!(join_labels(Axis::new_linear("", 0.26)), "0 0.05 0.1 0.15 0.2 0.25 0.3");
        assert_eq!(join_labels(Axis::new_linear("", 0.0)), "0 0.2 0.4 0.6 0.8 1");
        assert_eq!(join_labels(Axis::new_fitted("", 730.0)), "0 200 400 600");
        assert_eq!(join_labels(Axis::new_logarithmic("", 3.0, 70.0)), "2 5 10 20 50 100");
        assert_eq!(join_labels(Axis::new_logarithmic("", 5.0, 5.0)), "5 10");
        assert_eq!(join_labels(Axis::new_logarithmic("", 0.7, 9000.0)), "1 10 100 1000 10000");
    }
}
