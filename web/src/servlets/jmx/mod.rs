//! `/jmx`: selects beans with `qry=PATTERN`, or one attribute with `get=PATTERN::ATTRIBUTE`.

mod beans;
mod object_name;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use beans::Bean;
use object_name::ObjectNamePattern;
use serde_json::{Value, json};

use super::context::{Context, ServletRequest};
use crate::error::HttpResult;
use crate::response::respond_with_json;

/// Serves `/jmx`. As in Hadoop, a malformed `get` or a missing attribute is reported in the body,
/// with status 200.
pub(super) fn query_beans(context: &Context, request: &ServletRequest) -> HttpResult {
    let (pattern, attribute) = match request.params.get_text("get") {
        None => (request.params.get_text("qry").unwrap_or("*:*"), None),
        Some(query) => match query.split("::").collect::<Vec<_>>()[..] {
            [pattern, attribute] if !attribute.is_empty() => (pattern, Some(attribute)),
            _ => return format_response(build_error("query format is not as expected.")),
        },
    };
    let Some(pattern) = ObjectNamePattern::parse(pattern) else {
        let message = format!("{pattern} is not a JMX object name; expected DOMAIN:KEY=VALUE,...");
        let response = format_response(build_error(&message))?;
        return Ok((StatusCode::BAD_REQUEST, response).into_response());
    };

    let mut objects = Vec::new();
    let is_selected = |bean: &Bean| pattern.matches(beans::DOMAIN, &bean.get_key_properties());
    for bean in beans::read_beans(context)?.into_iter().filter(is_selected) {
        let name = bean.format_object_name();
        let mut object = json!({ "name": name, "modelerType": bean.modeler_type });
        let (fields, is_error) = match attribute {
            None => (bean.attributes, false),
            Some(key) if let Some(value) = bean.attributes.get(key) => {
                (json!({ key: value }), false)
            }
            Some(key) => (build_error(&format!("No attribute with name {key} was found.")), true),
        };
        for (key, value) in fields.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        objects.push(object);
        if is_error {
            break;
        }
    }
    format_response(json!({ "beans": objects }))
}

fn build_error(message: &str) -> Value {
    json!({ "result": "ERROR", "message": message })
}

/// Formats `document` with Hadoop's spacing, because probes search for `"State" : "active"`.
fn format_response(document: Value) -> HttpResult {
    let text = format!("{document:#}");
    let lines: Vec<_> = text.lines().map(|line| line.replacen("\": ", "\" : ", 1)).collect();
    respond_with_json(lines.join("\n"))
}
