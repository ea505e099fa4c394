//! The console's HTML and `/metrics`. tests/interop/console tests the console in a browser.

#![allow(clippy::unwrap_used)]

mod common;

use common::*;
use mini_dfs::client::{Client, get_default_user};
use mini_dfs::mapreduce::{History, JobReport, compute_job_splits, wordcount};
use mini_dfs::{MiniCluster, Settings};
use serde_json::{Value, json};

const MARKUP: &str = "<i>\"&";
const ESCAPED: &str = "&lt;i&gt;&quot;&amp;";

struct Fixture {
    cluster: MiniCluster,
    client: Client,
}

impl Fixture {
    fn start() -> Self {
        let (cluster, client) = start_cluster(3, 2);
        Self { cluster, client }
    }

    fn send_request(&self, request: &str, headers: &str) -> HttpResponse {
        let connection = send_request_head(self.cluster.http_endpoint(), request, headers);
        HttpResponse::read_from(connection)
    }

    fn fetch_as(&self, user: &str, target: &str) -> (u16, String) {
        let separator = if target.contains('?') { '&' } else { '?' };
        let response = self.send_request(&format!("GET {target}{separator}user.name={user}"), "");
        (response.status, response.into_text())
    }

    #[track_caller]
    fn fetch_page(&self, target: &str) -> String {
        let (status, text) = self.fetch_as(&get_default_user(), target);
        assert_eq!(status, 200, "{text}");
        text
    }

    /// Runs a job. Returns its report and the URL path of its page.
    fn run_job(&self) -> (JobReport, String) {
        write_file(&self.client, "/text", b"to be or not to be");
        let job = wordcount::job().input("/text").output("/counts").run(&self.client).unwrap();
        let page = format!("/jobs/{}/{}", get_default_user(), job.id);
        (job, page)
    }

    fn edit_report(&self, id: &str, edit_json: impl FnOnce(&mut Value)) {
        let path = History::new(&self.client, &Settings::default()).unwrap().get_report_path(id);
        let mut report = serde_json::from_slice(&read_file(&self.client, &path)).unwrap();
        edit_json(&mut report);
        self.client.delete(&path, false).unwrap();
        write_file(&self.client, &path, report.to_string().as_bytes());
    }
}

#[test]
fn file_page_shows_same_split_count_as_job() {
    let fixture = Fixture::start();
    for (path, size_kib) in [("/a", 414), ("/b", 140), ("/c", 141), ("/empty", 0), ("/d.gz", 300)] {
        write_file_with(
            &fixture.client,
            path,
            generate_bytes(size_kib << 10),
            &with_block_size(128 << 10),
        );
        for (size, bound) in [("128k", "maxsize"), ("50000", "maxsize"), ("200k", "minsize")] {
            let key = format!("mapreduce.input.fileinputformat.split.{bound}");
            let settings = Settings::from_iter([(key.as_str(), size)]);
            let splits =
                compute_job_splits(&fixture.client, &[path.to_owned()], &settings).unwrap().len();
            let page = fixture.fetch_page(&format!("/files{path}?split={size}"));
            assert!(page.contains(&format!(" makes {splits} split")), "{path} at {size}");
        }
    }
    assert!(fixture.fetch_page("/files/a").contains("414 KiB makes 4 splits"));
    assert!(fixture.fetch_page("/files/b").contains("140 KiB makes 1 split<"));
}

#[test]
fn names_logs_and_parameters_are_html_escaped() {
    let fixture = Fixture::start();
    let (job, job_page) = fixture.run_job();
    fixture.edit_report(&job.id, |report| {
        for field in ["name", "output", "failure"] {
            report[field] = json!(MARKUP);
        }
        report["settings"] = json!({ MARKUP: MARKUP, "db.Password": "opensesame" });
        let attempt = &mut report["attempts"][0];
        attempt["host"] = json!({ "name": MARKUP, "rack": MARKUP });
        for field in ["failure", "status", "log"] {
            attempt[field] = json!(MARKUP);
        }
    });
    write_file(&fixture.client, &format!("/{MARKUP}"), b"text");
    let percent_encoded = "%3Ci%3E%22%26";
    for target in [
        "/files".into(),
        format!("/files/{percent_encoded}"),
        format!("/files/text?split={percent_encoded}"),
        format!("/files/missing{percent_encoded}"),
        format!("/?from={percent_encoded}&{percent_encoded}=1"),
        "/jobs".into(),
        format!("{job_page}/{}", job.attempts[0].id),
        job_page,
    ] {
        let (_, page) = fixture.fetch_as(&get_default_user(), &target);
        assert!(page.contains(ESCAPED), "{target}");
        assert!(!page.contains("<i>") && !page.contains("opensesame"), "{target}");
    }
    assert!(fixture.fetch_as(percent_encoded, "/").1.contains(ESCAPED));
}

