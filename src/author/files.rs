//! The files that a pack is drafted from, and the names of those that it is written to.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Result, ensure};

use crate::data::{is_server_url, read_text, without_password};

pub const PROMPT_FILE: &str = "prompt.md";
pub const TOOLS_FILE: &str = "tools.toml";
pub const POLICIES_FILE: &str = "policies.toml";
pub const PREPARE_FILE: &str = "prepare.sql";
/// The script of a schema with invented rows.
pub const DATABASE_FILE: &str = "database.sql";
/// The same, where the first name may be a person's own file.
pub const SPARE_DATABASE_FILE: &str = "seeded.sql";

/// This is more than any model takes as a system prompt.
const MAX_PROMPT_BYTES: usize = 1 << 20;

pub fn read_prompt(path: &Path) -> Result<String> {
    let prompt = read_text(path)?;
    let file = path.display();
    ensure!(prompt.contains(char::is_alphanumeric), "{file} is empty. Put the agent's system prompt in it");
    ensure!(
        prompt.len() <= MAX_PROMPT_BYTES,
        "{file} is over the limit of 1 MiB for a prompt. Give the system prompt alone"
    );
    Ok(prompt)
}

/// The path from `folder`, which need not exist yet, to the file at `path`. It has `/` on every system.
/// A server's URL only loses its password.
pub fn relative_path(path: &Path, folder: &Path) -> Result<String> {
    if is_server_url(path) {
        return Ok(without_password(path).display().to_string());
    }
    let from = resolve_links(&std::path::absolute(folder)?);
    let to = path.canonicalize().unwrap_or(std::path::absolute(path)?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    // With only the root in common, the two are unlikely to move together, so the path stays absolute.
    let relative: PathBuf = if shared > 1 {
        let up = from.components().skip(shared).map(|_| Component::ParentDir);
        up.chain(to.components().skip(shared)).collect()
    } else {
        to
    };
    if relative.as_os_str().is_empty() {
        return Ok(".".to_owned());
    }
    Ok(relative.to_string_lossy().replace(MAIN_SEPARATOR, "/"))
}

/// An absolute path with symbolic links resolved in as much of it as exists.
fn resolve_links(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(real) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return real.join(rest);
        }
    }
    path.to_owned()
}
