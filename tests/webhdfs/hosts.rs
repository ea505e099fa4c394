//! Browser access to a loopback server. tests/interop/network covers `--bind 0.0.0.0`.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use mini_dfs::{Endpoint, MiniCluster, Settings};

use crate::common::*;

#[test]
fn allowed_hosts_setting_adds_server_names() {
    let settings = Settings::from_iter([("minidfs.http.allowed-hosts", "a.test, b.test")]);
    let cluster = MiniCluster::builder().datanodes(1).settings(settings).start().unwrap();
    for (host, expected_status) in
        [("a.test", 200), ("B.test:80", 200), ("c.test", 403), ("c", 403)]
    {
        let response = fetch_url(&cluster, "/jmx", &format!("Host: {host}\r\n"));
        assert_eq!(response.status, expected_status, "{host}");
    }
}

/// A script can choose the HTTP method `hrpc`, but the next byte is a space, not an RPC version.
#[test]
fn rpc_and_data_ports_close_http_connection() {
    let cluster = MiniCluster::builder().datanodes(1).start().unwrap();
    let Endpoint::Tcp { port, .. } = cluster.endpoint() else { panic!("no TCP port") };
    for port in [*port, cluster.datanode_ports()[0]] {
        for method in ["GET", "POST", "hrpc"] {
            let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let request = format!("{method} / HTTP/1.1\r\nHost: localhost\r\n\r\n");
            connection.write_all(request.as_bytes()).unwrap();
            let mut response = Vec::new();
            if let Err(error) = connection.read_to_end(&mut response) {
                assert_eq!(error.kind(), ErrorKind::ConnectionReset);
            }
            assert!(!response.starts_with(b"HTTP/"), "{method} on port {port}");
        }
    }
}
