//! Runs the binary, and asks the system what it used.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Running {
    child: Child,
    pub started: Instant,
}

#[derive(Clone, Copy)]
pub struct Used {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_kib: i64,
    pub passed: bool,
}

pub fn redtape(desk: &Path, line: &str) -> Running {
    redtape_with(desk, line, &[])
}

pub fn redtape_with(desk: &Path, line: &str, variables: &[(&str, &str)]) -> Running {
    start(env!("CARGO_BIN_EXE_redtape"), desk, line, variables)
}

pub fn start(program: &str, desk: &Path, line: &str, variables: &[(&str, &str)]) -> Running {
    let (mut command, started) = (Command::new(program), Instant::now());
    command.envs(variables.iter().copied());
    command.args(shlex::split(line).unwrap()).current_dir(desk).stdin(Stdio::null()).stdout(Stdio::null());
    Running { child: command.stderr(Stdio::piped()).spawn().unwrap(), started }
}

impl Running {
    pub fn cpu_so_far(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        // The 14th and 15th fields: user and system time, in hundredths of a second.
        Duration::from_millis(stat.split(' ').skip(13).take(2).map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum())
    }

    pub fn wait(mut self) -> Used {
        let said = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        let mut status = 0;
        // SAFETY: all zeroes is a valid `rusage`, and wait4 writes only to it and to `status`.
        let usage = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            libc::wait4(self.child.id() as i32, &raw mut status, 0, &raw mut usage);
            usage
        };
        assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) <= 1, "{said}");
        let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Used {
            wall: self.started.elapsed(),
            cpu: time(usage.ru_utime) + time(usage.ru_stime),
            peak_kib: usage.ru_maxrss,
            passed: libc::WEXITSTATUS(status) == 0,
        }
    }
}
