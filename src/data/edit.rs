//! Writes the files that a person reviews. A file is replaced whole or not at all.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::Value;

use super::text::{file_text, read_bytes};
use super::{Sheet, ending};
use crate::types::{Row, plain};

const BOM: &str = "\u{feff}";

/// A file, with what it held when it was last seen.
pub struct HeldFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl HeldFile {
    pub fn open(path: &Path) -> Result<Self> {
        // A link is followed, so that it is not replaced by a file.
        Ok(Self { bytes: read_bytes(path)?, path: path.canonicalize()? })
    }

    pub fn text(&self) -> Result<String> {
        file_text(self.bytes.clone())
    }

    /// Keeps the file's line endings and byte order mark.
    pub fn replace_text(&mut self, text: &str) -> Result<()> {
        let mark = if self.bytes.starts_with(BOM.as_bytes()) { BOM } else { "" };
        let line_end = if self.bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
        self.replace(format!("{mark}{}", text.replace('\n', line_end)).into_bytes())
    }

    fn replace(&mut self, bytes: Vec<u8>) -> Result<()> {
        let (name, permissions) = (self.path.display(), self.path.metadata()?.permissions());
        ensure!(read_bytes(&self.path)? == self.bytes, "another program has changed {name}. Leave, and start again");
        ensure!(!permissions.readonly(), "{name} is read-only. Make it writable");
        let write = || -> Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            draft.write_all(&bytes)?;
            draft.as_file().set_permissions(permissions)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&self.path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {name}"))?;
        self.bytes = bytes;
        Ok(())
    }
}

fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::create_new(path)?.write_all(bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Separated(u8),
    JsonLines,
    JsonArray,
    Workbook,
}

/// A table that can be written.
#[derive(Debug, Clone)]
pub struct Grid {
    form: Form,
    columns: Vec<String>,
    rows: Vec<Row>,
}

impl Grid {
    /// An empty one, in the form that the path's ending names. Fails if it could not be written there.
    pub fn for_new_file(path: &Path) -> Result<Self> {
        ensure!(!path.exists(), "{} exists, and is not written over. Name another file", path.display());
        let form = match ending(path).as_str() {
            "csv" => Form::Separated(b','),
            "tsv" => Form::Separated(b'\t'),
            "jsonl" | "ndjson" => Form::JsonLines,
            "json" => Form::JsonArray,
            "xlsx" => Form::Workbook,
            _ => bail!("{}: end the sheet's name in .csv, .tsv, .xlsx or .jsonl", path.display()),
        };
        Ok(Self { form, columns: Vec::new(), rows: Vec::new() })
    }

    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.rows.push(Row::new());
        cells.into_iter().for_each(|(column, text)| self.set(self.rows.len() - 1, column, text));
    }

    /// Adds the column, if it is new.
    pub fn set(&mut self, row: usize, column: &str, text: &str) {
        if !self.columns.iter().any(|known| known == column) {
            self.columns.push(column.to_owned());
        }
        let is_live = matches!(self.form, Form::Separated(_)) && is_formula(text);
        let value = match text {
            "" => Value::Null,
            _ if is_live => format!("'{text}").into(),
            _ => text.into(),
        };
        if let Some(row) = self.rows.get_mut(row) {
            row.insert(column.to_owned(), value);
        }
    }

    pub fn write_new(&self, path: &Path) -> Result<()> {
        let bytes = self.bytes()?;
        // Without this mark, Excel reads UTF-8 as the local code page.
        let needs_mark = matches!(self.form, Form::Separated(_)) && !bytes.is_ascii();
        write_new(path, &[if needs_mark { BOM.as_bytes() } else { &[] }, &bytes].concat())
    }

    fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let cell = |row: &Row, column| row.get(column).filter(|value| !value.is_null()).map(plain).unwrap_or_default();
        let rows = self.rows.iter().map(move |row| self.columns.iter().map(|column| cell(row, column)).collect());
        std::iter::once(self.columns.clone()).chain(rows)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(match self.form {
            Form::Separated(separator) => {
                let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
                self.lines().try_for_each(|line| writer.write_record(line))?;
                writer.into_inner()?
            }
            Form::JsonLines => {
                self.rows.iter().flat_map(|row| format!("{}\n", Value::from(row.clone())).into_bytes()).collect()
            }
            Form::JsonArray => (serde_json::to_string_pretty(&self.rows)? + "\n").into_bytes(),
            Form::Workbook => {
                let (mut book, wrapped) = (Workbook::new(), Format::new().set_text_wrap());
                let sheet = book.add_worksheet().set_freeze_panes(1, 0)?;
                sheet.set_column_range_width(0, u16::try_from(self.columns.len())?.saturating_sub(1), 40)?;
                for (row, line) in (0..).zip(self.lines()) {
                    sheet.write_row_with_format(row, 0, line, &wrapped)?;
                }
                book.save_to_buffer()?
            }
        })
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err()
}

