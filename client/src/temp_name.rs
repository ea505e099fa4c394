//! The name of a temporary file: `.<16 hex digits>._COPYING_`, in the directory of its target.

use crate::{Error, path};

const SUFFIX: &str = "._COPYING_";
const DIGIT_COUNT: usize = 16;

/// The path of a temporary file, and the path at which it will be published.
#[derive(Clone, Debug)]
pub struct TempName {
    pub path: String,
    pub target: String,
}

impl TempName {
    /// Generates a name for `target`. The leading dot hides the file from jobs, and the random
    /// number prevents collisions between concurrent copies.
    pub fn generate(target: &str) -> Self {
        let name = format!(".{:0DIGIT_COUNT$x}{SUFFIX}", rand::random::<u64>());
        let path = path::join(path::parent_or_root(target), &name);
        Self { path, target: target.to_owned() }
    }

    /// Replaces the temporary name in `error` with the target's name.
    pub fn rewrite_error(&self, mut error: Error) -> Error {
        let replace_name = |text: &mut String| {
            *text = text.replace(path::name(&self.path), path::name(&self.target));
        };
        match &mut error {
            Error::NotFound(path)
            | Error::AlreadyExists(path)
            | Error::IsDirectory(path)
            | Error::NotEmpty(path)
            | Error::Unsupported { path, .. }
            | Error::Local { path, .. } => replace_name(path),
            Error::Remote(exception) => replace_name(&mut exception.message),
            Error::Read { path, cause, .. } | Error::Write { path, cause } => {
                [path, cause].into_iter().for_each(replace_name);
            }
            _ => {}
        }
        error
    }
}

pub fn is_temp_name(name: &str) -> bool {
    let digits = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(SUFFIX)).unwrap_or("");
    digits.len() == DIGIT_COUNT && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}
