//! Parsers for option values that several commands share.

pub fn parse_key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// Parses a rack name, and adds the leading slash that Hadoop clients require.
pub fn parse_rack(text: &str) -> Result<String, &'static str> {
    match text.trim().trim_matches('/') {
        "" => Err("expected a rack name such as /rack1"),
        name => Ok(format!("/{name}")),
    }
}
