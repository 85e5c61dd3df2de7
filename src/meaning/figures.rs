//! The numbers, dates, times and ids in a text, by value.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::calendar::{self, Date};
use super::numerals;
use crate::text::pattern;

/// Something that is compared exactly, however it is written.
#[derive(Debug, Clone, PartialEq)]
pub enum Figure {
    Number(f64),
    Date(Date),
    /// Minutes after midnight.
    Time(u32),
    /// An e-mail address in lower case, or a code's letters and digits in lower case.
    Id(String),
}

impl Figure {
    /// Whether `self`, as a reply wrote it, gives `reference`. A date may add a year that the reference lacks.
    pub fn gives(&self, reference: &Self) -> bool {
        match (self, reference) {
            (Self::Number(a), Self::Number(b)) => (a - b).abs() <= 4.0 * f64::EPSILON * a.abs().max(b.abs()),
            (Self::Date(date), Self::Date(reference)) => date.gives(reference),
            _ => self == reference,
        }
    }
}

/// A figure, and where it stands in its text.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub figure: Figure,
    pub span: Range<usize>,
}

/// Every figure in `text`, in order. The parts of a date or an id are not also numbers.
pub fn mentions(text: &str) -> Vec<Mention> {
    static EMAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"));
    static PHONE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\+[0-9]{1,3}[ -]?)?(?:\([0-9]{2,4}\) ?|\b[0-9]{3}-)[0-9]{3}[ -][0-9]{4}\b"));
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b[0-9]+(?:\.[0-9]{1,2}){2,}\b|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*"));

    let mut scan = Scan { rest: text.to_owned(), found: Vec::new() };
    scan.take(&EMAIL, |found| Some(Figure::Id(found[0].to_lowercase())));
    calendar::scan(&mut scan);
    scan.take(&PHONE, |found| Some(id(&found[0])));
    scan.take(&CODE, |found| is_code(&found[0]).then(|| id(&found[0])));
    numerals::scan(&mut scan);
    scan.found.sort_by_key(|mention| mention.span.start);
    scan.found
}

/// Every figure in `text`, in order: "41,000 a year from 2 March 2026" holds 41000 and 2026-03-02.
pub fn figures(text: &str) -> Vec<Figure> {
    mentions(text).into_iter().map(|mention| mention.figure).collect()
}

/// The figure that `text` is, if it holds nothing else but signs such as a currency's.
pub fn figure(text: &str) -> Option<Figure> {
    let [Mention { figure, span }] = <[Mention; 1]>::try_from(mentions(text)).ok()?;
    let around = [&text[..span.start], &text[span.end..]];
    (!around.iter().any(|side| side.contains(char::is_alphanumeric))).then_some(figure)
}

/// Whether `text` holds `reference`, however it is written there.
pub fn holds(text: &str, reference: &Figure) -> bool {
    !places(text, reference).is_empty()
}

/// Where `text` gives `reference`.
pub(super) fn places(text: &str, reference: &Figure) -> Vec<Range<usize>> {
    let giving = mentions(text).into_iter().filter(|mention| mention.figure.gives(reference));
    let mut places: Vec<_> = giving.map(|mention| mention.span).collect();
    if places.is_empty() {
        match reference {
            Figure::Id(id) => places.extend(spelled_apart(text, id)),
            // "41 000" and a telephone number's groups read as several numbers.
            Figure::Number(number) if *number >= 1000.0 => places.extend(grouped(text, &number.to_string())),
            _ => {}
        }
    }
    places
}

/// Where `id` stands with other separators than a code has, as in "AB 1234".
fn spelled_apart(text: &str, id: &str) -> Option<Range<usize>> {
    let letters: Vec<_> = id.chars().take(100).map(|c| regex::escape(&c.to_string())).collect();
    let found = Regex::new(&format!(r"(?i)\b{}\b", letters.join(r"[ ()#-]{0,2}"))).ok()?.find(text)?;
    // "AB-12" is not given by "AB-12-7".
    let inside = |mention: &Mention| mention.span.contains(&found.start()) && mention.span.end > found.end();
    let after = |mention: &Mention| mention.span.start < found.start() && mention.span.end >= found.end();
    (!mentions(text).iter().any(|mention| inside(mention) || after(mention))).then(|| found.range())
}

fn grouped(text: &str, digits: &str) -> Option<Range<usize>> {
    static GROUPS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]+(?:(?:[ -]|\) ?)[0-9]{3,4})+\b"));
    let spells = |found: &regex::Match| found.as_str().chars().filter(char::is_ascii_digit).eq(digits.chars());
    GROUPS.find_iter(text).find(spells).map(|found| found.range())
}

fn id(text: &str) -> Figure {
    Figure::Id(text.chars().filter(|c| c.is_alphanumeric() || *c == '.').flat_map(char::to_lowercase).collect())
}

