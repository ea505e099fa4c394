//! `/conf`: the server's settings over Hadoop's defaults, with secrets redacted.

use std::collections::HashSet;
use std::fmt::Write;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use mini_dfs_config::{Settings, iter_hadoop_defaults};
use quick_xml::escape::partial_escape;
use serde_json::json;

use super::context::{Context, ServletRequest};
use crate::error::{HttpError, HttpResult};
use crate::response::respond_with_json;

const XML: &str = "text/xml; charset=utf-8";
const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="no"?>"#;

struct Property<'a> {
    key: &'a str,
    value: &'a str,
    source: &'a str,
}

/// Returns all properties, or the one that `name` selects. As in Hadoop, variables are expanded in
/// JSON but not in XML.
pub(super) fn get_configuration(context: &Context, request: &ServletRequest) -> HttpResult {
    let defaults = context.client.get_server_defaults()?;
    let mut server_settings = context.settings.clone();
    server_settings.set("dfs.blocksize", defaults.block_size);
    server_settings.set("dfs.replication", defaults.replication);
    let server_keys: HashSet<_> = server_settings.iter().map(|(key, _)| key).collect();

    // Redaction comes first, so that a variable cannot copy a secret into another value.
    let mut settings: Settings = iter_hadoop_defaults().collect();
    for (key, value) in server_settings.iter() {
        settings.set(key, context.redactor.redact_value(key, value));
    }
    if request.accepts_json {
        settings.expand_variables(|_| None);
    }

    let to_property = |(key, value)| {
        let source = if server_keys.contains(key) { "programmatically" } else { "hadoop-default" };
        Property { key, value, source }
    };
    let name = request.params.get_text("name");
    let properties: Vec<_> = match name {
        None => settings.iter().map(to_property).collect(),
        Some(name) => {
            let not_found = || HttpError::not_found(format!("Property {name} not found"));
            vec![to_property((name, settings.get_string(name).ok_or_else(not_found)?))]
        }
    };
    if request.accepts_json {
        respond_with_json(format_json(&properties, name.is_some()))
    } else {
        Ok(([(CONTENT_TYPE, XML)], format_xml(&properties)).into_response())
    }
}

fn format_json(properties: &[Property<'_>], is_single: bool) -> serde_json::Value {
    let objects = properties.iter().map(|Property { key, value, source }| {
        json!({ "key": key, "value": value, "isFinal": false, "resource": source })
    });
    let objects: Vec<_> = objects.collect();
    if is_single {
        json!({ "property": objects.first() })
    } else {
        json!({ "properties": objects })
    }
}

fn format_xml(properties: &[Property<'_>]) -> String {
    let mut xml = format!("{XML_DECLARATION}<configuration>\n");
    for &Property { key, value, source } in properties {
        let (key, value) = (partial_escape(key), partial_escape(value));
        let _ = writeln!(
            xml,
            "<property><name>{key}</name><value>{value}</value>\
             <final>false</final><source>{source}</source></property>"
        );
    }
    xml + "</configuration>"
}
