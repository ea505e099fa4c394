//! WebHDFS over raw HTTP. tests/interop/webhdfs compares the responses with those of Apache HDFS.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod hosts;
mod servlets;

use std::io::Write;
use std::net::{Shutdown, TcpStream};

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::client::CreateOptions;
use mini_dfs_protocol::messages::SafeModeAction;
use serde_json::json;

struct WebHdfsServer(MiniCluster);

impl WebHdfsServer {
    fn start() -> Self {
        Self(MiniCluster::builder().datanodes(3).start().unwrap())
    }

    /// Sends the head of a request such as `GET /a?op=OPEN`.
    fn begin_request(&self, request: &str, headers: &str, content_length: usize) -> TcpStream {
        send_webhdfs_head(self.0.http_endpoint(), request, headers, content_length)
    }

    fn send_body(&self, request: &str, body: &[u8]) -> HttpResponse {
        call_webhdfs(self.0.http_endpoint(), request, body)
    }

    fn send_request(&self, request: &str, headers: &str) -> HttpResponse {
        HttpResponse::read_from(self.begin_request(request, headers, 0))
    }

    /// Sends a body that is one byte shorter than its `Content-Length`.
    fn send_truncated_body(&self, request: &str, body: &[u8]) {
        let mut connection = self.begin_request(request, "", body.len() + 1);
        connection.write_all(body).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        assert_eq!(
            HttpResponse::read_from(connection).parse_exception(),
            (403, json!("IOException"))
        );
    }
}

#[test]
fn content_round_trips_across_blocks_and_appends() {
    let (server, bytes) = (WebHdfsServer::start(), generate_pattern(3_000_000));
    let create_request = "PUT /a%20b?op=CREATE&data=true&blocksize=1048576";
    assert_eq!(server.send_body(create_request, &bytes[..2_000_001]).status, 201);
    assert_eq!(
        server.send_body("POST /a%20b?op=APPEND&data=true", &bytes[2_000_001..]).status,
        200
    );
    assert!(server.send_request("GET /a%20b?op=OPEN&data=true", "").body == bytes);
    let range =
        server.send_request("GET /a%20b?op=OPEN&data=true&offset=1048570&length=1100000", "");
    assert!(range.body == bytes[1_048_570..][..1_100_000]);
}

#[test]
fn redirect_uses_host_header_of_request() {
    let server = WebHdfsServer::start();
    let host_header = "Host: localhost:1\r\n";
    let location =
        "http://localhost:1/webhdfs/v1/%C3%A9%25?op=CREATE&data=true&overwrite=True&user.name=";
    let redirect = server.send_request("PUT /é%25?op=create&overwrite=True", host_header);
    assert_eq!(redirect.status, 307);
    assert!(redirect.get_header("Location").starts_with(location), "{}", redirect.head);
    let json_redirect =
        server.send_request("PUT /é%25?op=CREATE&overwrite=True&noredirect=true", host_header);
    assert_eq!(json_redirect.parse_json(), json!({ "Location": redirect.get_header("Location") }));
}

#[test]
fn error_response_reaches_client_that_sends_large_body_first() {
    let server = WebHdfsServer::start();
    server.send_body("PUT /a?op=CREATE&data=true", b"first");
    let error_response = server.send_body("PUT /a?op=CREATE&data=true", &vec![0; 30 << 20]);
    assert_eq!(error_response.parse_exception(), (403, json!("FileAlreadyExistsException")));
}

#[test]
fn aborted_upload_changes_nothing_and_aborted_append_releases_lease() {
    let server = WebHdfsServer::start();
    server.send_truncated_body("PUT /a?op=CREATE&data=true", b"half");
    assert_eq!(server.send_request("GET /a?op=GETFILESTATUS", "").status, 404);

    server.send_body("PUT /a?op=CREATE&data=true", b"1");
    server.send_truncated_body("PUT /a?op=CREATE&data=true&overwrite=true", b"half");
    assert_eq!(server.0.client().unwrap().list_status("/").unwrap().len(), 1);
    server.send_truncated_body("POST /a?op=APPEND&data=true", b"2");
    assert_eq!(server.send_body("POST /a?op=APPEND&data=true", b"3").status, 200);
    assert_eq!(server.send_request("GET /a?op=OPEN&data=true", "").body, b"123");
}

