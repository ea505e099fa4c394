//! Pooled data-transfer connections to datanodes, and the errors for their responses.

use std::io::{self, BufReader};
use std::time::Duration;

use mini_dfs_net::{Endpoint, PeerCache, Stream};
use mini_dfs_protocol::messages::{BlockOpResponse, DatanodeId, Status};
use mini_dfs_protocol::transfer::{Op, get_pipeline_timeout, read_message};

use crate::config::Config;

/// A datanode connection. Small reads are buffered, and large reads bypass the buffer.
pub(crate) type Connection = BufReader<Stream>;

#[derive(Debug)]
pub(crate) struct Connections {
    namenode: Endpoint,
    timeout: Duration,
    use_hostname: bool,
    idle_connections: PeerCache<Connection>,
}

impl Connections {
    pub fn new(namenode: Endpoint, config: &Config) -> Self {
        let (timeout, use_hostname) = (config.datanode_timeout, config.use_datanode_hostname);
        Self { namenode, timeout, use_hostname, idle_connections: PeerCache::default() }
    }

    /// Returns the endpoint of a datanode's `port`, according to
    /// `dfs.client.use.datanode.hostname`.
    pub fn resolve_endpoint(&self, datanode: &DatanodeId, port: u32) -> io::Result<Endpoint> {
        let host = if self.use_hostname { &datanode.host_name } else { &datanode.ip_addr };
        let address = DatanodeId { ip_addr: host.clone(), xfer_port: port, ..datanode.clone() };
        self.namenode.resolve_datanode(&address)
    }

    /// Sends `op` and reads its response. Tries a pooled connection first, and reconnects if the
    /// datanode has closed it, as Apache's datanodes do after every write.
    pub fn send_op(
        &self,
        datanode: &DatanodeId,
        op: &Op,
    ) -> io::Result<(BlockOpResponse, Connection)> {
        let timeout = match op {
            Op::WriteBlock(op) => get_pipeline_timeout(self.timeout, 1 + op.targets.len()),
            Op::TransferBlock(op) => get_pipeline_timeout(self.timeout, 1 + op.targets.len()),
            _ => self.timeout,
        };
        let send_op = |mut connection: Connection| {
            connection.get_ref().set_timeout(Some(timeout))?;
            op.write(connection.get_mut())?;
            Ok((read_message(&mut connection)?, connection))
        };
        let is_closed = |error: &io::Error| error.kind() != io::ErrorKind::TimedOut;
        match self.idle_connections.take(datanode).map(send_op) {
            Some(result) if !result.as_ref().is_err_and(is_closed) => result,
            _ => {
                let endpoint = self.resolve_endpoint(datanode, datanode.xfer_port)?;
                send_op(BufReader::new(endpoint.connect(self.timeout)?))
            }
        }
    }

    /// Returns `connection` to the pool after a successful operation.
    pub fn return_to_pool(&self, datanode: &DatanodeId, connection: Connection) {
        self.idle_connections.insert(datanode, connection);
    }
}

/// Converts a response whose status is not `SUCCESS` to an error.
pub(crate) fn check_response(response: &BlockOpResponse) -> io::Result<()> {
    match response.message() {
        _ if response.status == Status::Success as i32 => Ok(()),
        "" => Err(io::Error::other(format_status(response.status))),
        message => Err(io::Error::other(message)),
    }
}

pub(crate) fn format_status(status: i32) -> String {
    match Status::try_from(status) {
        Ok(Status::ErrorChecksum) => "checksum mismatch".to_owned(),
        Ok(status) => format!("response status {status:?}"),
        Err(_) => format!("unknown response status {status}"),
    }
}

/// Formats `error` with the name of `datanode`.
pub(crate) fn format_datanode_error(datanode: &DatanodeId, error: &io::Error) -> String {
    let name = datanode.short_name.clone().unwrap_or_else(|| datanode.get_xfer_address());
    let prefix = format!("datanode {name}");
    match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("{prefix}: connection closed by the datanode"),
        io::ErrorKind::NotFound => format!("{prefix}: not running"),
        _ => format!("{prefix}: {error}"),
    }
}
