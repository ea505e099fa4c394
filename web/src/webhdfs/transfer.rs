//! The operations on file contents. The first step of each returns a redirect.

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use axum::response::IntoResponse;
use mini_dfs_client::{Access, ChecksumMode, Client, CreateOptions, FileStatus, path};
use mini_dfs_protocol::ExceptionClass::{FileAlreadyExists, HadoopIllegalArgument, Io};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::json;

use super::call::{Call, PREFIX};
use super::validation::CREATE_FLAGS;
use crate::error::{HttpError, HttpResult};
use crate::guard::parse_authority;
use crate::response::{Chunk, OCTET_STREAM, respond_with_json, stream_chunks};

/// The parameter that marks the second step. HttpFS clients send it to skip the first.
const SECOND_STEP_PARAM: &str = "data";
const CHUNK_BYTES: u64 = 1 << 20;
const DEFAULT_FILE_MODE: u16 = 0o644;

impl Call {
    fn is_first_step(&self) -> HttpResult<bool> {
        Ok(self.params.get_flag(SECOND_STEP_PARAM)? != Some(true))
    }

    /// Returns the URL path, escaped for use in a header. The Java client sends unescaped UTF-8.
    fn encode_url_path(&self) -> String {
        utf8_percent_encode(self.head.uri.path(), CONTROLS).to_string()
    }

    fn build_redirect(&self) -> HttpResult {
        let (host, uri) = (parse_authority(&self.head.headers)?, &self.head.uri);
        // fsspec turns this URL into one for APPEND by replacing the word CREATE.
        let op = self.params.get_required("op")?.to_ascii_uppercase();
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let is_forwarded = |name: &str| {
            !["op", "noredirect", SECOND_STEP_PARAM].contains(&&*name.to_ascii_lowercase())
        };
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("op", op.as_str()), (SECOND_STEP_PARAM, "true")])
            .extend_pairs(pairs.filter(|(name, _)| is_forwarded(name)))
            .finish();
        let location = format!("http://{host}{}?{query}", self.encode_url_path());
        if self.params.get_flag("noredirect")? == Some(true) {
            return respond_with_json(json!({ "Location": location }));
        }
        let headers = [(LOCATION, location.as_str()), (CONTENT_TYPE, OCTET_STREAM)];
        Ok((StatusCode::TEMPORARY_REDIRECT, headers).into_response())
    }

    /// Checks read permission, as Hadoop does before its redirect, and returns the file's status.
    fn check_readable(&self) -> HttpResult<FileStatus> {
        let not_found = || HttpError::not_found(format!("File {} not found.", self.path));
        let status = self.client.status(&self.path)?.ok_or_else(not_found)?;
        if status.length > 0 {
            self.client.check_access(&self.path, Access::READ)?;
        }
        Ok(status)
    }
}

pub(super) fn open_file(call: Call) -> HttpResult {
    let offset = call.params.get_size("offset", 0)?.unwrap_or(0);
    let requested_length = call.params.get_size("length", 0)?.unwrap_or(u64::MAX);
    if call.is_first_step()? {
        let FileStatus { length, path, .. } = call.check_readable()?;
        if length > 0 && offset >= length {
            let message =
                format!("Offset={offset} out of the range [0, {length}); OPEN, path={path}");
            return Err(HttpError::new(Io, message));
        }
        return call.build_redirect();
    }

    let mut reader = call.client.open(&call.path)?;
    let eof_error = || HttpError::from_class_name("java.io.EOFException", "Cannot seek after EOF");
    let available_bytes = reader.length().checked_sub(offset).ok_or_else(eof_error)?;
    let length = requested_length.min(available_bytes);
    reader.seek(SeekFrom::Start(offset))?;
    reader.set_expected_end(offset + length);
    let mut remaining_bytes = length;
    let body = stream_chunks(move || {
        let mut bytes = vec![0; remaining_bytes.min(CHUNK_BYTES) as usize];
        reader.read_exact(&mut bytes)?;
        remaining_bytes -= bytes.len() as u64;
        Ok(Chunk { bytes, is_last: remaining_bytes == 0 })
    })?;
    let headers = [(CONTENT_TYPE, OCTET_STREAM), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, [(CONTENT_LENGTH, length)], body).into_response())
}

