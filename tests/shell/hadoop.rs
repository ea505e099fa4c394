//! The program invoked as `hadoop`, `hdfs` or `mapred`, Hadoop's configuration files, `dfsadmin`
//! and `getconf`.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{Shell, capture_output};

/// Builds a command such as `hdfs dfs -ls /`, which runs the symbolic link in `home/bin`.
fn build_linked_command(shell: &Shell, line: &str) -> Command {
    let (name, arguments) = line.split_once(' ').unwrap();
    shell.build_command_for(&shell.get_local_path("home/bin").join(name), arguments)
}

fn write_settings(shell: &Shell, path: &str, properties: &[(&str, &str)]) {
    let format_property =
        |(name, rest): &(&str, &str)| format!("<property><name>{name}</name>{rest}</property>\r\n");
    let text: String = properties.iter().map(format_property).collect();
    fs::create_dir_all(shell.get_local_path(path).parent().unwrap()).unwrap();
    fs::write(
        shell.get_local_path(path),
        format!("\u{feff}<configuration>\r\n{text}</configuration>"),
    )
    .unwrap();
}

#[test]
fn hadoop_commands_run_through_symlinks() {
    let shell = Shell::with_embedded_cluster();
    assert!(shell.run_ok("links home").starts_with("export HADOOP_HOME='/"));
    shell.run_ok("links home");
    assert_eq!(
        shell.list_local_names("home/share/hadoop/tools/lib"),
        ["hadoop-streaming-3.5.0.jar"]
    );
    for (line, expected_prefix) in [
        ("hadoop version", "Hadoop 3.5.0\n"),
        ("hadoop fs -put f hdfs:///f", ""),
        ("hdfs dfs -ls -C hdfs:///", "hdfs:///f\n"),
        ("hdfs fsck / -files", ""),
        ("hdfs dfsadmin -safemode get", "Safe mode is OFF\n"),
        ("hdfs getconf -confKey fs.defaultFS", "hdfs:///\n"),
        ("hadoop jar hadoop-streaming.jar -input /f -output /one -mapper cat", ""),
        ("mapred streaming -input /one -output /two -mapper cat", ""),
        ("hadoop jar hadoop-mapreduce-examples-3.5.0.jar wordcount /two /three", ""),
        ("hadoop fs -cat /three/part*", "hello\t1\n"),
    ] {
        let (exit_code, stdout, stderr) = capture_output(&mut build_linked_command(&shell, line));
        assert!(exit_code == 0 && stdout.starts_with(expected_prefix), "{line}: {stdout}{stderr}");
    }
    for (line, cause) in [("hadoop jar f", "not a valid jar"), ("hdfs balancer", "no command")] {
        let (exit_code, _, stderr) = capture_output(&mut build_linked_command(&shell, line));
        assert!(exit_code == 1 && stderr.contains(cause), "{stderr}");
    }
}

/// Writes a jar with a manifest and these empty entries.
fn write_jar(shell: &Shell, path: &str, main_class: &str, entries: &[&str]) {
    let mut jar = ZipWriter::new(File::create(shell.get_local_path(path)).unwrap());
    jar.start_file("META-INF/MANIFEST.MF", SimpleFileOptions::default()).unwrap();
    write!(jar, "Manifest-Version: 1.0\r\nMain-Class: {main_class}\r\n").unwrap();
    for entry in entries {
        jar.start_file(*entry, SimpleFileOptions::default()).unwrap();
    }
    jar.finish().unwrap();
}

#[test]
fn jar_is_identified_by_contents() {
    let shell = Shell::with_hdfs_files();
    shell.run_ok("links home");
    let driver_class = "org.apache.hadoop.examples.ExampleDriver";
    let pom_path = "META-INF/maven/org.apache.hadoop/hadoop-mapreduce-examples/pom.xml";
    write_jar(&shell, "renamed.jar", driver_class, &[pom_path]);
    write_jar(&shell, "acme-hadoop-examples.jar", "com.acme.Driver", &["com/acme/Driver.class"]);
    write_jar(&shell, "hadoop-examples.jar", driver_class, &[pom_path, "com/acme/WordCount.class"]);
    write_jar(&shell, "hadoop-streaming.jar", "com.acme.Streams", &[]);
    fs::write(shell.get_local_path("empty-hadoop-examples.jar"), "").unwrap();
    let run_wordcount = |jar: &str| {
        capture_output(&mut build_linked_command(
            &shell,
            &format!("hadoop jar {jar} wordcount /f /counts --overwrite"),
        ))
    };
    for (jar, cause) in [
        ("acme-hadoop-examples.jar", "runs no Java"),
        ("hadoop-examples.jar", "runs no Java"),
        ("hadoop-streaming.jar", "runs no Java"),
        ("empty-hadoop-examples.jar", "runs no Java"),
        ("absent-hadoop-examples.jar", "JAR does not exist"),
    ] {
        let (exit_code, _, stderr) = run_wordcount(jar);
        assert!(exit_code == 1 && stderr.contains(cause), "{jar}: {stderr}");
    }
    for jar in [
        "renamed.jar",
        "home/share/hadoop/mapreduce/hadoop-mapreduce-examples-3.5.0.jar",
        "absent/hadoop-mapreduce-examples-*.jar",
    ] {
        let (exit_code, _, stderr) = run_wordcount(jar);
        assert!(exit_code == 0 && stderr.contains("completed successfully"), "{jar}: {stderr}");
    }
}

