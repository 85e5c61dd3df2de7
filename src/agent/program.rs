//! An agent that is a subprocess: one JSON object a line each way, and one process for each trial.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use crate::llm::{Trouble, http};
use crate::lock::locked;
use crate::text::{clip, inert};
use crate::types::{CommandLine, ModelError, OutsideAgent, Row};

/// How long a program has to leave by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(1);
const LONGEST_LOG_LINE: u64 = 16 << 10;
const MAX_LOGGED_LINES: usize = 1000;
const LINES_IN_AN_ERROR: usize = 3;

/// How to start the program.
pub struct Program {
    words: Vec<String>,
    folder: PathBuf,
}

impl Program {
    pub fn new(command: &CommandLine, table: &OutsideAgent) -> Result<Self> {
        let mut words = match command {
            CommandLine::Line(line) => shlex::split(line).context("its command has an unclosed quote")?,
            CommandLine::Words(words) => words.clone(),
        };
        let folder = std::path::absolute(PathBuf::from(".").join(table.folder.clone().unwrap_or_default()))?;
        let name = words.first_mut().context("its command is empty")?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let places = std::env::split_paths(&path).filter(|_| !name.contains('/')).chain([folder.clone()]);
        let found =
            places.map(|place| place.join(&name)).find(|file| file.is_file() || file.with_extension("exe").is_file());
        let found =
            found.with_context(|| format!("there is no program `{name}` on PATH or in {}", folder.display()))?;
        *name = found.to_string_lossy().into_owned();
        Ok(Self { words, folder })
    }

    /// Sends one line and reads the answer. A process that fails to answer is ended, and `running` left empty.
    pub async fn ask(
        &self,
        running: &Mutex<Option<Process>>,
        fields: &Row,
        body: &Value,
        secrets: &[String],
    ) -> Result<Value, Trouble> {
        let mut earlier = locked(running).take();
        loop {
            let is_fresh = earlier.is_none();
            let mut process = earlier.take().map_or_else(|| self.start(fields, secrets), Ok)?;
            if let Some(answer) = process.exchange(body, secrets).await? {
                *locked(running) = Some(process);
                return Ok(answer);
            }
            // A program may answer one line and leave.
            let (left_well, last_words) = process.last_words().await;
            if is_fresh || !left_well {
                return Err(Trouble::Rejected(format!("its program ended without answering ({last_words})")));
            }
        }
    }

    fn start(&self, fields: &Row, secrets: &[String]) -> Result<Process, Trouble> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&self.folder).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).env("PYTHONUNBUFFERED", "1");
        for (variable, field) in
            [("REDTAPE_DB", "database"), ("REDTAPE_MCP_URL", "mcp_url"), ("REDTAPE_MCP_TOKEN", "mcp_token")]
        {
            command.envs(fields.get(field).and_then(Value::as_str).map(|value| (variable, value)));
        }
        for other_role in ["REDTAPE_USER_KEY", "REDTAPE_CRITIC_KEY", "REDTAPE_AUTHOR_KEY"] {
            command.env_remove(other_role);
        }
        // A group of its own, so that its children can be ended with it, and Ctrl-C does not look like its crash.
        #[cfg(unix)]
        command.process_group(0);
        let cannot =
            |cause: &dyn std::fmt::Display| ModelError::Fatal(format!("cannot start {}: {cause}", self.words[0]));
        let mut child = command.spawn().map_err(|error| cannot(&error))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.ok_or_else(|| cannot(&"it has no pipes"))?;
        let tail = Arc::default();
        let logger = tokio::spawn(log_errors(errors, secrets.to_vec(), Arc::clone(&tail)));
        Ok(Process { group: Group(child), input, output: BufReader::new(output), logger, tail })
    }
}

/// Dropping it kills it.
pub struct Process {
    group: Group,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    logger: JoinHandle<()>,
    /// The last lines that it wrote and that were no answer.
    tail: Arc<Mutex<Vec<String>>>,
}

impl Process {
    /// None if it has ended.
    async fn exchange(&mut self, body: &Value, secrets: &[String]) -> Result<Option<Value>, Trouble> {
        let Self { input, output, tail, .. } = self;
        let request = format!("{body}\n");
        let read = async {
            let mut room = http::MAX_REPLY_BYTES as u64;
            loop {
                let mut line = Vec::new();
                let length = (&mut *output).take(room).read_until(b'\n', &mut line).await.unwrap_or(0);
                room -= length as u64;
                match http::decode(&String::from_utf8_lossy(&line), secrets) {
                    _ if room == 0 => return Err(http::too_large()),
                    _ if length == 0 => return Ok(None),
                    answer @ Value::Object(_) => return Ok(Some(answer)),
                    // Libraries print banners.
                    _ => note(&line, secrets, tail, false),
                }
            }
        };
        // Both at once, since either pipe may be full. A failed write shows as the end of its output.
        tokio::join!(input.write_all(request.as_bytes()), read).1
    }

    /// Whether it exited with success, and what it last said.
    async fn last_words(mut self) -> (bool, String) {
        let status = tokio::time::timeout(GRACE, self.group.0.wait()).await.ok().and_then(Result::ok);
        let _ = tokio::time::timeout(GRACE, &mut self.logger).await;
        let ending = status.map_or_else(|| "it closed its output".into(), |status| status.to_string());
        let words = [ending].into_iter().chain(locked(&self.tail).clone());
        (status.is_some_and(|status| status.success()), words.collect::<Vec<_>>().join("; "))
    }

    /// Closes its input, and kills it if it stays.
    pub fn dismiss(self) {
        let mut group = self.group;
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                let _ = tokio::time::timeout(GRACE, group.0.wait()).await;
                drop(group);
            });
        }
    }
}

struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is an id only until the child is reaped, so it cannot be another's by now.
        if let Some(id) = self.0.id().filter(|_| cfg!(unix)) {
            let _ = std::process::Command::new("sh").args(["-c", &format!("kill -9 -{id}")]).output();
        }
    }
}

async fn log_errors(errors: ChildStderr, secrets: Vec<String>, tail: Arc<Mutex<Vec<String>>>) {
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    for count in 0.. {
        line.clear();
        if (&mut errors).take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).await.unwrap_or(0) == 0 {
            return;
        }
        note(&line, &secrets, &tail, count < MAX_LOGGED_LINES);
    }
}

fn note(line: &[u8], secrets: &[String], tail: &Mutex<Vec<String>>, is_logged: bool) {
    let mut line = String::from_utf8_lossy(line).trim().to_owned();
    http::scrub_text(&mut line, secrets);
    if is_logged {
        tracing::info!("the agent's program: {}", inert(&line));
    }
    let mut tail = locked(tail);
    tail.extend((!line.is_empty()).then(|| clip(&line, 300).into_owned()));
    if tail.len() > LINES_IN_AN_ERROR {
        tail.remove(0);
    }
}
