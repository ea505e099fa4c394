//! The input splits of a file, computed by the job engine's split code, with an explanation.

use std::num::NonZeroU64;
use std::ops::Range;

use maud::{Html, html};
use mini_dfs_client::FileStatus;
use mini_dfs_config::Settings;
use mini_dfs_mapreduce::codec::Codec;
use mini_dfs_mapreduce::is_hidden;
use mini_dfs_protocol::messages::{InspectBlocksRequest, LocatedBlock};
use mini_dfs_scheduler::splits::{self, MAX_SPLITS, SPLIT_SLOP, SplitLimits};

use super::blocks::{get_byte_range, get_sorted_hosts};
use crate::console::layout::render_table;
use crate::console::page_request::PageRequest;
use crate::console::text::{self, format_bytes, format_count, format_quantity};
use crate::error::HttpResult;

const SPLIT_PARAM: &str = "split";
/// The maximum number of splits drawn in a window, which keeps each bar wide enough to see.
const MAX_DRAWN: usize = 256;
const MAX_LISTED: usize = 32;

/// The index and the byte range of a split.
pub type IndexedSplit = (usize, Range<u64>);

pub struct SplitLayout<'a> {
    request: &'a PageRequest,
    file: &'a FileStatus,
    window_blocks: &'a [LocatedBlock],
    split_size: NonZeroU64,
    /// The `split` parameter, if it is not a valid size.
    invalid_input: Option<&'a str>,
    /// The file's codec, if it is not splittable.
    unsplittable_codec: Option<Codec>,
    /// The first `MAX_DRAWN` of the `window_split_count` splits that overlap the window.
    window_splits: Vec<IndexedSplit>,
    pub window_split_count: usize,
    /// The file's last split, or `None` if the split count exceeds `MAX_SPLITS`.
    last_split: Option<IndexedSplit>,
}

impl<'a> SplitLayout<'a> {
    pub fn new(
        request: &'a PageRequest,
        file: &'a FileStatus,
        window_blocks: &'a [LocatedBlock],
    ) -> Self {
        let size_text = request.params.get_text(SPLIT_PARAM);
        let requested_size = size_text.and_then(parse_size);
        let limits = requested_size.map(|size| SplitLimits { min_bytes: size, max_bytes: size });
        let size = limits.unwrap_or_default().compute_split_size(file.block_size);
        let unsplittable_codec =
            Codec::from_file_name(file.name()).filter(|codec| !codec.is_splittable());
        let invalid_input = size_text.filter(|_| requested_size.is_none());
        let mut layout = Self {
            request,
            file,
            window_blocks,
            split_size: size,
            invalid_input,
            unsplittable_codec,
            window_splits: vec![],
            window_split_count: 0,
            last_split: None,
        };

        let start_offset = window_blocks.first().map_or(0, |block| block.offset);
        let end_offset = window_blocks.last().map_or(0, |block| get_byte_range(block).end);
        let split_size = unsplittable_codec.map_or(size, |_| NonZeroU64::MAX);
        let ranges = splits::compute_splits(file.length, split_size);
        for (index, range) in ranges.enumerate().take(MAX_SPLITS) {
            if range.start < end_offset && range.end > start_offset {
                layout.window_split_count += 1;
                if layout.window_split_count <= MAX_DRAWN {
                    layout.window_splits.push((index, range.clone()));
                }
            }
            layout.last_split = (range.end == file.length).then_some((index, range));
        }
        layout
    }

    /// Returns the window's splits, or `None` if `MAX_DRAWN` or `MAX_SPLITS` is exceeded.
    pub fn get_drawable(&self) -> Option<&[IndexedSplit]> {
        (self.last_split.is_some() && self.window_split_count <= MAX_DRAWN)
            .then_some(&self.window_splits)
    }

    pub fn exceeds_limit(&self) -> bool {
        self.last_split.is_none()
    }

    /// Returns the part of the last split that exceeds the split size.
    pub fn get_slop(&self) -> Option<Range<u64>> {
        let (_, last) = self.last_split.as_ref().filter(|_| self.unsplittable_codec.is_none())?;
        Some(last.start.saturating_add(self.split_size.get())..last.end)
            .filter(|slop| !slop.is_empty())
    }

