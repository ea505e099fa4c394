//! A chart's coordinates, lines, areas, legend and SVG document.

use std::ops::Range;

use maud::{Html, ToHtml, html};

use crate::axis::Axis;

/// The line colours, based on the Okabe-Ito palette, which is safe for red-green colour blindness.
const LINE_COLOURS: [&str; 7] =
    ["#555555", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"];
const LINE_DASHES: [&str; 3] = ["none", "7 3", "2 3"];
const MARKERS: [&str; 4] = [
    "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
    "m-3-3h6v6h-6z",
    "m0-4 4 7h-8z",
    "m0-4.2 4.2 4.2-4.2 4.2-4.2-4.2z",
];

const WIDTH: f64 = 520.0;
const LEFT_MARGIN: f64 = 58.0;
const RIGHT_MARGIN: f64 = 18.0;
const PLOT_TOP: f64 = 10.0;
/// The space below the plot for tick labels and the axis title.
const BOTTOM_MARGIN: f64 = 42.0;
const LEGEND_ROW_HEIGHT: f64 = 18.0;
/// The approximate width of a character; the exact width depends on the viewer's font.
const CHAR_WIDTH: f64 = 6.6;
const MAX_LABEL_SHRINK: f64 = 1.3;

/// A category of tasks, with its legend entry.
#[derive(Clone, Copy, Debug)]
pub struct Category {
    /// The legend label.
    pub name: &'static str,
    /// The fill colour, in SVG syntax.
    pub colour: &'static str,
}

/// A point of a line.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The value on the horizontal axis.
    pub x: f64,
    /// The value on the vertical axis.
    pub y: f64,
    /// The half-length of the error bar.
    pub error: Option<f64>,
}

/// A chart under construction. [`ToHtml`] renders it as SVG.
#[derive(Debug)]
pub struct Chart {
    description: String,
    x: Axis,
    y: Axis,
    pub(crate) plot_x: Range<f64>,
    plot_height: f64,
    pub(crate) marks: Vec<Html>,
    legend: Vec<(String, Html)>,
}

impl Chart {
    /// Creates an empty chart, 520 units wide. `description` is for screen readers.
    pub fn new(description: &str, x: Axis, y: Axis, plot_height: f64) -> Self {
        let (description, plot_x) = (description.into(), LEFT_MARGIN..WIDTH - RIGHT_MARGIN);
        Self { description, x, y, plot_x, plot_height, marks: vec![], legend: vec![] }
    }

    /// Sets the `width` of an empty chart, with a left margin for labels of `label_chars`
    /// characters.
    pub fn with_width(self, width: f64, label_chars: usize) -> Self {
        let left = LEFT_MARGIN.max(round_tenths((label_chars + 2) as f64 * CHAR_WIDTH));
        Self { plot_x: left..width - RIGHT_MARGIN, ..self }
    }

    /// Draws a line in style number `style`, with a marker and an error bar at each sample.
    pub fn draw_marked_line(&mut self, name: &str, style: usize, samples: &[Sample]) {
        let marker = MARKERS[style % MARKERS.len()];
        let (mut markers, mut bars) = (String::new(), String::new());
        for &Sample { x, y, error } in samples {
            markers += &format!("M{}{marker}", self.format_point(x, y));
            if let Some(error) = error {
                let [low, high] = [y - error, y + error].map(|y| self.format_point(x, y));
                bars += &format!("M{low}m-3 0h6M{low}L{high}m-3 0h6");
            }
        }
        let colour = LINE_COLOURS[style % LINE_COLOURS.len()];
        self.marks.push(html! { path d=(bars) stroke=(colour) opacity="0.6" fill="none" {} });
        self.draw_line(name, style, samples.iter().map(|sample| (sample.x, sample.y)).collect());
        if let Some((_, key)) = self.legend.last_mut() {
            *key = html! { (key) path d={ "M12,0" (marker) } fill=(colour) {} };
        }
        self.marks.push(html! { path d=(markers) fill=(colour) {} });
    }

    /// Draws a line without markers in style number `style`.
    pub fn draw_line(&mut self, name: &str, style: usize, points: Vec<(f64, f64)>) {
        let colour = LINE_COLOURS[style % LINE_COLOURS.len()];
        let dashes = LINE_DASHES[style % LINE_DASHES.len()];
        let render_line = |points: &str| {
            html! {
                polyline points=(points) fill="none" stroke=(colour) stroke-width="1.8" stroke-dasharray=(dashes) stroke-linejoin="round" {
                    title { (name) }
                }
            }
        };
        self.marks.push(render_line(&self.format_points(points.into_iter())));
        self.legend.push((name.into(), render_line("0,0 24,0")));
    }

