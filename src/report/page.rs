//! Lays out paragraphs, lists and tables for a terminal.

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::section::{BAR_WIDTH, Cell, List, Section, Table, TextBar};
use crate::text::{one_line, terminal_safe, truncate};

const MAX_TABLE_ROWS: usize = 40;
const MAX_CELL_CHARS: usize = 48;
const MAX_LIST_ITEMS: usize = 20;
const MAX_ITEM_CHARS: usize = 400;
/// Text is never wrapped narrower than this, however narrow the terminal.
const MIN_LINE_WIDTH: usize = 20;
/// One step of indentation. It is also the gap between a table's columns.
pub const INDENT: usize = 2;

/// What the text is shown on.
#[derive(Debug, Clone, Copy, Default)]
pub struct TextOptions {
    pub colour: bool,
    /// None leaves long lines whole, for a file or a pipe.
    pub width: Option<usize>,
}

/// The style that the others are made from.
pub fn plain() -> ContentStyle {
    ContentStyle::new()
}

/// Text that is being laid out. Control characters in all that goes in are made harmless.
pub struct Page {
    screen: TextOptions,
    text: String,
}

impl Page {
    pub fn new(screen: TextOptions) -> Self {
        Self { screen, text: String::new() }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn blank_line(&mut self) {
        self.text.push('\n');
    }

    /// Adds text that is wrapped to the screen's width.
    pub fn paragraph(&mut self, indent: usize, text: &str, style: ContentStyle) {
        self.hanging_paragraph(indent, indent, text, style);
    }

    /// Adds one line that is never wrapped.
    pub fn line(&mut self, indent: usize, parts: &[(&str, ContentStyle)]) {
        let mut line = " ".repeat(indent);
        for (text, style) in parts {
            line += &self.styled(text, *style);
        }
        self.push_line(&line);
    }

    /// Adds a blank line, and then a table or a list.
    pub fn section(&mut self, section: &Section) {
        self.blank_line();
        match section {
            Section::Table(table) => self.table(table),
            Section::List(list) => self.list(list),
        }
    }

    fn hanging_paragraph(&mut self, first_indent: usize, indent: usize, text: &str, style: ContentStyle) {
        let room = match self.screen.width {
            Some(width) => width.saturating_sub(indent).max(MIN_LINE_WIDTH),
            None => usize::MAX,
        };
        for (index, line) in wrap(&terminal_safe(text), room).iter().enumerate() {
            self.line(if index == 0 { first_indent } else { indent }, &[(line, style)]);
        }
    }

    fn styled(&self, text: &str, style: ContentStyle) -> String {
        let text = terminal_safe(text);
        if self.screen.colour && !text.trim().is_empty() { style.apply(text).to_string() } else { text.into_owned() }
    }

    fn push_line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }

    fn list(&mut self, list: &List) {
        self.paragraph(0, &list.title, plain().bold());
        let shown = &list.items[..list.items.len().min(MAX_LIST_ITEMS)];
        for item in shown {
            self.hanging_paragraph(INDENT, 2 * INDENT, &truncate(item, MAX_ITEM_CHARS), plain());
        }
        self.and_more(list.count - shown.len());
    }

    fn and_more(&mut self, hidden: usize) {
        if hidden > 0 {
            self.paragraph(INDENT, &format!("… and {hidden} more"), plain().dim());
        }
    }

    fn table(&mut self, table: &Table) {
        let names: Vec<_> = table.columns.iter().map(|name| shown_in_cell(name)).collect();
        let rows = &table.rows[..table.rows.len().min(MAX_TABLE_ROWS)];
        let widths = column_widths(&names, rows);
        self.table_heading(&names, &widths);
        for row in rows {
            self.table_row(row, &widths);
        }
        self.and_more(table.rows.len() - rows.len());
        if let Some(footnote) = &table.footnote {
            self.paragraph(INDENT, footnote, plain().dim());
        }
    }

    fn table_heading(&mut self, names: &[String], widths: &[usize]) {
        let mut line = String::new();
        for (column, (name, &width)) in names.iter().zip(widths).enumerate() {
            if column == 0 {
                line += &self.styled(name, plain().bold());
                line += &padding(name, width);
            } else {
                line += &padding(name, INDENT + width);
                line += &self.styled(name, plain().dim());
            }
        }
        self.push_line(&line);
    }

    fn table_row(&mut self, row: &[Cell], widths: &[usize]) {
        let mut line = String::new();
        for (column, (cell, &width)) in row.iter().zip(widths).enumerate() {
            let text = cell_text(cell);
            match cell {
                Cell::Bar(Some(share)) => {
                    let bar = TextBar::new(*share);
                    line += &" ".repeat(INDENT);
                    line += &self.styled(&bar.filled, plain().dark_green());
                    line += &self.styled(&bar.empty, plain().dark_red());
                }
                Cell::Number(_) => {
                    line += &padding(&text, INDENT + width);
                    line += &text;
                }
                Cell::Text(_) | Cell::Bar(None) => {
                    line += &" ".repeat(INDENT);
                    line += &text;
                    line += &padding(&text, if column == 0 { width - INDENT } else { width });
                }
            }
        }
        self.push_line(&line);
    }
}

/// Breaks text between words into lines of `width` columns. A longer word gets a line to itself.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The first column's width includes an indent, since its cells are indented under the table's title.
fn column_widths(names: &[String], rows: &[Vec<Cell>]) -> Vec<usize> {
    let mut widths = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let cells = rows.iter().filter_map(|row| row.get(column));
        let widest = cells.map(|cell| cell_text(cell).width()).max().unwrap_or(0);
        let indent = if column == 0 { INDENT } else { 0 };
        widths.push(name.width().max(indent + widest));
    }
    widths
}

/// A cell's text. For a bar, it is as many spaces as the bar is wide.
fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) | Cell::Number(text) => shown_in_cell(text),
        Cell::Bar(_) => " ".repeat(BAR_WIDTH),
    }
}

fn shown_in_cell(text: &str) -> String {
    terminal_safe(&truncate(&one_line(text), MAX_CELL_CHARS)).into_owned()
}

/// The spaces that bring `text` up to `width` columns.
fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}
