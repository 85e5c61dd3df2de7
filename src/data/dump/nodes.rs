//! One statement of a dump as nested tokens, and a cursor to read them with.
//!
//! sqlparser decodes the texts and operators of each dialect. Its parser is not used, since that would fail on a whole
//! table for one clause that it does not know.

use anyhow::{Context, Result, ensure};
use sqlparser::tokenizer::{Token, Tokenizer};

const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    /// A keyword, or a name without quotes.
    Word(String),
    QuotedName(String),
    /// The value of a text, without its quotes and escapes.
    Text(String),
    /// A number, an operator or a comma.
    Symbol(String),
    /// What stands in round brackets.
    Group(Vec<Node>),
    /// What stands in square brackets.
    List(Vec<Node>),
}

pub fn parse(sql: &str, dialect: &dyn sqlparser::dialect::Dialect) -> Result<Vec<Node>> {
    // The nodes of the statement, and then of each bracket that is open.
    let mut levels = vec![Vec::new()];
    for token in Tokenizer::new(dialect, sql).tokenize()? {
        let node = match token {
            Token::Whitespace(_) => continue,
            Token::LParen | Token::LBracket => {
                ensure!(levels.len() < MAX_DEPTH, "brackets nest deeper than the limit of {MAX_DEPTH}");
                levels.push(Vec::new());
                continue;
            }
            Token::RParen => Node::Group(levels.pop().unwrap_or_default()),
            Token::RBracket => Node::List(levels.pop().unwrap_or_default()),
            Token::Word(word) if word.quote_style.is_some() => Node::QuotedName(word.value),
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
        levels.last_mut().context("a bracket is closed that was never opened. Remove it")?.push(node);
    }
    ensure!(levels.len() == 1, "a bracket is never closed. Close it");
    Ok(levels.remove(0))
}

impl Node {
    /// Whether it is one of these keywords or symbols, which `|` separates. Case does not matter.
    pub fn is(&self, choices: &str) -> bool {
        match self {
            Self::Word(own) | Self::Symbol(own) => choices.split('|').any(|choice| own.eq_ignore_ascii_case(choice)),
            _ => false,
        }
    }

    /// Its text, if it could be a name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name) | Self::QuotedName(name) => Some(name),
            _ => None,
        }
    }
}

pub fn split_at_commas(nodes: &[Node]) -> impl Iterator<Item = &[Node]> {
    nodes.split(|node| node.is(","))
}

/// A type as a dump writes it, such as `numeric(8, 2)[]`.
pub struct DeclaredType<'a> {
    /// Its first word, in upper case.
    pub name: String,
    /// What its round brackets hold.
    pub arguments: &'a [Node],
    pub is_array: bool,
}

/// What is left to read of a statement.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [Node],
}

impl<'a> Cursor<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        Self { rest: nodes }
    }

    pub fn rest(&self) -> &'a [Node] {
        self.rest
    }

    /// Whether the next node is one of `choices`, as for `Node::is`.
    pub fn next_is(&self, choices: &str) -> bool {
        self.rest.first().is_some_and(|next| next.is(choices))
    }

    /// Passes the words of `phrase` if all of them come next, and says whether they did. Each may offer choices, as in
    /// `on delete|update cascade`.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        for choices in phrase.split(' ') {
            if !ahead.take().is_some_and(|node| node.is(choices)) {
                return false;
            }
        }
        *self = ahead;
        true
    }

    pub fn take(&mut self) -> Option<&'a Node> {
        self.rest.split_off_first()
    }

    /// Takes everything before the first of `choices`, or before the end.
    pub fn until(&mut self, choices: &str) -> &'a [Node] {
        let length = self.rest.iter().position(|node| node.is(choices)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Takes a name, and returns it without its schema.
    pub fn name(&mut self) -> Result<&'a str> {
        loop {
            let name = self.take().and_then(Node::name).context("a name is missing. Look for a stray comma")?;
            if !self.eat(".") {
                return Ok(name);
            }
        }
    }

    /// Takes what is inside round brackets, if they come next.
    pub fn group(&mut self) -> Option<&'a [Node]> {
        let [Node::Group(inside), rest @ ..] = self.rest else { return None };
        self.rest = rest;
        Some(inside)
    }

    /// Takes what is inside the next round brackets, however far on they are.
    pub fn next_group(&mut self) -> Result<&'a [Node]> {
        while !matches!(self.rest, [] | [Node::Group(_), ..]) {
            self.take();
        }
        self.group().context("a list in brackets is missing. Add it")
    }

    pub fn declared_type(&mut self) -> Result<DeclaredType<'a>> {
        let mut declared = DeclaredType { name: self.name()?.to_uppercase(), arguments: &[], is_array: false };
        loop {
            if let Some(inside) = self.group() {
                declared.arguments = inside;
            } else if matches!(self.rest, [Node::List(_), ..]) {
                self.take();
                declared.is_array = true;
            } else if !(self.eat("varying|precision|unsigned|signed|zerofill") || self.eat("with|without time zone")) {
                return Ok(declared);
            }
        }
    }
}
