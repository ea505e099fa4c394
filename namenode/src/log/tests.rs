#![expect(clippy::disallowed_methods, reason = "the tests corrupt real files")]

use std::{assert_matches, fs};

use mini_dfs_disk::RealDisk;
use mini_dfs_disk::fake::FakeDisk;
use tempfile::TempDir;

use super::marker::MARKER_FILE_NAME;
use super::*;

fn create_disk() -> Arc<dyn Disk> {
    Arc::new(RealDisk)
}

/// Creates a log with `image` at offset 1024, `one` at 1536 and 600 bytes of 7 at 2048.
fn create_sample_log() -> (TempDir, EditLog) {
    let dir = tempfile::tempdir().unwrap();
    let mut image = ImageWriter::begin(&create_disk(), dir.path(), 42).unwrap();
    image.write_batch(b"image").unwrap();
    let mut log = image.finish().unwrap().install().unwrap();
    log.reserve_space(0);
    log.append(b"one").unwrap();
    log.append(&[7; 600]).unwrap();
    (dir, log)
}

/// Torn writes of the last frame of [`create_sample_log`].
const TORN_WRITES: [fn(&mut Vec<u8>); 6] = [
    |bytes| bytes.truncate(2050),
    |bytes| bytes.truncate(2600),
    |bytes| bytes[2048..2560].fill(0),
    |bytes| bytes[2560..3072].fill(0),
    |bytes| bytes[2048..].fill(0),
    |bytes| bytes[2048..].fill(0xa5),
];

fn assert_lost_edits(dir: &TempDir, expected_cause: &str) {
    let read_files =
        || [FILE_NAME, MARKER_FILE_NAME].map(|name| fs::read(dir.path().join(name)).ok());
    let files_before = read_files();
    let error = reopen_log(dir).unwrap_err();
    assert!(
        matches!(&error, LogError::LostEdits(cause) if cause.contains(expected_cause)),
        "{error}"
    );
    assert!(read_files() == files_before);
}

fn reopen_log(dir: &TempDir) -> Result<(EditLog, Vec<Vec<u8>>), LogError> {
    let mut batches = Vec::new();
    let log = EditLog::open(&create_disk(), dir.path(), |batch| {
        batches.push(batch.to_vec());
        Ok::<_, String>(())
    })?;
    Ok((log.unwrap(), batches))
}

fn modify_log_file(dir: &TempDir, modify_bytes: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let path = EditLog::get_path(dir.path());
    let mut bytes = fs::read(&path).unwrap();
    modify_bytes(&mut bytes);
    fs::write(path, &bytes).unwrap();
    bytes
}

#[test]
fn open_erases_torn_frame_and_allows_append() {
    for apply_torn_write in TORN_WRITES {
        let (dir, log) = create_sample_log();
        // The process died before it acknowledged the last frame.
        log.marker.unwrap().write(CommitPosition { salt: 42, end: 2048 }).unwrap();
        modify_log_file(&dir, apply_torn_write);
        reopen_log(&dir).unwrap().0.append(b"two").unwrap();
        assert_eq!(reopen_log(&dir).unwrap().1, [&b"image"[..], b"one", b"two"]);
    }
}

#[test]
fn open_rejects_lost_acknowledged_frame() {
    for apply_torn_write in TORN_WRITES {
        let (dir, _log) = create_sample_log();
        modify_log_file(&dir, apply_torn_write);
        assert_lost_edits(&dir, "end at byte 2048, expected 3072");
    }
}

#[test]
fn open_rejects_log_older_than_last_checkpoint() {
    let (dir, mut log) = create_sample_log();
    let old_bytes = modify_log_file(&dir, |_| {});
    let image = log.begin_checkpoint();
    log.end_checkpoint(image).unwrap().close().unwrap();
    modify_log_file(&dir, |bytes| *bytes = old_bytes);
    assert_lost_edits(&dir, "an older copy");
}

#[test]
fn open_rejects_missing_log() {
    let (dir, _log) = create_sample_log();
    fs::remove_file(EditLog::get_path(dir.path())).unwrap();
    assert_matches!(reopen_log(&dir), Err(LogError::Missing));
}

#[test]
fn corrupt_marker_is_replaced() {
    let (dir, _log) = create_sample_log();
    fs::write(dir.path().join(MARKER_FILE_NAME), [0xa5; 512]).unwrap();
    let (mut log, batches) = reopen_log(&dir).unwrap();
    assert_eq!(batches.len(), 3);
    log.reserve_space(0);
    modify_log_file(&dir, |bytes| bytes.truncate(2048));
    assert_lost_edits(&dir, "expected 3072");
}

