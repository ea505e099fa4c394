//! Opens a file for writing: `create` and `append`, and their checks for unsupported features.

use mini_dfs_protocol::ExceptionClass;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{
    AppendRequest, CREATE_FLAG_APPEND, CREATE_FLAG_CREATE, CREATE_FLAG_NEW_BLOCK,
    CREATE_FLAG_OVERWRITE, CREATE_FLAG_REPLICATE, CreateRequest, HdfsFileStatus, Permission,
};

use super::file::{OpenFile, UNREPORTED_BLOCK};
use super::writer::FileWriter;
use crate::error::ENCRYPTION_ZONE;
use crate::status::find_unsupported_feature;
use crate::{Client, Datanode, Error, FileStatus, Result, path};

/// Options for a new file. An unset value comes from the settings, or else from the cluster.
#[derive(Clone, Debug, Default)]
pub struct CreateOptions {
    /// Replace an existing file immediately. For an atomic replacement, write another file and
    /// rename it.
    pub overwrite: bool,
    /// Fail if the parent directory does not exist, instead of creating it.
    pub must_have_parent: bool,
    /// The exact mode bits. The default is `rw-rw-rw-` minus the umask.
    pub permission: Option<u16>,
    /// The mode bits that apply instead of `permission` if the parent has a default ACL.
    pub unmasked: Option<u16>,
    /// The replication factor.
    pub replication: Option<u16>,
    /// Write replicas even in a directory of Apache HDFS that has an erasure-coding policy. Without
    /// this or `minidfs.write.replicate`, creating a file there fails.
    pub replicate: bool,
    /// The block size in bytes, a multiple of `dfs.bytes-per-checksum`.
    pub block_size: Option<u64>,
    /// The preferred datanodes for each block's first replicas, in order.
    pub favored_datanodes: Vec<Datanode>,
}

impl Client {
    /// Creates a file, and any missing parent directories.
    pub fn create(&self, path: &str, options: &CreateOptions) -> Result<FileWriter> {
        let (config, defaults) = (&self.shared.config, self.get_server_defaults()?);
        let block_bytes = options.block_size.or(config.block_bytes).unwrap_or(defaults.block_size);
        let chunk_bytes = config.checksum.chunk_bytes() as u64;
        if block_bytes == 0 || !block_bytes.is_multiple_of(chunk_bytes) {
            let cause = format!("the block size {block_bytes} is not a multiple of {chunk_bytes}");
            return Err(Error::Write { path: path.to_owned(), cause });
        }
        let replication = options.replication.or(config.replication);
        let overwrite_flag = if options.overwrite { CREATE_FLAG_OVERWRITE } else { 0 };
        let replicate = options.replicate || config.always_replicate;
        let replicate_flag = if replicate { CREATE_FLAG_REPLICATE } else { 0 };
        let src = self.resolve_path(path)?;
        let directory = path::parent(&src).unwrap_or("/").to_owned();
        // The response includes the policy, but by then the old file would be deleted.
        if options.overwrite && !replicate {
            self.check_can_create_in(&directory)?;
        }
        let to_permission = |mode: u16| Permission { mode: mode.into() };
        let request = CreateRequest {
            src,
            masked: options.permission.map_or_else(|| self.apply_umask(0o666), to_permission),
            unmasked: Some(to_permission(options.unmasked.or(options.permission).unwrap_or(0o666))),
            client_name: self.shared.name.clone(),
            create_flag: CREATE_FLAG_CREATE | replicate_flag | overwrite_flag,
            create_parent: !options.must_have_parent,
            replication: replication.map_or(defaults.replication, u32::from),
            block_size: block_bytes,
            erasure_coding_policy: None,
        };
        let status = self.call(&request, path)?.status.unwrap_or_default();
        if get_unsupported_feature(&status).is_some() {
            self.delete(&request.src, false)?;
            return Err(build_directory_error(directory, &FileStatus::new(request.src, status)));
        }
        let mut file =
            OpenFile::new(request.src, request.client_name, &status, config.packet_bytes);
        (file.block_bytes, file.checksum) = (block_bytes, config.checksum);
        let favored = options.favored_datanodes.iter();
        file.favored_nodes = favored.map(|datanode| datanode.favored_node_name.clone()).collect();
        Ok(FileWriter::new(self, file, None))
    }

    /// Opens a closed file for appending, with its existing checksum type and chunk size.
    pub fn append(&self, path: &str) -> Result<FileWriter> {
        self.open_for_append(path, false)
    }

