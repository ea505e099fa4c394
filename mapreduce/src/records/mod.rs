//! Input records, and the reader that assigns each line of a text file to exactly one split.

mod delimiter;
mod error;
mod format_detection;
mod line;
mod line_reader;
mod writable_record;

pub use delimiter::Delimiter;
pub use error::ReadError;
pub(crate) use error::Result;
pub use line::{Line, PairError, Words};
pub(crate) use line_reader::UTF8_BOM;
pub use line_reader::{LineReader, LineSource, PlainSource};
pub(crate) use writable_record::WritableRecord;
