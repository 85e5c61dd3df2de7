//! A plausible value for a column, from its name and its type.

use jiff::civil::{Date, date};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::author::checks::{Check, listed_values};
use crate::data::{name_words, singular};
use crate::types::{SeededRng, seeded_rng};
use crate::world::sql::constants;
use crate::world::{Column, Table};

const FIRST_NAMES: &str = "Ines Tomas Wen Amara Jonas Priya Mateo Hana Olu Freya Idris Lucia Kenji Nadia Arlo Sofia Emeka \
    Greta Ravi Maeve Yusuf Elin Dario";
const LAST_NAMES: &str = "Varga Okafor Lindqvist Moreau Tanaka Haddad Novak Reyes Bianchi Mensah Kowal Iyer Brandt Silva \
    Nguyen Doyle Petrov Aziz Keller";
const CITIES: &str = "Austin Boston Denver Portland Chicago Atlanta Phoenix Seattle";
const QUALITIES: &str = "Amber Classic Harbor Compact Northern Silver Meadow Urban Cedar Summit Coastal";

/// The words that mark a text column, and what it may hold.
const LISTS: [(&str, &str); 10] = [
    ("city town origin destination location", CITIES),
    ("country", "US CA GB DE FR"),
    ("currency", "USD EUR GBP"),
    ("language locale", "en es de fr"),
    ("status state", "active pending completed cancelled"),
    ("tier level plan membership class", "basic standard premium"),
    ("priority severity", "low normal high"),
    ("type kind category role", "standard special other"),
    ("method channel", "card transfer cash"),
    ("color colour", "red green blue black"),
];

/// The words that mark a number's column, and its range.
const RANGES: [(&str, u32, u32); 8] = [
    ("cents", 100, 30_000),
    ("balance limit salary income", 50, 5000),
    ("price amount total cost fee rate value premium", 5, 400),
    ("age", 18, 80),
    ("percent pct discount", 0, 40),
    ("stock points capacity seats minutes duration", 0, 120),
    ("days nights", 1, 21),
    ("quantity qty rating stars guests", 1, 5),
];

pub struct Values {
    today: Date,
    seed: u64,
}

impl Values {
    pub fn new(now: &str, seed: u64) -> Self {
        Self { today: now.get(..10).and_then(|day| day.parse().ok()).unwrap_or(date(2026, 1, 1)), seed }
    }

    pub fn row(&self, table: &Table, checks: &[Check], index: u32) -> Vec<Value> {
        (0..table.columns.len()).map(|place| self.plausible(table, checks, place, index)).collect()
    }

    /// The value for one cell. It depends on no other column, so a new column leaves the old ones as they were.
    pub fn plausible(&self, table: &Table, checks: &[Check], place: usize, index: u32) -> Value {
        let column = &table.columns[place];
        let rng = &mut seeded_rng(self.seed, &format!("{}.{} {index}", table.name, column.name));
        let listed = listed_values(checks, &column.name);
        if !listed.is_empty() {
            // The first rows show each value once.
            return listed.get(index as usize).or(listed.choose(rng)).cloned().unwrap_or_default();
        }
        let is_unique = table.uniques.contains(&vec![place]);
        let cell = Cell { table, column, words: name_words(&column.name), index, is_unique };
        let default =
            column.default.as_deref().filter(|sql| !sql.contains(['(', '-']) && !table.is_link(place) && !is_unique);
        match default.and_then(|sql| constants(sql).next()) {
            Some(default) if rng.random() => default,
            _ if !column.not_null
                && cell.has("cancelled canceled deleted closed returned refunded")
                && rng.random_ratio(3, 4) =>
            {
                Value::Null
            }
            _ => self
                .moment(&cell, rng)
                .map(Value::from)
                .or_else(|| cell.number(self.today, rng))
                .unwrap_or_else(|| cell.text(rng).into()),
        }
    }

    fn moment(&self, cell: &Cell, rng: &mut SeededRng) -> Option<String> {
        let is_named = cell
            .ends_in("at on date time dob birth birthday birthdate timestamp due expires expiry deadline")
            || cell.words.len() > 1
                && (cell.ends_in("until since") || cell.words[0] == "check" && cell.ends_in("in out"));
        if !(cell.is("DATE TIME") || is_named && !cell.is_numeric()) {
            return None;
        }
        let days: i32 = match () {
            () if cell.has("dob birth birthday birthdate born") => -rng.random_range(19 * 365..70 * 365),
            () if cell.has("end ends out until expires expiry return") => rng.random_range(15..45),
            () if cell.has("due start starts in departs departure scheduled deadline next") => rng.random_range(-3..14),
            () if cell.has("joined since registered signup opened") => -rng.random_range(30..1500),
            () => -rng.random_range(1..60),
        };
        let day = self.today.checked_add(jiff::Span::new().days(days)).unwrap_or(self.today);
        let time = format!("{:02}:{:02}:00", rng.random_range(8..20_u32), 15 * rng.random_range(0..4_u32));
        Some(match cell.column.kind.as_str() {
            "TIME" => time,
            kind if kind.contains("TIME") || kind != "DATE" && cell.ends_in("at time timestamp") => {
                format!("{day} {time}")
            }
            _ => day.to_string(),
        })
    }
}

