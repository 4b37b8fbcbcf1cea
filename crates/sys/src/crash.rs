//! Crash points: the moments before and after each durable write and each external effect, at which a test can kill
//! lyx.
//!
//! They sit in the few functions through which all such work passes, so a new write gets its points automatically. In a
//! debug build, a process that is given a socket sends each point's name there and waits for a reply; the crash suite
//! may kill it instead. A release build has none of this.

use std::fmt::Display;

/// Runs `effect` between the crash points `before NAME` and `after NAME`.
pub fn around<T>(name: impl Display, effect: impl FnOnce() -> T) -> T {
    point(format_args!("before {name}"));
    let result = effect();
    point(format_args!("after {name}"));
    result
}

/// Marks a crash point, which does nothing in a release build.
#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn point(_name: impl Display) {}

#[cfg(debug_assertions)]
pub use armed::{arm, point};

#[cfg(debug_assertions)]
mod armed {
    use std::fmt::Display;
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use std::path::PathBuf;
    use std::sync::OnceLock;

    /// The socket on which the crash suite listens.
    static SUITE_SOCKET: OnceLock<PathBuf> = OnceLock::new();

    /// Makes this process report its crash points to the crash suite at `socket`.
    pub fn arm(socket: PathBuf) {
        SUITE_SOCKET.get_or_init(|| socket);
    }

    /// Marks a crash point. If [`arm`] was called, sends `name` to the crash suite and waits for its reply.
    pub fn point(name: impl Display) {
        if let Some(Ok(mut suite)) = SUITE_SOCKET.get().map(UnixStream::connect) {
            let _ = suite.write_all(format!("{name}\n").as_bytes()).and_then(|()| suite.read(&mut [0]));
        }
    }
}
