//! What a column's declared type means, and how it is declared to SQLite.

use anyhow::Result;

use super::nodes::{Cursor, Node, split_at_commas};
use crate::data::scanner::Dialect;

/// What a value is, as far as that decides how it is stored, compared or computed with.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Integer,
    /// An exact number, with the digits after its point if those are fixed.
    Decimal(Option<u8>),
    Real,
    Boolean,
    /// MySQL's `BIT(n)`, which is a number.
    Bits,
    /// MySQL's `YEAR`, which is a number that may be given by two digits.
    Year,
    Date,
    /// `digits` are those of a second's fraction.
    Timestamp {
        is_zoned: bool,
        digits: u8,
    },
    Time,
    Binary,
    Uuid,
    /// `CHAR(n)`, whose spaces at the end do not count.
    PaddedText,
    Text,
    Json,
    Array,
    /// Text that its server reads as something else: an interval, a range, a shape.
    Other,
    #[default]
    Unknown,
}

const MAX_FRACTION_DIGITS: u8 = 6;

impl Kind {
    pub const TIMESTAMP: Self = Self::Timestamp { is_zoned: true, digits: MAX_FRACTION_DIGITS };

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal(_) | Self::Real | Self::Bits | Self::Year)
    }

    /// The digits after the point, if it is an exact number and those are fixed.
    pub fn scale(self) -> Option<u8> {
        match self {
            Self::Integer => Some(0),
            Self::Decimal(scale) => scale,
            _ => None,
        }
    }

    pub fn is_timestamp(self) -> bool {
        matches!(self, Self::Timestamp { .. })
    }

    /// The kind of a column that [`DeclaredType::for_sqlite`] declared so.
    pub fn of_sqlite_type(declared: &str) -> Self {
        match declared.split('(').next().unwrap_or_default() {
            "INTEGER" => Self::Integer,
            "NUMERIC" | "NUMERIC REAL" => Self::Decimal(None),
            "REAL" => Self::Real,
            "BOOLEAN" => Self::Boolean,
            "DATE" => Self::Date,
            "DATETIME" => Self::TIMESTAMP,
            "TIME" => Self::Time,
            "BLOB" => Self::Binary,
            "CHAR" => Self::PaddedText,
            _ => Self::Text,
        }
    }
}

/// A type as a dump writes it, such as `numeric(8, 2)[]`.
pub struct DeclaredType<'a> {
    /// Its first word, in upper case.
    pub name: String,
    /// What its round brackets hold.
    pub arguments: &'a [Node],
    pub is_array: bool,
    is_varying: bool,
    has_zone: bool,
}

