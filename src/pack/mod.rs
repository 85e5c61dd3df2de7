//! A pack's files, read into plain data. This module knows no SQL: `world` compiles that.

mod arguments;
mod contents;
mod format;
mod load;
mod location;
mod problem;
mod template;
mod toml_file;
mod validate;

pub use contents::{DatabaseSource, Overrides, Pack, Script};
pub use format::*;
pub use location::{MANIFEST_FILE, bundled_names};
pub use problem::{Problem, Problems, TomlLocation, did_you_mean};
pub use template::{fill, placeholders};
pub use toml_file::read_toml;
