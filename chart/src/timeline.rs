//! Task timelines: the number of running tasks over time, and a Gantt chart of tasks by host.

use std::collections::HashMap;
use std::ops::Range;

use maud::html;

use crate::chart::{Category, Chart};

/// The number of time bins in an [`Occupancy`].
const BIN_COUNT: usize = 256;
/// The fraction of a row's height that its lanes fill, and of a lane's height that its bars fill.
const ROW_FILL: f64 = 0.82;
const LANE_FILL: f64 = 0.92;
/// The maximum number of lanes per row, which keeps lanes visible. Further tasks share the last.
const MAX_LANES: usize = 64;
/// The width below which adjacent bars are merged, which bounds the size of the SVG.
const MIN_BAR_WIDTH: f64 = 1.0;

/// The locality levels, nearest first. They also differ in lightness, for greyscale printing.
pub const LOCALITIES: [Category; 3] = [
    Category { name: "node-local", colour: "#3d8bbf" },
    Category { name: "rack-local", colour: "#f2c14e" },
    Category { name: "off-rack", colour: "#9c2a1c" },
];

/// The interval in which one task ran.
#[derive(Clone, Debug)]
pub struct Span {
    /// The start and end times.
    pub seconds: Range<f64>,
    /// An index into the chart's categories.
    pub category: usize,
    /// The text shown on hover.
    pub tooltip: Option<String>,
}

/// A histogram of running tasks by category over time, in constant memory.
#[derive(Clone, Debug)]
pub struct Occupancy<const N: usize> {
    bin_s: f64,
    /// The task-seconds spent in each bin.
    bins: Vec<[f64; N]>,
}

impl<const N: usize> Occupancy<N> {
    /// Creates bins for `expected_s` seconds. Adjacent bins merge when a span ends later.
    pub fn new(expected_s: f64) -> Self {
        let bin_s = (expected_s / BIN_COUNT as f64).max(1e-9);
        Self { bin_s, bins: vec![[0.0; N]; BIN_COUNT] }
    }

    /// Adds a task's span.
    pub fn add_span(&mut self, Span { seconds, category: kind, .. }: &Span) {
        while seconds.end / self.bin_s >= BIN_COUNT as f64 {
            let merge_pair = |pair: &[[f64; N]]| std::array::from_fn(|i| pair[0][i] + pair[1][i]);
            self.bins = self.bins.chunks(2).map(merge_pair).collect();
            self.bins.resize(BIN_COUNT, [0.0; N]);
            self.bin_s *= 2.0;
        }
        for bin in (seconds.start / self.bin_s) as usize..=(seconds.end / self.bin_s) as usize {
            let start_s = bin as f64 * self.bin_s;
            let overlap_s = seconds.end.min(start_s + self.bin_s) - seconds.start.max(start_s);
            self.bins[bin][*kind] += overlap_s;
        }
    }

    /// Returns the end time of the last non-empty bin.
    pub fn get_end_s(&self) -> f64 {
        self.iter_means().len() as f64 * self.bin_s
    }

    /// Returns the maximum over all bins of the mean number of running tasks.
    pub fn find_peak(&self) -> f64 {
        self.iter_means().map(|bin| bin.iter().sum()).fold(0.0, f64::max)
    }

    /// Iterates over the mean task counts of each bin, up to the last non-empty bin.
    fn iter_means(&self) -> impl ExactSizeIterator<Item = [f64; N]> {
        let used = self.bins.iter().rposition(|bin| *bin != [0.0; N]);
        let bins = &self.bins[..used.map_or(0, |last| last + 1)];
        bins.iter().map(|bin| bin.map(|task_s| task_s / self.bin_s))
    }
}

impl Chart {
    /// Draws `tasks` as stacked areas, with the first category at the bottom.
    pub fn draw_stacked_areas<const N: usize>(
        &mut self,
        tasks: &Occupancy<N>,
        categories: &[Category; N],
    ) {
        for (level, category) in categories.iter().enumerate().rev() {
            let totals: Vec<f64> =
                tasks.iter_means().map(|bin| bin[..=level].iter().sum()).collect();
            self.draw_area(category.colour, tasks.bin_s, &totals);
        }
    }

