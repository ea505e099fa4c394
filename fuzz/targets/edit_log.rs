//! Fuzzes edit replay, bypassing the checksums, and the edit log's file format.

use std::path::Path;
use std::sync::Arc;

use mini_dfs_disk::Disk;
use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_namenode::log::{EditLog, ImageWriter};
use mini_dfs_namenode::namespace::{FsImage, ROOT};

use crate::Parser;
use crate::namenode::{Session, run_scenarios};

/// Edits that replay successfully must produce a namespace that can be served and saved again.
pub const EDITS: Parser = Parser {
    run: |edits| {
        let mut image = FsImage::default();
        if image.replay(edits).is_ok() && image.namespace.has_root() {
            let namespace = &image.namespace;
            let paths: Vec<_> =
                namespace.iter_subtree(ROOT).map(|slot| namespace.get_path(slot)).collect();
            let mut session = Session::from_image(image);
            paths.iter().take(8).for_each(|path| session.read_path(path));
            session.advance_one_hour();
            session.restart();
        }
    },
    seeds: || run_scenarios().into_iter().map(|session| session.log).collect(),
};

/// If the file opens, an appended edit must be replayed. Otherwise the file must be unmodified.
pub const FILE: Parser = Parser {
    run: |bytes| {
        let (disk, directory) = (create_empty_disk(), Path::new("/"));
        disk.replace(&EditLog::get_path(directory), bytes).unwrap();
        let Ok(Some(mut log)) = EditLog::open(&disk, directory, |_| Ok::<_, String>(())) else {
            return assert!(disk.read(&EditLog::get_path(directory)).unwrap() == bytes);
        };
        log.append(b"later").unwrap();
        let mut last_batch = Vec::new();
        let record_batch = |batch: &[u8]| {
            batch.clone_into(&mut last_batch);
            Ok::<_, String>(())
        };
        EditLog::open(&disk, directory, record_batch).unwrap();
        assert_eq!(last_batch, b"later");
    },
    seeds: || {
        let (disk, directory) = (create_empty_disk(), Path::new("/"));
        let mut image_writer = ImageWriter::begin(&disk, directory, 7).unwrap();
        image_writer.write_batch(b"an image").unwrap();
        let mut log = image_writer.finish().unwrap().install().unwrap();
        log.append(&[1; 600]).unwrap();
        log.close().unwrap();
        vec![disk.read(&EditLog::get_path(directory)).unwrap()]
    },
};

pub fn create_empty_disk() -> Arc<dyn Disk> {
    Arc::new(FakeDisk::new(0))
}
