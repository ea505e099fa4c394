//! Log lines in the format of Hadoop's `StreamJob`.

use std::fmt::Display;
use std::process::ExitCode;

use crate::commands::format::format_log_line;
use crate::commands::stderr::print_diagnostic;

const LOGGER: &str = "streaming.StreamJob";

pub fn log_info(message: impl Display) {
    print_diagnostic(format_log_line("INFO", LOGGER, message));
}

pub fn log_warning(message: impl Display) {
    print_diagnostic(format_log_line("WARN", LOGGER, message));
}

pub fn log_failure(exit_code: u8, message: impl Display) -> ExitCode {
    print_diagnostic(format_log_line("ERROR", LOGGER, message));
    print_diagnostic("Streaming Command Failed!");
    ExitCode::from(exit_code)
}