impl<'a> DeclaredType<'a> {
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        cursor.eat("national");
        let name = cursor.name()?.to_uppercase();
        let mut declared = Self { name, arguments: &[], is_array: false, is_varying: false, has_zone: false };
        loop {
            if let Some(inside) = cursor.group() {
                declared.arguments = inside;
            } else if matches!(cursor.rest(), [Node::List(_), ..]) || cursor.next_is("array") {
                cursor.take();
                declared.is_array = true;
            } else if cursor.eat("varying") {
                declared.is_varying = true;
            } else if cursor.eat("with time zone") {
                declared.has_zone = true;
            } else if !(cursor.eat("precision|unsigned|signed|zerofill")
                || cursor.eat("without time zone")
                || (declared.name == "INTERVAL" && cursor.eat("year|month|day|hour|minute|second|to")))
            {
                return Ok(declared);
            }
        }
    }

    pub fn sizes(&self) -> Vec<i64> {
        split_at_commas(self.arguments).filter_map(|item| item.first()?.as_integer()).collect()
    }

    pub fn is_serial(&self) -> bool {
        self.name.contains("SERIAL")
    }

    pub fn kind(&self, dialect: Dialect) -> Kind {
        let is_mysql = dialect == Dialect::Mysql;
        let sizes = self.sizes();
        let size = |at: usize| sizes.get(at).map(|&size| size.clamp(0, 30) as u8);
        match self.name.trim_end_matches(char::is_numeric) {
            _ if self.is_array => Kind::Array,
            "BOOL" | "BOOLEAN" => Kind::Boolean,
            "TINYINT" if sizes == [1] => Kind::Boolean,
            "BIT" if !self.is_varying && size(0).unwrap_or(1) == 1 => Kind::Boolean,
            "BIT" if is_mysql => Kind::Bits,
            "INT" | "INTEGER" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "BIGINT" | "OID" => Kind::Integer,
            "YEAR" => Kind::Year,
            "SERIAL" | "SMALLSERIAL" | "BIGSERIAL" | "SIGNED" | "UNSIGNED" => Kind::Integer,
            "REAL" | "FLOAT" | "DOUBLE" if sizes.len() == 2 => Kind::Decimal(size(1)),
            "REAL" | "FLOAT" | "DOUBLE" => Kind::Real,
            "MONEY" => Kind::Decimal(Some(2)),
            "NUMERIC" | "DECIMAL" | "DEC" | "FIXED" if sizes.is_empty() && !is_mysql => Kind::Decimal(None),
            "NUMERIC" | "DECIMAL" | "DEC" | "FIXED" => Kind::Decimal(Some(size(1).unwrap_or(0))),
            "CHAR" | "CHARACTER" | "NCHAR" | "BPCHAR" if !self.is_varying => Kind::PaddedText,
            "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => Kind::Timestamp {
                is_zoned: self.has_zone || self.name == "TIMESTAMPTZ" || is_mysql,
                digits: size(0).unwrap_or(if is_mysql { 0 } else { MAX_FRACTION_DIGITS }).min(MAX_FRACTION_DIGITS),
            },
            "DATE" => Kind::Date,
            "TIME" | "TIMETZ" => Kind::Time,
            "JSON" | "JSONB" => Kind::Json,
            "UUID" => Kind::Uuid,
            "BYTEA" | "BINARY" | "VARBINARY" => Kind::Binary,
            "CHAR" | "CHARACTER" | "NCHAR" | "VARCHAR" | "NVARCHAR" | "STRING" | "NAME" | "ENUM" | "SET" => Kind::Text,
            "BIT" | "VARBIT" | "XML" | "INET" | "CIDR" | "MACADDR" => Kind::Text,
            other if other.ends_with("BLOB") => Kind::Binary,
            other if other.ends_with("TEXT") => Kind::Text,
            _ => Kind::Other,
        }
    }

    /// The type to declare for a column in SQLite.
    pub fn for_sqlite(&self, dialect: Dialect) -> String {
        // In the types that end in TEXT, that word stops SQLite from reading a value as a number.
        let name = match self.kind(dialect) {
            Kind::Integer | Kind::Bits | Kind::Year => "INTEGER",
            Kind::Decimal(Some(0)) => return self.with_size("NUMERIC"),
            // NUMERIC alone would store 150.00 as an integer, and divide it as one.
            Kind::Decimal(_) => return self.with_size("NUMERIC REAL"),
            Kind::Real => "REAL",
            Kind::Boolean => "BOOLEAN",
            Kind::Date => "DATE",
            Kind::Timestamp { .. } => "DATETIME",
            Kind::Time => "TIME",
            Kind::Binary => "BLOB",
            Kind::Uuid => "UUID TEXT",
            Kind::Json => "JSON TEXT",
            Kind::Array => "ARRAY TEXT",
            Kind::PaddedText => return self.with_size("CHAR"),
            Kind::Text if self.name.contains("CHAR") => return self.with_size("VARCHAR"),
            Kind::Text | Kind::Other | Kind::Unknown => "TEXT",
        };
        name.to_owned()
    }

    fn with_size(&self, name: &str) -> String {
        let sizes: Vec<String> = self.sizes().iter().take(2).map(i64::to_string).collect();
        if sizes.is_empty() { name.to_owned() } else { format!("{name}({})", sizes.join(", ")) }
    }
}