#[test]
fn incomplete_upload_is_invisible_even_after_server_restart() {
    let directory = tempfile::tempdir().unwrap();
    let start_server = || {
        WebHdfsServer(MiniCluster::builder().datanodes(1).dir(directory.path()).start().unwrap())
    };
    let server = start_server();
    let _upload = server.begin_request("PUT /a?op=CREATE&data=true", "", 100);
    wait_until(|| !server.0.client().unwrap().list_status("/").unwrap().is_empty());
    assert_eq!(server.send_request("GET /a?op=GETFILESTATUS", "").status, 404);
    drop(server);
    assert_eq!(start_server().send_body("PUT /a?op=CREATE&data=true", b"again").status, 201);
}

#[test]
fn errors_do_not_mention_temporary_file() {
    let server = WebHdfsServer::start();
    let client = server.0.client().unwrap();
    let assert_error_mentions = |response: HttpResponse, expected_path: &str| {
        let message = response.parse_json()["RemoteException"]["message"].to_string();
        assert!(message.contains(expected_path) && !message.contains("_COPYING_"), "{message}");
    };
    assert_error_mentions(server.send_body("PUT /a:b/f?op=CREATE&data=true", b"1"), "/a:b/f");
    assert_error_mentions(
        server.send_body("PUT /d/f?op=CREATE&data=true&replication=600", b"1"),
        "/d/f",
    );

    // The directory is deleted after the upload has begun.
    client.mkdirs("/d").unwrap();
    let mut upload = server.begin_request("PUT /d/f?op=CREATE&data=true", "", 1);
    wait_until(|| !client.list_status("/d").unwrap().is_empty());
    client.delete("/d", true).unwrap();
    upload.write_all(b"1").unwrap();
    assert_error_mentions(HttpResponse::read_from(upload), "/d/f");

    client.set_safe_mode(SafeModeAction::Enter).unwrap();
    assert_error_mentions(server.send_body("PUT /d/f?op=CREATE&data=true", b"1"), "/d/f");
}

#[test]
fn failed_download_is_shorter_than_content_length() {
    let server = WebHdfsServer(MiniCluster::builder().datanodes(2).racks(1).start().unwrap());
    let client = server.0.client().unwrap();
    let block_size = 2 << 20;
    for (path, datanode) in [("/a", "dn1"), ("/b", "dn2")] {
        let datanodes = client.list_datanodes().unwrap().into_iter();
        let options = CreateOptions {
            replication: Some(1),
            block_size: Some(block_size as u64),
            favored_datanodes: datanodes.filter(|node| node.name == datanode).collect(),
            ..Default::default()
        };
        write_file_with(&client, path, generate_pattern(block_size), &options);
    }
    client.concat("/a", &["/b"]).unwrap();
    server.0.stop_datanode("dn2").unwrap();
    let response = server.send_request("GET /a?op=OPEN&data=true", "");
    assert_eq!(response.get_header("Content-Length"), (2 * block_size).to_string());
    assert!(
        response.body.len() <= block_size
            && generate_pattern(block_size).starts_with(&response.body)
    );
}

#[test]
fn policy_lists_contain_only_supported_policies() {
    let server = WebHdfsServer::start();
    let hot_policy =
        &server.send_request("GET /?op=GETSTORAGEPOLICY", "").parse_json()["BlockStoragePolicy"];
    assert_eq!(hot_policy["name"], "HOT");
    for (operation, expected) in [
        (
            "GETALLSTORAGEPOLICY",
            json!({ "BlockStoragePolicies": { "BlockStoragePolicy": [hot_policy] } }),
        ),
        ("GETECPOLICIES", json!({ "ErasureCodingPolicies": { "ErasureCodingPolicyInfo": [] } })),
        ("GETECCODECS", json!({ "ErasureCodingCodecs": {} })),
    ] {
        assert_eq!(
            server.send_request(&format!("GET /?op={operation}"), "").parse_json(),
            expected
        );
    }
}

#[test]
fn paginated_listing_is_one_json_document() {
    let settings = [("dfs.ls.limit", 2)].into_iter().collect();
    let server =
        WebHdfsServer(MiniCluster::builder().datanodes(1).settings(settings).start().unwrap());
    let names = ["a", "b\"", "c", "d", "eé"];
    for name in names {
        server.0.client().unwrap().mkdirs(&format!("/{name}")).unwrap();
    }
    let listing = server.send_request("GET /?op=LISTSTATUS", "").parse_json();
    let entries = listing["FileStatuses"]["FileStatus"].as_array().unwrap();
    assert_eq!(entries.iter().map(|entry| &entry["pathSuffix"]).collect::<Vec<_>>(), names);
}

