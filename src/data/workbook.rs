//! Reads the cells of an Excel or OpenDocument workbook as text.

use anyhow::Result;
use calamine::{Data, ExcelDateTime, Range, Reader};

use super::sheet_rows::{SAMPLE_ROWS, SheetRow};

/// How likely a worksheet is to be the one that is meant. The fields are compared in order.
#[derive(PartialEq, PartialOrd)]
struct WorksheetScore {
    wanted_headers_found: usize,
    has_rows_below_header: bool,
}

/// The rows of the first worksheet that has the most wanted headers.
pub fn rows(bytes: Vec<u8>, wanted: &[&str]) -> Result<Vec<SheetRow>> {
    let mut workbook = calamine::open_workbook_auto_from_rs(std::io::Cursor::new(bytes))?;
    let mut best_rows = Vec::new();
    let mut best_score = None;
    for name in workbook.sheet_names() {
        let rows = worksheet_rows(&workbook.worksheet_range(&name)?);
        let score = score_worksheet(&rows, wanted);
        if score > best_score {
            best_score = score;
            best_rows = rows;
        }
    }
    Ok(best_rows)
}

/// None for an empty worksheet.
fn score_worksheet(rows: &[SheetRow], wanted: &[&str]) -> Option<WorksheetScore> {
    let wanted_headers_found = rows.iter().take(SAMPLE_ROWS).map(|row| row.matches(wanted)).max()?;
    Some(WorksheetScore { wanted_headers_found, has_rows_below_header: rows.len() > 1 })
}

/// The rows that are not empty.
fn worksheet_rows(range: &Range<Data>) -> Vec<SheetRow> {
    let first_line = range.start().map_or(0, |(row, _)| row as usize) + 1;
    (first_line..)
        .zip(range.rows())
        .map(|(line, cells)| SheetRow { line, cells: cells.iter().map(cell_text).collect() })
        .filter(|row| row.filled() > 0)
        .collect()
}

/// A cell as the workbook's user sees it.
fn cell_text(cell: &Data) -> String {
    match cell {
        // Excel shows 15 digits, which hides the noise in 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(moment) => date_time_text(moment),
        other => other.to_string().trim().replace("\r\n", "\n"),
    }
}

fn date_time_text(moment: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let time = format!("{hour:02}:{minute:02}:{second:02}");
    // A workbook counts in days, so less than one is a time with no date.
    if moment.as_f64() < 1.0 {
        time
    } else if time == "00:00:00" {
        date
    } else {
        format!("{date} {time}")
    }
}
