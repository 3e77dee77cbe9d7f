//! Runs a program so that its terminal, signals and exit status seem to be this process's own.

use std::io;
use std::process::{Command, ExitStatus};

#[cfg(unix)]
pub use unix::{exit_as, run};

#[cfg(unix)]
mod unix {
    use std::os::unix::process::ExitStatusExt;
    use std::sync::atomic::{AtomicI32, Ordering};

    use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1, SIGUSR2, c_int};

    use super::{Command, ExitStatus, io};

    static CHILD: AtomicI32 = AtomicI32::new(0);
    /// A signal that came while the child was being started.
    static EARLY: AtomicI32 = AtomicI32::new(0);

    /// The terminal signals the whole group, and a second Ctrl-C would mean more than the first.
    extern "C" fn pass_on(signal: c_int, about: *mut libc::siginfo_t, _: *mut libc::c_void) {
        // SAFETY: the kernel passes a valid record, and `kill` may be called in a handler.
        unsafe {
            let (sender, child) = ((*about).si_pid(), CHILD.load(Ordering::SeqCst));
            if child == 0 {
                EARLY.store(signal, Ordering::SeqCst);
            } else if sender != child && (sender != 0 || ![SIGINT, SIGQUIT].contains(&signal)) {
                libc::kill(child, signal);
            }
        }
    }

    /// One that is ignored, as under nohup, stays so, and the child inherits that.
    fn catch(signal: c_int) {
        // SAFETY: both records are valid, and zero is a value of each of their fields.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }

    pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().for_each(catch);
        let child = command.spawn()?.id() as i32;
        CHILD.store(child, Ordering::SeqCst);
        // SAFETY: these calls get valid pointers, and the child is ours until it is reaped here.
        unsafe {
            // 0 sends nothing.
            libc::kill(child, EARLY.load(Ordering::SeqCst));
            loop {
                let mut status = 0;
                if libc::waitpid(child, &mut status, libc::WUNTRACED) < 0 {
                    let error = io::Error::last_os_error();
                    if error.kind() != io::ErrorKind::Interrupted {
                        return Err(error);
                    }
                } else if !libc::WIFSTOPPED(status) {
                    CHILD.store(0, Ordering::SeqCst);
                    return Ok(ExitStatus::from_raw(status));
                } else if libc::isatty(0) == 1 {
                    // It suspended itself, and the shell waits for us to do the same.
                    libc::raise(SIGSTOP);
                    libc::kill(child, SIGCONT);
                }
            }
        }
    }

    pub fn exit_as(status: ExitStatus) -> ! {
        if let Some(signal) = status.signal() {
            // SAFETY: it only ends this process, and leaves no core file that would hold keys.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
        std::process::exit(status.code().unwrap_or(1))
    }
}

#[cfg(not(unix))]
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

#[cfg(not(unix))]
pub fn exit_as(status: ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}
