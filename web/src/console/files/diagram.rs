//! Draws splits, blocks and replicas on a common byte axis.
//!
//! X coordinates are percentages, so the drawing scales to any width while the font size is fixed.

use std::ops::Range;

use maud::{Html, html};
use mini_dfs_protocol::messages::InspectBlocksResponse;
use mini_dfs_scheduler::splits::find_block_index;

use super::blocks::{get_byte_range, get_sorted_hosts, is_lost, sort_hosts};
use super::splits::SplitLayout;
use crate::console::text::{self, format_bytes, format_count, format_quantity};

const BAND_HEIGHT: usize = 42;
const SPLITS_TOP: usize = 0;
const BLOCKS_TOP: usize = BAND_HEIGHT + 8;
const HOSTS_TOP: usize = BLOCKS_TOP + BAND_HEIGHT + 14;
const HOST_ROW_HEIGHT: usize = 20;
const RACK_GAP: usize = 10;
const CHAR_WIDTH: usize = 8;
const MAX_LABEL_CHARS: usize = 18;
/// The number of `hueN` classes in the style sheet.
const HUE_COUNT: u64 = 4;
/// The minimum widths in percent of a visible bar, a one-digit label and a full label.
const MIN_VISIBLE_WIDTH: f64 = 0.3;
const MIN_DIGIT_WIDTH: f64 = 1.0;
const MIN_LABEL_WIDTH: f64 = 6.5;
/// The factor by which a narrow viewport increases the minimum label widths.
const NARROW_FACTOR: f64 = 3.5;

/// The top edge and the height of a bar.
type Extent = (usize, usize);

/// Maps the byte range of the drawing to 0–100%.
struct Scale(Range<u64>);

impl Scale {
    fn to_percent(&self, offset: u64) -> f64 {
        let Range { start, end } = self.0;
        100.0 * (offset.clamp(start, end) - start) as f64 / (end - start) as f64
    }

    /// Returns the left edge and the width of `range`.
    fn get_bounds(&self, range: &Range<u64>) -> (f64, f64) {
        let (left, right) = (self.to_percent(range.start), self.to_percent(range.end));
        let width = (right - left).max(MIN_VISIBLE_WIDTH);
        (left.min(100.0 - width), width)
    }

    fn draw_bar(&self, range: &Range<u64>, extent: Extent, class: &str, title: &str) -> Html {
        let ((left, width), (top, height)) = (self.get_bounds(range), extent);
        html! {
            rect class=(class) x=(format_percent(left)) y=(top) width=(format_percent(width)) height=(height) rx="4" { title { (title) } }
        }
    }

    /// Draws a labelled bar for `range`. `noun` and `hue` are CSS classes.
    fn draw_band(&self, range: &Range<u64>, top: usize, noun: &str, hue: &str, index: u64) -> Html {
        let (left, width) = self.get_bounds(range);
        let (name, size) =
            (format!("{noun} {}", format_count(index)), format_bytes(range.end - range.start));
        html! {
            (self.draw_bar(range, (top, BAND_HEIGHT), &format!("{noun} {hue}"), &format!("{name}: {size} from byte {}", format_count(range.start))))
            // A nested `svg` clips a label that is wider than its bar.
            svg.caption x=(format_percent(left)) y=(top) width=(format_percent(width)) height=(BAND_HEIGHT) {
                @for (viewport, available_width) in [("wide", width), ("narrow", width / NARROW_FACTOR)] {
                    @if available_width >= MIN_LABEL_WIDTH {
                        g.(viewport) { text.strong x="50%" y="18" { (name) } text x="50%" y="33" { (size) } }
                    } @else if available_width >= MIN_DIGIT_WIDTH * index.to_string().len() as f64 {
                        text.(viewport) x="50%" y="25" { (index) }
                    }
                }
            }
        }
    }
}

fn format_percent(value: f64) -> String {
    format!("{value:.3}%")
}

fn get_hue_class(block: u64) -> String {
    format!("hue{}", block % HUE_COUNT)
}

/// A datanode's row.
struct Row<'a> {
    rack: &'a str,
    host: &'a str,
    top: usize,
    starts_rack: bool,
}

fn build_rows(window: &InspectBlocksResponse) -> Vec<Row<'_>> {
    let mut hosts: Vec<_> = window.blocks.iter().flat_map(get_sorted_hosts).collect();
    sort_hosts(&mut hosts);
    hosts.dedup();
    let mut rows: Vec<Row> = Vec::new();
    for (rack, host) in hosts {
        let starts_rack = rows.last().is_none_or(|previous_row| previous_row.rack != rack);
        let row_spacing = HOST_ROW_HEIGHT + if starts_rack { RACK_GAP } else { 0 };
        let top = rows.last().map_or(HOSTS_TOP, |previous_row| previous_row.top + row_spacing);
        rows.push(Row { rack, host, top, starts_rack });
    }
    rows
}

