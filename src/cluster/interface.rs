//! The TCP addresses that servers bind and advertise.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};

use mini_dfs_net::{Endpoint, PeerPolicy, listen_tcp};

pub(super) const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// The address that servers bind, and the one that they advertise to clients.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The listen address, which accepts any client. With `None`, servers listen on loopback and
    /// accept only this OS user and root. `None` requires Linux: on other systems startup fails.
    pub bind: Option<IpAddr>,
    /// The host name or IP address that clients use, if it differs from `bind`.
    pub advertise: Option<String>,
}

impl Interface {
    pub(super) fn get_peer_policy(&self) -> PeerPolicy {
        self.bind.map_or(PeerPolicy::Owner, |_| PeerPolicy::Everyone)
    }

    /// Listens on `port`, or on an ephemeral port if it is 0. Also returns the advertised endpoint.
    pub(super) fn listen(&self, port: u16) -> io::Result<(TcpListener, Endpoint)> {
        self.get_peer_policy().check_enforceable()?;
        let address = SocketAddr::new(self.bind.unwrap_or(LOOPBACK), port);
        let listener = listen_tcp(address).map_err(|error| {
            let is_in_use = error.kind() == io::ErrorKind::AddrInUse;
            let hint = if is_in_use { "; choose another port, or 0 for a free one" } else { "" };
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}{hint}"))
        })?;
        let endpoint = Endpoint::tcp(self.get_advertised_host(), listener.local_addr()?.port());
        Ok((listener, endpoint))
    }

    /// For a wildcard `bind`, returns the address that the host name resolves to, as Hadoop does.
    pub(super) fn get_advertised_host(&self) -> String {
        match (&self.advertise, self.bind.unwrap_or(LOOPBACK)) {
            (Some(host), _) => host.clone(),
            (None, ip) if ip.is_unspecified() => {
                let addresses = (get_machine_name(), 0).to_socket_addrs();
                let mut ips = addresses.into_iter().flatten().map(|address| address.ip());
                ips.find(|ip| ip.is_ipv4() && !ip.is_loopback()).unwrap_or(LOOPBACK).to_string()
            }
            (None, ip) => ip.to_string(),
        }
    }
}

pub(super) fn get_machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The TCP ports of a cluster. 0, the default, selects an ephemeral port.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ports {
    /// The RPC port, for `hdfs://`.
    pub namenode: u16,
    /// The port of WebHDFS and the console.
    pub http: u16,
    /// The first datanode's port. The others use consecutive ports, skipping `namenode` and `http`.
    pub first_datanode: u16,
}

impl Ports {
    pub(super) fn get_datanode_port(self, index: usize) -> io::Result<u16> {
        if self.first_datanode == 0 {
            return Ok(0);
        }
        let mut ports = (self.first_datanode..=u16::MAX)
            .filter(|port| ![self.namenode, self.http].contains(port));
        let overflow = || io::Error::other(format!("the port of dn{} exceeds 65535", index + 1));
        ports.nth(index).ok_or_else(overflow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixed_datanode_ports_skip_namenode_and_http_ports() {
        let ports = Ports { namenode: 9000, http: 9002, first_datanode: 9001 };
        let actual = [0, 1, 2].map(|index| ports.get_datanode_port(index).ok());
        assert_eq!(actual, [9001, 9003, 9004].map(Some));
        let error = Ports { first_datanode: u16::MAX, ..ports }.get_datanode_port(1).unwrap_err();
        assert_eq!(error.to_string(), "the port of dn2 exceeds 65535");
    }
}
