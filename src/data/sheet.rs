//! One table of text cells, from CSV, TSV, a workbook or JSON Lines, however it was saved.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{cells, json, text};
use crate::text::{count, unused};
use crate::types::{Row, plain};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows are looked at to find the separator and the header.
pub(super) const SAMPLE_ROWS: usize = 60;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sheet {
    /// As the file spells them, made distinct.
    pub columns: Vec<String>,
    /// In file order, without the empty ones.
    pub rows: Vec<SheetRow>,
    /// The values themselves, where the file had types of its own.
    values: Option<Vec<Row>>,
    separator: Option<u8>,
    /// The first row that stopped short of the header: its line and its length.
    short_row: Option<(usize, usize)>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SheetRow {
    /// Where the row starts in the file, from 1.
    pub line: usize,
    /// Trimmed, and one for each column.
    pub cells: Vec<String>,
}

impl SheetRow {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub(super) fn matches(&self, wanted: &[&str]) -> usize {
        wanted.iter().filter(|name| self.cells.iter().any(|cell| same_header(cell, name))).count()
    }
}

impl Sheet {
    /// `wanted_headers` help to find the header row and the worksheet. A file without them is still read.
    pub fn read(path: &Path, wanted_headers: &[&str]) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = text::read_bytes(path)?;
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            let rows = super::workbook::rows(bytes, wanted_headers);
            let rows =
                rows.with_context(|| format!("{name}: cannot read this as a workbook. Save it as xlsx or CSV"))?;
            return Self::from_rows(&name, rows, wanted_headers);
        }
        Self::parse(&name, &text::file_text(bytes).context(name.clone())?, wanted_headers)
    }

    /// The place of the column with this header, whatever its case, spacing or plural.
    pub fn column(&self, header: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column == header);
        exact.or_else(|| self.columns.iter().position(|column| same_header(column, header)))
    }

    /// The rows with each column's inferred type. An empty cell is null.
    pub fn typed_rows(&self) -> Vec<Row> {
        self.typed_cells().into_iter().map(|row| self.columns.iter().cloned().zip(row).collect()).collect()
    }

    pub(super) fn typed_cells(&self) -> Vec<Vec<Value>> {
        if let Some(records) = &self.values {
            let cells =
                |record: &Row| self.columns.iter().map(|c| record.get(c).cloned().unwrap_or_default()).collect();
            return records.iter().map(cells).collect();
        }
        let likes_commas = self.likes_commas();
        let mut rows = vec![Vec::with_capacity(self.columns.len()); self.rows.len()];
        for place in 0..self.columns.len() {
            let column: Vec<&str> =
                self.rows.iter().map(|row| row.cells.get(place).map_or("", String::as_str)).collect();
            let values = cells::typed(&column, likes_commas);
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        rows
    }

    /// The decimal mark of each cell near the top that can be read only one way.
    fn sure_marks(&self) -> impl Iterator<Item = char> {
        self.rows.iter().take(SAMPLE_ROWS).flat_map(|row| &row.cells).filter_map(|cell| cells::sure_mark(cell))
    }

    /// Whether the file's numbers have decimal commas: as its sure cells say, or else as its separator does.
    fn likes_commas(&self) -> bool {
        let (commas, points): (Vec<_>, Vec<_>) = self.sure_marks().partition(|mark| *mark == ',');
        match (commas.is_empty(), points.is_empty()) {
            (true, true) => {
                self.separator == Some(b';')
                    && self.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains(','))
            }
            (_, no_points) => no_points && self.separator != Some(b','),
        }
    }

    /// Where semicolons hint that `41.000` is a whole number, and no cell settles it: each column with such a cell.
    pub(super) fn doubtful_points(&self) -> Vec<(&str, &str)> {
        if self.separator != Some(b';') || self.sure_marks().next().is_some() || self.likes_commas() {
            return Vec::new();
        }
        let doubtful = |place: usize| {
            let mut column = self.rows.iter().take(SAMPLE_ROWS).filter_map(|row| row.cells.get(place));
            column.find(|cell| cells::typed(&[cell], false) != cells::typed(&[cell], true))
        };
        self.columns
            .iter()
            .enumerate()
            .filter_map(|(place, name)| Some((name.as_str(), doubtful(place)?.as_str())))
            .collect()
    }

    /// A sheet may leave off its optional last cells. In a database, a short row has more likely lost one.
    pub(super) fn ensure_full_rows(&self, path: &Path) -> Result<()> {
        let Some((line, length)) = self.short_row else { return Ok(()) };
        let (has, wanted) = (count(length, "cell"), self.columns.len());
        bail!("{}:{line}: this row has {has}, and the header has {wanted}. Add the missing ones", path.display())
    }

    fn parse(name: &str, text: &str, wanted: &[&str]) -> Result<Self> {
        let start = text.trim_start();
        if start.strip_prefix('[').unwrap_or(start).trim_start().starts_with('{') {
            return Self::from_json(name, text);
        }
        let first_line = start.lines().next().unwrap_or_default().replace('"', "").to_lowercase();
        let stated = first_line.strip_prefix("sep=").and_then(|rest| rest.bytes().next()).filter(u8::is_ascii);
        let separator = stated.unwrap_or_else(|| likely_separator(text, wanted));
        // A last row of our own shows whether a quote swallowed the rest of the file.
        let mut rows = split_rows(&format!("{text}\n\u{1}"), separator, usize::MAX);
        if let Some(last) = rows.pop().filter(|last| last.cells != ["\u{1}"]) {
            bail!("{name}:{}: a quote that opens in this row is never closed. Close it, or double it", last.line);
        }
        rows.drain(..usize::from(stated.is_some()).min(rows.len()));
        Ok(Self { separator: Some(separator), ..Self::from_rows(name, rows, wanted)? })
    }

    fn from_rows(name: &str, mut rows: Vec<SheetRow>, wanted: &[&str]) -> Result<Self> {
        let place = header_place(&rows, wanted).with_context(|| format!("{name} is empty. It needs a header row"))?;
        let header = rows.drain(..=place).next_back().unwrap_or_default();
        let is_ruled = |row: &SheetRow| row.cells.iter().all(|cell| cell.chars().all(|c| "-=".contains(c)));
        rows.retain(|row| row.cells != header.cells && !is_ruled(row));
        if wanted.is_empty() && rows.len() > 2 {
            rows.pop_if(|last| cells::is_total(&last.cells));
        }
        let width = header.cells.len();
        if let Some(long) = rows.iter().find(|row| row.cells.iter().skip(width).any(|cell| !cell.is_empty())) {
            let (line, has) = (long.line, long.cells.len());
            bail!(
                "{name}:{line}: this row has {has} cells, and the header has {width}. Quote a cell that holds the separator"
            );
        }
        // Spreadsheets save their margins too.
        let is_filled = |row: &SheetRow, place: usize| row.cells.get(place).is_some_and(|cell| !cell.is_empty());
        let used: Vec<usize> =
            (0..width).filter(|&at| is_filled(&header, at) || rows.iter().any(|row| is_filled(row, at))).collect();
        let short = rows.iter().find(|row| used.last().is_some_and(|last| row.cells.len() <= *last));
        let short_row = short.map(|row| (row.line, row.cells.len()));
        let keep = |SheetRow { line, mut cells }| SheetRow {
            line,
            cells: used.iter().map(|&at| cells.get_mut(at).map(std::mem::take).unwrap_or_default()).collect(),
        };
        let (columns, rows) = (distinct_names(keep(header).cells), rows.into_iter().map(keep).collect());
        Ok(Self { columns, rows, short_row, ..Self::default() })
    }

    fn from_json(name: &str, text: &str) -> Result<Self> {
        let mut documents = json::documents(name, text)?;
        if let [only] = documents[..] {
            documents = serde_json::from_str::<Vec<&RawValue>>(only.get()).unwrap_or(documents);
        }
        let (mut line, mut counted) = (1, 0);
        let (mut lines, mut records, mut columns) = (Vec::new(), Vec::new(), Row::new());
        for document in documents {
            let offset = json::offset_in(text, document);
            line += text.get(counted..offset).unwrap_or_default().matches('\n').count();
            counted = offset;
            ensure!(json::is_object(document), "{name}:{line}: a row must be a JSON object");
            let record: Row = serde_json::from_str(document.get()).with_context(|| format!("{name}:{line}"))?;
            if !record.is_empty() {
                columns.extend(record.keys().map(|column| (column.clone(), Value::Null)));
                lines.push(line);
                records.push(record);
            }
        }
        let columns: Vec<String> = columns.into_iter().map(|(column, _)| column).collect();
        let row = |(line, record): (usize, &Row)| {
            let cell = |column| record.get(column).filter(|value| !value.is_null()).map(plain).unwrap_or_default();
            SheetRow { line, cells: columns.iter().map(|column| cell(column).trim().to_owned()).collect() }
        };
        let rows = lines.into_iter().zip(&records).map(row).collect();
        Ok(Self { columns, rows, values: Some(records), ..Self::default() })
    }
}

