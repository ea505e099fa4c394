//! Prefetch and huge-page hints that speed up random reads of large buffers. They affect no result.

/// Prefetches the cache line of `items[index]`, so that misses overlap. `index` may be out of
/// bounds.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 has SSE, and a prefetch has no effect on the program at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}

/// Returns an empty vector backed by transparent huge pages. With small pages, TLB misses dominate
/// the cost of random reads, especially in a virtual machine.
pub fn allocate_huge_vec<T>(capacity: usize) -> Vec<T> {
    let items = Vec::<T>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        let start = items.as_ptr().cast_mut().cast::<u8>();
        let padding = start.addr().next_multiple_of(HUGE_PAGE_BYTES) - start.addr();
        let length = (capacity * size_of::<T>()).saturating_sub(padding) & !(HUGE_PAGE_BYTES - 1);
        let (start, advice) = (start.wrapping_add(padding), rustix::mm::Advice::LinuxHugepage);
        if length > 0 {
            #[allow(unsafe_code)]
            // SAFETY: the range lies within the vector's memory, and this advice changes none of
            // its bytes. A kernel without huge pages returns an error, which is harmless.
            let _ = unsafe { rustix::mm::madvise(start.cast(), length, advice) };
        }
    }
    items
}
