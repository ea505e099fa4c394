//! Looks up the uid that owns a local TCP socket on Linux.
//!
//! Linux reports a closed socket as root's, so a socket with no inode is treated as having no
//! owner.

use std::io;
use std::net::{IpAddr, SocketAddr};

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

/// Returns the uid of the open socket at `local` that is connected to `remote`, if there is one.
pub(super) fn find_socket_owner(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    // Sandboxes and emulators often lack sock_diag, and then respond as if the socket were missing.
    query_sock_diag(local, remote).or_else(|_| search_proc(local, remote))
}

/// Queries the owner with one netlink request. The struct layouts are those of sock_diag(7).
fn query_sock_diag(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    const REQUEST_BYTES: u32 = 72;
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const IPPROTO_TCP: u8 = 6;
    const REPLY_PORTS_OFFSET: usize = 20;
    const REPLY_UID_OFFSET: usize = 80;
    const REPLY_INODE_OFFSET: usize = 84;

    let family = if local.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let ports = [local.port().to_be_bytes(), remote.port().to_be_bytes()].concat();
    let (sequence_and_sender, any_state, any_interface, no_cookie) =
        ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_sender,
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &any_state,
        &ports,
        &to_padded_bytes(local.ip()),
        &to_padded_bytes(remote.ip()),
        &any_interface,
        &no_cookie,
    ];
    let netlink_socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    net::send(&netlink_socket, &request.concat(), SendFlags::empty())?;
    let mut reply = [0; 512];
    let (length, _) = net::recv(&netlink_socket, &mut reply, RecvFlags::DONTWAIT)?;
    if length < REPLY_INODE_OFFSET + 4 || reply[4..6] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let read_u32 =
        |offset: usize| u32::from_ne_bytes(std::array::from_fn(|index| reply[offset + index]));
    // With no such connection, the kernel describes a listener on `local` instead.
    let is_open =
        reply[REPLY_PORTS_OFFSET..].starts_with(&ports) && read_u32(REPLY_INODE_OFFSET) != 0;
    Ok(is_open.then(|| read_u32(REPLY_UID_OFFSET)))
}

fn to_padded_bytes(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

fn search_proc(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    let parse_owner = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, from, to, _, _, _, _, uid, _, inode, ..] if inode != "0" => {
            let is_match = parse_address(from)? == local && parse_address(to)? == remote;
            uid.parse().ok().filter(|_| is_match)
        }
        _ => None,
    };
    // Java connects to IPv4 addresses through IPv6 sockets. A kernel without IPv6 has no `tcp6`.
    let tables = std::fs::read_to_string("/proc/net/tcp")?
        + &std::fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    Ok(tables.lines().find_map(parse_owner))
}

/// Parses an address in `/proc/net/tcp`: hexadecimal 32-bit words, each in native byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let number = u128::from_str_radix(words, 16).ok()?;
    let word_count = words.len() / 8;
    let get_byte = |index: usize| {
        ((number >> (32 * (word_count - 1 - index / 4))) as u32).to_ne_bytes()[index % 4]
    };
    let ip = match word_count {
        1 => IpAddr::from(std::array::from_fn::<_, 4, _>(get_byte)),
        4 => IpAddr::from(std::array::from_fn::<_, 16, _>(get_byte)).to_canonical(),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn connection_has_owner_until_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let connection = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        let find_owners = |local, remote| {
            [find_socket_owner, search_proc].map(|find_owner| find_owner(local, remote).unwrap())
        };

        assert_eq!(find_owners(client, server), [Some(rustix::process::geteuid().as_raw()); 2]);
        assert_eq!(
            find_owners(server, SocketAddr::new(server.ip(), 1)),
            [None; 2],
            "only a listener"
        );
        drop(connection);
        assert_eq!(find_owners(client, server), [None; 2]);
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn parses_proc_net_addresses() {
        for (text, address) in [
            ("0100007F:1F54", "127.0.0.1:8020"),
            ("0000000000000000FFFF00000100007F:1F54", "127.0.0.1:8020"),
            ("00000000000000000000000001000000:0050", "[::1]:80"),
        ] {
            assert_eq!(parse_address(text), address.parse().ok());
        }
    }
}
