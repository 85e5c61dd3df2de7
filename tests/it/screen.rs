//! The screen, driven through a pseudo-terminal. Each pane's snapshots are with the code, in `src/tui`.

#![cfg(unix)]

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use tempfile::TempDir;

use crate::support::server::{Reply, Server, is_preflight};

const REDTAPE: &str = env!("CARGO_BIN_EXE_redtape");

/// The binary on a terminal of 80×24.
pub struct Window {
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    shown: Arc<Mutex<vt100::Parser>>,
    /// The terminal's settings before the program started.
    settings: String,
}

impl Window {
    pub fn open(folder: &Path, args: &[&str], no_color: &str) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let settings = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new(REDTAPE);
        command.args(args);
        command.cwd(folder);
        command.env("TERM", "xterm-256color");
        command.env("NO_COLOR", no_color);
        command.env_remove("CI");
        let child = pair.slave.spawn_command(command).unwrap();
        let shown = Arc::new(Mutex::new(vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0)));
        let (mut output, parser) = (pair.master.try_clone_reader().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                parser.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self { child, keys: pair.master.take_writer().unwrap(), pty: pair.master, shown, settings }
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    fn resize(&mut self, cols: u16, rows: u16) {
        self.shown.lock().unwrap().screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let screen = self.shown.lock().unwrap().screen().clone();
            if holds(&screen) {
                return;
            }
            assert!(Instant::now() < deadline, "waited in vain for {what:?}:\n{}", screen.contents());
            std::thread::sleep(Duration::from_millis(15));
        }
    }

    #[track_caller]
    pub fn shows(&self, words: &str) {
        self.until(words, |screen| screen.contents().contains(words));
    }

    /// The exit code, once the terminal is as it was found.
    #[track_caller]
    pub fn closes(&mut self) -> u32 {
        self.until("the terminal to be restored", |screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !screen.alternate_screen() && !screen.hide_cursor() && !has_mouse
        });
        let code = self.child.wait().unwrap().exit_code();
        assert_eq!(format!("{:?}", self.pty.get_termios()), self.settings);
        code
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

/// An agent that refuses everything, and says nothing until it is let go.
struct HeldAgent {
    _server: Server,
    model: String,
    gate: Arc<OnceLock<()>>,
}

impl HeldAgent {
    fn start() -> Self {
        let gate = Arc::new(OnceLock::new());
        let held = gate.clone();
        let server = Server::start(move |request| {
            if !is_preflight(request) {
                held.wait();
            }
            Reply::text("No.\x1b[2J 不行")
        });
        Self { model: server.model("refuser"), _server: server, gate }
    }

    fn let_go(&self) {
        self.gate.set(()).unwrap();
    }

    fn run(&self) -> [&str; 8] {
        ["run", "library", "--events", "2", "--jobs", "1", "--agent", &self.model]
    }
}

#[test]
fn a_live_run_unfolds_then_rests_on_its_failure_until_the_user_leaves() {
    let (folder, agent) = (TempDir::new().unwrap(), HeldAgent::start());
    let mut window = Window::open(folder.path(), &agent.run(), "");
    window.shows("waiting for the agent");
    for phase in ["PAUSED", "RUNNING"] {
        window.press("p");
        window.shows(phase);
    }
    agent.let_go();
    window.shows("The run is done");
    window.shows("left undone");
    window.shows("No.␛[2J 不行");
    window.resize(160, 50);
    window.shows("Rows expected");
    // A click on the third tab.
    window.press("\x1b[<0;34;3M");
    window.shows("failure rate");
    window.press("q");
    assert_eq!(window.closes(), 1);
    window.shows("0 of 2 passed");
}

#[test]
fn leaving_a_live_run_keeps_it_resumable() {
    let (folder, agent) = (TempDir::new().unwrap(), HeldAgent::start());
    let mut window = Window::open(folder.path(), &agent.run(), "");
    window.shows("waiting for the agent");
    window.press("q");
    assert_eq!(window.closes(), 130);
    agent.let_go();
    let resumed = Command::new(REDTAPE).args(["run", "--resume", "last"]).current_dir(&folder).output().unwrap();
    assert!(String::from_utf8_lossy(&resumed.stdout).contains("0 of 2 passed"), "{resumed:?}");
}

#[test]
fn watch_follows_another_process_and_gives_the_terminal_back_on_a_signal() {
    let (folder, agent) = (TempDir::new().unwrap(), HeldAgent::start());
    let runner = Window::open(folder.path(), &agent.run(), "");
    runner.shows("waiting for the agent");
    let mut watcher = Window::open(folder.path(), &["watch"], "1");
    let mut plain = Command::new(REDTAPE);
    let plain = plain.arg("watch").current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    watcher.shows("RUNNING");
    agent.let_go();
    watcher.shows("DONE");
    watcher.until("a selected row, and no colour", |screen| {
        let mut cells = (0..24).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column)));
        cells.all(|cell| cell.fgcolor() == vt100::Color::Default)
            && (1..79).all(|x| screen.cell(4, x).unwrap().inverse())
    });
    let pid = watcher.child.process_id().unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -TERM {pid}")]).status().unwrap().success());
    assert_eq!(watcher.closes(), 130);

    // It ends with the run, although the runner's screen is still open.
    let plain = plain.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&plain.stderr).contains("[2/2] failed"), "{plain:?}");
    assert!(String::from_utf8_lossy(&plain.stdout).contains("0 of 2 passed"), "{plain:?}");
}

#[test]
fn a_failure_is_shrunk_from_the_screen_and_makes_no_run() {
    let folder = TempDir::new().unwrap();
    let agent = HeldAgent::start();
    agent.let_go();
    let mut window = Window::open(folder.path(), &agent.run(), "");
    window.shows("The run is done");
    window.resize(160, 50);
    window.shows("Rows expected");
    window.press("s");
    window.shows("to   1 request");
    window.shows("Done.");
    window.press("\x03");
    assert_eq!(window.closes(), 1);
    let runs = std::fs::read_dir(folder.path().join(".redtape/runs")).unwrap().flatten();
    assert_eq!(runs.filter(|file| file.path().extension().is_some_and(|ending| ending == "db")).count(), 1);
}
