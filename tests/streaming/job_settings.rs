//! Hadoop job settings in a configuration file: each is applied, safely ignored, or rejected.

use std::fs;

use mini_dfs::Settings;
use mini_dfs::mapreduce::{JobError, wordcount};
use mini_dfs_config::iter_hadoop_defaults;
use quick_xml::escape::escape;

use crate::{Fixture, generate_lines};

/// Writes `site.xml`.
fn write_site_xml(fixture: &Fixture, properties: &[(&str, &str)]) {
    let format_property = |(key, value): &(&str, &str)| {
        format!("<property><name>{key}</name><value>{}</value></property>", escape(*value))
    };
    let properties: String = properties.iter().map(format_property).collect();
    fixture.write_file("site.xml", &format!("<configuration>{properties}</configuration>"));
}

#[test]
fn lines_at_or_over_max_length_are_skipped() {
    let fixture = Fixture::with_input(&format!("abc\nabcd\nabc\r\n{}\nwxyz", "x".repeat(20 << 20)));
    write_site_xml(&fixture, &[("mapreduce.input.linerecordreader.line.maxlength", "5")]);
    fixture.run_streaming("-conf site.xml -Dminidfs.job.memory=16m -mapper cat", 0, &[]);
    assert_eq!(fixture.read_output(), "abc\t\nwxyz\t\n");
    fixture.run_shell("$M run wordcount --conf site.xml /in /out --overwrite", 0, &[]);
    assert_eq!(fixture.read_output(), "abc\t1\nwxyz\t1\n");
}

#[test]
fn map_and_reduce_tasks_get_their_own_environment() {
    let fixture = Fixture::with_input("a\n");
    fs::create_dir(fixture.get_local_path("bin")).unwrap();
    fixture.write_file("bin/show", "cat; echo $mapreduce_task_ismap $A $B $C $D\n");
    fixture.run_shell("chmod +x bin/show", 0, &[]);
    write_site_xml(
        &fixture,
        &[
            ("mapreduce.admin.user.env", "PATH=$WORK_DIR/bin:$PATH,A=admin"),
            ("mapred.child.env", "A=shared,B=shared"),
            ("mapreduce.map.env", "A=map,C=listed,\n  D=listed"),
            ("mapreduce.map.env.C", "x,{{A}}$UNSET_VARIABLE"),
        ],
    );
    fixture.run_streaming(
        "-conf site.xml -Dmapreduce.job.maps=1 -cmdenv D=option -mapper show -reducer show",
        0,
        &[],
    );
    let expected = "a\t\ntrue admin:map x,admin:map option\t\nfalse admin:shared shared option\t\n";
    assert_eq!(fixture.read_output(), expected);
    let log = fixture.run_streaming(
        "-Dmapreduce.map.env=PASSWORD=head,tail",
        1,
        &["NAME=VALUE as entry 2"],
    );
    assert!(!log.contains("tail"), "{log}");
}

#[test]
fn job_tolerates_configured_percentage_of_failed_tasks() {
    let fixture = Fixture::with_input("a\nb\nc\nd\n");
    let job = "-Dstream.map.input.ignoreKey=true -inputformat NLineInputFormat -mapper 'grep -v b'";
    fixture.run_streaming(
        &format!("-Dmapreduce.map.failures.maxpercent=24 {job}"),
        1,
        &["with code 1"],
    );
    let expected = ["Failed map tasks=4", "the output lacks the task of attempt_"];
    fixture.run_streaming(&format!("-Dmapreduce.map.failures.maxpercent=25 {job}"), 0, &expected);
    assert_eq!(fixture.read_output(), "a\t\nc\t\nd\t\n");
}

#[test]
fn concurrent_maps_do_not_exceed_limit() {
    let fixture = Fixture::with_input(&generate_lines(8));
    let limit_options = "-Dminidfs.job.threads=4 -Dmapreduce.job.running.map.limit=1";
    fixture.run_streaming(
        &format!("{limit_options} -inputformat NLineInputFormat -mapper cat"),
        0,
        &[],
    );
    let attempts = fixture.read_last_report().attempts;
    assert_eq!(attempts.len(), 9);
    assert!(
        attempts
            .array_windows()
            .all(|[previous_attempt, next_attempt]| previous_attempt.end_s <= next_attempt.start_s)
    );
}

