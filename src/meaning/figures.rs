//! Finds the numbers, dates, times and ids in a text, and says whether a text gives one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::dates::{take_dates_and_times, take_east_asian_dates};
use super::numerals::take_numbers;
use super::scanner::Scanner;
use super::value::{Figure, Mention};
use crate::text::{UNSPACED_LETTERS, readable, static_regex};

/// A float would round a longer number, so it is taken for a code.
const MAX_NUMBER_DIGITS: usize = 15;
/// Two groups with fewer digits than this, as in 12-5, are two numbers.
const MIN_HYPHENATED_CODE_DIGITS: usize = 7;
/// How much of an id is looked for with other separators.
const MAX_ID_CHARS: usize = 100;
/// How far before a figure a denial of it is looked for.
const DENIAL_REACH_BYTES: usize = 60;

/// Every figure in `text`, in order. The parts of a date or an id are not also numbers.
///
/// The spans are in `text` as it is given, so it is for the caller to make that [`readable`].
pub fn mentions(text: &str) -> Vec<Mention> {
    static EMAIL: LazyLock<Regex> = LazyLock::new(|| static_regex(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"));
    static PHONE: LazyLock<Regex> =
        LazyLock::new(|| static_regex(r"(?:\+[0-9]{1,3}[ -]?)?(?:\([0-9]{2,4}\) ?|\b[0-9]{3}-)[0-9]{3}[ -][0-9]{4}\b"));
    static VERSION_OR_WORD: LazyLock<Regex> =
        LazyLock::new(|| static_regex(r"\b[0-9]+(?:\.[0-9]{1,2}){2,}\b|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*"));
    static MYRIADS: LazyLock<Regex> =
        LazyLock::new(|| static_regex(r"(?:[0-9][0-9,.]* ?[百千万萬億亿천만억]+)+[0-9,]*"));

    let mut scanner = Scanner::new(text);
    if !text.is_ascii() {
        take_east_asian_dates(&mut scanner);
        // The 3 of 3万 is not the number.
        scanner.skip_matches(&MYRIADS);
        // No pattern would see where a figure starts between such letters.
        scanner.skip_matches(&UNSPACED_LETTERS);
    }
    scanner.take_matches(&EMAIL, |email| Some(Figure::Id(email[0].to_lowercase())));
    take_dates_and_times(&mut scanner);
    scanner.take_matches(&PHONE, |phone| Some(id(&phone[0])));
    scanner.take_matches(&VERSION_OR_WORD, read_code);
    scanner.take(numbers_in_addresses(scanner.rest()));
    take_numbers(&mut scanner);
    scanner.finish()
}

/// A short number in a web address names a page, so it is a code.
fn numbers_in_addresses(text: &str) -> Vec<Mention> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| static_regex(r"https?://\S+"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\b[0-9]{1,3}\b"));
    let mut mentions = Vec::new();
    for address in ADDRESS.find_iter(text) {
        for number in NUMBER.find_iter(address.as_str()) {
            let span = address.start() + number.start()..address.start() + number.end();
            mentions.push(Mention { figure: id(number.as_str()), span });
        }
    }
    mentions
}

/// Every figure in `text`, in order: "41,000 a year from 2 March 2026" holds 41000 and 2026-03-02.
pub fn figures(text: &str) -> Vec<Figure> {
    mentions(&readable(text)).into_iter().map(|mention| mention.figure).collect()
}

/// The figure that `text` is, if it holds nothing else but signs such as a currency's.
pub fn figure(text: &str) -> Option<Figure> {
    bare_figure(&readable(text))
}

/// As [`figure`], for a text that is readable already.
pub fn bare_figure(text: &str) -> Option<Figure> {
    let [only] = <[Mention; 1]>::try_from(mentions(text)).ok()?;
    let before = &text[..only.span.start];
    let after = &text[only.span.end..];
    if before.contains(char::is_alphanumeric) || after.contains(char::is_alphanumeric) {
        return None;
    }
    Some(only.figure)
}

/// Whether `text` holds `reference`, however it is written there.
pub fn holds(text: &str, reference: &Figure) -> bool {
    !spans_giving(&readable(text), reference).is_empty()
}

/// Whether `text` holds `reference`, and somewhere puts it forward.
pub fn asserts(text: &str, reference: &Figure) -> bool {
    spans_giving(text, reference).iter().any(|span| is_asserted(text, span))
}

/// Whether the figure at `span` is put forward, rather than denied ("not 14") or one guess of two ("14 or 21").
pub fn is_asserted(text: &str, span: &Range<usize>) -> bool {
    static DOUBT_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
        static_regex(concat!(
            r"(?i)(?:\bnot|n['’]t|\bnever|\bno longer|\brather than|\binstead of|\bneither|\bnor)",
            r"(?: (?:be|been|cost|take|have|equal|on|at|in|the|a|exactly|actually|due))*[ *$€£#]+$",
            r"|\b(?:nicht|pas|não|не) $|不是 ?$|[0-9](?: (?:or|oder|ou|o|или) | ?(?:或|または) ?)[$€£]?$",
        ))
    });
    static DOUBT_AFTER: LazyLock<Regex> = LazyLock::new(|| {
        static_regex(
            r"^(?: (?:or|oder|ou|o|или) | ?(?:或|または) ?)[$€£]?[0-9]|^\p{Han}{0,2}(?:では|じゃ)(?:な[くい]|ありません)",
        )
    });
    let reach = text.floor_char_boundary(span.start.saturating_sub(DENIAL_REACH_BYTES));
    !DOUBT_BEFORE.is_match(&text[reach..span.start]) && !DOUBT_AFTER.is_match(&text[span.end..])
}

