//! Progress bars. They draw on stderr only if it is a terminal, never when the program is invoked
//! under a Hadoop name, and are cleared when dropped.

use indicatif::{ProgressBar, ProgressStyle};

use super::site;

/// Creates a bar of `length` steps.
pub fn create_bar(length: u64) -> ProgressBar {
    if site::is_active() { ProgressBar::hidden() } else { ProgressBar::new(length) }
}

/// Creates a bar that counts bytes up to `total`, or an unbounded one if `total` is `None`.
pub fn create_byte_bar(total: Option<u64>) -> ProgressBar {
    let bar = create_bar(total.unwrap_or(0));
    let template = if total.is_some() {
        "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta} left"
    } else {
        "{binary_bytes}, {binary_bytes_per_sec}"
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
}
