//! A state as a real SQLite file, for another program to open, and what that program did to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::patch::{address, write_row};
use super::sql::from_sql;
use super::tools::LONGEST_RESULT;
use super::{Bound, Db, Table, ToolResult, World, functions};
use crate::data::quote;
use crate::pack::Tool;
use crate::types::{Patch, RowWrite, plain};

const PROGRAM_TIME: Duration = Duration::from_secs(60);

impl World {
    /// Writes the database as it is in `state` to a new file.
    pub fn export(&self, state: &[RowWrite], path: &Path) -> Result<()> {
        let export = || -> Result<()> {
            std::fs::write(path, &*self.base)?;
            let file = Connection::open(path)?;
            functions::install(&file)?;
            file.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
            file.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN")?;
            state.iter().try_for_each(|write| write_row(&file, &self.schema, write))?;
            Ok(file.execute_batch("COMMIT")?)
        };
        export().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The state that an exported file is now in.
    pub fn diff_file(&self, path: &Path) -> Result<Patch> {
        self.with(&[], |db| db.writes_in(path))
    }
}

impl Db<'_> {
    /// The writes that lead from this state to the file's.
    fn writes_in(&self, path: &Path) -> Result<Patch> {
        let file = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        file.busy_timeout(Duration::from_secs(10))?;
        let mut writes = Patch::new();
        for table in &self.world.schema.tables {
            let read = self.writes_to(table, &file);
            writes.extend(read.with_context(|| format!("cannot read the table {} of {}", table.name, path.display()))?);
        }
        // Deletes first, so that a key that was freed can be taken again.
        writes.sort_by_key(|write| (write.new.is_some(), write.old.is_none()));
        Ok(writes)
    }

    fn writes_to(&self, table: &Table, file: &Connection) -> Result<Patch> {
        let (names, address) = (table.stored_names(), address(table));
        let sql = format!("SELECT {} FROM main.{}", names.join(", "), quote(&table.name));
        let key = |row: &[Value]| address.iter().map(|&i| format!("{:>20}", row[i].to_string())).collect::<String>();
        let mut theirs = BTreeMap::new();
        let mut statement = file.prepare(&sql)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let cells = (0..names.len()).map(|i| row.get_ref(i).map(from_sql)).collect::<Result<Vec<_>, _>>()?;
            theirs.insert(key(&cells), cells);
        }
        let (mut writes, write) = (Patch::new(), |old, new| RowWrite { table: table.name.clone(), old, new });
        self.each(&sql, Bound::default(), |seen| {
            let old = seen.cells();
            let new = theirs.remove(&key(&old));
            writes.extend((new.as_ref() != Some(&old)).then(|| write(Some(old), new)));
            ControlFlow::Continue(())
        })?;
        writes.extend(theirs.into_values().map(|new| write(None, Some(new))));
        Ok(writes)
    }

    pub(super) fn run_program(&self, tool: &Tool, args: &Value, user: &Value) -> Result<ToolResult> {
        let scratch = tempfile::tempdir()?;
        let database = scratch.path().join("trial.db");
        self.world.export(&self.state(), &database)?;
        // Files, not pipes, so that a program that never reads or writes too much cannot block us.
        let (mut input, mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(args.to_string().as_bytes())?;
        input.rewind()?;

        let mut command = self.command(tool)?;
        command.env("REDTAPE_DB", &database).env("REDTAPE_USER", plain(user));
        command.envs(self.world.pack.manifest.now.iter().map(|now| ("REDTAPE_NOW", now)));
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot start `{}`", tool.command.join(" ")))?;
        let started = Instant::now();
        let status = loop {
            let written = output.metadata()?.len() + errors.metadata()?.len();
            let (too_long, too_slow) = (written > LONGEST_RESULT as u64, started.elapsed() > PROGRAM_TIME);
            if too_long || too_slow {
                let _ = child.kill().and_then(|()| child.wait());
                bail!("its program passed the limit of {PROGRAM_TIME:?} or {} MiB of output", LONGEST_RESULT >> 20);
            }
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(
                    (started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
                ),
            }
        };
        let (output, errors) = (text_of(&mut output)?, text_of(&mut errors)?);
        if !status.success() {
            let said =
                [output, errors, status.to_string()].into_iter().find(|text| !text.is_empty()).unwrap_or_default();
            return Ok(ToolResult::error(said.strip_prefix("Error: ").unwrap_or(&said)));
        }
        self.apply(&self.writes_in(&database)?)?;
        Ok(ToolResult { text: output, failed: false })
    }

    /// It runs in the pack's folder, with no shell.
    fn command(&self, tool: &Tool) -> Result<Command> {
        let words = match tool.command.as_slice() {
            [line] => shlex::split(line).context("its `command` has an unclosed quote")?,
            words => words.to_vec(),
        };
        let (program, arguments) = words.split_first().context("its `command` is empty")?;
        let folder = self.world.pack.folder.as_deref().unwrap_or(Path::new("."));
        let beside_pack = Some(folder.join(program)).filter(|path| path.is_file());
        let mut command = Command::new(beside_pack.unwrap_or_else(|| program.into()));
        command.args(arguments).current_dir(folder);
        Ok(command)
    }
}

fn text_of(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_RESULT as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}
