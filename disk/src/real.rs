//! The operating system's file system, with Linux's fast paths where they exist.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::{AccessMode, Disk, DiskFile, DiskSpace, is_out_of_descriptors};

/// The timeout for a directory sync to obtain a free file descriptor.
const DESCRIPTOR_TIMEOUT: Duration = Duration::from_mins(2);

/// The operating system's file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(RealFile(File::create_new(path)?)))
    }

    fn open(&self, path: &Path, access: AccessMode) -> io::Result<Box<dyn DiskFile>> {
        let file = File::options().read(true).write(access != AccessMode::Read).open(path)?;
        #[cfg(target_os = "linux")]
        if access == AccessMode::DirectWrite {
            // On a file system without direct I/O, `fcntl` fails and the handle remains buffered.
            let _ = rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT);
        }
        Ok(Box::new(RealFile(file)))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        // The caller has already renamed or created a file and cannot undo that, so retry.
        let deadline = Instant::now() + DESCRIPTOR_TIMEOUT;
        loop {
            match File::open(path) {
                Err(error) if is_out_of_descriptors(&error) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                result => return result?.sync_all(),
            }
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;
        match renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
            result => Ok(result?),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        crate::release::remove_file(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
        names.filter_map(Result::transpose).collect()
    }

    fn get_space(&self, path: &Path) -> io::Result<DiskSpace> {
        let stats = rustix::fs::statvfs(path)?;
        Ok(DiskSpace {
            capacity_bytes: stats.f_blocks.saturating_mul(stats.f_frsize),
            available_bytes: stats.f_bavail.saturating_mul(stats.f_frsize),
            volume_id: Some(get_volume_id(path)?),
        })
    }
}

/// Identifies the file system of `path`. A device number is unique within one kernel, which
/// containers share. `f_fsid` is not used, since machines cloned from one image share it.
fn get_volume_id(path: &Path) -> io::Result<u64> {
    static KERNEL_ID: LazyLock<Vec<u8>> = LazyLock::new(|| {
        fs::read("/proc/sys/kernel/random/boot_id")
            .unwrap_or_else(|_| rustix::system::uname().nodename().to_bytes().to_vec())
    });
    let device = fs::metadata(path)?.dev();
    Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one((&*KERNEL_ID, device)))
}

#[derive(Debug)]
struct RealFile(File);

impl DiskFile for RealFile {
    fn get_length(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.0.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    /// Linux marks the pages of a failed sync clean, so `fadvise` can drop them. It drops only
    /// whole pages.
    #[cfg(target_os = "linux")]
    fn reload(&self, offset: u64) -> io::Result<()> {
        self.sync()?;
        let page = offset - offset % crate::ALIGNMENT as u64;
        Ok(rustix::fs::fadvise(&self.0, page, None, rustix::fs::Advice::DontNeed)?)
    }

    #[cfg(target_os = "linux")]
    fn prefetch(&self, offset: u64, length: u64) {
        if let length @ Some(_) = std::num::NonZeroU64::new(length) {
            // Ignore an error of `fadvise`: the following read reports any I/O error.
            let _ = rustix::fs::fadvise(&self.0, offset, length, rustix::fs::Advice::WillNeed);
        }
    }

    #[cfg(target_os = "linux")]
    fn advise_sequential(&self) {
        // `Advice::Sequential` doubles the kernel's read-ahead window.
        let _ = rustix::fs::fadvise(&self.0, 0, None, rustix::fs::Advice::Sequential);
    }

    #[cfg(target_os = "linux")]
    fn send_range(
        &self,
        mut offset: u64,
        length: usize,
        socket: std::os::fd::BorrowedFd<'_>,
    ) -> io::Result<()> {
        crate::transfer_all(length, |sent| {
            rustix::fs::sendfile(socket, &self.0, Some(&mut offset), length - sent)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::{ALIGNMENT, AlignedBuffer};

    const DISK: &dyn Disk = &RealDisk;

    #[test]
    fn replace_overwrites_and_removes_stale_temporary_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.json");
        DISK.replace(&path, b"the old content").unwrap();
        fs::write(dir.path().join("a.json.tmp"), "abandoned").unwrap();
        DISK.replace(&path, b"new").unwrap();
        assert_eq!(DISK.read(&path).unwrap(), b"new");
        assert_eq!(DISK.list(dir.path()).unwrap(), ["a.json"]);
    }

    #[test]
    fn direct_write_is_visible_to_send_on_another_handle() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a");
        let file = DISK.create(&path).unwrap();
        let mut page = AlignedBuffer::new(ALIGNMENT).unwrap();
        page.fill(7);
        DISK.open(&path, AccessMode::DirectWrite).unwrap().write_at(&page, 4096).unwrap();

        let (sender, mut receiver) = UnixStream::pair().unwrap();
        file.send_range(4094, 4, sender.as_fd()).unwrap();
        let mut received = [9; 4];
        receiver.read_exact(&mut received).unwrap();
        assert_eq!(received, [0, 0, 7, 7]);
        let error = file.send_range(8190, 4, sender.as_fd()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
    }
}