    pub fn format_headline(&self) -> String {
        let splits = match self.last_split {
            Some((index, _)) => format_quantity(index + 1, "split"),
            None => "too many splits".into(),
        };
        format!("{} makes {splits}", format_bytes(self.file.length))
    }

    pub fn render_form(&self) -> Html {
        let (request, size) = (self.request, self.split_size.get());
        let link_to_size = |size: Option<u64>| Some(request.build_link_with(SPLIT_PARAM, size?));
        html! {
            @if self.unsplittable_codec.is_none() {
                form #split {
                    (request.render_hidden_fields(SPLIT_PARAM))
                    label { "Split size " input name=(SPLIT_PARAM) value=(self.invalid_input.map_or(format_exact_size(size), str::to_owned)) size="9"; }
                    button { "Apply" }
                    a.button href=[link_to_size(Some(size / 2).filter(|&half_size| half_size > 0))] { "Halve" }
                    a.button href=[link_to_size(size.checked_mul(2))] { "Double" }
                }
            }
        }
    }

    pub fn render_input_error(&self) -> Html {
        html! {
            @if let Some(size_text) = self.invalid_input {
                p.notice.error {
                    "“" (text::render_name(size_text)) "” is not a size. Enter an integer such as 4096, 64k or 128 MiB. "
                    "These splits use the block size."
                }
            }
        }
    }

    pub fn render_explanation(&self) -> Html {
        let (size, block_size) = (self.split_size.get(), self.file.block_size);
        let key_suffix = if size < block_size { "maxsize" } else { "minsize" };
        html! {
            p #why { (self.render_reason()) }
            @if size != block_size && self.unsplittable_codec.is_none() {
                p {
                    "The split size is the block size unless a job sets another: "
                    code { "-D mapreduce.input.fileinputformat.split." (key_suffix) "=" (size) }
                }
            }
            @if is_hidden(&self.file.path) { p { "Jobs skip this file, because its name starts with _ or a dot." } }
        }
    }

    fn render_reason(&self) -> Html {
        let size = self.split_size.get();
        let threshold = (size as f64 * SPLIT_SLOP) as u64;
        html! {
            @match (&self.last_split, self.unsplittable_codec) {
                (None, _) => { "A job would reject this: the limit is " (format_count(MAX_SPLITS)) " splits." }
                _ if self.file.length == 0 => "An empty file has no blocks, and gets one empty split.",
                (_, Some(codec)) => {
                    "A " (codec.name()) " file is not splittable, so one map task reads all of it."
                }
                (Some((index, last)), None) => {
                    "A job creates splits of " (format_bytes(size)) " while more than " (SPLIT_SLOP) " × "
                    (format_bytes(size)) (if size < 1024 { " ≈ " } else { " = " }) b { (format_bytes(threshold)) } " remains. The remainder is the last split: "
                    "this 10% slop avoids starting a task for a tiny split. "
                    @let last_length = last.end - last.start;
                    @if let Some(slop) = self.get_slop() {
                        "Here the last " (format_bytes(slop.end - slop.start)) " is within the slop, so it stays in a split of " b { (format_bytes(last_length)) } "."
                    } @else if *index == 0 {
                        "Here the whole file fits in one split."
                    } @else if last_length < size {
                        "Here the last " b { (format_bytes(last_length)) } " exceeds the slop of " (format_bytes(threshold.saturating_sub(size))) ", so it is a separate split."
                    } @else {
                        "Here the file divides evenly."
                    }
                }
            }
        }
    }

    /// Renders the calculation for the first splits of the window, and for the file's last split.
    pub fn render_table(&self) -> HttpResult<Html> {
        let Some(last_split) = &self.last_split else { return Ok(html! {}) };
        let leading_splits =
            self.window_splits.iter().take(MAX_LISTED).filter(|split| split.0 < last_split.0);
        let listed: Vec<_> = leading_splits.chain([last_split]).collect();
        let rows = html! {
            @for (row, (index, range)) in listed.iter().enumerate() {
                @let skipped_count = row.checked_sub(1).map_or(0, |previous_row| index - listed[previous_row].0 - 1);
                @if skipped_count > 0 { tr { td {} td.muted colspan="5" { "… " (format_count(skipped_count)) " more" } } }
                tr {
                    td.number { (format_count(*index)) }
                    td.number { (format_bytes(self.file.length - range.start)) }
                    td { (self.render_decision(range)) }
                    td.number title=(format_quantity(range.end - range.start, "byte")) { (format_bytes(range.end - range.start)) }
                    td.number { (format_count(range.start)) }
                    td { (text::render_name(&self.get_hosts_at(range.start)?)) }
                }
            }
        };
        let headings = ["#Split", "#Remaining", "÷ split size", "#Length", "#Offset", "Hosts"];
        Ok(html! {
            section.card #splits {
                h2 { "Splits" }
                (render_table(&headings, rows))
                p.note {
                    "Each split is one map task, which prefers the hosts of the block that contains its first byte. "
                    "A job numbers its tasks by decreasing split length. "
                    "Streaming jobs also target mapreduce.job.maps tasks, which can reduce their split size."
                }
            }
        })
    }

    fn render_decision(&self, range: &Range<u64>) -> Html {
        let ratio = (self.file.length - range.start) as f64 / self.split_size.get() as f64;
        html! {
            (format_ratio(ratio))
            @if self.unsplittable_codec.is_some() { span.muted { ", but not splittable" } }
            @else if range.end < self.file.length { span.muted { " > " (SPLIT_SLOP) ": split" } }
            @else { " ≤ " (SPLIT_SLOP) ": " b { "last split" } }
        }
    }

    fn get_hosts_at(&self, offset: u64) -> HttpResult<String> {
        let join_host_names = |block| {
            get_sorted_hosts(block).iter().map(|host| host.1).collect::<Vec<_>>().join(", ")
        };
        if let Ok(index) = splits::find_block_index(self.window_blocks, offset, get_byte_range) {
            return Ok(join_host_names(&self.window_blocks[index]));
        }
        let rpc_request =
            InspectBlocksRequest { src: self.file.path.clone(), index: None, offset, count: 1 };
        let response = self.request.client.call(&rpc_request, &self.file.path)?;
        Ok(response.blocks.first().map(join_host_names).unwrap_or_default())
    }
}

