//! A pack's files, read into plain data. This module knows no SQL: `world` compiles that.

mod arguments;
mod bans;
mod contents;
mod format;
mod load;
mod location;
mod problem;
mod template;
mod toml_file;
mod validate;

pub use arguments::allows;
pub use bans::{bans_saying, is_unconditional_ban};
pub use contents::{DatabaseSource, Overrides, Pack, Script};
pub use format::*;
pub use location::{MANIFEST_FILE, bundled_names};
pub use problem::{Problem, Problems, TomlLocation, did_you_mean};
pub use template::{fill, placeholders};
pub use toml_file::read_toml;
