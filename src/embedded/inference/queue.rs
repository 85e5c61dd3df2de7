//! The queue in which all the embedded models' work waits. One job keeps every core busy, so one runs at a time.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::Mutex;

use super::files::{ModelFiles, ModelSource};

/// Runs `work` on a blocking thread, after all that was asked for earlier.
pub async fn run_queued<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let job = tokio::task::spawn_blocking(move || {
        // The job holds the turn, since it runs on even if this future is dropped.
        let _turn = turn;
        work()
    });
    job.await.context("the embedded model stopped")?
}

/// Fetches a model's files, and queues `read` to make the model from them.
pub async fn load_model<T: Send + 'static>(source: &ModelSource, read: fn(&ModelFiles) -> Result<T>) -> Result<Arc<T>> {
    let files = source.fetch().await?;
    let folder = files.folder();
    let model = run_queued(move || read(&files)).await;
    let model = model.with_context(|| format!("cannot load the model {source} from {}", folder.display()))?;
    Ok(Arc::new(model))
}
