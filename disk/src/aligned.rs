//! Page-aligned buffers for direct I/O.

use std::collections::VecDeque;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

/// The maximum size of the buffer pool, which avoids the TLB shootdown that `munmap` causes.
const MAX_POOL_BYTES: usize = 96 << 20;

/// The alignment in bytes of a direct write's file offset, length and memory address.
pub const ALIGNMENT: usize = 4096;

/// A buffer whose address is a multiple of [`ALIGNMENT`]. Its pages are allocated on first access.
pub struct AlignedBuffer(Option<MmapMut>);

impl AlignedBuffer {
    /// The size of one huge page, which a direct write pins and submits as a unit.
    pub const HUGE_BYTES: usize = 2 << 20;

    /// Allocates `length` bytes. They are not zeroed if the buffer comes from the pool.
    pub fn new(length: usize) -> io::Result<Self> {
        let mut pool = lock_pool();
        if let Some(index) = pool.iter().rposition(|buffer| buffer.len() == length) {
            return Ok(Self(pool.remove(index)));
        }
        drop(pool);
        let memory = MmapMut::map_anon(length)?;
        #[cfg(target_os = "linux")]
        if length >= Self::HUGE_BYTES {
            // Ignore an error: the buffer also works with normal pages.
            let _ = memory.advise(memmap2::Advice::HugePage);
        }
        Ok(Self(Some(memory)))
    }
}

impl Drop for AlignedBuffer {
    fn drop(&mut self) {
        let mut pool = lock_pool();
        pool.extend(self.0.take());
        while pool.iter().map(|buffer| buffer.len()).sum::<usize>() > MAX_POOL_BYTES {
            pool.pop_front();
        }
    }
}

/// Locks the buffer pool, which is ordered oldest first.
fn lock_pool() -> MutexGuard<'static, VecDeque<MmapMut>> {
    static POOL: Mutex<VecDeque<MmapMut>> = Mutex::new(VecDeque::new());
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}
