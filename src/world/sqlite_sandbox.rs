//! The sandbox that needs no server: tools run on the world's in-memory database, and a copy is a SQLite file.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tempfile::TempDir;

use super::db::Db;
use super::loaded_pack::World;
use super::sandbox::{DatabaseCopy, Sandbox, ToolRunner};
use super::tool_result::ToolResult;
use crate::pack::Tool;
use crate::types::{Call, Patch, RowWrite};

pub struct SqliteSandbox {
    pub world: World,
}

impl Sandbox for SqliteSandbox {
    fn tool_runner(&self) -> Box<dyn ToolRunner> {
        Box::new(PackTools)
    }

    fn create_copy(&self, state: &[RowWrite]) -> Result<Arc<dyn DatabaseCopy>> {
        match FileCopy::create(&self.world, state) {
            Ok(copy) => Ok(Arc::new(copy)),
            Err(error) => Err(anyhow!("{error:#}. Free some space, or set TMPDIR")),
        }
    }
}

/// Runs each tool as the pack defines it, on the connection that the rules have just used.
pub struct PackTools;

impl ToolRunner for PackTools {
    fn run(&mut self, db: &Db, call: &Call, user: &Value) -> Result<ToolResult> {
        db.call(call, user)
    }

    fn is_external(&self, tool: &Tool) -> bool {
        !tool.command.is_empty()
    }
}

/// A SQLite file in a temporary folder, which is removed when this is dropped.
struct FileCopy {
    world: World,
    folder: TempDir,
}

impl FileCopy {
    fn create(world: &World, state: &[RowWrite]) -> Result<Self> {
        let copy = Self { world: world.clone(), folder: TempDir::with_prefix("redtape-")? };
        world.export(state, &copy.path())?;
        Ok(copy)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("trial.db")
    }
}

impl DatabaseCopy for FileCopy {
    fn address(&self) -> String {
        self.path().to_string_lossy().into_owned()
    }

    fn read_state(&self) -> Result<Patch> {
        self.world.diff_file(&self.path())
    }
}
