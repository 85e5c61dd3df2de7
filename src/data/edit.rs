//! Saves a person's review back to their own file. A file is replaced whole or not at all.

use std::fs::Permissions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::grid::{SheetFormat, SheetWriter, write_new_file};
use super::sheet::Sheet;
use super::text::{BYTE_ORDER_MARK, extension, file_text, read_bytes};
use crate::types::Row;

/// A sheet's header is looked for within this many lines.
const MAX_LINES_TO_HEADER: usize = 100;

/// A file with what it held when it was last seen, so that another program's changes are never written over.
pub struct EditedFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl EditedFile {
    pub fn open(path: &Path) -> Result<Self> {
        // A link is followed, so that it is not replaced by a file.
        Ok(Self { bytes: read_bytes(path)?, path: path.canonicalize()? })
    }

    pub fn text(&self) -> Result<String> {
        file_text(self.bytes.clone())
    }

    /// Replaces the file, and keeps its line endings and its byte order mark.
    pub fn replace_text(&mut self, text: &str) -> Result<()> {
        let mark = if self.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
        let line_ending = if self.bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        self.replace(format!("{mark}{}", text.replace('\n', line_ending)).into_bytes())
    }

    fn replace(&mut self, bytes: Vec<u8>) -> Result<()> {
        let name = self.path.display();
        let permissions = self.path.metadata()?.permissions();
        ensure!(read_bytes(&self.path)? == self.bytes, "another program has changed {name}. Leave, and start again");
        ensure!(!permissions.readonly(), "{name} is read-only. Make it writable");
        write_atomically(&self.path, &bytes, permissions).with_context(|| format!("cannot write {name}"))?;
        self.bytes = bytes;
        Ok(())
    }
}

fn write_atomically(path: &Path, bytes: &[u8], permissions: Permissions) -> Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(bytes)?;
    draft.as_file().set_permissions(permissions)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// A sheet that is written back in the format that it came in.
pub struct SheetFile {
    file: EditedFile,
    pub grid: SheetWriter,
    /// Whether saving would lose something that is not a cell: a title, styles or other worksheets.
    needs_copy: bool,
    /// Where the file as it was has been kept.
    pub copy: Option<PathBuf>,
}

impl SheetFile {
    /// `sheet` is what was read from `path`.
    pub fn open(path: &Path, sheet: &Sheet) -> Result<Self> {
        let file = EditedFile::open(path)?;
        let text = file.text().ok();
        let format = match &text {
            Some(text) => text_format(text.trim_start(), &sheet.columns),
            None if extension(path) == "xlsx" => SheetFormat::Workbook,
            None => bail!("{}: this kind of workbook cannot be written. Save it as xlsx or CSV", path.display()),
        };
        let rows = match format {
            SheetFormat::JsonLines | SheetFormat::JsonArray => sheet.typed_rows(),
            SheetFormat::Separated(_) | SheetFormat::Workbook => untyped_rows(sheet),
        };
        let grid = SheetWriter { format, columns: sheet.columns.clone(), rows };
        let needs_copy = match text {
            Some(text) => grid.to_bytes().is_ok_and(|rewritten| rewritten.trim_ascii() != text.trim().as_bytes()),
            None => true,
        };
        Ok(Self { file, grid, needs_copy, copy: None })
    }

    pub fn save(&mut self, grid: SheetWriter) -> Result<()> {
        if self.needs_copy && self.copy.is_none() {
            let copy = unused_copy_path(&self.file.path);
            write_new_file(&copy, &self.file.bytes)?;
            self.copy = Some(copy);
        }
        let bytes = grid.to_bytes()?;
        if grid.format == SheetFormat::Workbook {
            self.file.replace(bytes)?;
        } else {
            self.file.replace_text(&String::from_utf8(bytes)?)?;
        }
        self.grid = grid;
        Ok(())
    }
}

fn untyped_rows(sheet: &Sheet) -> Vec<Row> {
    let mut rows = Vec::new();
    for row in &sheet.rows {
        let cells = row.cells.iter().map(|cell| cell.as_str().into());
        rows.push(sheet.columns.iter().cloned().zip(cells).collect());
    }
    rows
}

/// The first of `name.before-review-1.csv`, `name.before-review-2.csv`… that does not exist.
fn unused_copy_path(path: &Path) -> PathBuf {
    let mut candidates = (1_u32..).map(|n| path.with_extension(format!("before-review-{n}.{}", extension(path))));
    candidates.find(|candidate| !candidate.exists()).unwrap_or_default()
}

fn text_format(text: &str, columns: &[String]) -> SheetFormat {
    if text.starts_with('{') {
        SheetFormat::JsonLines
    } else if text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) {
        SheetFormat::JsonArray
    } else {
        SheetFormat::Separated(separator_of_header(text, columns))
    }
}

/// The separator that the header line has most of. That line is the first which names the most columns.
fn separator_of_header(text: &str, columns: &[String]) -> u8 {
    // `max_by_key` takes the last of equals, so in both lists the likeliest comes last.
    let first_lines: Vec<&str> = text.lines().take(MAX_LINES_TO_HEADER).collect();
    let header = first_lines
        .into_iter()
        .rev()
        .max_by_key(|line| columns.iter().filter(|column| line.contains(column.as_str())).count())
        .unwrap_or_default();
    [b'|', b'\t', b';', b',']
        .into_iter()
        .max_by_key(|separator| header.bytes().filter(|byte| byte == separator).count())
        .unwrap_or(b',')
}