pub(super) fn get_checksum(call: Call) -> HttpResult {
    if call.is_first_step()? {
        return call.check_readable().and_then(|_| call.build_redirect());
    }
    let checksum = call.client.get_file_checksum(&call.path, ChecksumMode::Md5Md5Crc)?;
    // Hadoop prints the entire buffer that contains the 28 bytes, and users compare the text.
    let bytes = format!("{:0<64}", hex::encode(&checksum.bytes));
    respond_with_json(json!({ "FileChecksum": {
        "algorithm": checksum.algorithm,
        "bytes": bytes,
        "length": checksum.bytes.len(),
    }}))
}

pub(super) fn create_file(mut call: Call) -> HttpResult {
    let params = &call.params;
    let flags @ [create_flag, overwrite_flag, ..] =
        params.get_enum_set("createflag", CREATE_FLAGS)?;
    let must_exist = flags.contains(&true) && !create_flag;
    let unmasked_mode = params.get_mode("unmaskedpermission")?;
    // As in Hadoop's datanode, the sticky bit is cleared unless `unmaskedpermission` is set.
    let mode_mask = if unmasked_mode.is_some() { 0o1777 } else { 0o777 };
    let options = CreateOptions {
        overwrite: params.get_flag("overwrite")?.unwrap_or(false) || overwrite_flag,
        must_have_parent: params.get_flag("createparent")? == Some(false),
        permission: Some(params.get_mode("permission")?.unwrap_or(DEFAULT_FILE_MODE) & mode_mask),
        unmasked: unmasked_mode,
        replication: params.get_replication()?,
        block_size: params.get_size("blocksize", 1)?,
        ..Default::default()
    };
    if call.is_first_step()? {
        return call.build_redirect();
    }

    let chunk_bytes = call.client.bytes_per_checksum() as u64;
    if let Some(size) = options.block_size.filter(|size| !size.is_multiple_of(chunk_bytes)) {
        let message =
            format!("blocksize {size} is not a multiple of {chunk_bytes} bytes per checksum");
        return Err(HttpError::new(HadoopIllegalArgument, message));
    }
    check_target(&call.client, &call.path, options.overwrite, must_exist)?;
    upload_file(&mut call, options)?;
    let host = parse_authority(&call.head.headers)?;
    let location = format!("webhdfs://{host}{}", &call.encode_url_path()[PREFIX.len()..]);
    Ok((StatusCode::CREATED, [(LOCATION, location)]).into_response())
}

/// Applies to `path` the checks of the namenode's `create`, in their order, before the upload.
fn check_target(client: &Client, path: &str, overwrite: bool, must_exist: bool) -> HttpResult<()> {
    let Some(status) = client.status(path)? else {
        let message = format!("Can't overwrite non-existent {path}");
        return if must_exist { Err(HttpError::not_found(message)) } else { Ok(()) };
    };
    if let Some(parent) = path::parent(path) {
        client.check_access(parent, Access::WRITE)?;
    }
    let cause = match (status.is_dir, overwrite) {
        (false, true) => return Ok(client.check_access(path, Access::WRITE)?),
        // Hadoop's message has the address of the server that writes on behalf of the client.
        (false, false) => "for client 127.0.0.1 already exists",
        (true, _) => "already exists as a directory",
    };
    Err(HttpError::new(FileAlreadyExists, format!("{path} {cause}")))
}

/// Uploads to a temporary file, so that a partial upload never appears under the final name.
fn upload_file(call: &mut Call, options: CreateOptions) -> HttpResult<()> {
    let (client, path, overwrite) = (call.create_lease_client(), &call.path, options.overwrite);
    let (mut file, temp_file) = call.temp_files.create(Arc::new(client), path, &options)?;
    call.body.copy_to(&mut file)?;
    file.close()?;
    Ok(temp_file.publish(overwrite)?)
}

pub(super) fn append_file(mut call: Call) -> HttpResult {
    if call.is_first_step()? {
        return call.check_readable().and_then(|_| call.build_redirect());
    }
    let mut file = call.create_lease_client().append(&call.path)?;
    // Close even after a failed upload, to release the lease for the next writer.
    let (upload_result, close_result) = (call.body.copy_to(&mut file), file.close());
    upload_result?;
    close_result?;
    Ok(().into_response())
}