fn same_header(cell: &str, wanted: &str) -> bool {
    let bare = |name: &str| crate::text::words(name).collect::<String>();
    let (cell, wanted) = (bare(cell), bare(wanted));
    !cell.is_empty() && (cell == wanted || cell.strip_suffix('s') == Some(&wanted))
}

/// Column names that SQLite tells apart: a blank one is named by its place, and a repeat is numbered.
pub(super) fn distinct_names(names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let distinct = |(place, name): (usize, String)| {
        let name = if name.is_empty() { format!("column_{}", place + 1) } else { name };
        unused(&name, '_', |form| !taken.insert(form.to_lowercase()))
    };
    names.into_iter().enumerate().map(distinct).collect()
}

/// The first `most` rows that are not empty.
fn split_rows(text: &str, separator: u8, most: usize) -> Vec<SheetRow> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let row = |record: csv::StringRecord| {
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank_lines = text.bytes().skip(byte).take_while(|byte| *byte == b'\n').count();
        SheetRow { line: line + blank_lines, cells: record.iter().map(|cell| cell.trim().to_owned()).collect() }
    };
    // Valid text in memory, read flexibly, has no way to fail.
    reader.into_records().flatten().map(row).filter(|row| row.filled() > 0).take(most).collect()
}

/// The separator that finds the wanted headers, or else under which most rows are as wide as the header.
fn likely_separator(text: &str, wanted: &[&str]) -> u8 {
    let merit = |separator: &u8| {
        let rows = split_rows(text, *separator, SAMPLE_ROWS);
        let place = header_place(&rows, wanted)?;
        let header = rows.get(place)?;
        let width = header.cells.len();
        let alike = rows.iter().skip(place).filter(|row| width > 1 && row.cells.len() == width).count();
        Some((header.matches(wanted), alike, width))
    };
    SEPARATORS.into_iter().rev().max_by_key(merit).unwrap_or(b',')
}

