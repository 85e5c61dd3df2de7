//! Finds a pack by its name, in a folder or inside the binary, and reads files from there.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};

use crate::data::read_text;

static POLICIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/policies");
static SEEDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/db_seeds");

/// The file that makes a folder a pack.
pub const MANIFEST_FILE: &str = "redtape.toml";

/// The names of the packs that are inside the binary.
pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    POLICIES.dirs().filter_map(|folder| folder.path().to_str())
}

/// Where a pack's files are.
pub struct PackLocation {
    /// For a bundled pack, this is its folder in our own source tree.
    pub folder: PathBuf,
    /// The manifest's name in that folder.
    pub manifest: PathBuf,
    pub is_bundled: bool,
}

/// A file that has been read.
pub struct TextFile {
    /// Its path, as messages give it.
    pub name: String,
    pub text: String,
}

impl PackLocation {
    /// `name` is a manifest, a folder that holds one, or a bundled pack's name. They are tried in that order.
    pub fn find(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if let Some(file) = path.file_name()
            && path.is_file()
        {
            let folder = path.parent().unwrap_or(path).to_owned();
            return Ok(Self { folder, manifest: file.into(), is_bundled: false });
        }
        if path.join(MANIFEST_FILE).is_file() {
            return Ok(Self { folder: path.to_owned(), manifest: MANIFEST_FILE.into(), is_bundled: false });
        }
        if bundled_names().any(|bundled| bundled == name) {
            let folder = Path::new("policies").join(name);
            return Ok(Self { folder, manifest: MANIFEST_FILE.into(), is_bundled: true });
        }
        let bundled = bundled_names().collect::<Vec<_>>().join(", ");
        bail!(
            "there is no pack at `{name}`. Give a {MANIFEST_FILE}, its folder or one of {bundled}; `redtape init` makes one"
        )
    }

    /// Reads a file whose path is relative to the pack.
    pub fn read(&self, file: impl AsRef<Path>) -> Result<TextFile> {
        let path = self.folder.join(file);
        let text = if self.is_bundled { read_bundled(&path)? } else { read_text(&path)? };
        Ok(TextFile { name: path.display().to_string(), text })
    }
}

fn read_bundled(path: &Path) -> Result<String> {
    // There is no file system to resolve the `..` by which a pack reaches its database.
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    let text = bundled_text(&POLICIES, "policies", &resolved).or_else(|| bundled_text(&SEEDS, "db_seeds", &resolved));
    text.map(str::to_owned).with_context(|| format!("{} is not bundled", path.display()))
}

fn bundled_text(root: &'static Dir, root_name: &str, path: &Path) -> Option<&'static str> {
    let inside_root = path.strip_prefix(root_name).ok()?;
    root.get_file(inside_root)?.contents_utf8()
}
