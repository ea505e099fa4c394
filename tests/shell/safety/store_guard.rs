//! Commands on local paths that are inside a store or contain one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use mini_dfs::{
    DatanodeRegistration, Interface, MiniCluster, Ports, Settings, StandaloneDatanode,
    StandaloneNamenode,
};

use crate::Shell;

/// Returns the mode, modification time and contents of every descendant of `directory`.
fn read_tree(directory: &Path) -> BTreeMap<PathBuf, (u32, i64, Option<Vec<u8>>)> {
    let mut tree = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        if metadata.is_dir() {
            tree.extend(read_tree(&path));
        }
        let contents = metadata.is_file().then(|| fs::read(&path).unwrap());
        tree.insert(path, (metadata.mode(), metadata.mtime(), contents));
    }
    tree
}

/// Creates the stopped stores `top/home/{store,namenode,datanode}`.
fn create_stores(shell: &Shell) {
    let home_directory = shell.get_local_path("top/home");
    drop(MiniCluster::builder().datanodes(1).racks(1).dir(&home_directory).start().unwrap());
    let (interface, settings) = (Interface::default(), Settings::default());
    let namenode =
        StandaloneNamenode::start(&home_directory, &interface, Ports::default(), &settings)
            .unwrap();
    let registration = DatanodeRegistration {
        namenode: namenode.endpoint().clone(),
        rack: "/rack1".into(),
        name: None,
    };
    let datanode =
        StandaloneDatanode::start(&home_directory, &interface, 0, registration, &settings).unwrap();
    datanode.wait_until_joined().unwrap();
}

#[test]
fn no_command_changes_a_stopped_store() {
    let shell = Shell::with_hdfs_files();
    create_stores(&shell);
    for (directory, file) in
        [("store", "cluster.json"), ("namenode", "edit-log"), ("datanode", "datanode.json")]
    {
        let store = format!("top/home/{directory}");
        let parent = format!("parent-of-{directory}");
        shell.run_ok(&format!("mkdir -p /tree/{directory}"));
        shell.run_ok(&format!("put f /tree/{directory}/{file}"));
        symlink("top/home", shell.get_local_path(&parent)).unwrap();
        symlink(format!("{store}/{file}"), shell.get_local_path(file)).unwrap();
        let tree_before = read_tree(&shell.get_local_path(&store));
        for line in [
            "rm -r $LOCAL/top",
            "rm -r $LOCAL/STORE",
            "rm $LOCAL/STORE/FILE",
            "rm $LOCAL/PARENT/DIRECTORY/*",
            "mv $LOCAL/top $LOCAL/moved",
            "mv $LOCAL/STORE/FILE $LOCAL/moved",
            "mv $LOCAL/f $LOCAL/STORE",
            "moveFromLocal top /",
            "moveFromLocal STORE/FILE /",
            "cp -f /f $LOCAL/STORE/FILE",
            "get -f /f FILE",
            "get -f /tree/DIRECTORY PARENT",
            "put -f - $LOCAL/FILE",
            "getmerge /d FILE",
            "touch -t 20200102:030405 $LOCAL/FILE",
            "touchz $LOCAL/STORE/new",
            "mkdir -p $LOCAL/STORE/new/directory",
            "chmod -R 777 $LOCAL/top",
            "chown nobody $LOCAL/FILE",
            "links STORE",
        ] {
            let line = line.replace("STORE", &store).replace("PARENT", &parent);
            let line = line.replace("DIRECTORY", directory).replace("FILE", file);
            let error = shell.run_failing(&line);
            assert!(error.contains(" the mini-dfs store in "), "{line}: {error}");
            assert!(read_tree(&shell.get_local_path(&store)) == tree_before, "{line}");
        }
        shell.run_ok(&format!("rm $LOCAL/{parent} $LOCAL/{file}"));
    }
}

#[test]
fn move_from_local_rejects_running_store() {
    let shell = Shell::with_embedded_cluster();
    shell.run_ok("put f /f");
    let [home_directory, store_directory] =
        ["store", "store/store"].map(|path| shell.get_local_path(path).display().to_string());
    assert_eq!(
        shell.run_failing("moveFromLocal store /"),
        format!(
            "moveFromLocal: `{home_directory}': Contains the mini-dfs store in {store_directory}"
        )
    );
    shell.assert_outputs(&[("ls -C /", "/f\n"), ("cat /f", "hello\n")]);
}

#[test]
fn guard_ignores_siblings_and_stray_marker_files() {
    let shell = Shell::with_hdfs_files();
    create_stores(&shell);
    shell.assert_outputs(&[
        ("get /f top/home/notes", ""),
        ("moveFromLocal top/home/notes /", ""),
        ("get /f d/cluster.json", ""),
        ("get /f d/datanode.json", ""),
        ("cp $LOCAL/top/home/namenode/edit-log $LOCAL/d", ""),
        ("moveFromLocal d /moved", ""),
    ]);
}

#[test]
fn get_restores_store_from_backup() {
    let shell = Shell::new();
    create_stores(&shell);
    shell.assert_outputs(&[("put -p top /backup", ""), ("get -p -t 1 /backup restored", "")]);
    let read_contents =
        |path| read_tree(&shell.get_local_path(path)).into_values().collect::<Vec<_>>();
    assert!(read_contents("restored") == read_contents("top"));
}

#[test]
fn job_rejects_output_inside_or_containing_store() {
    let shell = Shell::with_hdfs_files();
    create_stores(&shell);
    for directory in ["top", "top/home/store"] {
        fs::write(shell.get_local_path(directory).join("_SUCCESS"), "").unwrap();
    }
    let tree_before = read_tree(&shell.get_local_path("top"));
    for output in ["top", "top/home/store", "top/home/namenode/output"] {
        let error = shell.run_failing(&format!("run wordcount /f $LOCAL/{output} --overwrite"));
        assert!(error.contains(" the mini-dfs store in "), "{output}: {error}");
        assert!(read_tree(&shell.get_local_path("top")) == tree_before, "{output}");
    }
}