fn is_code(word: &str) -> bool {
    // Amounts that carry letters: 2nd, 41k, 5kg, 30-day, 3-to-5, USD100, under-18s, 1e6.
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:[0-9]+(?:-[0-9]+)?(?:(?i:st|nd|rd|th|k|m|bn|[kmc]?[gml]|[kmgt]b|h|hrs?|mins?|lbs?|oz|ft|mph|x)|[spCFWV])?",
            r"(?:-[A-Za-z][a-z]+)*(?:-[0-9]+)?|(?:USD|EUR|GBP)[0-9]+|(?i:under|over|top)-[0-9]+s?)$",
        ))
    });
    let digits = word.chars().filter(char::is_ascii_digit).count();
    let is_range = || word.split_once('-').is_some_and(|(from, to)| !to.starts_with('0') && to.len() <= from.len() + 1);
    if word.chars().all(|c| c.is_ascii_digit() || c == '-') {
        // Past 15 digits a float would round it.
        return digits > 15 || word.matches('-').count() > 1 || digits >= 7 && word.contains('-') && !is_range();
    }
    digits > 0 && !AMOUNT.is_match(word)
}

/// A text from which figures are taken one kind after another.
pub(super) struct Scan {
    /// The text, with what has been taken blanked out byte for byte.
    pub rest: String,
    found: Vec<Mention>,
}

impl Scan {
    /// Takes each match that `read` makes sense of. A group named `it` narrows the span.
    pub fn take(&mut self, pattern: &Regex, read: impl Fn(&Captures) -> Option<Figure>) {
        let mention = |found: Captures| {
            let span = found.name("it").or(found.get(0))?.range();
            Some(Mention { figure: read(&found)?, span })
        };
        let mentions: Vec<_> = pattern.captures_iter(&self.rest).filter_map(mention).collect();
        self.add(mentions);
    }

    pub fn add(&mut self, mentions: Vec<Mention>) {
        for mention in &mentions {
            self.rest.replace_range(mention.span.clone(), &"\0".repeat(mention.span.len()));
        }
        self.found.extend(mentions);
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    fn numbers(text: &str) -> Vec<f64> {
        let number = |figure| match figure {
            Figure::Number(number) => number,
            other => panic!("{other:?} in {text}"),
        };
        figures(text).into_iter().map(number).collect()
    }

    fn gives(text: &str, reference: &str) -> bool {
        holds(text, &figure(reference).unwrap_or_else(|| panic!("{reference} is no figure")))
    }

    #[test]
    fn numbers_are_read_by_value() {
        for text in ["41,000 a year", "$41k", "forty-one thousand", "41.000,00 €", "41000.0", "USD41000", "41’000"]
        {
            assert_eq!(numbers(text), [41000.0], "{text}");
        }
        assert_eq!(numbers("3-5 days at -2.5 °C, or −$4"), [3.0, 5.0, -2.5, -4.0]);
        assert_eq!(numbers("a 30-day plan, the 2nd bag, 1.5kg, 1.2 million, .5%"), [30.0, 2.0, 1.5, 1.2e6, 0.5]);
        assert_eq!(numbers("two hundred and six, then one, two and twice"), [206.0, 1.0, 2.0, 2.0]);
        assert_eq!(numbers("loans 101,102 and 7, 8; 1,2,3; 3,5"), [101_102.0, 7.0, 8.0, 1.0, 2.0, 3.0, 3.5]);
        assert!(gives("about 41 000 euros", "41000"));
        assert!(!gives("410,000 or 4,100", "41000"));
    }

    #[test]
    fn dates_are_read_by_value() {
        for text in ["2 March 2026", "on March 2nd, 2026", "the 2nd of Mar. 2026", "02/03/2026", "2026-03-02T10:00"] {
            assert!(gives(text, "2026-03-02"), "{text}");
        }
        for text in ["3 March 2026", "2 March 2025", "March 2026", "13/03/2026", "2026-02-03"] {
            assert!(!gives(text, "2026-03-02"), "{text}");
        }
        assert!(gives("2 March 2026", "March 2"));
        assert!(!gives("2 March 2026", "2"));
        assert_eq!(numbers("Up to 2 may come"), [2.0]);
    }

    #[test]
    fn times_are_read_by_value() {
        assert!(gives("until 5:30 p.m.", "17:30") && gives("at noon", "12 PM") && gives("at 09:00", "9am"));
        assert!(!gives("at 9 pm", "9am"));
    }

    #[test]
    fn ids_are_compared_whole() {
        assert!(gives("It is ab 1234.", "AB-1234") && gives("Write to Ann@X.org.", "ann@x.org"));
        assert!(gives("call (415) 555-0100", "415-555-0100"));
        assert!(!gives("M12", "M1") && !gives("AB-12-7", "AB-12") && !gives("M1", "1"));
        assert!(!gives("12345678901234567891", "12345678901234567890"));
    }

    #[test]
    fn only_a_bare_figure_is_one() {
        assert_eq!(figure(" $5.00. "), Some(Figure::Number(5.0)));
        assert_eq!([figure("5 days"), figure("5 or 6"), figure("London"), figure("")], [None, None, None, None]);
    }

    #[test]
    fn mentions_never_overlap_in_any_text() {
        let pieces =
            ["1", "29", "2026", "-", "−", ",", ".", ":", "/", " ", "é", "٣", "May", "k", "pm", "@", "two", "$"];
        let mut rng = crate::types::seeded_rng(1, "figures");
        for _ in 0..500 {
            let text: String = (0..12).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let found = mentions(&text);
            assert!(found.iter().all(|mention| text.get(mention.span.clone()).is_some()), "{text}");
            assert!(found.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start), "{text}");
        }
    }
}
