//! Tables and lists, which the text, Markdown and HTML reports each lay out in their own way.

use serde::Serialize;

/// How many characters wide a bar is, where it is drawn as text.
pub const BAR_WIDTH: usize = 10;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Section {
    Table(Table),
    List(List),
}

impl Section {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Table(table) => table.rows.is_empty(),
            Self::List(list) => list.items.is_empty(),
        }
    }
}

#[derive(Serialize)]
pub struct Table {
    /// The names of the columns. The first is also the table's title.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// A line below the table.
    pub footnote: Option<String>,
}

impl Table {
    /// A table with no rows yet.
    pub fn new(columns: &[&str]) -> Self {
        Self { columns: columns.iter().map(|&name| name.to_owned()).collect(), rows: Vec::new(), footnote: None }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Cell {
    Text(String),
    /// Text that is aligned to the right.
    Number(String),
    /// A share drawn as a bar, which is full where all is well.
    Bar(Option<f64>),
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn number(value: impl ToString) -> Self {
        Self::Number(value.to_string())
    }
}

#[derive(Serialize)]
pub struct List {
    pub title: String,
    pub items: Vec<String>,
    /// How many items there are, including those that the summary did not keep.
    pub count: usize,
}

impl List {
    pub fn new(title: &str, items: impl IntoIterator<Item = String>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        Self { title: title.to_owned(), count: items.len(), items }
    }
}

/// A share drawn in `BAR_WIDTH` block characters.
pub struct TextBar {
    pub filled: String,
    pub empty: String,
}

impl TextBar {
    /// Only a share of 1 is drawn full, and only a share of 0 is drawn empty.
    pub fn new(share: f64) -> Self {
        let fewest = usize::from(share > 0.0);
        let most = BAR_WIDTH - usize::from(share < 1.0);
        let filled = ((share * BAR_WIDTH as f64).round() as usize).clamp(fewest, most);
        Self { filled: "█".repeat(filled), empty: "░".repeat(BAR_WIDTH - filled) }
    }
}