#[test]
fn links_does_not_overwrite_hadoop_installation() {
    let shell = Shell::with_embedded_cluster();
    fs::create_dir_all(shell.get_local_path("home/bin")).unwrap();
    fs::write(shell.get_local_path("home/bin/hdfs"), "real").unwrap();
    assert!(shell.run_failing("links home").contains("is not a link to mini-dfs"));
    assert_eq!(shell.list_local_names("home/bin"), ["hdfs"]);
}

#[test]
fn only_hadoop_commands_read_hadoop_conf_dir() {
    let shell = Shell::with_hdfs_files();
    shell.run_ok("links home");
    write_settings(
        &shell,
        "conf/core-site.xml",
        &[("fs.default.name", &format!("<value>{}</value>", shell.get_uri()))],
    );
    let run_with_conf_dir = |mut command: Command| {
        capture_output(command.env("HADOOP_CONF_DIR", "conf").env_remove("MINI_DFS_FS"))
    };
    assert_eq!(
        run_with_conf_dir(build_linked_command(&shell, "hadoop fs -ls -C /")),
        (0, "/d\n/f\n".into(), "".into())
    );
    assert_eq!(run_with_conf_dir(shell.build_command("dfs -ls -C /")), (0, "".into(), "".into()));
    assert_eq!(
        run_with_conf_dir(shell.build_command("ls -C -conf conf/core-site.xml /")).1,
        "/d\n/f\n"
    );
    let address = run_with_conf_dir(build_linked_command(&shell, "hdfs getconf -nnRpcAddresses")).1;
    assert_eq!(format!("hdfs://{address}"), shell.get_uri() + "\n");
}

#[test]
fn later_settings_override_non_final_settings() {
    let shell = Shell::with_embedded_cluster();
    let first_properties =
        [("a", "<value>1</value><final>true</final>"), ("b", "<value>1</value>")];
    write_settings(&shell, "first.xml", &first_properties);
    write_settings(
        &shell,
        "second.xml",
        &[("a", "<value>2</value>"), ("b", "<value>${a}/${user.name}</value>")],
    );
    shell.assert_outputs(&[
        ("getconf -conf first.xml -conf second.xml -confKey b", "1/ann\n"),
        ("getconf -D a=3 -conf first.xml -conf second.xml -confKey b", "3/ann\n"),
        ("getconf -confKey dfs.block.size", "134217728\n"),
    ]);
    assert_eq!(
        shell.run("getconf -confKey c"),
        (255, "".into(), "Configuration c is missing.\n".into())
    );
    assert!(shell.run("ls -conf f").2.starts_with("ls: cannot read settings from f: "));
}

#[test]
fn dfsadmin_reports_and_sets_safe_mode() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[("dfsadmin -safemode enter", "Safe mode is ON\n")]);
    assert!(shell.run_failing("mkdir /new").contains("safe mode"));
    let report = shell.run_ok("dfsadmin -report");
    assert!(report.starts_with("Safe mode is ON\nConfigured Capacity: "), "{report}");
    assert!(report.contains("\nLive datanodes (3):\n\nName: ") && !report.contains("Dead"));
    assert!(shell.run_ok("dfsadmin -report -dead").ends_with("-\nDead datanodes (0):\n\n"));
    shell.assert_outputs(&[
        ("dfsadmin -safemode leave", "Safe mode is OFF\n"),
        ("dfsadmin -safemode wait", "Safe mode is OFF\n"),
    ]);
    assert_eq!(shell.run("dfsadmin -safemode").0, 255);
}
