//! The system calls that the supervisor intercepts, and reading from each what it asks for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::c_long;
use sys::seccomp::{CallPattern, FlagTest, InterceptedCall};

/// The flags of open(2) that change a file.
const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
/// The number of fchmodat2(2), which is the same on every processor.
const FCHMODAT2: c_long = 452;
/// The number of renameat(2), which the libc crate lacks on this processor.
#[cfg(target_arch = "aarch64")]
const RENAMEAT: c_long = 38;

/// A family of system calls that the supervisor can intercept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CallFamily {
    Connecting,
    /// Opening a file only to read it.
    Reading,
    /// Changing a file's content, or a folder's names.
    Writing,
    /// Changing a file's mode or owner.
    Permissions,
}

/// What an intercepted system call asks for. Its paths are ones that the supervisor can follow.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum CallRequest {
    ConnectToFile(PathBuf),
    /// To connect to an abstract socket, whose name is given as /proc/net/unix shows it.
    ConnectToAbstract(String),
    /// To connect to an address that cannot be read, since the calling thread hides its memory.
    ConnectToUnknown {
        thread: u32,
    },
    MakeSocket {
        thread: u32,
        is_unix: bool,
    },
    Read {
        file: PathBuf,
        closes_on_exec: bool,
    },
    Write(Vec<ChangedPath>),
    ChangePermissions(ChangedPath),
    /// Nothing that the supervisor has a rule for, or can read.
    Other,
}

/// A path that a system call would change.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ChangedPath {
    pub path: PathBuf,
    pub effect: PathEffect,
}

/// What a system call does to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PathEffect {
    /// It makes the name, and fails if that exists.
    Create,
    /// It changes, replaces or removes the name itself, even if that is a link.
    ChangeName,
    /// It changes the file that the name leads to.
    ChangeTarget,
}

/// The positions of the arguments by which a system call names a path.
#[derive(Clone, Copy)]
struct PathArguments {
    /// The descriptor of the folder that the path starts from. Without one, that is the working folder.
    folder: Option<usize>,
    path: usize,
}

/// How to read the arguments of one system call.
#[derive(Clone, Copy)]
enum CallShape {
    Socket,
    Connect,
    /// The flags follow the path.
    Open(PathArguments),
    Write(&'static [(PathArguments, PathEffect)]),
    Permissions(PathArguments, PathEffect),
}

/// A path that is the argument at `position`.
const fn plain(position: usize) -> PathArguments {
    PathArguments { folder: None, path: position }
}

/// A path that follows a folder's descriptor, which is the argument at `position`.
const fn at(position: usize) -> PathArguments {
    PathArguments { folder: Some(position), path: position + 1 }
}

const CALLS: &[(c_long, CallShape)] = {
    use CallShape::{Connect, Open, Permissions, Socket, Write};
    use PathEffect::{ChangeName, ChangeTarget, Create};
    &[
        (libc::SYS_socket, Socket),
        (libc::SYS_connect, Connect),
        (libc::SYS_openat, Open(at(0))),
        (libc::SYS_truncate, Write(&[(plain(0), ChangeTarget)])),
        (libc::SYS_mkdirat, Write(&[(at(0), Create)])),
        (libc::SYS_mknodat, Write(&[(at(0), Create)])),
        (libc::SYS_symlinkat, Write(&[(at(1), Create)])),
        (libc::SYS_linkat, Write(&[(at(2), Create)])),
        (libc::SYS_unlinkat, Write(&[(at(0), ChangeName)])),
        (libc::SYS_renameat2, Write(&[(at(0), ChangeName), (at(2), ChangeName)])),
        (libc::SYS_fchmodat, Permissions(at(0), ChangeTarget)),
        (FCHMODAT2, Permissions(at(0), ChangeName)),
        (libc::SYS_fchownat, Permissions(at(0), ChangeName)),
        #[cfg(target_arch = "aarch64")]
        (RENAMEAT, Write(&[(at(0), ChangeName), (at(2), ChangeName)])),
    ]
};

/// The older forms of the [`CALLS`], which newer processors lack.
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, CallShape)] = {
    use CallShape::{Open, Permissions, Write};
    use PathEffect::{ChangeName, ChangeTarget, Create};
    &[
        (libc::SYS_open, Open(plain(0))),
        (libc::SYS_creat, Write(&[(plain(0), ChangeTarget)])),
        (libc::SYS_mkdir, Write(&[(plain(0), Create)])),
        (libc::SYS_mknod, Write(&[(plain(0), Create)])),
        (libc::SYS_symlink, Write(&[(plain(1), Create)])),
        (libc::SYS_link, Write(&[(plain(1), Create)])),
        (libc::SYS_unlink, Write(&[(plain(0), ChangeName)])),
        (libc::SYS_rmdir, Write(&[(plain(0), ChangeName)])),
        (libc::SYS_rename, Write(&[(plain(0), ChangeName), (plain(1), ChangeName)])),
        (libc::SYS_renameat, Write(&[(at(0), ChangeName), (at(2), ChangeName)])),
        (libc::SYS_chmod, Permissions(plain(0), ChangeTarget)),
        (libc::SYS_chown, Permissions(plain(0), ChangeTarget)),
        (libc::SYS_lchown, Permissions(plain(0), ChangeName)),
    ]
};
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, CallShape)] = &[];

