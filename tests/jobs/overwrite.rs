//! The `overwrite` option on HDFS and local outputs: replacement, rejection and preservation.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use mini_dfs::client::{Access, AclEntry, FileSystem, XAttrSetFlag, local, path};
use mini_dfs::mapreduce::streaming::StreamingJob;
use mini_dfs::mapreduce::{InputError, JobError};
use tempfile::TempDir;

use crate::changed_input::OnSubmit;
use crate::{TestFileSystem, build_closure_job, build_wordcount_job};

/// A cluster with the file `/in`, and a local directory.
struct Fixture {
    fs: TestFileSystem,
    directory: TempDir,
}

impl Fixture {
    fn start() -> Self {
        Self {
            fs: TestFileSystem::with_files(&[("/in", b"new\n")]),
            directory: TempDir::new().unwrap(),
        }
    }

    fn get_local_path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    /// Returns an HDFS URI and a local URI that end in `name`.
    fn get_output_uris(&self, name: &str) -> [String; 2] {
        [format!("/{name}"), format!("file:{}", self.get_local_path(name))]
    }

    fn write_file(&self, output: &str, name: &str) {
        let uri = path::join(output, name);
        let Some(file) = local::strip_scheme(&uri) else {
            return self.fs.write_file(&uri, b"old", None);
        };
        fs::create_dir_all(path::parent(file).unwrap()).unwrap();
        fs::write(file, "old").unwrap();
    }

    fn has_file(&self, output: &str, name: &str) -> bool {
        let uri = path::join(output, name);
        let status = local::strip_scheme(&uri).map_or_else(
            || self.fs.client.status(&uri),
            |path| local::LocalFileSystem::GUARDED.get_status(path),
        );
        status.unwrap().is_some()
    }

    fn overwrite_output(&self, output: &str) -> Result<(), JobError> {
        build_wordcount_job("/in").output(output).overwrite(true).run(&self.fs.client).map(drop)
    }

    /// Runs a streaming job whose one mapper runs `script` with `$out` as its output directory.
    fn run_script(&self, output: &str, script: &str) -> Result<(), JobError> {
        let script_path = self.get_local_path("mapper.sh");
        let (binary, uri) = (env!("CARGO_BIN_EXE_mini-dfs"), self.fs.cluster.uri());
        let preamble =
            format!("export MINI_DFS_FS={uri}; dfs={binary}; out=$mapreduce_task_output_dir");
        fs::write(&script_path, format!("set -e; {preamble}\n$dfs mkdir -p $out\n{script}\ncat\n"))
            .unwrap();
        let job = StreamingJob {
            mapper: Some(format!("sh {script_path}")),
            overwrite: true,
            settings: [("mapreduce.job.maps", 1)].into_iter().collect(),
            ..StreamingJob::new(["/in"], output)
        };
        job.run(&self.fs.client, &mut ()).map(drop)
    }
}

#[track_caller]
fn assert_foreign_entry(result: Result<(), JobError>, expected: &str) {
    assert!(
        matches!(&result, Err(JobError::OutputHasForeignEntry { entry, .. }) if entry == expected),
        "expected OutputHasForeignEntry with entry {expected:?}, got {result:?}"
    );
}

#[test]
fn errors_name_paths_with_their_scheme() {
    let fixture = Fixture::start();
    for uri in fixture.get_output_uris("out") {
        let run_job = |input: &str, output: &str| {
            build_wordcount_job(input).output(output).run(&fixture.fs.client).unwrap_err()
        };
        fixture.write_file(&uri, "nested/notes");
        assert!(matches!(run_job("/in", &uri), JobError::OutputExists(path) if path == uri));
        let error = run_job(&uri, "/unused");
        let nested_uri = path::join(&uri, "nested");
        assert!(
            matches!(error, JobError::Input(InputError::Subdirectory(path)) if path == nested_uri)
        );

        let result = fixture.overwrite_output(&uri);
        assert!(matches!(result, Err(JobError::NotAnOutput(path)) if path == uri));
        fixture.write_file(&uri, "_SUCCESS");
        let result = fixture.overwrite_output(&uri);
        assert!(
            matches!(result, Err(JobError::OutputHasForeignEntry { output, .. }) if output == uri)
        );
    }
}

