//! The database of an agent that runs its own tools, and whether the agent has changed it.

use std::sync::Arc;

use anyhow::Result;

use crate::types::{ModelError, Patch};
use crate::world::{Changes, DatabaseCopy, Sandbox, Schema};

/// One trial's copy of the database. The copy is given up when this is dropped.
pub struct AgentDatabase {
    copy: Arc<dyn DatabaseCopy>,
    /// The state that the copy was last seen in.
    pub state: Patch,
}

impl AgentDatabase {
    pub async fn new(sandbox: &Arc<dyn Sandbox>, state: &Patch) -> Result<Self, ModelError> {
        let sandbox = sandbox.clone();
        let state = state.clone();
        let created = run_blocking(move || {
            let copy = sandbox.create_copy(&state)?;
            // Many patches lead to the same rows. Only one that was read back can be compared with later readings.
            let state = copy.read_state()?;
            Ok(Self { copy, state })
        });
        created.await.map_err(|error| ModelError::Unavailable(format!("{error:#}")))
    }

    /// What the agent is told to open.
    pub fn address(&self) -> String {
        self.copy.address()
    }

    /// Reads the state that the agent has left the copy in, and says whether it differs in anything that is compared.
    pub async fn has_changed(&mut self, schema: &Schema) -> Result<bool, ModelError> {
        let copy = self.copy.clone();
        let state = run_blocking(move || copy.read_state())
            .await
            .map_err(|error| ModelError::Unavailable(format!("after the agent's turn, {error:#}")))?;
        let has_changed = !Changes::between(schema, &self.state, &state).is_empty();
        self.state = state;
        Ok(has_changed)
    }
}

/// Copying and comparing may take as long as the database is large, and other trials should not wait for that.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::lock::locked;
    use crate::types::RowWrite;
    use crate::world::{Column, Table};

    /// Stands for a database server with room for one copy, which is a list of writes.
    #[derive(Clone, Default)]
    struct Server(Arc<Mutex<Patch>>);

    impl Sandbox for Server {
        fn create_copy(&self, state: &[RowWrite]) -> Result<Arc<dyn DatabaseCopy>> {
            *locked(&self.0) = state.to_vec();
            Ok(Arc::new(self.clone()))
        }
    }

    impl DatabaseCopy for Server {
        fn address(&self) -> String {
            "list://trial".to_owned()
        }

        fn read_state(&self) -> Result<Patch> {
            Ok(locked(&self.0).clone())
        }
    }

    fn insert(id: u32) -> RowWrite {
        RowWrite { table: "loans".to_owned(), old: None, new: Some(vec![id.into()]) }
    }

    #[tokio::test]
    async fn changes_are_read_from_any_sandbox() {
        let loans = Table { name: "loans".into(), columns: vec![Column::default()], key: vec![0], ..Table::default() };
        let schema = Schema { tables: vec![loans], ..Schema::default() };
        let server = Server::default();
        let sandbox: Arc<dyn Sandbox> = Arc::new(server.clone());
        let mut database = AgentDatabase::new(&sandbox, &vec![insert(1)]).await.unwrap();
        assert_eq!(database.address(), "list://trial");
        assert!(!database.has_changed(&schema).await.unwrap());

        locked(&server.0).push(insert(2));
        assert!(database.has_changed(&schema).await.unwrap());
        assert_eq!(database.state, [insert(1), insert(2)]);
        assert!(!database.has_changed(&schema).await.unwrap());
    }
}