#[test]
fn pages_enforce_permissions_of_requesting_user() {
    let fixture = Fixture::start();
    let (job, job_page) = fixture.run_job();
    fixture.client.set_permission("/text", 0o600).unwrap();
    fixture.client.set_permission("/counts", 0o700).unwrap();
    for target in ["/files/text", "/files/counts", "/files/counts/part-r-00000", &job_page] {
        // The owner's request comes first, to populate the console's caches.
        fixture.fetch_page(target);
        let (status, page) = fixture.fetch_as("bob", target);
        assert_eq!(status, 403, "{target}");
        assert!(page.contains("Permission denied") && !page.contains("dn1"), "{target}");
    }
    assert!(fixture.fetch_page("/jobs").contains(&job.id));
    let (status, list) = fixture.fetch_as("bob", "/jobs");
    assert!(status == 200 && !list.contains(&job.id), "{list}");
}

#[test]
fn pages_are_read_only_and_same_origin() {
    let fixture = Fixture::start();
    for target in ["/", "/files", "/jobs", "/metrics", "/console.css"] {
        let response = fixture.send_request(&format!("GET {target}"), "");
        assert_eq!(response.status, 200, "{target}");
        let policy = response.get_header("Content-Security-Policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("script"), "{target}");
        for cross_origin_header in
            ["Origin: http://localhost:3000\r\n", "Sec-Fetch-Site: cross-site\r\n"]
        {
            assert_eq!(
                fixture.send_request(&format!("GET {target}"), cross_origin_header).status,
                403,
                "{target}"
            );
        }
        assert_eq!(fixture.send_request(&format!("POST {target}"), "").status, 405, "{target}");
    }
}

#[test]
fn extreme_numbers_and_corrupt_reports_get_response() {
    let fixture = Fixture::start();
    let (job, job_page) = fixture.run_job();
    for page in ["/", "/files/text", "/jobs", &job_page] {
        fixture.fetch_page(&format!("{page}?from={0}&split={0}", u64::MAX));
        assert_eq!(
            fixture.fetch_as(&get_default_user(), &format!("{page}?from=-1")).0,
            400,
            "{page}"
        );
    }
    for (start_s, end_s) in [(5.0, -5.0), (0.0, f64::MAX), (f64::MIN, 0.0)] {
        fixture.edit_report(&job.id, |report| {
            report["attempts"][0]["start_s"] = json!(start_s);
            report["attempts"][0]["end_s"] = json!(end_s);
        });
        fixture.fetch_page(&job_page);
    }
    fixture.edit_report(&job.id, |report| report["attempts"] = json!("none"));
    assert!(fixture.fetch_page("/jobs").contains("invalid type"));
    assert!(fixture.fetch_as(&get_default_user(), &job_page).1.contains("invalid type"));
}

#[test]
fn metrics_count_calls_and_datanodes() {
    let fixture = Fixture::start();
    for path in ["/a", "/b", "/c"] {
        fixture.client.mkdirs(path).unwrap();
    }
    assert_contains(fixture.client.mkdirs("/.reserved").unwrap_err(), "reserved");
    fixture.cluster.stop_datanode("dn3").unwrap();
    fixture.cluster.declare_dead("dn3").unwrap();
    let text = fixture.fetch_page("/metrics");
    let get_metric = |name: &str| -> f64 {
        let prefix = format!("mini_dfs_{name} ");
        text.lines().find_map(|line| line.strip_prefix(&prefix)).expect(name).parse().unwrap()
    };
    assert_eq!(get_metric(r#"call_seconds_count{method="mkdirs"}"#), 4.0);
    assert_eq!(get_metric(r#"call_failures_total{method="mkdirs"}"#), 1.0);
    let get_latency =
        |quantile| get_metric(&format!(r#"call_seconds{{method="mkdirs",quantile="{quantile}"}}"#));
    assert!(0.0 < get_latency(0.5) && get_latency(0.5) <= get_latency(1.0));
    assert!(get_latency(1.0) <= 1.01 * get_metric(r#"call_seconds_sum{method="mkdirs"}"#));
    let count_datanodes = |state| get_metric(&format!(r#"datanodes{{state="{state}"}}"#));
    assert_eq!(["live", "dead"].map(count_datanodes), [2.0, 1.0]);
}
