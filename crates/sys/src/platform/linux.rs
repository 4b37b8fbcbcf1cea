use std::fs::File;
use std::io;

pub const ADOPTS_ORPHANS: bool = true;

/// Makes the orphans of this process's descendants its own children.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// In memory, so that a full disk cannot hide the message about it.
pub fn nameless_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("lyx", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// Lets go of the pages of the program's code.
#[expect(unsafe_code, reason = "no safe call releases a mapping's pages")]
pub fn release_code() -> Option<()> {
    let own = release_code as *const () as usize;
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
        assert_eq!([super::release_code(), super::release_code()], [Some(()); 2]);
    }
}
