//! The operations on extended attributes.

use mini_dfs_client::{XAttrEncoding, XAttrSetFlag};
use serde_json::{Value, json};

use super::call::Call;
use super::validation::{XATTR_FLAGS, parse_encoding};
use crate::error::HttpResult;
use crate::response::{respond_empty, respond_with_json};

pub(super) fn get_xattrs(Call { client, path, params, .. }: Call) -> HttpResult {
    let encoding = parse_encoding(params.get_required("encoding")?)?;
    let attributes = client.get_xattrs(&path, &params.get_all("xattr.name").collect::<Vec<_>>())?;
    let encode_value = |value: Vec<u8>| (!value.is_empty()).then(|| encoding.encode(&value));
    let to_json = |(name, value)| json!({ "name": name, "value": encode_value(value) });
    respond_with_json(json!({ "XAttrs": attributes.into_iter().map(to_json).collect::<Value>() }))
}

/// Returns the attribute names as a JSON array encoded in a JSON string.
pub(super) fn list_xattrs(Call { client, path, .. }: Call) -> HttpResult {
    respond_with_json(json!({ "XAttrNames": json!(client.list_xattr_names(&path)?).to_string() }))
}

pub(super) fn set_xattr(Call { client, path, params, .. }: Call) -> HttpResult {
    let name = params.get_required("xattr.name")?;
    let write_mode = match params.get_enum_set("flag", XATTR_FLAGS)? {
        [true, true] => XAttrSetFlag::CreateOrReplace,
        [true, false] => XAttrSetFlag::Create,
        [false, true] => XAttrSetFlag::Replace,
        [false, false] => return Err(params.missing_param_error("flag")),
    };
    let value = XAttrEncoding::decode(params.get_text("xattr.value").unwrap_or_default())?;
    client.set_xattr(&path, name, &value, write_mode)?;
    respond_empty()
}

pub(super) fn remove_xattr(Call { client, path, params, .. }: Call) -> HttpResult {
    client.remove_xattr(&path, params.get_required("xattr.name")?)?;
    respond_empty()
}