#[test]
fn output_uses_configured_basename_without_success_marker() {
    let fixture = Fixture::with_input("a\n");
    let marker = ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false");
    write_site_xml(&fixture, &[("mapreduce.output.basename", "counts"), marker]);
    fixture.run_shell("$M run wordcount --conf site.xml /in /out", 0, &[]);
    assert_eq!(fixture.list_names("/out"), ["counts-r-00000"]);
}

#[test]
fn unsupported_settings_that_affect_results_are_rejected() {
    let fixture = Fixture::with_input("a\n");
    for (key, value) in [
        ("mapreduce.input.pathFilter.class", "com.acme.SkipDrafts"),
        ("mapreduce.job.inputformat.class", "com.acme.TextInputFormat"),
        ("mapreduce.job.outputformat.class", "com.acme.TextOutputFormat"),
        ("mapreduce.job.partitioner.class", "com.acme.HashPartitioner"),
        ("mapreduce.job.output.group.comparator.class", "com.acme.ByUser"),
        ("mapreduce.job.output.key.comparator.class", "com.acme.Descending"),
        ("mapreduce.job.encrypted-intermediate-data", "true"),
        ("mapreduce.map.skip.maxrecords", "1"),
    ] {
        write_site_xml(&fixture, &[(key, value)]);
        let message = format!("{key}={value}: expected");
        fixture.run_streaming("-conf site.xml -mapper cat", 1, &[&message]);
        fixture.run_shell("$M run wordcount --conf site.xml /in /out", 1, &[&message]);
        let job = wordcount::job().settings(Settings::from_iter([(key, value)]));
        let error = job.input("/in").output("/out").run(&fixture.client).unwrap_err();
        assert!(matches!(&error, JobError::Setting(error) if error.key == key), "{error}");
    }
    fixture.run_streaming(
        "-Dmapred.cache.files=/in#copy -mapper cat",
        1,
        &["ship files with -files"],
    );
    assert_eq!(fixture.list_names("/"), ["in"]);
}

#[test]
fn hadoop_defaults_and_valid_tuning_values_are_accepted() {
    let fixture = Fixture::with_input("b\na\n");
    let local_directories =
        format!("/dev/null/absent, file://{}", fixture.get_local_path("spill").display());
    let tuning_properties = [
        ("mapreduce.cluster.local.dir", &*local_directories),
        ("mapreduce.input.fileinputformat.split.minsize", "-1"),
        ("mapreduce.job.counters.max", "2147483647"),
        ("mapreduce.map.java.opts", "-Xmx2g"),
        ("mapreduce.map.maxattempts", "0"),
        ("mapreduce.task.timeout", "-1"),
        ("mapreduce.task.userlog.limit.kb", "-1"),
        ("mapreduce.tasktracker.map.tasks.maximum", "0"),
        ("yarn.app.mapreduce.am.staging-dir", "hdfs://nameservice/user"),
    ];
    let hadoop_tmp_directory =
        format!("-Dhadoop.tmp.dir={}", fixture.get_local_path("tmp").display());
    for properties in [iter_hadoop_defaults().collect(), tuning_properties.to_vec()] {
        write_site_xml(&fixture, &properties);
        let options = format!("--conf site.xml --fs $MINI_DFS_FS {hadoop_tmp_directory}");
        fixture.run_streaming(&format!("{options} -mapper cat"), 0, &[]);
        assert_eq!(fixture.read_output(), "a\t\nb\t\n");
        fixture.run_shell(&format!("$M run wordcount {options} /in /out --overwrite"), 0, &[]);
        assert_eq!(fixture.read_output(), "a\t1\nb\t1\n");
    }
    assert_eq!(fixture.list_names(&format!("/user/{}/.history", fixture.client.user())).len(), 2);
}