    /// Like [`append`](Self::append), but starts a new block even if the last block is partial.
    pub fn append_to_new_block(&self, path: &str) -> Result<FileWriter> {
        self.open_for_append(path, true)
    }

    fn open_for_append(mut self: &Self, path: &str, to_new_block: bool) -> Result<FileWriter> {
        let flag = CREATE_FLAG_APPEND | if to_new_block { CREATE_FLAG_NEW_BLOCK } else { 0 };
        let (src, client_name) = (self.resolve_path(path)?, self.shared.name.clone());
        let request = AppendRequest { src, client_name, flag: Some(flag) };
        // The namenode rejects the call while the last block is committed but not complete.
        let response = self.retry_with_backoff(|| match self.call(&request, path) {
            Err(error) if error.remote_class() == Some(ExceptionClass::Retriable) => Ok(None),
            Err(Error::AlreadyExists(path)) => Err(Error::IsDirectory(path)),
            result => result.map(Some),
        })?;
        let build_error = || Error::Write { path: path.into(), cause: UNREPORTED_BLOCK.into() };
        let response = response.ok_or_else(build_error)?;
        let (status, config) = (response.status.unwrap_or_default(), &self.shared.config);
        let mut file =
            OpenFile::new(request.src, request.client_name, &status, config.packet_bytes);
        file.set_last_block(response.block, to_new_block);
        if let Err(error) = check_appendable(&file, &status) {
            // Releases the lease. The caller gets `error` whether or not that succeeds.
            if !file.try_complete(&mut self).unwrap_or(false) {
                self.recover_own_lease(&file);
            }
            return Err(error);
        }
        file.checksum =
            self.query_existing_checksum(&file, status.length).unwrap_or(config.checksum);
        Ok(FileWriter::new(self, file, Some(status.length)))
    }

    /// Returns the checksum type and chunk size of the last block, which an append must keep.
    /// Apache's datanodes reject another chunk size, and a file with mixed blocks has no file
    /// checksum.
    fn query_existing_checksum(&self, file: &OpenFile, length: u64) -> Option<Checksum> {
        let last_offset = length.checked_sub(1)?;
        // The block token that `append` returned may not grant read access.
        (file.append_block.as_ref().and_then(|last| self.query_writer_checksum(last)))
            .or_else(|| self.query_writer_checksum_at(&file.path, last_offset))
    }

    /// Fails if a new file in `directory`, which need not exist, would have to be encrypted or
    /// erasure-coded. [`create`](Self::create) rejects those too, but this creates nothing.
    pub fn check_can_create_in(&self, directory: &str) -> Result<()> {
        let directory = self.resolve_path(directory)?;
        let mut ancestors = std::iter::successors(Some(&*directory), |child| path::parent(child));
        let nearest =
            ancestors.find_map(|ancestor| self.status(ancestor).transpose()).transpose()?;
        let is_unsupported = |status: &FileStatus| {
            status.is_encrypted || status.is_erasure_coded && !self.shared.config.always_replicate
        };
        match nearest.filter(is_unsupported) {
            Some(status) => Err(build_directory_error(status.path.clone(), &status)),
            None => Ok(()),
        }
    }
}

fn check_appendable(file: &OpenFile, status: &HdfsFileStatus) -> Result<()> {
    if let Some(feature) = get_unsupported_feature(status) {
        return Err(Error::Unsupported { path: file.path.clone(), feature });
    }
    if file.block_bytes == 0 || file.append_block.iter().any(|last| last.locations.is_empty()) {
        let cause = if file.block_bytes == 0 { "block size 0" } else { "a block with no location" };
        return Err(file.build_error(format!("append returned {cause}")));
    }
    Ok(())
}

/// Returns the unsupported feature of `status`, if any. Ignores the status flags: under
/// `/.reserved/raw` an encrypted file is written as raw bytes.
fn get_unsupported_feature(status: &HdfsFileStatus) -> Option<&'static str> {
    find_unsupported_feature(status.encryption.is_some(), status.erasure_coding.is_some())
}

/// Returns the error for a `directory` whose new files are encrypted or erasure-coded like
/// `status`.
fn build_directory_error(directory: String, status: &FileStatus) -> Error {
    if status.is_encrypted {
        return Error::Unsupported { path: directory, feature: ENCRYPTION_ZONE };
    }
    let policy = status.erasure_coding_policy.as_ref().map_or("", |policy| policy.name());
    Error::ErasureCodingPolicy { directory, policy: policy.to_owned() }
}