    /// Draws a bar for each span in row `row` of the vertical axis. Overlapping spans get separate
    /// lanes; a row has at least `min_lanes`.
    pub fn draw_lanes(
        &mut self,
        row: usize,
        min_lanes: usize,
        spans: &[Span],
        categories: &[Category],
    ) {
        let lanes = assign_lanes(spans);
        let lane_height = ROW_FILL / lanes.len().max(min_lanes) as f64;
        // The background shows which row a bar belongs to.
        let [top, bottom] = [0.5, -0.5].map(|edge| self.scale_y(row as f64 + edge * ROW_FILL));
        let Range { start, end } = self.plot_x;
        let outline = format!("M{start},{top}H{end}V{bottom}H{start}z");
        self.marks.push(html! { path.track d=(outline) fill="#f3f3f3" {} });
        let mut paths = vec![String::new(); categories.len()];
        for (lane, spans) in lanes.iter().enumerate() {
            let upper = row as f64 + ROW_FILL / 2.0 - lane as f64 * lane_height;
            let top = self.scale_y(upper);
            let height = self.scale_y(upper - LANE_FILL * lane_height) - top;
            for (x, span) in self.layout_bars(spans) {
                // Leave a 0.3-unit gap between bars, but keep each at least 0.6 units wide.
                let (left, width) = (x.start, (x.end - x.start - 0.3).max(0.6));
                let bar = format!("M{left:.1},{top:.1}h{width:.1}v{height:.1}h-{width:.1}z");
                let colour = categories[span.category].colour;
                match &span.tooltip {
                    Some(text) => {
                        self.marks.push(html! { path d=(bar) fill=(colour) { title { (text) } } })
                    }
                    None => paths[span.category] += &bar,
                }
            }
        }
        for (path, category) in paths.iter().zip(categories).filter(|(path, _)| !path.is_empty()) {
            self.marks.push(html! { path d=(path) fill=(category.colour) {} });
        }
    }

    /// Returns the x ranges of a lane's spans, merging consecutive narrow spans of one category.
    fn layout_bars<'a>(&self, spans: &[&'a Span]) -> Vec<(Range<f64>, &'a Span)> {
        let mut bars: Vec<(Range<f64>, &Span)> = Vec::new();
        let mut last_by_category = HashMap::<usize, usize>::new();
        for &span in spans {
            let x = self.scale_x(span.seconds.start)..self.scale_x(span.seconds.end);
            let last = last_by_category.get(&span.category).filter(|_| span.tooltip.is_none());
            match last.map(|&index| &mut bars[index].0) {
                Some(last) if x.end - last.end < MIN_BAR_WIDTH => last.end = last.end.max(x.end),
                _ => {
                    last_by_category.insert(span.category, bars.len());
                    bars.push((x, span));
                }
            }
        }
        bars
    }
}

/// Returns the number of lanes that [`Chart::draw_lanes`] needs for `spans`.
pub fn count_lanes(spans: &[Span]) -> usize {
    assign_lanes(spans).len()
}

fn assign_lanes(spans: &[Span]) -> Vec<Vec<&Span>> {
    let mut spans: Vec<_> = spans.iter().collect();
    spans.sort_by(|a, b| a.seconds.start.total_cmp(&b.seconds.start));
    let mut lanes: Vec<Vec<&Span>> = Vec::new();
    for span in spans {
        let is_free = |lane: &Vec<&Span>| lane[lane.len() - 1].seconds.end <= span.seconds.start;
        match lanes.iter().position(is_free) {
            Some(free) => lanes[free].push(span),
            None if lanes.len() == MAX_LANES => lanes[MAX_LANES - 1].push(span),
            None => lanes.push(vec![span]),
        }
    }
    lanes
}

#[cfg(test)]
mod tests {
    use maud::ToHtml;

    use super::*;
    use crate::Axis;

    fn make_span(seconds: Range<f64>, kind: usize) -> Span {
        Span { seconds, category: kind, tooltip: None }
    }

    #[test]
    fn merging_bins_preserves_task_seconds() {
        let mut tasks = Occupancy::<3>::new(4.0);
        tasks.add_span(&make_span(0.5..2.0, 0));
        tasks.add_span(&make_span(1.0..9000.25, 2));
        let total =
            |kind: usize| tasks.iter_means().map(|bin| bin[kind] * tasks.bin_s).sum::<f64>();
        assert_eq!([total(0), total(1), total(2)], [1.5, 0.0, 8999.25]);
    }

    #[test]
    fn only_overlapping_spans_get_separate_lanes() {
        let spans = [make_span(2.0..3.0, 0), make_span(0.0..2.0, 0), make_span(1.0..4.0, 0)];
        assert_eq!(assign_lanes(&spans).iter().map(Vec::len).collect::<Vec<_>>(), [2, 1]);
    }

    #[test]
    fn svg_size_is_bounded_for_100_000_spans() {
        let spans: Vec<_> = (0..100_000)
            .map(|n| make_span(n as f64..n as f64 + 1.0, n % LOCALITIES.len()))
            .collect();
        let (x, y) = (Axis::new_fitted("", 1e5), Axis::new_categorical("", ["host".to_owned()]));
        let mut chart = Chart::new("", x, y, 100.0);
        chart.draw_lanes(0, 1, &spans, &LOCALITIES);
        let svg = chart.to_html().into_string();
        assert!(svg.len() < 5000, "{}", svg.len());
        assert!(LOCALITIES.iter().all(|category| svg.contains(category.colour)));
    }
}
