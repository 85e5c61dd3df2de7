//! The cells of an Excel or OpenDocument workbook, as text.

use anyhow::Result;
use calamine::{Data, Reader};

use super::sheet::{SAMPLE_ROWS, SheetRow};

/// The rows of the first worksheet that has the most wanted headers.
pub fn rows(bytes: Vec<u8>, wanted: &[&str]) -> Result<Vec<SheetRow>> {
    let mut workbook = calamine::open_workbook_auto_from_rs(std::io::Cursor::new(bytes))?;
    let mut best = (None, Vec::new());
    for name in workbook.sheet_names() {
        let range = workbook.worksheet_range(&name)?;
        let first_line = range.start().map_or(0, |(row, _)| row as usize) + 1;
        let row = |(line, cells): (usize, &[Data])| SheetRow { line, cells: cells.iter().map(cell_text).collect() };
        let rows: Vec<_> = (first_line..).zip(range.rows()).map(row).filter(|row| row.filled() > 0).collect();
        let merit = rows.iter().take(SAMPLE_ROWS).map(|row| (row.matches(wanted), rows.len() > 1)).max();
        if merit > best.0 {
            best = (merit, rows);
        }
    }
    Ok(best.1)
}

/// A workbook's cell as its user sees it.
fn cell_text(cell: &Data) -> String {
    match cell {
        // Excel shows 15 digits, which hides the noise in 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(moment) => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let (date, time) = (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
            match (moment.as_f64() < 1.0, time == "00:00:00") {
                (true, _) => time,
                (false, true) => date,
                (false, false) => format!("{date} {time}"),
            }
        }
        other => other.to_string().trim().replace("\r\n", "\n"),
    }
}
