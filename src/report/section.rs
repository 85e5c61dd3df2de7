//! The tables and lists that text, Markdown and HTML each set in their own way.

pub enum Section {
    Table(Table),
    List(List),
}

pub struct Table {
    /// The first is the table's name.
    pub head: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// A line below it.
    pub foot: Option<String>,
}

pub enum Cell {
    Text(String),
    Number(String),
    /// A share drawn as a bar, full where all is well.
    Bar(Option<f64>),
}

pub struct List {
    pub title: String,
    pub items: Vec<String>,
    /// How many there are, those that the summary did not keep included.
    pub count: usize,
}

pub fn table(head: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Table {
    Table { head: head.iter().map(|&name| name.to_owned()).collect(), rows: rows.collect(), foot: None }
}

pub fn list(title: &str, items: impl IntoIterator<Item = String>) -> List {
    let items: Vec<_> = items.into_iter().collect();
    List { title: title.to_owned(), count: items.len(), items }
}

pub fn number(value: impl ToString) -> Cell {
    Cell::Number(value.to_string())
}

impl Section {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Table(table) => table.rows.is_empty(),
            Self::List(list) => list.items.is_empty(),
        }
    }
}
