//! The folder of the jev-bus v1 registry, which other packages write to as well.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};

use jev_engine::Error;
use jev_engine::compat::bus_v1::{Folder, Lock};

use crate::Home;
use crate::home::attempt;

impl Home {
    /// `JEV_BUS_HOME`, or `~/.jev/bus`.
    pub fn locate_bus() -> Result<Home, Error> {
        Home::named("JEV_BUS_HOME", "bus")
    }
}

impl Folder for Home {
    fn lock(&self, name: &str) -> Result<Lock, Error> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        attempt(name, || {
            let path = self.prepare(name)?;
            match options.write(true).create_new(true).open(&path) {
                Ok(mut file) => {
                    file.write_all(std::process::id().to_string().as_bytes()).map(|()| Lock::Taken)
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let age = fs::metadata(path)
                        .and_then(|file| file.modified())
                        .ok()
                        .and_then(|at| at.elapsed().ok());
                    Ok(Lock::Held { age_ms: age.map_or(0, |age| age.as_millis() as u64) })
                }
                Err(error) => Err(error),
            }
        })
    }

    #[cfg(unix)]
    fn is_running(&self, process: u32) -> bool {
        // SAFETY: signal 0 only asks whether the process exists.
        let exists = |id| {
            id > 0
                && (unsafe { libc::kill(id, 0) } == 0
                    || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH))
        };
        process.try_into().is_ok_and(exists)
    }

    #[cfg(not(unix))]
    fn is_running(&self, _process: u32) -> bool {
        true
    }
}
