//! A statement as nested tokens, and its expressions in SQLite's spelling.
//!
//! Tokens, where a full syntax tree would fail on a whole table for one clause that the parser does not know.

use anyhow::{Context, Result, bail, ensure};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::data::quote;

const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Word(String),
    /// A name in quotes.
    Name(String),
    Text(String),
    /// A number, an operator or a comma, as SQLite writes it.
    Symbol(String),
    /// In round brackets.
    Group(Vec<Node>),
    /// In square brackets.
    List(Vec<Node>),
}

pub fn read(sql: &str, dialect: &dyn sqlparser::dialect::Dialect) -> Result<Vec<Node>> {
    let mut open = vec![Vec::new()];
    for token in Tokenizer::new(dialect, sql).tokenize()? {
        let node = match token {
            Token::Whitespace(_) => continue,
            Token::LParen | Token::LBracket => {
                ensure!(open.len() < MAX_DEPTH, "brackets nest deeper than the limit of {MAX_DEPTH}");
                open.push(Vec::new());
                continue;
            }
            Token::RParen => Node::Group(open.pop().unwrap_or_default()),
            Token::RBracket => Node::List(open.pop().unwrap_or_default()),
            Token::Word(word) if word.quote_style.is_some() => Node::Name(word.value),
            Token::Word(word) => Node::Word(word.value),
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::EscapedStringLiteral(text)
            | Token::NationalStringLiteral(text)
            | Token::UnicodeStringLiteral(text) => Node::Text(text),
            Token::DollarQuotedString(text) => Node::Text(text.value),
            Token::SingleQuotedByteStringLiteral(bits) => Node::Symbol(i64::from_str_radix(&bits, 2)?.to_string()),
            other => Node::Symbol(other.to_string()),
        };
        open.last_mut().context("a bracket is closed that was never opened. Remove it")?.push(node);
    }
    ensure!(open.len() == 1, "a bracket is never closed. Close it");
    Ok(open.remove(0))
}

impl Node {
    /// Whether it is one of these keywords or symbols, which `|` separates.
    pub fn is(&self, words: &str) -> bool {
        matches!(self, Self::Word(own) | Self::Symbol(own) if words.split('|').any(|word| own.eq_ignore_ascii_case(word)))
    }

    pub fn name(&self) -> Option<&str> {
        if let Self::Word(name) | Self::Name(name) = self { Some(name) } else { None }
    }
}

/// What is left to read of a statement.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [Node]);

impl<'a> Cursor<'a> {
    /// Passes these words, if all of them come next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let words: Vec<_> = phrase.split(' ').collect();
        let found = self.0.len() >= words.len() && self.0.iter().zip(&words).all(|(node, word)| node.is(word));
        self.0 = &self.0[if found { words.len() } else { 0 }..];
        found
    }

    pub fn take(&mut self) -> Option<&'a Node> {
        self.0.split_off_first()
    }

    /// Everything before the first of these words, or before the end.
    pub fn until(&mut self, words: &str) -> &'a [Node] {
        let (taken, rest) = self.0.split_at(self.0.iter().position(|node| node.is(words)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// A name, without its schema.
    pub fn name(&mut self) -> Result<&'a str> {
        loop {
            let name = self.take().and_then(Node::name).context("a name is missing. Look for a stray comma")?;
            if !self.eat(".") {
                return Ok(name);
            }
        }
    }

    /// What is inside the brackets, if they come next.
    pub fn group(&mut self) -> Option<&'a [Node]> {
        let [Node::Group(inside), rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(inside)
    }

    /// What is inside the next brackets, however far on they are.
    pub fn next_group(&mut self) -> Result<&'a [Node]> {
        while !matches!(self.0, [] | [Node::Group(_), ..]) {
            self.take();
        }
        self.group().context("a list in brackets is missing. Add it")
    }

    /// A type's first word in upper case, what its brackets hold, and whether it is an array.
    pub fn type_name(&mut self) -> Result<(String, &'a [Node], bool)> {
        let (name, mut details, mut is_array) = (self.name()?.to_uppercase(), &[][..], false);
        loop {
            if let Some(inside) = self.group() {
                details = inside;
            } else if matches!(self.0, [Node::List(_), ..]) {
                is_array = self.take().is_some();
            } else if !(self.eat("varying|precision|unsigned|signed|zerofill") || self.eat("with|without time zone")) {
                return Ok((name, details, is_array));
            }
        }
    }
}