/// A cell without the apostrophe that keeps a spreadsheet from running it.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// A sheet that is written back in the form that it came in.
pub struct SheetFile {
    file: HeldFile,
    pub grid: Grid,
    /// Whether the file holds more than its cells: a title, styles, other worksheets.
    needs_copy: bool,
    /// Where the file as it was has been kept.
    pub copy: Option<PathBuf>,
}

impl SheetFile {
    pub fn open(path: &Path, sheet: &Sheet) -> Result<Self> {
        let file = HeldFile::open(path)?;
        let text = file.text().ok();
        let form = match text.as_deref().map(str::trim_start) {
            None if ending(path) == "xlsx" => Form::Workbook,
            None => bail!("{}: this kind of workbook cannot be written. Save it as xlsx or CSV", path.display()),
            Some(text) if text.starts_with('{') => Form::JsonLines,
            Some(text) if text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{')) => {
                Form::JsonArray
            }
            Some(text) => Form::Separated(separator(text, &sheet.columns)),
        };
        let as_text = |row: &super::SheetRow| {
            sheet.columns.iter().cloned().zip(row.cells.iter().map(|cell| cell.as_str().into())).collect()
        };
        let rows = match form {
            Form::JsonLines | Form::JsonArray => sheet.typed_rows(),
            _ => sheet.rows.iter().map(as_text).collect(),
        };
        let grid = Grid { form, columns: sheet.columns.clone(), rows };
        let needs_copy =
            text.is_none_or(|text| grid.bytes().is_ok_and(|ours| ours.trim_ascii() != text.trim().as_bytes()));
        Ok(Self { file, grid, needs_copy, copy: None })
    }

    pub fn save(&mut self, grid: Grid) -> Result<()> {
        if self.needs_copy && self.copy.is_none() {
            let path = &self.file.path;
            let names = (1..).map(|n: u32| path.with_extension(format!("before-review-{n}.{}", ending(path))));
            let copy = names.into_iter().find(|name| !name.exists()).unwrap_or_default();
            write_new(&copy, &self.file.bytes)?;
            self.copy = Some(copy);
        }
        match grid.form {
            Form::Workbook => self.file.replace(grid.bytes()?)?,
            _ => self.file.replace_text(&String::from_utf8(grid.bytes()?)?)?,
        }
        self.grid = grid;
        Ok(())
    }
}

/// The separator that the header row has most of.
fn separator(text: &str, columns: &[String]) -> u8 {
    let named = |line: &&str| columns.iter().filter(|column| line.contains(column.as_str())).count();
    let start: Vec<_> = text.lines().take(100).collect();
    let header = start.into_iter().rev().max_by_key(named).unwrap_or_default();
    let uses = |separator: &u8| header.bytes().filter(|byte| byte == separator).count();
    [b'|', b'\t', b';', b','].into_iter().max_by_key(uses).unwrap_or(b',')
}
