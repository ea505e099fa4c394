//! The HDFS client, and the state that its readers and writers share.

use std::sync::{Arc, OnceLock};

use mini_dfs_config::Settings;
use mini_dfs_net::{Endpoint, RpcClient, RpcError};
use mini_dfs_protocol::messages::{
    BaseHeader, CLIENT_PROTOCOL, GetServerDefaultsRequest, LocatedBlock, OperationHeader,
    Permission, ServerDefaults,
};
use mini_dfs_protocol::rpc::Method;

use crate::config::Config;
use crate::connections::Connections;
use crate::lease_renewer::LeaseRenewer;
use crate::{Error, Result, path};

/// A connection to a cluster, as one user. Clones are cheap and share the connection.
///
/// Every method takes absolute paths, or paths relative to the user's home directory.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    /// Whether every namenode exception is returned as [`Error::Remote`].
    has_raw_errors: bool,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub config: Config,
    /// The name under which this client holds leases.
    pub name: String,
    pub connections: Arc<Connections>,
    pub lease_renewer: LeaseRenewer,
    namenode: Arc<RpcClient>,
    home: String,
    defaults: OnceLock<ServerDefaults>,
}

impl Client {
    /// Connects to the namenode at `endpoint`.
    pub fn connect(endpoint: &Endpoint, settings: &Settings) -> Result<Self> {
        let config = Config::from_settings(settings)?;
        let connections = Connections::new(endpoint.clone(), &config);
        let client = Self::new(endpoint, config, Arc::new(connections), OnceLock::new());
        client.shared.namenode.connect().map_err(|cause| client.build_namenode_error(cause))?;
        Ok(client)
    }

    fn new(
        endpoint: &Endpoint,
        config: Config,
        connections: Arc<Connections>,
        defaults: OnceLock<ServerDefaults>,
    ) -> Self {
        let name = format!("DFSClient_mini-dfs_{:016x}", rand::random::<u64>());
        let Config { user, home_prefix, namenode_timeout, .. } = &config;
        let namenode = RpcClient::new(endpoint.clone(), CLIENT_PROTOCOL, user, *namenode_timeout);
        let namenode = Arc::new(namenode);
        let lease_renewer = LeaseRenewer::new(Arc::clone(&namenode), name.clone());
        let home = path::join(home_prefix, user);
        let shared = Shared { config, name, connections, lease_renewer, namenode, home, defaults };
        Self { shared: Arc::new(shared), has_raw_errors: false }
    }

    /// Returns a client for `user` with the same settings and its own leases. It shares the
    /// datanode connections, and connects to the namenode on its first call.
    pub fn as_user(&self, user: &str) -> Self {
        let Shared { config, connections, defaults, .. } = &*self.shared;
        let config = Config { user: user.to_owned(), ..config.clone() };
        let client = Self::new(self.endpoint(), config, Arc::clone(connections), defaults.clone());
        Self { has_raw_errors: self.has_raw_errors, ..client }
    }

    /// Returns a clone that reports every namenode exception as [`Error::Remote`], with its
    /// original class and message.
    #[doc(hidden)]
    pub fn with_raw_errors(&self) -> Self {
        Self { has_raw_errors: true, ..self.clone() }
    }

    /// The namenode's address.
    pub fn endpoint(&self) -> &Endpoint {
        self.shared.namenode.endpoint()
    }

    /// The user that this client acts as.
    pub fn user(&self) -> &str {
        &self.shared.config.user
    }

    /// The base of relative paths: `/user/NAME`, unless `dfs.user.home.dir.prefix` is set. It need
    /// not exist.
    pub fn home(&self) -> &str {
        &self.shared.home
    }

    /// Returns the absolute, normalized form of `path`. Fails only if `path` is empty.
    pub fn resolve_path(&self, path: &str) -> Result<String> {
        if path.is_empty() { Err(Error::EmptyPath) } else { Ok(path::resolve(self.home(), path)) }
    }

    /// Sends any request of Hadoop's `ClientProtocol`. Errors name `path`.
    #[doc(hidden)]
    pub fn call<M: Method>(&self, request: &M, path: &str) -> Result<M::Response> {
        self.shared.namenode.call(request).map_err(|error| match error {
            RpcError::Remote(exception) if self.has_raw_errors => Error::Remote(exception),
            RpcError::Remote(exception) => match Error::from_exception(exception, path) {
                // HDFS has one exception class for a missing path and for a directory where a file
                // is required.
                Error::NotFound(path) if self.is_directory(&path) => Error::IsDirectory(path),
                error => error,
            },
            RpcError::Io(cause) => self.build_namenode_error(cause),
        })
    }

    /// Returns whether `path` is a directory. Uses raw errors, so a failure causes no further call.
    fn is_directory(&self, path: &str) -> bool {
        matches!(self.with_raw_errors().status(path), Ok(Some(status)) if status.is_dir)
    }

    pub(crate) fn build_namenode_error(&self, cause: std::io::Error) -> Error {
        Error::Namenode { endpoint: self.endpoint().clone(), cause }
    }

    /// Returns the namenode's default settings for clients. The response is cached.
    #[doc(hidden)]
    pub fn get_server_defaults(&self) -> Result<&ServerDefaults> {
        if let Some(defaults) = self.shared.defaults.get() {
            return Ok(defaults);
        }
        let response = self.call(&GetServerDefaultsRequest {}, "/")?;
        Ok(self.shared.defaults.get_or_init(|| response.defaults))
    }

    /// The mode bits that are cleared for new files and directories: `fs.permissions.umask-mode`.
    pub fn umask(&self) -> u16 {
        self.shared.config.umask
    }

    pub(crate) fn apply_umask(&self, mode: u16) -> Permission {
        Permission { mode: (mode & !self.shared.config.umask).into() }
    }

    pub(crate) fn build_operation_header(&self, block: &LocatedBlock) -> OperationHeader {
        let base = BaseHeader { block: block.block.clone(), token: Some(block.token.clone()) };
        OperationHeader { base, client_name: self.shared.name.clone() }
    }
}