struct Cell<'a> {
    table: &'a Table,
    column: &'a Column,
    words: Vec<String>,
    index: u32,
    is_unique: bool,
}

fn pick(list: &'static str, index: u32) -> &'static str {
    list.split(' ').cycle().nth(index as usize % list.split(' ').count()).unwrap_or_default()
}

impl Cell<'_> {
    fn has(&self, signs: &str) -> bool {
        signs.split(' ').any(|sign| self.words.iter().any(|word| word == sign))
    }

    fn ends_in(&self, signs: &str) -> bool {
        signs.split(' ').any(|sign| self.words.last().is_some_and(|word| word == sign))
    }

    fn is(&self, kinds: &str) -> bool {
        kinds.split(' ').any(|kind| self.column.kind.contains(kind))
    }

    fn is_numeric(&self) -> bool {
        self.is("INT REAL FLOA DOUB NUM DEC BOOL MONEY")
    }

    fn number(&self, today: Date, rng: &mut SeededRng) -> Option<Value> {
        let range = RANGES.iter().find(|(signs, ..)| self.has(signs));
        if !(self.is_numeric() || self.column.kind.is_empty() && range.is_some()) {
            return None;
        }
        let (low, high) = range.map_or((0, 5), |(_, low, high)| (*low, *high));
        Some(match () {
            () if self.is_unique => json!(self.index + 1),
            () if self.is("BOOL") || self.has("is has active enabled verified flag") => {
                json!(u8::from(rng.random::<bool>()))
            }
            () if self.has("year") => json!(today.year() - rng.random_range(0..12)),
            () if self.ends_in("at") => {
                json!((i64::from(today.since(date(1970, 1, 1)).ok()?.get_days()) - rng.random_range(1..60)) * 86_400)
            }
            () if self.ends_in("id no number") => json!(rng.random_range(1..=24_u32)),
            () if self.is("INT") => json!(rng.random_range(low..=high)),
            () => json!(f64::from(rng.random_range(low * 4..=high * 4)) / 4.0),
        })
    }

    fn text(&self, rng: &mut SeededRng) -> String {
        // Each table starts elsewhere in the lists, so that its people are not another's.
        let person = self.index + self.table.name.bytes().map(u32::from).sum::<u32>();
        let (first, last, serial) = (pick(FIRST_NAMES, person), pick(LAST_NAMES, person), self.index + 1);
        let one = singular(&self.table.name).replace('_', " ");
        let is_person =
            self.has("full holder contact passenger guest customer author")
                || self.table.columns.iter().any(|column| {
                    ["email", "phone", "dob"].iter().any(|sign| column.name.to_lowercase().contains(sign))
                })
                || crate::author::plain::USER_TABLES.contains(&one.as_str());
        let mut digits = |count: u32| format!("{:01$}", rng.random_range(0..10_u64.pow(count)), count as usize);
        let text = match LISTS.iter().find(|(signs, _)| self.ends_in(signs)) {
            _ if self.is("UUID") || self.has("uuid guid") => {
                format!("{}-{}-4{}-8{}-{}", digits(8), digits(4), digits(3), digits(3), digits(12))
            }
            _ if self.is("JSON") => "{}".to_owned(),
            _ if self.is("ARRAY") => "[]".to_owned(),
            _ if self.has("email") => format!("{first}.{last}{serial}@example.org").to_lowercase(),
            _ if self.has("phone mobile tel") => format!("+1202555{:04}", 100 + self.index % 9900),
            _ if self.has("username login handle") => format!("{first}{serial}").to_lowercase(),
            _ if self.has("first given firstname") => first.to_owned(),
            _ if self.has("last4 four pin") => digits(4),
            _ if self.has("surname lastname") || self.has("last family") && self.has("name") => last.to_owned(),
            _ if self.has("zip postcode postal") => digits(5),
            _ if self.has("address street") => format!("{} {} Street", 10 + serial * 7, pick(QUALITIES, person)),
            _ if self.has("url website") => format!("https://example.org/{serial}"),
            _ if self.has("password hash token secret iban") => digits(16),
            Some((_, list)) => pick(list, if self.is_unique { self.index } else { rng.random() }).to_owned(),
            _ if self.ends_in("id code number no ref reference sku key") => {
                let subject = if self.words.len() > 1 { &self.words[0] } else { &one };
                format!("{}{}", subject.chars().take(1).collect::<String>().to_uppercase(), 1000 + serial)
            }
            _ if self.has("name author") && is_person => format!("{first} {last}"),
            _ if self.has("name title label") => format!("{} {one} {serial}", pick(QUALITIES, person)),
            _ => format!("{} {serial}", self.words.join(" ")),
        };
        // A declared length binds in the user's own database, though not in SQLite. The end is what tells values apart.
        let most = constants(&self.column.kind).next().and_then(|most| most.as_u64()).filter(|_| self.is("CHAR"));
        let excess = most.map_or(0, |most| text.chars().count().saturating_sub(most as usize));
        text.chars().skip(excess).collect()
    }
}
