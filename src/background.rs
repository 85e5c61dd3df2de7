//! Lets blocking code talk to servers and programs, from any thread.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use tokio::runtime::{Builder, Runtime};

/// It is never shut down, so that a connection made in one call to `wait` still works in the next.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let built = RUNTIME.get_or_init(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    built.as_ref().map_err(|error| anyhow!("cannot start a thread: {error}"))
}

/// Blocks until `work` is done.
pub fn wait<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = runtime()?;
    // The caller may be on another runtime's thread, where tokio refuses to block.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || runtime.block_on(work))?;
        thread.join().map_err(|_| anyhow!("an answer could not be read"))?
    })
}
