//! Other programs that a test runs, and waiting for them.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::Ran;

pub fn python() -> String {
    std::env::var("REDTAPE_TEST_PYTHON").unwrap_or_else(|_| "python3".into())
}

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Presses Ctrl-C, and waits for the end.
pub fn interrupt(child: Child) -> Ran {
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    child.wait_with_output().unwrap().into()
}

/// A server in another process, which ends with the test.
pub struct Background {
    child: Child,
    pub port: u16,
}

impl Background {
    pub fn start(command: impl FnOnce(&str) -> Command) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Self { child: command(&port.to_string()).stdout(Stdio::null()).spawn().unwrap(), port };
        wait_until("the server listens", || {
            assert_eq!(server.child.try_wait().unwrap(), None, "the server ended");
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