    /// Fills the area under a step function that starts at zero and has steps of width `step`. To
    /// stack areas, draw the cumulative totals from the highest to the lowest.
    pub(crate) fn draw_area(&mut self, colour: &str, step: f64, heights: &[f64]) {
        let corners = heights.iter().zip(0..).flat_map(|(&height, index)| {
            [(f64::from(index) * step, height), (f64::from(index + 1) * step, height)]
        });
        let outline =
            [(0.0, 0.0)].into_iter().chain(corners).chain([(heights.len() as f64 * step, 0.0)]);
        // Antialiasing is off, because it would expose the underlying areas along the edges.
        let points = self.format_points(outline);
        let area = html! { polygon points=(points) fill=(colour) shape-rendering="crispEdges" {} };
        self.marks.push(area);
    }

    /// Adds a legend entry for each of `categories`.
    pub fn add_legend_entries(&mut self, categories: impl IntoIterator<Item = Category>) {
        for Category { name, colour } in categories {
            let swatch = html! { rect x="12" y="-6" width="12" height="12" fill=(colour) {} };
            self.legend.push((name.into(), swatch));
        }
    }

    fn get_width(&self) -> f64 {
        self.plot_x.end + RIGHT_MARGIN
    }

    pub(crate) fn scale_x(&self, x: f64) -> f64 {
        let Range { start, end } = self.plot_x;
        round_tenths(start + self.x.normalize_value(x) * (end - start))
    }

    pub(crate) fn scale_y(&self, y: f64) -> f64 {
        round_tenths(PLOT_TOP + (1.0 - self.y.normalize_value(y)) * self.plot_height)
    }

    fn format_point(&self, x: f64, y: f64) -> String {
        format!("{},{}", self.scale_x(x), self.scale_y(y))
    }

    fn format_points(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let mut coordinates: Vec<String> = points.map(|(x, y)| self.format_point(x, y)).collect();
        coordinates.dedup();
        coordinates.join(" ")
    }

    fn render_axes(&self) -> Html {
        let bottom = PLOT_TOP + self.plot_height;
        let max_chars = self.x.ticks.iter().map(|tick| tick.1.chars().count()).max().unwrap_or(0);
        let label_width = self.x.ticks.len() as f64 * (max_chars + 1) as f64 * CHAR_WIDTH;
        let overflow = (label_width / (self.plot_x.end - self.plot_x.start)).max(1.0);
        // Overlapping labels shrink by up to `MAX_LABEL_SHRINK` before any is omitted.
        let stride = (overflow / MAX_LABEL_SHRINK).ceil() as usize;
        let size = round_tenths(12.0 / (overflow / stride as f64).max(1.0));
        html! {
            @for (value, label) in &self.y.ticks {
                @let y = self.scale_y(*value);
                path.grid d={ "M" (self.plot_x.start) "," (y) "H" (self.plot_x.end) } stroke="#e6e6e6" {}
                text x=(self.plot_x.start - 7.0) y=(y) dy="4" text-anchor="end" { (label) }
            }
            @for (value, label) in self.x.ticks.iter().step_by(stride) {
                @let x = self.scale_x(*value);
                path d={ "M" (x) "," (bottom) "v4" } stroke="#777" {}
                text x=(x) y=(bottom + 17.0) text-anchor="middle" font-size=(size) { (label) }
            }
            path d={ "M" (self.plot_x.start) "," (bottom) "H" (self.plot_x.end) } stroke="#777" {}
            text x=(self.plot_x.start.midpoint(self.plot_x.end)) y=(bottom + 35.0) text-anchor="middle" { (self.x.title) }
            text transform={ "translate(13," (PLOT_TOP.midpoint(bottom)) ")rotate(-90)" } text-anchor="middle" { (self.y.title) }
        }
    }

    /// Renders the legend, wrapped into rows. Also returns the chart's height including the legend.
    fn render_legend(&self) -> (Html, f64) {
        let top = PLOT_TOP + self.plot_height + BOTTOM_MARGIN;
        let (mut x, mut y) = (f64::INFINITY, top - LEGEND_ROW_HEIGHT / 2.0);
        let mut position_entry = |name: &str| {
            let width = 48.0 + name.chars().count() as f64 * CHAR_WIDTH;
            if x + width > self.get_width() {
                (x, y) = (self.plot_x.start, y + LEGEND_ROW_HEIGHT);
            }
            x += width;
            format!("translate({:.1},{y})", x - width)
        };
        let legend = html! {
            @for (name, key) in &self.legend {
                g transform=(position_entry(name)) { (key) text x="30" y="4" { (name) } }
            }
        };
        (legend, y + LEGEND_ROW_HEIGHT / 2.0)
    }
}

impl ToHtml for Chart {
    fn append_html_to(&self, output: &mut maud::Output) {
        let (legend, height) = self.render_legend();
        output.push(html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (self.get_width()) " " (height) } role="img" aria-label=(self.description) font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#333" {
                (self.render_axes())
                @for mark in &self.marks { (mark) }
                (legend)
            }
        });
    }
}

fn round_tenths(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