#[test]
fn full_disk_allows_only_edits_that_fit() {
    let fake_disk = FakeDisk::new(0);
    let (disk, dir): (Arc<dyn Disk>, _) = (Arc::new(fake_disk.clone()), Path::new("/"));
    let mut log = ImageWriter::begin(&disk, dir, 1).unwrap().finish().unwrap().install().unwrap();
    let mut get_allowed_edits = |is_full| {
        fake_disk.set_full(is_full);
        log.reserve_space(0);
        log.get_shortage().map(|shortage| shortage.allowed_edits)
    };
    assert_eq!(get_allowed_edits(true), Some(EditClass::None));
    assert_eq!(get_allowed_edits(false), None);

    // An earlier release may leave a log with space for one frame and no spare file.
    disk.remove(&dir.join(SPARE_FILE_NAME)).unwrap();
    log.frames.file.truncate_to(IMAGE_OFFSET + 512).unwrap();
    fake_disk.set_full(true);
    let mut log = EditLog::open(&disk, dir, |_| Ok::<_, String>(())).unwrap().unwrap();
    log.reserve_space(0);
    assert_eq!(log.get_shortage().unwrap().allowed_edits, EditClass::Deletion);
    log.append(b"delete").unwrap();
    assert_eq!(log.get_shortage().unwrap().allowed_edits, EditClass::None);
    log.close().unwrap();
}

#[test]
fn open_rejects_corrupt_closed_log_without_modifying_it() {
    let (dir, log) = create_sample_log();
    log.close().unwrap();
    for offset in [0, 16, 512, 524, 1024, 1040, 1536, 1540, 1544, 1549, 2048, 2600] {
        let corrupt_bytes = modify_log_file(&dir, |bytes| bytes[offset] ^= 1);
        match (offset, reopen_log(&dir).unwrap_err()) {
            (0 | 16, LogError::InvalidMagic)
            | (512..1536, LogError::Corrupt { .. })
            | (1536.., LogError::LostEdits(_)) => {}
            unexpected => panic!("unexpected error: {unexpected:?}"),
        }
        assert_eq!(fs::read(EditLog::get_path(dir.path())).unwrap(), corrupt_bytes);
        modify_log_file(&dir, |bytes| bytes[offset] ^= 1);
    }
    assert_eq!(reopen_log(&dir).unwrap().1, [&b"image"[..], b"one", &[7; 600], b""]);
}

#[test]
fn open_rejects_truncated_image() {
    let (dir, _log) = create_sample_log();
    modify_log_file(&dir, |bytes| bytes.truncate(1030));
    assert_matches!(reopen_log(&dir), Err(LogError::Corrupt { offset: 1024, .. }));
}

#[test]
fn open_rejects_newer_format() {
    let (dir, _log) = create_sample_log();
    modify_log_file(&dir, |bytes| bytes[16] = 2);
    assert_matches!(reopen_log(&dir), Err(LogError::NewerFormat(2)));
}

#[test]
fn image_is_replayed_only_after_installation() {
    let (dir, mut log) = create_sample_log();
    let write_image = |log: &mut EditLog| {
        let mut image = log.begin_checkpoint().unwrap();
        image.write_batch(b"all").unwrap();
        image.finish().unwrap()
    };
    drop(write_image(&mut log));
    assert_eq!(reopen_log(&dir).unwrap().1.len(), 3);

    // The second image overwrites the first log, none of whose frames may be replayed.
    for _ in 0..2 {
        let image = write_image(&mut log);
        log = log.replace_with(image).unwrap();
        log.append(b"next").unwrap();
        assert_eq!(reopen_log(&dir).unwrap().1, [&b"all"[..], b"next"]);
    }
}

#[test]
fn only_new_marker_needs_directory_sync() {
    let fake_disk = FakeDisk::new(0);
    let (disk, dir): (Arc<dyn Disk>, _) = (Arc::new(fake_disk.clone()), Path::new("/"));
    let count_sync_steps = |log: &mut EditLog| {
        log.append(b"edit").unwrap();
        let steps_before = fake_disk.get_step_count();
        log.sync_marker().unwrap();
        fake_disk.get_step_count() - steps_before
    };
    let mut log = ImageWriter::begin(&disk, dir, 42).unwrap().finish().unwrap().install().unwrap();
    log.reserve_space(0);
    assert_eq!([count_sync_steps(&mut log), count_sync_steps(&mut log)], [2, 1]);
    let mut log = EditLog::open(&disk, dir, |_| Ok::<_, String>(())).unwrap().unwrap();
    assert_eq!(count_sync_steps(&mut log), 1);
}