pub fn draw_diagram(window: &InspectBlocksResponse, layout: &SplitLayout) -> Html {
    let boundary_blocks = window.blocks.first().zip(window.blocks.last());
    let range = boundary_blocks
        .map(|(first_block, last_block)| first_block.offset..get_byte_range(last_block).end);
    let Some(scale) = range.filter(|range| !range.is_empty()).map(Scale) else { return html! {} };
    let rows = build_rows(window);
    let height = rows.last().map_or(HOSTS_TOP, |row| row.top + HOST_ROW_HEIGHT);
    html! {
        .scroll { .diagram role="img" aria-label="The file's splits, its blocks, and each block's replicas by rack" {
            (draw_labels(&rows, height))
            svg.plot height=(height) {
                (draw_blocks(window, &rows, &scale))
                (draw_splits(window, layout, &scale, height))
            }
        } }
    }
}

fn draw_labels(rows: &[Row], height: usize) -> Html {
    let truncate = |name: &str| text::truncate_start(name, MAX_LABEL_CHARS);
    let count_chars = |row: &Row| [row.rack, row.host].map(|name| truncate(name).chars().count());
    let [rack_char_count, host_char_count] =
        [0, 1].map(|column| rows.iter().map(|row| count_chars(row)[column]).max().unwrap_or(0));
    let width = (rack_char_count + host_char_count + 2).max(8) * CHAR_WIDTH;
    html! {
        svg.labels width=(width) height=(height) {
            text.strong y=(SPLITS_TOP + 26) { "Splits" }
            text.strong y=(BLOCKS_TOP + 26) { "Blocks" }
            @for row in rows {
                @if row.starts_rack { text.rack y=(row.top + 13) { (truncate(row.rack)) } }
                text.host x=(width - CHAR_WIDTH) y=(row.top + 13) { (truncate(row.host)) }
            }
        }
    }
}

fn draw_blocks(window: &InspectBlocksResponse, rows: &[Row], scale: &Scale) -> Html {
    html! {
        @for row in rows { rect.track y=(row.top + 1) width="100%" height=(HOST_ROW_HEIGHT - 4) rx="4" {} }
        @for (index, block) in (window.first..).zip(&window.blocks) {
            @let (range, hosts) = (get_byte_range(block), get_sorted_hosts(block));
            @let hue_class = if is_lost(block) { "lost".into() } else { get_hue_class(index) };
            (scale.draw_band(&range, BLOCKS_TOP, "block", &hue_class, index))
            @for row in rows.iter().filter(|row| hosts.contains(&(row.rack, row.host))) {
                @let tooltip = format!("block {} on {}", format_count(index), text::escape_invisible(row.host));
                (scale.draw_bar(&range, (row.top, HOST_ROW_HEIGHT - 2), &format!("replica {hue_class}"), &tooltip))
            }
        }
    }
}

/// Draws each split in the colour of the block that determines its preferred hosts.
fn draw_splits(
    window: &InspectBlocksResponse,
    layout: &SplitLayout,
    scale: &Scale,
    height: usize,
) -> Html {
    let Some(window_splits) = layout.get_drawable() else {
        let count_text = format_quantity(layout.window_split_count, "split");
        let subject = if layout.exceeds_limit() { "Splits" } else { &count_text };
        let message = format!("{subject}: too narrow to draw");
        return html! {
            (scale.draw_bar(&scale.0, (SPLITS_TOP, BAND_HEIGHT), "track", &message))
            g.caption { text x="50%" y=(SPLITS_TOP + 25) { (message) } }
        };
    };
    html! {
        @for (index, range) in window_splits {
            @let block = find_block_index(&window.blocks, range.start, get_byte_range);
            @let hue_class = block.map(|index| get_hue_class(window.first + index as u64)).unwrap_or_default();
            (scale.draw_band(range, SPLITS_TOP, "split", &hue_class, *index as u64))
            @if range.start > scale.0.start && scale.get_bounds(range).1 >= MIN_LABEL_WIDTH {
                @let x = format_percent(scale.to_percent(range.start));
                line.boundary x1=(x) x2=(x) y1=(SPLITS_TOP + BAND_HEIGHT) y2=(height) {}
            }
        }
        @if let Some(slop) = layout.get_slop().filter(|slop| slop.start < scale.0.end) {
            @let (left, width) = scale.get_bounds(&slop);
            (scale.draw_bar(&slop, (SPLITS_TOP, BAND_HEIGHT), "slop", &format!("slop: {}", format_bytes(slop.end - slop.start))))
            @if width >= MIN_LABEL_WIDTH / 2.0 {
                g.caption.wide { text x=(format_percent(left + width / 2.0)) y=(SPLITS_TOP + 25) { "slop" } }
            }
        }
    }
}
