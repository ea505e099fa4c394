//! The `/conf`, `/topology` and `/jmx` servlets, for values that cannot be compared with Apache's.

use mini_dfs::{MiniCluster, Settings};
use serde_json::json;

use crate::common::*;

const ACCEPT_JSON: &str = "Accept: application/json\r\n";

fn fetch_text(cluster: &MiniCluster, target: &str, headers: &str) -> String {
    fetch_url(cluster, target, headers).into_text()
}

#[test]
fn conf_redacts_secrets() {
    let settings = Settings::from_iter([
        ("fs.s3a.secret.key", "hunter2"),
        ("acme.copy", "${fs.s3a.secret.key}"),
        ("acme.url", "jdbc:h2://host/db?password=hunter2"),
        ("acme.pin", "hunter2"),
        ("hadoop.security.sensitive-config-keys", "pin$"),
    ]);
    let cluster = MiniCluster::builder().datanodes(1).settings(settings).start().unwrap();
    for target in ["/conf", "/conf?name=fs.s3a.secret.key", "/conf?name=acme.pin"] {
        for headers in ["", ACCEPT_JSON] {
            let text = fetch_text(&cluster, target, headers);
            assert!(text.contains("redacted") && !text.contains("hunter2"), "{target}: {text}");
        }
    }
}

#[test]
fn conf_returns_effective_values() {
    let settings = Settings::from_iter([("dfs.blocksize", "1m"), ("acme.markup", "<&>")]);
    let cluster = MiniCluster::builder().datanodes(1).settings(settings).start().unwrap();
    for (key, expected) in [
        ("fs.defaultFS", cluster.uri().as_str()),
        ("dfs.namenode.http-address", &cluster.http_endpoint().to_string()),
        ("dfs.blocksize", "1048576"),
        ("dfs.replication", "1"),
        ("dfs.namenode.fs-limits.min-block-size", "512"),
        ("dfs.permissions.enabled", "true"),
    ] {
        let response = fetch_url(&cluster, &format!("/conf?name={key}"), ACCEPT_JSON);
        assert_eq!(response.parse_json()["property"]["value"], expected, "{key}");
    }
    assert!(fetch_text(&cluster, "/conf", "").contains("<value>&lt;&amp;&gt;</value>"));
    assert_eq!(fetch_url(&cluster, "/conf?name=acme.missing", "").status, 404);
}

#[test]
fn topology_lists_datanodes_by_rack() {
    let cluster = MiniCluster::builder().datanodes(2).racks(2).start().unwrap();
    let [first_address, second_address] =
        [0, 1].map(|index| format!("127.0.0.1:{}", cluster.datanode_ports()[index]));
    assert_eq!(
        fetch_text(&cluster, "/topology", ""),
        format!(
            "Rack: /rack1\n   {first_address} (127.0.0.1)\n\nRack: /rack2\n   {second_address} (127.0.0.1)\n\n"
        )
    );
    let expected = json!([
        { "/rack1": [{ "ip": first_address, "hostname": "127.0.0.1" }] },
        { "/rack2": [{ "ip": second_address, "hostname": "127.0.0.1" }] },
    ]);
    assert_eq!(fetch_url(&cluster, "/topology", ACCEPT_JSON).parse_json(), expected);
}

#[test]
fn jmx_rejects_malformed_object_name() {
    let cluster = MiniCluster::builder().datanodes(1).start().unwrap();
    for pattern in ["Hadoop*", "Hadoop:", "Hadoop:name", "Hadoop:a=1,a=1", "Hadoop:*,*", "a:b=c,"] {
        let response = fetch_url(&cluster, &format!("/jmx?qry={pattern}"), "");
        assert_eq!(
            (response.status, &response.parse_json()["result"]),
            (400, &json!("ERROR")),
            "{pattern}"
        );
    }
}