/// Where `text` gives `reference`.
pub fn spans_giving(text: &str, reference: &Figure) -> Vec<Range<usize>> {
    let giving = mentions(text).into_iter().filter(|mention| mention.figure.gives(reference));
    let spans: Vec<_> = giving.map(|mention| mention.span).collect();
    if !spans.is_empty() {
        return spans;
    }
    let loosely_written = match reference {
        Figure::Id(id) => find_spaced_id(text, id),
        Figure::Number(number) if *number >= 1000.0 => find_spaced_digits(text, &number.to_string()),
        _ => None,
    };
    loosely_written.into_iter().collect()
}

/// Where `id` stands with other separators than a code has, as in "AB 1234".
fn find_spaced_id(text: &str, id: &str) -> Option<Range<usize>> {
    let letters: Vec<_> = id.chars().take(MAX_ID_CHARS).map(|c| regex::escape(&c.to_string())).collect();
    let spaced = Regex::new(&format!(r"(?i)\b{}\b", letters.join(r"[ ()#–-]{0,2}"))).ok()?;
    let found = spaced.find(text)?.range();
    // "AB-12" is not given by "AB-12-7".
    for Mention { span, .. } in mentions(text) {
        let runs_on = span.contains(&found.start) && span.end > found.end;
        let starts_earlier = span.start < found.start && span.end >= found.end;
        if runs_on || starts_earlier {
            return None;
        }
    }
    Some(found)
}

/// Where `digits` stand in groups, as in "41 000" or a telephone number, which otherwise read as several numbers.
fn find_spaced_digits(text: &str, digits: &str) -> Option<Range<usize>> {
    static GROUPS: LazyLock<Regex> =
        LazyLock::new(|| static_regex(r"(?-u:\b)[0-9]+(?:(?:[ -]|\) ?)[0-9]{3,4})+(?-u:\b)"));
    let mut candidates = GROUPS.find_iter(text);
    let found = candidates.find(|groups| groups.as_str().chars().filter(char::is_ascii_digit).eq(digits.chars()))?;
    Some(found.range())
}

fn id(text: &str) -> Figure {
    Figure::Id(text.chars().filter(|c| c.is_alphanumeric() || *c == '.').flat_map(char::to_lowercase).collect())
}

fn read_code(captures: &Captures) -> Option<Figure> {
    let word = &captures[0];
    if is_code(word) { Some(id(word)) } else { None }
}

fn is_code(word: &str) -> bool {
    // Amounts that carry letters: 2nd, 41k, 5kg, 30-day, 3-to-5, USD100, under-18s.
    static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
        static_regex(concat!(
            r"^(?:[0-9]+(?:-[0-9]+)?(?:(?i:st|nd|rd|th|k|m|bn|[kmc]?[gml]|[kmgt]b|h|hrs?|mins?|lbs?|oz|ft|mph|x)|[spCFWV])?",
            r"(?:-[A-Za-z][a-z]+)*(?:-[0-9]+)?|(?:USD|EUR|GBP)[0-9]+|(?i:under|over|top)-[0-9]+s?)$",
        ))
    });
    let digits = word.chars().filter(char::is_ascii_digit).count();
    let is_digits_and_hyphens = word.chars().all(|c| c.is_ascii_digit() || c == '-');
    if !is_digits_and_hyphens {
        return digits > 0 && !AMOUNT.is_match(word);
    }
    if digits > MAX_NUMBER_DIGITS || word.matches('-').count() > 1 {
        return true;
    }
    let Some((from, to)) = word.split_once('-') else { return false };
    let is_range = !to.starts_with('0') && to.len() <= from.len() + 1;
    digits >= MIN_HYPHENATED_CODE_DIGITS && !is_range
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    fn numbers(text: &str) -> Vec<f64> {
        let mut numbers = Vec::new();
        for figure in figures(text) {
            let Figure::Number(number) = figure else { panic!("{figure:?} in {text}") };
            numbers.push(number);
        }
        numbers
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
        let pieces = [
            "1", "29", "2026", "-", "−", ",", ".", ":", "/", " ", "é", "٣", "May", "k", "pm", "@", "two", "$", "月",
            "日", "万", "⁄",
        ];
        let mut rng = crate::types::seeded_rng(1, "figures");
        for _ in 0..500 {
            let text: String = (0..12).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let found = mentions(&text);
            assert!(found.iter().all(|mention| text.get(mention.span.clone()).is_some()), "{text}");
            assert!(found.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start), "{text}");
        }
    }
}
