//! Intercepting chosen system calls of other processes, by Linux's seccomp_unotify(2).
//!
//! An intercepted call waits until the holder of the [`CallListener`] has answered it. The caller could change its
//! arguments meanwhile, so this guards against accidents, and not against a hostile program.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use libc::{c_long, seccomp_data, sock_filter};

/// The number by which seccomp names this processor's system calls, from linux/audit.h.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else if cfg!(target_arch = "riscv64") {
    Some(0xC000_00F3)
} else {
    None
};
/// Asks the kernel to switch straight between caller and listener, which is quicker. It came with Linux 6.6.
const WAKE_UP_DIRECTLY: u64 = 1;

/// A system call to intercept: each call of it, or only those with certain flags.
#[derive(Debug, Clone, Copy)]
pub struct CallPattern {
    pub number: c_long,
    pub flags: Option<FlagTest>,
}

/// A condition on the flags in one argument of a system call.
#[derive(Debug, Clone, Copy)]
pub struct FlagTest {
    /// The position of the argument, from 0.
    pub argument: usize,
    pub mask: u32,
    /// Whether the condition holds if any bit of `mask` is set, or else if none is.
    pub is_any_set: bool,
}

/// The receiving end of the system calls that [`intercept`] has chosen. Once it is closed, those calls fail.
pub struct CallListener(OwnedFd);

/// A system call that waits for its [`CallAnswer`].
pub struct InterceptedCall {
    id: u64,
    /// The id of the calling thread.
    pub thread: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

/// What becomes of an [`InterceptedCall`].
pub enum CallAnswer {
    /// The kernel carries it out as usual.
    Proceed,
    /// It fails with "Permission denied".
    Refuse,
    /// It returns a descriptor of this file, as if it had opened that.
    Open { file: File, closes_on_exec: bool },
}

/// Intercepts the calls that match `patterns`, in the calling thread and in all that it starts from now on. Fails if
/// another listener has that thread's calls already.
#[expect(unsafe_code, reason = "no crate wraps the seccomp listener without a C library")]
pub fn intercept(patterns: &[CallPattern]) -> io::Result<CallListener> {
    let mut filter = filter_for(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?, patterns);
    let length = u16::try_from(filter.len()).map_err(io::Error::other)?;
    let program = libc::sock_fprog { len: length, filter: filter.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: prctl takes only numbers. `program` and the filter that it points to outlive the call that copies them.
    let descriptor = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64);
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    let descriptor = i32::try_from(descriptor).ok().filter(|it| *it >= 0).ok_or_else(io::Error::last_os_error)?;
    // SAFETY: the descriptor is new, and has no other owner. The ioctl takes a number, and may fail without harm.
    unsafe {
        libc::ioctl(descriptor, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, WAKE_UP_DIRECTLY);
        Ok(CallListener(OwnedFd::from_raw_fd(descriptor)))
    }
}

/// Returns the BPF program that sends the calls which match `patterns` to the listener, and lets all others proceed.
fn filter_for(architecture: u32, patterns: &[CallPattern]) -> Vec<sock_filter> {
    // A jump skips `if_true` or `if_false` instructions.
    let jump = |test: u32, value: u32, if_true: u8, if_false: u8| sock_filter {
        code: (libc::BPF_JMP | test | libc::BPF_K) as u16,
        jt: if_true,
        jf: if_false,
        k: value,
    };
    let statement = |code: u32, value: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k: value };
    let load = |offset: usize| statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32);
    let allow = statement(libc::BPF_RET, libc::SECCOMP_RET_ALLOW);
    let notify = statement(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF);

    let mut filter = vec![load(offset_of!(seccomp_data, arch)), jump(libc::BPF_JEQ, architecture, 1, 0), allow];
    for pattern in patterns {
        let mut rest = Vec::new();
        if let Some(FlagTest { argument, mask, is_any_set }) = pattern.flags {
            // These processors are little-endian, so an argument's low half comes first.
            rest.push(load(offset_of!(seccomp_data, args) + argument * size_of::<u64>()));
            rest.push(jump(libc::BPF_JSET, mask, u8::from(!is_any_set), u8::from(is_any_set)));
        }
        rest.push(notify);
        filter.push(load(offset_of!(seccomp_data, nr)));
        filter.push(jump(libc::BPF_JEQ, pattern.number as u32, 0, rest.len() as u8));
        filter.extend(rest);
    }
    filter.push(allow);
    filter
}

impl CallListener {
    /// Answers each call as `decide` says, until no process is left that could make one.
    pub fn serve(&self, mut decide: impl FnMut(&InterceptedCall) -> CallAnswer) {
        while self.wait_for_call() {
            // Receiving fails if the caller has meanwhile been interrupted or killed.
            if let Ok(call) = self.receive() {
                self.answer(&call, decide(&call));
            }
        }
    }

    /// Returns false if no call can come any more.
    fn wait_for_call(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, poll};
        let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
        let result = rustix::io::retry_on_intr(|| poll(&mut polled, None));
        result.is_ok() && !polled.iter().any(|it| it.revents().intersects(PollFlags::HUP | PollFlags::NVAL))
    }

    fn receive(&self) -> io::Result<InterceptedCall> {
        let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)?;
        Ok(InterceptedCall { id: call.id, thread: call.pid, number: call.data.nr.into(), arguments: call.data.args })
    }

    fn answer(&self, call: &InterceptedCall, answer: CallAnswer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            CallAnswer::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            CallAnswer::Refuse => response.error = -libc::EACCES,
            CallAnswer::Open { file, closes_on_exec } => {
                let mut gift = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd().unsigned_abs(),
                    newfd: 0,
                    newfd_flags: if closes_on_exec { libc::O_CLOEXEC.unsigned_abs() } else { 0 },
                };
                let Err(cause) = self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut gift) else { return };
                response.error = -cause.raw_os_error().unwrap_or(libc::EACCES);
            }
        }
        // This fails only if the caller is gone.
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    /// Makes the ioctl `request`, whose argument must be of the type that seccomp_unotify(2) gives for it.
    #[expect(unsafe_code, reason = "no crate wraps the seccomp listener without a C library")]
    fn control<Argument>(&self, request: libc::Ioctl, argument: &mut Argument) -> io::Result<()> {
        // SAFETY: each of the three callers passes the struct whose size is part of its request's number.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl InterceptedCall {
    /// Returns up to `length` bytes of the caller's memory from `address`, and fewer where that memory ends. Fails if
    /// this process may not look into the caller, which is so for one that has made itself undumpable.
    pub fn read_memory(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let count = File::open(format!("/proc/{}/mem", self.thread))?.read_at(&mut bytes, address)?;
        bytes.truncate(count);
        Ok(bytes)
    }
}
