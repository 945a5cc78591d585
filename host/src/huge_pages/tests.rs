//! On a host without huge pages, each test expects that nothing is promoted.

use super::*;

/// Private memory that starts at a block, with a block of free addresses on each side.
fn region(len: usize, flags: i32) -> usize {
    let (all, access) = (len + 4 * BLOCK, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the test maps the memory, and unmaps only parts of it.
    unsafe {
        let hint = address_for_own_mapping(all);
        let base = libc::mmap(hint as _, all, access, flags | libc::MAP_ANONYMOUS, -1, 0).addr();
        let start = base.next_multiple_of(BLOCK) + BLOCK;
        libc::munmap(base as _, start - base);
        libc::munmap((start + len) as _, base + all - start - len);
        start
    }
}

fn bytes<'a>(start: usize, len: usize) -> &'a mut [u8] {
    // SAFETY: each test names memory of its own region.
    unsafe { std::slice::from_raw_parts_mut(start as _, len) }
}

fn promoted(promoter: &mut Promoter, block: usize) -> bool {
    // Only memory is to limit these.
    (promoter.paid_until, promoter.rests) = Default::default();
    are_available() && promoter.promote(block)
}

#[test]
fn a_buffer_within_a_block_is_padded_and_keeps_its_bytes() {
    let (start, len) = (region(BLOCK / 2, libc::MAP_PRIVATE), BLOCK / 4);
    // SAFETY: the pages are the region's.
    unsafe { libc::munmap(start as _, len) };
    bytes(start + len, len).fill(7);
    assert_eq!(promoted(&mut Promoter::default(), start), are_available());
    assert!(bytes(start + len, len).iter().all(|&byte| byte == 7));
}

#[test]
fn memory_that_is_shared_or_has_declined_is_left_alone() {
    let [shared, declined] = [libc::MAP_SHARED, libc::MAP_PRIVATE].map(|flags| region(BLOCK, flags));
    // SAFETY: the advice changes no byte.
    unsafe { libc::madvise(declined as _, BLOCK, libc::MADV_NOHUGEPAGE) };
    for start in [shared, declined] {
        bytes(start, BLOCK).fill(1);
        assert!(!promoted(&mut Promoter::default(), start));
    }
}

#[test]
fn a_buffer_that_has_declined_keeps_its_neighbouring_addresses_free() {
    let (start, len) = (region(BLOCK / 2, libc::MAP_PRIVATE), BLOCK / 2);
    bytes(start, len).fill(1);
    // SAFETY: the advice changes no byte, and the mapping only grows in place.
    unsafe {
        libc::madvise(start as _, len, libc::MADV_NOHUGEPAGE);
        assert!(!promoted(&mut Promoter::default(), start));
        assert_eq!(libc::mremap(start as _, len, BLOCK, 0).addr(), start);
    }
}

#[test]
fn added_memory_is_bounded_until_the_program_gives_it_back() {
    const BLOCKS: usize = 2 * MAX_ADDED / BLOCK;
    let (mut promoter, start) = (Promoter::default(), region(BLOCKS * BLOCK, libc::MAP_PRIVATE));
    let mut promote_all = |blocks: std::ops::Range<usize>| {
        let blocks = blocks.map(|index| start + index * BLOCK).inspect(|&block| bytes(block, 1)[0] = 1);
        blocks.filter(|&block| promoted(&mut promoter, block)).count()
    };
    // With `always`, the first touch would bring a huge page.
    let is_always = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|it| it.contains("[always]"));
    let expected = usize::from(are_available()) * if is_always { BLOCKS } else { BLOCKS / 2 };
    assert_eq!(promote_all(0..BLOCKS), expected);
    // SAFETY: the pages are the region's.
    unsafe { libc::madvise(start as _, BLOCKS / 2 * BLOCK, libc::MADV_DONTNEED) };
    assert_eq!(promote_all(BLOCKS / 2..BLOCKS), usize::from(are_available()) * BLOCKS / 2);
}
