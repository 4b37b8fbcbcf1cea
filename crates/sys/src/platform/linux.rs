//! The Linux versions of the operations that differ between platforms.

use std::fs::File;
use std::io;
use std::path::Path;

/// Whether [`adopt_orphans`] has an effect on this platform.
pub const ADOPTS_ORPHANS: bool = true;

/// Makes the orphans of this process's descendants its own children.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Creates a file without a name. It is kept in memory, so that a full disk cannot hide a program's message about the
/// full disk.
pub fn nameless_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("lyx", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// Whether a sync on the file system of `path` also makes all earlier changes to names durable.
pub fn keeps_order(path: &Path) -> bool {
    // btrfs, F2FS and bcachefs, by the numbers of statfs(2).
    const UNORDERED: [u32; 3] = [0x9123_683e, 0xf2f5_2010, 0xca45_1a4e];
    rustix::fs::statfs(path).is_ok_and(|found| !UNORDERED.contains(&(found.f_type as u32)))
}

/// Waits until all writes to the file system of `path` have reached the disk.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?)?)
}

/// Returns an id for this boot and for the mount on which `path` lies.
pub fn mount_id(path: &Path) -> String {
    use rustix::fs::{AtFlags, CWD, StatxFlags};
    // A kernel before 6.8 lacks this flag, and gives an id that a later mount may reuse.
    const UNIQUE_MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let found = rustix::fs::statx(CWD, path, AtFlags::empty(), UNIQUE_MOUNT_ID | StatxFlags::MNT_ID);
    format!("{} {}", boot.trim(), found.map_or(0, |found| found.stx_mnt_id))
}

/// Removes the pages of this program's executable code from its resident memory. Returns `None` if that failed.
#[expect(unsafe_code, reason = "no safe call releases a mapping's pages")]
pub fn release_code_pages() -> Option<()> {
    let own = release_code_pages as *const () as usize;
    let range_of = |line: &str| {
        let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let code = maps.lines().filter_map(range_of).find(|range| range.contains(&own))?;
    // SAFETY: the range is the program's own file, mapped without write access, so each page reads the same again.
    (unsafe { libc::madvise(code.start as *mut libc::c_void, code.len(), libc::MADV_DONTNEED) } == 0).then_some(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_program_finds_its_code_and_runs_on_without_it() {
        assert_eq!([super::release_code_pages(), super::release_code_pages()], [Some(()); 2]);
    }
}
