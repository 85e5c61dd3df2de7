//! A table of cells that can be written as CSV, TSV, JSON or a workbook.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rust_xlsxwriter::{Format, Workbook};
use serde_json::Value;

use super::cells::text_of;
use super::text::{BYTE_ORDER_MARK, extension};
use crate::types::Row;

/// In characters.
const WORKBOOK_COLUMN_WIDTH: u16 = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SheetFormat {
    /// CSV or the like, with this separator.
    Separated(u8),
    JsonLines,
    JsonArray,
    Workbook,
}

#[derive(Debug, Clone)]
pub struct SheetWriter {
    pub(super) format: SheetFormat,
    pub(super) columns: Vec<String>,
    pub(super) rows: Vec<Row>,
}

impl SheetWriter {
    /// An empty grid, in the format that the path's ending names. This fails if it could not be written there.
    pub fn for_new_file(path: &Path) -> Result<Self> {
        ensure!(!path.exists(), "{} exists, and is not written over. Name another file", path.display());
        let format = match extension(path).as_str() {
            "csv" => SheetFormat::Separated(b','),
            "tsv" => SheetFormat::Separated(b'\t'),
            "jsonl" | "ndjson" => SheetFormat::JsonLines,
            "json" => SheetFormat::JsonArray,
            "xlsx" => SheetFormat::Workbook,
            _ => bail!("{}: end the sheet's name in .csv, .tsv, .xlsx or .jsonl", path.display()),
        };
        Ok(Self { format, columns: Vec::new(), rows: Vec::new() })
    }

    /// Adds a row, from pairs of a column and its text.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let row = self.rows.len();
        self.rows.push(Row::new());
        for (column, text) in cells {
            self.set(row, column, text);
        }
    }

    /// Sets one cell, and adds its column if that is new.
    pub fn set(&mut self, row: usize, column: &str, text: &str) {
        if !self.columns.iter().any(|known| known == column) {
            self.columns.push(column.to_owned());
        }
        let value = if text.is_empty() {
            Value::Null
        } else if self.is_separated() && is_formula(text) {
            // The apostrophe keeps a spreadsheet from running it.
            format!("'{text}").into()
        } else {
            text.into()
        };
        if let Some(row) = self.rows.get_mut(row) {
            row.insert(column.to_owned(), value);
        }
    }

    /// Writes the grid to a file, which must not exist.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        let mut bytes = self.to_bytes()?;
        // Without this mark, Excel reads UTF-8 as the local code page.
        if self.is_separated() && !bytes.is_ascii() {
            bytes = [BYTE_ORDER_MARK.as_bytes(), &bytes].concat();
        }
        write_new_file(path, &bytes)
    }

    fn is_separated(&self) -> bool {
        matches!(self.format, SheetFormat::Separated(_))
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        match self.format {
            SheetFormat::Separated(separator) => self.to_separated(separator),
            SheetFormat::JsonLines => self.to_json_lines(),
            SheetFormat::JsonArray => Ok((serde_json::to_string_pretty(&self.rows)? + "\n").into_bytes()),
            SheetFormat::Workbook => self.to_workbook(),
        }
    }

    /// The header, and then each row, as text.
    fn text_rows(&self) -> impl Iterator<Item = Vec<String>> {
        let rows = self.rows.iter().map(|row| self.columns.iter().map(|column| text_of(row, column)).collect());
        std::iter::once(self.columns.clone()).chain(rows)
    }

    fn to_separated(&self, separator: u8) -> Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        for row in self.text_rows() {
            writer.write_record(row)?;
        }
        Ok(writer.into_inner()?)
    }

    fn to_json_lines(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for row in &self.rows {
            serde_json::to_writer(&mut bytes, row)?;
            bytes.push(b'\n');
        }
        Ok(bytes)
    }

    fn to_workbook(&self) -> Result<Vec<u8>> {
        let mut workbook = Workbook::new();
        let wrapped = Format::new().set_text_wrap();
        let worksheet = workbook.add_worksheet().set_freeze_panes(1, 0)?;
        let last_column = u16::try_from(self.columns.len())?.saturating_sub(1);
        worksheet.set_column_range_width(0, last_column, WORKBOOK_COLUMN_WIDTH)?;
        for (index, row) in (0..).zip(self.text_rows()) {
            worksheet.write_row_with_format(index, 0, row, &wrapped)?;
        }
        Ok(workbook.save_to_buffer()?)
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err()
}

/// A cell without the apostrophe that keeps a spreadsheet from running it as a formula.
pub fn without_formula_guard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// Writes a file that must not exist, and any folders that it needs.
pub fn write_new_file(path: &Path, bytes: &[u8]) -> Result<()> {
    create_and_write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn create_and_write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::File::create_new(path)?.write_all(bytes)
}
