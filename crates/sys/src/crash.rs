//! Crash points: the moments before and after each durable write and each effect on the world.
//!
//! They sit in the few functions through which all such work passes, so a new write gets its points unasked. In a
//! debug build, a process that is given a socket names each point there and waits for leave to go on; the crash
//! suite kills it instead. A release build has none of this.

use std::fmt::Display;

/// Runs `effect` between its two points.
pub fn around<T>(name: impl Display, effect: impl FnOnce() -> T) -> T {
    point(format_args!("before {name}"));
    let result = effect();
    point(format_args!("after {name}"));
    result
}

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

    static SUITE: OnceLock<PathBuf> = OnceLock::new();

    pub fn arm(socket: PathBuf) {
        SUITE.get_or_init(|| socket);
    }

    pub fn point(name: impl Display) {
        if let Some(Ok(mut suite)) = SUITE.get().map(UnixStream::connect) {
            let _ = suite.write_all(format!("{name}\n").as_bytes()).and_then(|()| suite.read(&mut [0]));
        }
    }
}