/// Which row is the header: the first with the most wanted names, or else the first that is no title.
fn header_place(rows: &[SheetRow], wanted: &[&str]) -> Option<usize> {
    let sample = rows.get(..SAMPLE_ROWS).unwrap_or(rows);
    let named = sample.iter().enumerate().rev().map(|(place, row)| (place, row.matches(wanted)));
    if let Some((place, _)) = named.filter(|(_, matches)| *matches > 0).max_by_key(|(_, matches)| *matches) {
        return Some(place);
    }
    let mut tally: HashMap<usize, usize> = HashMap::new();
    sample.iter().for_each(|row| *tally.entry(row.filled()).or_default() += 1);
    let (usual, _) = tally.into_iter().max_by_key(|&(filled, rows)| (rows, filled))?;
    let is_title = |(place, row): &(usize, &SheetRow)| {
        let next = sample.get(place + 1);
        let stands_apart = next.is_some_and(|next| next.line > row.line + 1 && next.filled() > row.filled());
        let is_comment = row.cells.first().is_some_and(|cell| cell.starts_with("# "));
        row.filled() * 2 <= usual || stands_apart || is_comment
    };
    Some(sample.iter().enumerate().find(|row| !is_title(row)).map_or(0, |(place, _)| place))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let forms = [
            "question,answer\n\"Fee, in euros?\",2.5\nDays?,14",
            "sep=;\nQuestion;ANSWER\nFee, in euros?;2,5\n;\n\nDays?;14\n",
            "Our questions, March\n\nquestion\tanswer\nFee, in euros?\t2.5\nDays?\t14\n",
            ",Our questions,,\n,,,\n, Question , Answers ,\n,\"Fee, in euros?\",2.5,\n,Days?,14,\n",
            "{\"question\": \"Fee, in euros?\", \"answer\": 2.5}\n\n{\"answer\": 14.0, \"question\": \"Days?\"}",
        ];
        for (text, wanted) in forms.iter().flat_map(|text| [(text, &[][..]), (text, &["question", "answer"])]) {
            let sheet = Sheet::parse("q.csv", text, wanted).unwrap();
            assert_eq!([sheet.column("question"), sheet.column("answer")], [Some(0), Some(1)], "{text}");
            assert_eq!(json!(sheet.typed_cells()), json!([["Fee, in euros?", 2.5], ["Days?", 14.0]]), "{text}");
        }
    }

    #[test]
    fn one_column_settles_the_decimal_mark_of_another_and_a_total_is_no_row() {
        let sheet = Sheet::parse("q.csv", "a;b;c\n-;-;-\nx;2,5;12.000\ny;1;3\nTotal;3,5;12.003", &[]).unwrap();
        assert_eq!(json!(sheet.typed_cells()), json!([["x", 2.5, 12000], ["y", 1.0, 3]]));
    }

    #[test]
    fn faults_name_their_line() {
        let error = |text| Sheet::parse("q.csv", text, &[]).unwrap_err().to_string();
        assert!(error("a,b\n1,2\n\n\n1,2,3\n").starts_with("q.csv:5: this row has 3 cells"));
        assert!(error("a,b\n1,\"2\n3,4\n").starts_with("q.csv:2: a quote"));
        assert!(error("\n \n").starts_with("q.csv is empty"));
    }
}