pub fn items(nodes: &[Node]) -> impl Iterator<Item = &[Node]> {
    nodes.split(|node| node.is(","))
}

/// `nodes` as SQLite's SQL. Whether SQLite accepts it is for the caller to find out.
pub fn translate(nodes: &[Node], schemas: &[String]) -> Result<String> {
    let (mut rest, mut parts) = (Cursor(nodes), Vec::<String>::new());
    loop {
        let is_any = rest.eat("= ANY");
        if is_any || rest.eat("<> ALL") {
            let list = translate(array_items(rest.next_group()?), schemas)?;
            parts.push(format!("{}IN ({list})", if is_any { "" } else { "NOT " }));
        }
        let Some(node) = rest.take() else { break };
        let part = match node {
            _ if node.is("interval") => bail!("SQLite has no intervals"),
            _ if node.is("::") => match rest.type_name()?.0.as_str() {
                "INTERVAL" => bail!("SQLite has no intervals"),
                "DATE" => format!("date({})", parts.pop().unwrap_or_default()),
                _ => continue,
            },
            Node::Word(name) | Node::Name(name) if schemas.contains(name) && rest.eat(".") => continue,
            // A character set or a type, in front of a text.
            Node::Word(word)
                if matches!(rest.0, [Node::Text(_), ..]) && (word.starts_with('_') || node.is("date|timestamp")) =>
            {
                continue;
            }
            Node::Word(word) => function(word, &mut rest, schemas)?,
            Node::Name(name) => quote(name),
            Node::Text(text) if text.contains('\0') => {
                format!("X'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
            }
            Node::Text(text) => format!("'{}'", text.replace('\'', "''")),
            Node::Symbol(symbol) => match symbol.as_str() {
                "~" => "REGEXP",
                "!~" => "NOT REGEXP",
                "~*" => "REGEXP '(?i)' ||",
                "~~" | "~~*" => "LIKE",
                "!~~" | "!~~*" => "NOT LIKE",
                same => same,
            }
            .to_owned(),
            Node::Group(inside)
                if inside.len() == 1
                    && rest.0.first().is_some_and(|next| next.is("::"))
                    && parts.last().is_none_or(|last| !last.ends_with(char::is_lowercase)) =>
            {
                translate(inside, schemas)?
            }
            Node::Group(inside) | Node::List(inside) => format!("({})", translate(inside, schemas)?),
        };
        parts.push(part);
    }
    let mut sql = String::new();
    for part in parts {
        sql += if sql.is_empty() || sql.ends_with('.') || part == "," || part == "." { "" } else { " " };
        sql += &part;
    }
    Ok(sql)
}

/// The items of `ARRAY[…]`, inside however many brackets and casts.
fn array_items(nodes: &[Node]) -> &[Node] {
    match nodes {
        [Node::Group(inside), ..] => array_items(inside),
        [array, Node::List(items), ..] if array.is("array") => items,
        other => other,
    }
}

/// SQLite's word for a keyword or a function. One that is replaced whole takes its arguments from `rest`.
fn function(word: &str, rest: &mut Cursor, schemas: &[String]) -> Result<String> {
    let is_call = matches!(rest.0, [Node::Group(_) | Node::List(_), ..]);
    let mut whole = |sql: &str| {
        rest.group();
        sql.to_owned()
    };
    Ok(match (word.to_lowercase().as_str(), is_call) {
        ("current_timestamp" | "localtimestamp", _) | ("now" | "utc_timestamp" | "clock_timestamp", true) => {
            whole("CURRENT_TIMESTAMP")
        }
        ("curdate", true) => whole("CURRENT_DATE"),
        ("gen_random_uuid" | "uuid_generate_v4" | "uuid", true) => whole("lower(hex(randomblob(16)))"),
        ("regexp_like", true) => {
            let parts = items(rest.next_group()?).map(|part| translate(part, schemas)).collect::<Result<Vec<_>>>()?;
            parts.join(" REGEXP ")
        }
        ("char_length" | "character_length", true) => "length".to_owned(),
        ("btrim", true) => "trim".to_owned(),
        ("greatest", true) => "max".to_owned(),
        ("least", true) => "min".to_owned(),
        ("array", true) => "json_array".to_owned(),
        ("ilike", _) => "LIKE".to_owned(),
        ("default", false) => "NULL".to_owned(),
        _ => word.to_owned(),
    })
}