/// Returns the patterns that match the system calls of these `families`.
pub(super) fn patterns(families: &[CallFamily]) -> Vec<CallPattern> {
    let mut patterns = Vec::new();
    for (number, shape) in CALLS.iter().chain(OLDER_CALLS) {
        let members = match shape {
            CallShape::Socket | CallShape::Connect => vec![(CallFamily::Connecting, None)],
            CallShape::Write(_) => vec![(CallFamily::Writing, None)],
            CallShape::Permissions(..) => vec![(CallFamily::Permissions, None)],
            CallShape::Open(arguments) => {
                let test = |mask: i32, is_any_set| {
                    Some(FlagTest { argument: arguments.path + 1, mask: mask.unsigned_abs(), is_any_set })
                };
                let reading = test(WRITING | libc::O_DIRECTORY | libc::O_PATH, false);
                vec![(CallFamily::Writing, test(WRITING, true)), (CallFamily::Reading, reading)]
            }
        };
        let wanted = members.into_iter().filter(|(family, _)| families.contains(family));
        patterns.extend(wanted.map(|(_, flags)| CallPattern { number: *number, flags }));
    }
    patterns
}

/// Returns what `call` asks for.
pub(super) fn request_of(call: &InterceptedCall) -> CallRequest {
    let changed = |arguments, effect| Some(ChangedPath { path: path_in(call, arguments)?, effect });
    let shape = CALLS.iter().chain(OLDER_CALLS).find(|(number, _)| *number == call.number);
    let request = shape.and_then(|(_, shape)| match *shape {
        CallShape::Socket => {
            Some(CallRequest::MakeSocket { thread: call.thread, is_unix: call.arguments[0] as i32 == libc::AF_UNIX })
        }
        CallShape::Connect => Some(connection_of(call)),
        CallShape::Permissions(arguments, effect) => changed(arguments, effect).map(CallRequest::ChangePermissions),
        CallShape::Write(paths) => {
            let paths = paths.iter().filter_map(|(arguments, effect)| changed(*arguments, *effect));
            Some(CallRequest::Write(paths.collect()))
        }
        CallShape::Open(arguments) => match call.arguments[arguments.path + 1] as i32 {
            flags if flags & WRITING != 0 => {
                Some(CallRequest::Write(vec![changed(arguments, PathEffect::ChangeTarget)?]))
            }
            flags => {
                let closes_on_exec = flags & libc::O_CLOEXEC != 0;
                Some(CallRequest::Read { file: path_in(call, arguments)?, closes_on_exec })
            }
        },
    });
    request.unwrap_or(CallRequest::Other)
}

/// Returns what a call of connect(2) asks for.
fn connection_of(call: &InterceptedCall) -> CallRequest {
    let [_, address, length, ..] = call.arguments;
    let length = length as u32 as usize;
    if length > size_of::<libc::sockaddr_un>() {
        return CallRequest::Other;
    }
    let Ok(bytes) = call.read_memory(address, length) else {
        return CallRequest::ConnectToUnknown { thread: call.thread };
    };
    match bytes.strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes()) {
        None | Some([]) => CallRequest::Other,
        Some(name @ [0, ..]) => CallRequest::ConnectToAbstract(String::from_utf8_lossy(name).replace('\0', "@")),
        Some(path) => CallRequest::ConnectToFile(as_the_caller_sees(call, libc::AT_FDCWD, path)),
    }
}

/// Returns the path that `call` names in its `arguments`, or `None` if the caller's memory cannot be read.
fn path_in(call: &InterceptedCall, arguments: PathArguments) -> Option<PathBuf> {
    let bytes = call.read_memory(call.arguments[arguments.path], libc::PATH_MAX as usize).ok()?;
    let folder = arguments.folder.map_or(libc::AT_FDCWD, |position| call.arguments[position] as i32);
    Some(as_the_caller_sees(call, folder, &bytes))
}

/// Returns a path that leads the supervisor to where the C string in `bytes` leads the caller, from its `folder`.
fn as_the_caller_sees(call: &InterceptedCall, folder: i32, bytes: &[u8]) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()));
    let caller = PathBuf::from(format!("/proc/{}", call.thread));
    if let Ok(own) = path.strip_prefix("/proc/self") {
        return caller.join(own);
    }
    let start = if folder == libc::AT_FDCWD { caller.join("cwd") } else { caller.join(format!("fd/{folder}")) };
    start.join(path)
}
