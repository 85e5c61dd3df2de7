//! A trial's database as a file, for an agent with its own tools.

use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use crate::types::{ModelError, Patch};
use crate::world::World;

/// The file goes when this does.
pub struct DatabaseFile {
    folder: TempDir,
    /// The state that the file was last seen in.
    pub state: Patch,
}

impl DatabaseFile {
    pub async fn new(world: &World, state: &Patch) -> Result<Self, ModelError> {
        let (world, state) = (world.clone(), state.clone());
        let write = move || {
            let mut file = Self { folder: TempDir::with_prefix("redtape-")?, state: Patch::new() };
            world.export(&state, &file.path())?;
            // Read back, so that it is spelled as later readings will be.
            file.state = world.diff_file(&file.path())?;
            Ok(file)
        };
        aside(write).await.map_err(|error| ModelError::Fatal(format!("{error:#}. Free some space, or set TMPDIR")))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("trial.db")
    }

    /// Takes in the state that the agent has left the file in, and says whether it is a new one.
    pub async fn has_changed(&mut self, world: &World) -> Result<bool, ModelError> {
        let (world, path) = (world.clone(), self.path());
        let state = aside(move || world.diff_file(&path)).await;
        let state = state.map_err(|error| ModelError::Unavailable(format!("after the agent's turn, {error:#}")))?;
        Ok(std::mem::replace(&mut self.state, state) != self.state)
    }
}

/// Copying and comparing take as long as the database is large, and other trials should not wait for that.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
