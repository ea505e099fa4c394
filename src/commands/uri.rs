//! Path arguments, which may start with a file-system URI.

use anyhow::{Context, bail};
use mini_dfs_client::{Endpoint, local};
use mini_dfs_config::Redactor;

const DEFAULT_PORT: u16 = 8020;

/// Splits `hdfs://host:port/a` before `/a`, and `file://a` before `a`. A plain path has an empty
/// first part.
pub fn split_uri(argument: &str) -> (&str, &str) {
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    let path = local::strip_scheme(argument).unwrap_or_else(|| match argument.split_once(':') {
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with("//") => {
            rest[2..].find('/').map_or("", |slash_index| &rest[2 + slash_index..])
        }
        Some(("hdfs", rest)) if rest.starts_with('/') => rest,
        _ => argument,
    });
    argument.split_at(argument.len() - path.len())
}

/// Whether `uri`, the first part of [`split_uri`], has no authority and so means the default
/// cluster.
pub fn is_default_fs(uri: &str) -> bool {
    matches!(uri, "" | "hdfs:" | "hdfs://")
}

/// Whether a URI names the local file system.
pub fn is_local(uri: &str) -> bool {
    local::strip_scheme(uri).is_some()
}

/// Returns the path of `argument` within its file system. As in Hadoop, a URI with no path refers
/// to the working directory.
pub fn extract_path(argument: &str) -> &str {
    match split_uri(argument) {
        (uri, "") if !uri.is_empty() => ".",
        (_, path) => path,
    }
}

/// Parses `hdfs://HOST:PORT` or `HOST:PORT`.
pub fn parse_namenode(uri: &str) -> anyhow::Result<Endpoint> {
    let format_error = || {
        let uri = Redactor::default().redact_text(uri);
        format!("`{uri}' is not a cluster URI: expected hdfs://HOST:PORT")
    };
    let (scheme, authority) = uri.split_once("://").unwrap_or(("hdfs", uri));
    let authority = authority.trim_end_matches('/');
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => {
            (host, port.parse().ok().with_context(format_error)?)
        }
        _ => (authority, DEFAULT_PORT),
    };
    if !scheme.eq_ignore_ascii_case("hdfs") || host.is_empty() || host.contains(['/', '@']) {
        bail!(format_error());
    }
    Ok(Endpoint::tcp(host.trim_matches(['[', ']']), port))
}

#[test]
fn uri_splits_into_namenode_and_path() {
    assert_eq!(parse_namenode("hdfs://nn:9000/").unwrap(), Endpoint::tcp("nn", 9000));
    assert_eq!(parse_namenode("hdfs://[::1]").unwrap(), Endpoint::tcp("::1", 8020));
    for invalid_uri in ["file://", "s3a://bucket", "hdfs://nn:port", "hdfs://", "/tmp/store"] {
        let error = parse_namenode(invalid_uri).unwrap_err().to_string();
        assert!(error.contains("is not a cluster URI"), "{invalid_uri}: {error}");
    }
    let paths = ["hdfs://nn/a/b", "hdfs://nn", "hdfs:///a", "a:/b", ""].map(extract_path);
    assert_eq!(paths, ["/a/b", ".", "/a", "a:/b", ""]);
    let paths = ["file:/a", "file:///a", "file://localhost/a", "file://a/b"].map(extract_path);
    assert_eq!(paths, ["/a", "/a", "/a", "a/b"]);
}