#[test]
fn invalid_requests_return_hadoop_exceptions() {
    let server = WebHdfsServer::start();
    for (request, status, exception) in [
        ("GET /missing?op=OPEN", 404, "FileNotFoundException"),
        ("GET /?op=MKDIRS", 400, "IllegalArgumentException"),
        ("GET /?op=OPEN&offset=-1", 400, "IllegalArgumentException"),
        ("PUT /%FF?op=MKDIRS", 400, "IllegalArgumentException"),
        ("DELETE /a/b/%2E.?op=DELETE", 400, "InvalidPathException"),
        ("GET /k/a:b/c?op=OPEN", 400, "InvalidPathException"),
        ("GET /?op=CREATESNAPSHOT", 400, "IllegalArgumentException"),
        ("PUT /a?op=CREATE&data=true&createflag=overwrite", 404, "FileNotFoundException"),
        ("POST /a?op=CONCAT&sources=/b/../c", 400, "InvalidPathException"),
        ("PUT /?op=SETSTORAGEPOLICY&storagepolicy=COLD", 400, "UnsupportedOperationException"),
        ("PUT /?op=CREATESNAPSHOT", 400, "UnsupportedOperationException"),
        ("PUT /a?op=MKDIRS&user.name=stranger", 403, "AccessControlException"),
    ] {
        assert_eq!(
            server.send_request(request, "").parse_exception(),
            (status, json!(exception)),
            "{request}"
        );
    }
}

#[test]
fn cross_origin_requests_cannot_read_or_write() {
    let server = WebHdfsServer::start();
    server.send_body("PUT /a?op=CREATE&data=true", b"secret");
    for headers in [
        "Origin: http://example.test\r\n",
        "Origin: http://localhost:3000\r\n",
        "Origin: null\r\n",
        "Sec-Fetch-Site: cross-site\r\n",
        "Sec-Fetch-Site: same-site\r\n",
        "Host: rebound.test\r\nOrigin: http://rebound.test\r\nSec-Fetch-Site: same-origin\r\n",
        "Host: localhost.rebound.test\r\n",
    ] {
        for request in ["GET /a?op=OPEN&data=true", "POST /a?op=TRUNCATE&newlength=0"] {
            let remote_exception = server.send_request(request, headers).parse_exception();
            assert_eq!(remote_exception, (403, json!("AccessControlException")), "{headers}");
        }
    }
    for same_origin_header in
        ["Origin: http://localhost\r\n", "Sec-Fetch-Site: none\r\n", "Host: [::1]:80\r\n"]
    {
        assert_eq!(
            server.send_request("GET /a?op=OPEN&data=true", same_origin_header).body,
            b"secret"
        );
    }
}

#[test]
fn stored_file_is_served_as_attachment() {
    let server = WebHdfsServer::start();
    server.send_body("PUT /a.html?op=CREATE&data=true", b"<script>alert(1)</script>");
    let response = server.send_request("GET /a.html?op=OPEN&data=true", "");
    assert_eq!(response.get_header("Content-Type"), "application/octet-stream");
    assert_eq!(response.get_header("Content-Disposition"), "attachment");
    assert_eq!(response.get_header("X-Content-Type-Options"), "nosniff");
    assert_eq!(response.get_header("Access-Control-Allow-Origin"), "");
}

#[test]
fn jmx_responds_while_other_clients_stall() {
    let server = WebHdfsServer::start();
    let _idle_connection = TcpStream::connect(server.0.http_endpoint().to_string()).unwrap();
    let _upload = server.begin_request("PUT /a?op=CREATE&data=true", "", 100);
    let name = "Hadoop:service=NameNode,name=FSNamesystemState";
    let response = fetch_url(&server.0, &format!("/jmx?get={name}::NumLiveDataNodes"), "");
    let class_name = "org.apache.hadoop.hdfs.server.namenode.FSNamesystem";
    let bean = json!({ "name": name, "modelerType": class_name, "NumLiveDataNodes": 3 });
    assert_eq!(response.parse_json(), json!({ "beans": [bean] }));
}
