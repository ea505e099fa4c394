//! Small charts as inline SVG, for the web console and the simulator's report.
//!
//! A [`Chart`] has two axes and a legend, and draws lines, stacked areas and bars. The SVG needs no
//! script, style sheet or font, so it can be copied out of a page unchanged.

mod axis;
mod chart;
mod timeline;

pub use axis::Axis;
pub use chart::{Category, Chart, Sample};
pub use timeline::{LOCALITIES, Occupancy, Span, count_lanes};
