//! The SQL scanner: it knows where the quotes and comments of each dialect start and end.
//!
//! It copies nothing, reads only as far as it is asked to, and never fails: a quote or a comment that is not closed
//! runs to the end of the text. So it can cut up a dump of any size, and leave a broken statement for the database to
//! explain. sqlparser's tokenizer allocates every token of its input, and refuses all of it for one fault.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Space,
    Comment,
    /// A text in single quotes, or in PostgreSQL's dollar quotes.
    Text,
    /// Anything in double quotes or backticks, or in SQLite's square brackets.
    QuotedName,
    /// A keyword, or a name without quotes.
    Word,
    /// A run of digits and points.
    Number,
    /// Any other single character.
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// Where it starts, in bytes.
    pub offset: usize,
    /// As it is written, quotes included.
    pub text: &'a str,
}

/// The tokens of `sql`. Together they are the whole text.
pub fn tokens(sql: &str, dialect: Dialect) -> Tokens<'_> {
    Tokens { sql, dialect, offset: 0 }
}

pub struct Tokens<'a> {
    sql: &'a str,
    dialect: Dialect,
    offset: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let offset = self.offset;
        let rest = &self.sql[offset..];
        let (kind, length) = self.classify(rest)?;
        self.offset += length;
        Some(Token { kind, offset, text: &rest[..length] })
    }
}

impl Tokens<'_> {
    /// The kind and the length of the token that `rest` starts with.
    fn classify(&self, rest: &str) -> Option<(TokenKind, usize)> {
        let token = match rest.chars().next()? {
            '-' if rest.starts_with("--") => (TokenKind::Comment, end_of(rest, 2, "\n")),
            '#' if self.dialect == Dialect::Mysql => (TokenKind::Comment, end_of(rest, 1, "\n")),
            '/' if rest.starts_with("/*") => (TokenKind::Comment, end_of(rest, 2, "*/")),
            '\'' => (TokenKind::Text, quoted_length(rest, b'\'', self.has_backslash_escapes())),
            '"' => (TokenKind::QuotedName, quoted_length(rest, b'"', self.has_backslash_escapes())),
            '`' => (TokenKind::QuotedName, quoted_length(rest, b'`', false)),
            '[' if self.dialect == Dialect::Sqlite => (TokenKind::QuotedName, end_of(rest, 1, "]")),
            '$' if self.dialect == Dialect::Postgres => match self.dollar_quote(rest) {
                Some(quote) => (TokenKind::Text, end_of(rest, quote.len(), quote)),
                None => (TokenKind::Symbol, 1),
            },
            c if c.is_whitespace() => (TokenKind::Space, run_length(rest, char::is_whitespace)),
            c if c.is_ascii_digit() => (TokenKind::Number, run_length(rest, |c| c.is_ascii_digit() || c == '.')),
            c if c.is_alphabetic() || c == '_' => {
                (TokenKind::Word, run_length(rest, |c| c.is_alphanumeric() || c == '_'))
            }
            c => (TokenKind::Symbol, c.len_utf8()),
        };
        Some(token)
    }

    fn already_read(&self) -> &[u8] {
        &self.sql.as_bytes()[..self.offset]
    }

    /// Whether a backslash escapes in the quotes that open next. It does in MySQL, and in PostgreSQL's `E'…'`.
    fn has_backslash_escapes(&self) -> bool {
        match self.dialect {
            Dialect::Sqlite => false,
            Dialect::Mysql => true,
            Dialect::Postgres => matches!(self.already_read(), [.., before, b'E' | b'e'] if !is_word_byte(before)),
        }
    }

    /// The `$$` or `$tag$` that `rest` starts with, unless its `$` is part of a name.
    fn dollar_quote<'r>(&self, rest: &'r str) -> Option<&'r str> {
        if self.already_read().last().is_some_and(is_word_byte) {
            return None;
        }
        let tag_length = rest.bytes().skip(1).take_while(is_word_byte).count();
        rest.get(..tag_length + 2).filter(|quote| quote.ends_with('$'))
    }
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The length of `text` through the first `closer` after `from`, or else all of it.
fn end_of(text: &str, from: usize, closer: &str) -> usize {
    text[from..].find(closer).map_or(text.len(), |at| from + at + closer.len())
}

fn run_length(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// The length of the quoted text that `text` starts with. A doubled quote does not close it.
fn quoted_length(text: &str, quote: u8, has_backslash_escapes: bool) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let is_doubled_quote = byte == quote && bytes.get(at + 1) == Some(&quote);
        if is_doubled_quote || (has_backslash_escapes && byte == b'\\') {
            at += 2;
        } else if byte == quote {
            return at + 1;
        } else {
            at += 1;
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::IndexedRandom;

    use super::*;

    fn texts(sql: &str, dialect: Dialect) -> Vec<&str> {
        tokens(sql, dialect).filter(|token| token.kind == TokenKind::Text).map(|token| token.text).collect()
    }

    #[test]
    fn a_backslash_escapes_only_where_the_dialect_says_so() {
        let sql = r"SELECT 'a\', E'b''\'c'";
        assert_eq!(texts(sql, Dialect::Sqlite), [r"'a\'", r"'b''\'", "'"]);
        assert_eq!(texts(sql, Dialect::Postgres), [r"'a\'", r"'b''\'c'"]);
        assert_eq!(texts(r"SELECT 'a\'b'", Dialect::Mysql), [r"'a\'b'"]);
    }

    #[test]
    fn any_text_is_scanned_whole_in_every_dialect() {
        let mut rng = crate::types::seeded_rng(0, "scanner");
        let pieces = ["'", "\"", "`", "\\", "$", "E", "é", "--", "#", "/*", "*/", "[", "\n", "1.", " "];
        for _ in 0..2000 {
            let text: String = (0..rng.random_range(0..12)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            for dialect in [Dialect::Sqlite, Dialect::Postgres, Dialect::Mysql] {
                assert_eq!(tokens(&text, dialect).map(|token| token.text).collect::<String>(), text);
            }
        }
    }
}
