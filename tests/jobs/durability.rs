//! Uses `strace` to check the syncs around the rename that commits a local output.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::TestFileSystem;

#[test]
#[ignore = "needs strace; .ci/run runs it"]
fn local_output_is_synced_before_rename_and_new_ancestors_after() {
    let (fs, directory) = (TestFileSystem::with_files(&[("/in", b"a\n")]), TempDir::new().unwrap());
    let root = directory.path().canonicalize().unwrap();
    let script = "out=${mapreduce_task_output_dir#file:}; mkdir $out; echo 1 >$out/extra; cat";
    fs::write(root.join("mapper.sh"), script).unwrap();
    let mut command = Command::new("strace");
    command.args("-f -y -qq -o trace -e trace=fsync,/^rename".split(' '));
    command.arg(env!("CARGO_BIN_EXE_mini-dfs"));
    command.args("streaming -Dmapreduce.job.maps=1 -input /in -output file://new/out".split(' '));
    command.args(["-file", "mapper.sh", "-mapper", "sh mapper.sh", "--fs", &fs.cluster.uri()]);
    let output = command.current_dir(&root).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let trace = fs::read_to_string(root.join("trace")).unwrap();
    let (before_rename, after_rename) = trace.split_once("/new/out\"").unwrap();
    // Only `fsync` has a descriptor, whose path ends with `>`.
    for suffix in ["_r_000000_0>", "/output/extra>", "/output/_SUCCESS>", "/output>"] {
        assert!(
            before_rename.contains(suffix),
            "{suffix} is not synced before the rename:\n{trace}"
        );
    }
    for ancestor in [root.join("new"), root] {
        assert!(
            after_rename.contains(&format!("<{}>", ancestor.display())),
            "{ancestor:?}:\n{trace}"
        );
    }
}
