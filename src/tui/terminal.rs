//! The guard that takes over the terminal, and gives it back on exit, signal and panic.

use std::io::{BufWriter, Stdout, stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossterm::event::{
    self, DisableMouseCapture, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind,
};
use crossterm::style::Colored;
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::style::{Color, Style};
use tokio_util::sync::CancellationToken;

/// How long the reader of keys waits before it checks whether it should stop.
const KEY_WAIT: Duration = Duration::from_millis(100);
/// Enough for a whole frame, so that it reaches the terminal in one write.
const OUTPUT_BUFFER_BYTES: usize = 64 * 1024;

/// Whether the terminal is ours. The panic hook needs to know, on whichever thread it runs.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode, on its alternate screen, until this is dropped.
///
/// From `enter` on, a signal no longer kills the process: it comes as `Input::Interrupted`.
pub struct Terminal {
    /// This is never dropped. If the terminal has hung up, ratatui's `Drop` panics while it tries to report that.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    inputs: Receiver<Input>,
    stop: CancellationToken,
    reader: JoinHandle<()>,
}

#[derive(Debug)]
pub enum Input {
    /// A key pressed, the mouse, or a new size.
    Event(Event),
    /// Ctrl-C, a signal, or the loss of the terminal. It is time to leave.
    Interrupted,
    /// Nothing came in time.
    Idle,
}

impl Terminal {
    pub fn enter() -> Result<Self> {
        install_panic_hook();
        let (sender, inputs) = channel();
        let stop = CancellationToken::new();
        let screen =
            ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, stdout())))?;
        forward_signals(sender.clone(), stop.clone()).context("cannot listen for signals")?;
        enable_raw_mode().context("cannot take over the terminal")?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        // The guard is made first, so that dropping it restores the terminal if the next step fails.
        let terminal =
            Self { screen: ManuallyDrop::new(screen), inputs, reader: forward_events(sender, stop.clone()), stop };
        execute!(stdout(), EnterAlternateScreen).context("cannot take over the terminal")?;
        Ok(terminal)
    }

    /// Asks for clicks and the wheel. Text can then be selected only with Shift held.
    pub fn capture_mouse(&mut self) -> Result<()> {
        Ok(execute!(stdout(), event::EnableMouseCapture)?)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> Result<()> {
        ensure_taken()?;
        let drawn = self.screen.draw(|frame| {
            paint(frame);
            strip_colours_if_disabled(frame);
        });
        drawn.context("cannot draw on the terminal")?;
        Ok(())
    }

    /// The next input, waiting for it no longer than `wait`.
    pub fn next(&mut self, wait: Duration) -> Result<Input> {
        ensure_taken()?;
        Ok(match self.inputs.recv_timeout(wait) {
            // Ctrl-L wipes whatever another program has written over the screen.
            Ok(Input::Event(Event::Key(key))) if is_control(key, 'l') => {
                let size = self.screen.size()?;
                self.screen.resize(size.into())?;
                Input::Event(Event::Resize(size.width, size.height))
            }
            Ok(input) => input,
            Err(RecvTimeoutError::Timeout) => Input::Idle,
            Err(RecvTimeoutError::Disconnected) => Input::Interrupted,
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.stop.cancel();
        // The reader must not eat keys meant for the next program. It cannot be joined: once the terminal has
        // hung up, crossterm never returns from a read.
        let deadline = Instant::now() + KEY_WAIT * 3;
        while !self.reader.is_finished() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        restore();
    }
}

/// Makes a panic on any thread give the terminal back before it is reported, so that its message can be read.
fn install_panic_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
    });
}

fn ensure_taken() -> Result<()> {
    if !IS_TAKEN.load(Ordering::SeqCst) {
        bail!("the screen was closed by the panic above");
    }
    Ok(())
}

/// Gives the terminal back, unless that has been done.
fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = disable_raw_mode();
    }
}

/// Under NO_COLOR, crossterm writes a full reset in place of each colour, which would undo bold and reverse.
fn strip_colours_if_disabled(frame: &mut Frame) {
    if Colored::ansi_color_disabled_memoized() {
        let area = frame.area();
        frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset).bg(Color::Reset));
    }
}

fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

/// Starts the thread that reads keys and the mouse.
fn forward_events(inputs: Sender<Input>, stop: CancellationToken) -> JoinHandle<()> {
    std::thread::spawn(move || {
        while !stop.is_cancelled() {
            let input = match read_input() {
                Ok(Input::Idle) => continue,
                Ok(input) => input,
                Err(_) => {
                    stop.cancel();
                    Input::Interrupted
                }
            };
            let _ = inputs.send(input);
        }
    })
}

/// Waits a short time for an event. One that the screen has no use for counts as none.
fn read_input() -> std::io::Result<Input> {
    if !event::poll(KEY_WAIT)? {
        return Ok(Input::Idle);
    }
    Ok(match event::read()? {
        Event::Mouse(MouseEvent { kind: MouseEventKind::Moved, .. }) => Input::Idle,
        Event::Key(key) if key.kind == KeyEventKind::Release => Input::Idle,
        Event::Key(key) if is_control(key, 'c') => Input::Interrupted,
        event => Input::Event(event),
    })
}

/// Starts the thread that turns a signal into `Input::Interrupted`, and returns once it is listening.
fn forward_signals(inputs: Sender<Input>, stop: CancellationToken) -> std::io::Result<()> {
    let (started, has_started) = channel();
    std::thread::spawn(move || {
        if let Err(error) = wait_for_signal(&inputs, &stop, &started) {
            let _ = started.send(Err(error));
        }
    });
    has_started.recv().map_err(std::io::Error::other)?
}

/// Runs on a runtime of its own, so that the guard works whether or not its caller has one.
fn wait_for_signal(
    inputs: &Sender<Input>,
    stop: &CancellationToken,
    started: &Sender<std::io::Result<()>>,
) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    runtime.block_on(async {
        let signal = any_signal()?;
        let _ = started.send(Ok(()));
        if stop.run_until_cancelled(signal).await.is_some() {
            let _ = inputs.send(Input::Interrupted);
        }
        Ok(())
    })
}

#[cfg(unix)]
fn any_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

#[cfg(not(unix))]
fn any_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::windows::ctrl_break()?;
    Ok(async move {
        signal.recv().await;
    })
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize};

    use super::Terminal;

    /// The test starts itself again on a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_on_any_thread_is_reported_on_a_restored_terminal() {
        const INSIDE: &str = "REDTAPE_TEST_PANIC";
        if std::env::var_os(INSIDE).is_some() {
            let mut terminal = Terminal::enter().unwrap();
            std::thread::spawn(|| panic!("on purpose")).join().unwrap_err();
            return println!("{}", terminal.draw(|_| {}).unwrap_err());
        }
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_on_any_thread_is_reported_on_a_restored_terminal", "--nocapture"]);
        command.env(INSIDE, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = String::new();
        pair.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
        assert!(child.wait().unwrap().success(), "{output}");
        let (_, restored) = output.split_once("\x1b[?1049l").unwrap();
        // Only a terminal that is out of raw mode adds the carriage return.
        assert!(restored.contains("on purpose\r\n") && restored.contains("closed by the panic"), "{output:?}");
    }
}