#[test]
fn output_with_user_file_is_rejected() {
    let fixture = Fixture::start();
    let cases = [
        ("notes.txt", "notes.txt"),
        (".gitignore", ".gitignore"),
        ("part-r-00000.bak", "part-r-00000.bak"),
        ("saved-part-r-00000", "saved-part-r-00000"),
        ("backup/part-r-00000", "backup"),
        ("part-r-00001/notes", "part-r-00001/notes"),
    ];
    for (index, (name, expected)) in cases.into_iter().enumerate() {
        for output in fixture.get_output_uris(&format!("out{index}")) {
            let names = ["_SUCCESS", "part-r-00000", name];
            names.iter().for_each(|name| fixture.write_file(&output, name));
            assert_foreign_entry(fixture.overwrite_output(&output), expected);
            assert!(names.iter().all(|name| fixture.has_file(&output, name)), "{output}");
        }
    }
}

#[test]
fn file_added_to_output_during_job_is_preserved() {
    let fixture = Fixture::start();
    for output in fixture.get_output_uris("out") {
        fixture.overwrite_output(&output).unwrap();
        let job = build_closure_job(|_| {
            fixture.write_file(&output, "notes");
            Ok(())
        });
        let result = job.output(&output).overwrite(true).run(&fixture.fs.client);
        assert_foreign_entry(result.map(drop), "notes");
        assert!(fixture.has_file(&output, "notes") && fixture.has_file(&output, "part-r-00000"));
    }
    fixture.fs.assert_root_entries_and_empty_staging(&["in", "out", "tmp"]);
    assert_eq!(fs::read_dir(&fixture.directory).unwrap().count(), 1);
}

#[test]
fn output_with_only_standard_names_is_replaced() {
    let fixture = Fixture::start();
    let names = [
        "._SUCCESS.crc",
        "_partition.lst",
        "part-00000",
        ".part-00000.crc",
        "part-m-00001.gz",
        "errors-r-123456",
        "part-r-00002/data",
        "part-r-00002/.index.crc",
    ];
    for output in fixture.get_output_uris("out") {
        names.iter().chain(&["_SUCCESS"]).for_each(|name| fixture.write_file(&output, name));
        fixture.overwrite_output(&output).unwrap();
        assert!(!names.iter().any(|name| fixture.has_file(&output, name)), "{output}");
    }
}

#[test]
fn job_without_success_marker_replaces_its_own_output() {
    let fixture = Fixture::start();
    for output in fixture.get_output_uris("out") {
        let run_job = || {
            let job = build_wordcount_job("/in").output(&output).overwrite(true);
            let job = job.set("mapreduce.fileoutputcommitter.marksuccessfuljobs", false);
            job.run(&fixture.fs.client).map(drop)
        };
        run_job().unwrap();
        assert!(!fixture.has_file(&output, "_SUCCESS"), "{output}");
        run_job().unwrap();
        fixture.write_file(&output, "notes");
        assert_foreign_entry(run_job(), "notes");
    }
}

#[test]
fn side_effect_files_are_replaced_unless_modified() {
    let fixture = Fixture::start();
    let script = "$dfs mkdir $out/models; echo 1 | $dfs put - $out/models/weights";
    for output in fixture.get_output_uris("out") {
        fixture.run_script(&output, script).unwrap();
        fixture.run_script(&output, script).unwrap();
        fixture.write_file(&output, "models/weights");
        assert_foreign_entry(fixture.overwrite_output(&output), "models/weights");
    }
}

#[test]
fn committing_task_symlink_does_not_move_its_target() {
    let fixture = Fixture::start();
    let [_, output] = fixture.get_output_uris("out");
    let [_, library_uri] = fixture.get_output_uris("library");
    fixture.write_file(&library_uri, "book");
    let script = format!("ln -s {} ${{out#file:}}/link", fixture.get_local_path("library"));
    fixture.run_script(&output, &script).unwrap();
    assert!(fixture.has_file(&library_uri, "book") && fixture.has_file(&output, "link/book"));
}

