//! The versioned JSON format of a history file.

use std::io;

use serde::{Deserialize, Serialize};

use crate::report::JobReport;
use crate::secrets::redact_report;

/// The current format version. Version 2 added [`JobReport::omissions`] and redacts secrets.
/// Version 1 is still readable.
const FORMAT_VERSION: u32 = 2;
/// The first bytes of every history file of format version 1.
pub const VERSION_1_PREFIX: &[u8] = br#"{"version":1,"#;

#[derive(Deserialize)]
struct VersionHeader {
    version: u32,
}

#[derive(Serialize)]
struct VersionedReport<T> {
    version: u32,
    #[serde(flatten)]
    report: T,
}

impl JobReport {
    /// Returns the text of a history file: the report, limited in size and with secrets redacted.
    pub fn to_json(&self) -> io::Result<Vec<u8>> {
        let mut report = self.clone();
        report.limit_size();
        redact_report(&mut report);
        let mut json = serde_json::to_vec(&VersionedReport { version: FORMAT_VERSION, report })?;
        json.push(b'\n');
        Ok(json)
    }

    /// Parses the contents of a history file, and redacts any secrets in it.
    pub fn from_json(json: &[u8]) -> io::Result<Self> {
        let VersionHeader { version } = serde_json::from_slice(json)?;
        if version > FORMAT_VERSION {
            return Err(io::Error::other(format!(
                "history format version is {version}, expected at most {FORMAT_VERSION}; use a newer mini-dfs"
            )));
        }
        let mut report: Self = serde_json::from_slice(json)?;
        redact_report(&mut report);
        Ok(report)
    }
}