/// Formats `ratio` with enough digits to distinguish it from `SPLIT_SLOP`.
fn format_ratio(ratio: f64) -> String {
    let mut texts = (2..=17).map(|digit_count| format!("{ratio:.digit_count$}"));
    texts.find(|text| text.parse() != Ok(SPLIT_SLOP)).unwrap_or_else(|| SPLIT_SLOP.to_string())
}

/// Parses a size in the syntax of `-D`, or in the console's format, such as `128 MiB`.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.replace(' ', "").to_ascii_lowercase();
    let text = text.strip_suffix("ib").or(text.strip_suffix('b')).unwrap_or(&text);
    Settings::from_iter([(SPLIT_PARAM, text)]).get_size(SPLIT_PARAM, 1..=u64::MAX).ok()?
}

/// Formats `size` so that [`parse_size`] returns it exactly.
fn format_exact_size(size: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB"];
    let unit_index = (size.trailing_zeros() as usize / 10).min(units.len() - 1);
    format!("{} {}", size >> (10 * unit_index), units[unit_index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatted_ratio_never_rounds_to_slop() {
        let texts = [140.0 / 128.0, 1.10004, 1.0996, 1.1, 3.0].map(format_ratio);
        assert_eq!(texts, ["1.09", "1.10004", "1.0996", "1.1", "3.00"]);
    }

    #[test]
    fn formatted_size_round_trips() {
        for size in [1, 1000, 1536, 128 << 20, 1 << 60, u64::MAX] {
            assert_eq!(parse_size(&format_exact_size(size)), Some(size));
        }
        assert_eq!(
            ["64m", " 64 MB", "0", "1.5g"].map(parse_size),
            [Some(64 << 20), Some(64 << 20), None, None]
        );
    }
}