#[test]
fn symlinked_output_replaces_link_target() {
    let fixture = Fixture::start();
    let [link, link_target] = ["link", "real"].map(|name| fixture.get_local_path(name));
    symlink("real", &link).unwrap();
    let result = fixture.overwrite_output(&format!("file:{link}"));
    assert!(matches!(result, Err(JobError::NotAnOutput(_))), "{result:?}");

    fixture.write_file(&format!("file:{link_target}"), "_SUCCESS");
    fixture.overwrite_output(&format!("file:{link}")).unwrap();
    assert!(local::LocalFileSystem::GUARDED.is_symlink(&link));
    assert_eq!(fs::read_to_string(format!("{link_target}/part-r-00000")).unwrap(), "new\t1\n");
}

#[test]
fn local_output_preserves_mode_and_xattrs() {
    let fixture = Fixture::start();
    let path = fixture.get_local_path("out");
    let (output, flags) = (format!("file:{path}"), rustix::fs::XattrFlags::empty());
    fixture.overwrite_output(&output).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o2700)).unwrap();
    rustix::fs::setxattr(&path, "user.origin", b"lab", flags).unwrap();
    let job = build_closure_job(|_| {
        let modes = fs::read_dir(&fixture.directory)?
            .map(|entry| entry.unwrap().metadata().unwrap().mode());
        assert_eq!(
            modes.collect::<Vec<_>>(),
            [0o42700; 2],
            "the output and the temporary directory"
        );
        Ok(())
    });
    job.output(&output).overwrite(true).run(&fixture.fs.client).unwrap();
    let mut value = [0; 3];
    rustix::fs::getxattr(&path, "user.origin", &mut value).unwrap();
    assert_eq!((fs::metadata(&path).unwrap().mode(), &value), (0o42700, b"lab"));
}

#[test]
fn hdfs_output_preserves_owner_acl_and_xattrs() {
    let fixture = Fixture::start();
    let client = &fixture.fs.client;
    fixture.overwrite_output("/out").unwrap();
    client.set_permission("/out", 0o700).unwrap();
    let entries = AclEntry::parse_list("default:user:bob:r--", true).unwrap();
    client.modify_acl_entries("/out", &entries).unwrap();
    client.set_owner("/out", Some("alice"), Some("lab")).unwrap();
    let expected = client.get_acl_status("/out").unwrap();

    let mut observer =
        OnSubmit(|| client.set_xattr("/out", "user.origin", b"lab", XAttrSetFlag::Create).unwrap());
    build_wordcount_job("/in").overwrite(true).run_observed(client, &mut observer).unwrap();
    assert_eq!(client.get_acl_status("/out").unwrap(), expected);
    assert_eq!(client.get_xattrs("/out", &[]).unwrap(), [("user.origin".into(), b"lab".into())]);
    let part_acl = client.get_acl_status("/out/part-r-00000").unwrap();
    assert_eq!((&*part_acl.group, part_acl.permission & 0o7), ("lab", 0));
    assert!(
        part_acl.entries.iter().any(|entry| entry.access == Access::from_bits(4)),
        "{part_acl:?}"
    );

    let job = build_closure_job(|_| Ok(client.set_permission("/out", 0o750)?));
    job.overwrite(true).run(client).unwrap();
    assert_eq!(client.status("/out").unwrap().unwrap().permission, 0o750);
}

#[test]
fn output_is_rejected_if_owner_cannot_be_preserved() {
    let fixture = Fixture::start();
    fixture.overwrite_output("/out").unwrap();
    ["/", "/out"].iter().for_each(|path| fixture.fs.client.set_permission(path, 0o777).unwrap());
    let result = build_wordcount_job("/in").overwrite(true).run(&fixture.fs.client.as_user("bob"));
    assert!(matches!(result, Err(JobError::OutputAttributes { .. })), "{result:?}");
    fixture.fs.assert_root_entries_and_empty_staging(&["in", "out", "tmp"]);
}
