//! A minimal HTTP client. It uses HTTP/1.0, so that no response is chunked.

use std::io::{Read, Write};
use std::net::TcpStream;

use mini_dfs::MiniCluster;
use mini_dfs::client::get_default_user;
use serde_json::Value;

/// Sends the head of a request such as `GET /jmx`. `Host` defaults to `localhost`.
pub fn send_request_head(address: impl ToString, request: &str, headers: &str) -> TcpStream {
    let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
    let mut connection = TcpStream::connect(address.to_string()).unwrap();
    connection.write_all(format!("{request} HTTP/1.0\r\n{host}{headers}\r\n").as_bytes()).unwrap();
    connection
}

/// Sends the head of a WebHDFS request such as `GET /a?op=OPEN`, as the current user.
pub fn send_webhdfs_head(
    address: impl ToString,
    request: &str,
    headers: &str,
    content_length: usize,
) -> TcpStream {
    let (method, target) = request.split_once(' ').unwrap();
    let request = format!("{method} /webhdfs/v1{target}&user.name={}", get_default_user());
    send_request_head(address, &request, &format!("{headers}Content-Length: {content_length}\r\n"))
}

/// Sends a WebHDFS request with `body`, and reads the response.
pub fn call_webhdfs(address: impl ToString, request: &str, body: &[u8]) -> HttpResponse {
    let mut connection = send_webhdfs_head(address, request, "", body.len());
    connection.write_all(body).unwrap();
    HttpResponse::read_from(connection)
}

/// Sends a GET for `target` to the HTTP port of `cluster`, and reads the response.
pub fn fetch_url(cluster: &MiniCluster, target: &str, headers: &str) -> HttpResponse {
    let request = format!("GET {target}");
    HttpResponse::read_from(send_request_head(cluster.http_endpoint(), &request, headers))
}

pub struct HttpResponse {
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

impl HttpResponse {
    pub fn read_from(mut connection: TcpStream) -> Self {
        let mut bytes = Vec::new();
        connection.read_to_end(&mut bytes).unwrap();
        let head_length = bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8(bytes[..head_length].to_vec()).unwrap();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes.split_off(head_length + 4) }
    }

    /// Returns the value of header `name`, or an empty string if it is absent.
    pub fn get_header(&self, name: &str) -> &str {
        let mut suffixes = self.head.lines().filter_map(|line| line.strip_prefix(name));
        suffixes.find_map(|suffix| suffix.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn into_text(self) -> String {
        String::from_utf8(self.body).unwrap()
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Returns the status code and the class name in the `RemoteException` body.
    pub fn parse_exception(&self) -> (u16, Value) {
        (self.status, self.parse_json()["RemoteException"]["exception"].take())
    }
}
