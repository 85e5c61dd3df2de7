//! Numbers in digits and in English words.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::figures::{Figure, Mention, Scan};
use crate::text::pattern;

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";

pub(super) fn scan(scan: &mut Scan) {
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:(?:^|[\s(:=*>~])(?<minus>[-−]|minus ))?(?<currency>[$€£])?(?<late_minus>[-−])??",
            r"(?<digits>[0-9]+(?:[.,'’\u{a0}\u{202f}\u{2009}][0-9]+)*|\B\.[0-9]+)",
            r"(?:(?<short>[kKmM]|bn)\b|[ -](?<long>(?i:hundred|thousand|million|billion|trillion))\b|st\b|nd\b|rd\b|th\b)?",
        ))
    });
    let mentions = DIGITS.captures_iter(&scan.rest).flat_map(|found| in_digits(&found).unwrap_or_default()).collect();
    scan.add(mentions);
    let mentions = in_words(&scan.rest);
    scan.add(mentions);
}

fn in_digits(found: &Captures) -> Option<Vec<Mention>> {
    let digits = found.name("digits")?;
    let Some(value) = value(digits.as_str()) else {
        return Some(listed(digits.as_str(), digits.start()));
    };
    let minus = found.name("minus").or(found.name("currency").and(found.name("late_minus")));
    let start = minus.map_or(digits.start(), |minus| minus.start());
    let mut end = found.get(0)?.end();
    let factor = match found.name("short").or(found.name("long")).map(|word| word.as_str()) {
        Some("k" | "K") => 1e3,
        Some("bn") => 1e9,
        // Without a currency, 5m is as likely metres or minutes.
        Some("m") if found.name("currency").is_none() => {
            end = digits.end();
            1.0
        }
        Some("m" | "M") => 1e6,
        word => word.and_then(|word| scale(&word.to_lowercase())).unwrap_or(1.0),
    };
    let sign = if minus.is_some() { -1.0 } else { 1.0 };
    Some(vec![Mention { figure: Figure::Number(sign * value * factor), span: start..end }])
}

/// Reads 41,000.5 and 41.000,5 alike. None where the separators make it a list, as in 1,2,3.
fn value(digits: &str) -> Option<f64> {
    let is_grouped = |whole: &str| {
        let groups: Vec<_> = whole.split(|c: char| !c.is_ascii_digit()).collect();
        // Groups of two are Indian: 1,00,000.
        matches!(groups[..], [first, .., last] if (1..=3).contains(&first.len()) && last.len() == 3 && first != "0")
            && groups.iter().skip(1).all(|group| matches!(group.len(), 2 | 3))
    };
    let bare = |whole: &str| whole.replace(|c: char| !c.is_ascii_digit(), "");
    let one_kind = !(digits.contains('.') && digits.contains(','));
    let number = if let Ok(plain) = digits.parse() {
        plain
    } else if one_kind && is_grouped(digits) {
        bare(digits).parse().ok()?
    } else {
        let (whole, fraction) = digits.rsplit_once(['.', ','])?;
        let is_whole = is_grouped(whole) || bare(whole) == whole;
        is_whole.then(|| format!("{}.{fraction}", bare(whole)))?.parse().ok()?
    };
    Some(number).filter(|number: &f64| number.is_finite())
}

fn listed(digits: &str, start: usize) -> Vec<Mention> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
    let mention = |item: regex::Match| {
        let number = item.as_str().parse().ok().filter(|number: &f64| number.is_finite())?;
        Some(Mention { figure: Figure::Number(number), span: start + item.start()..start + item.end() })
    };
    ITEM.find_iter(digits).filter_map(mention).collect()
}

fn scale(word: &str) -> Option<f64> {
    let scales = [("hundred", 1e2), ("thousand", 1e3), ("million", 1e6), ("billion", 1e9), ("trillion", 1e12)];
    scales.into_iter().find(|(name, _)| *name == word).map(|(_, factor)| factor)
}

fn below_a_hundred(word: &str) -> Option<f64> {
    let place = |list: &str| list.split(' ').position(|name| name == word).map(|place| place as f64);
    let counted = place(SMALL).or_else(|| Some(place(TENS)? * 10.0 + 20.0));
    counted.or_else(|| Some(place(ORDINALS)? + 3.0)).or((word == "twice").then_some(2.0))
}

/// A number in words, as far as it has been read.
struct Spelled {
    span: std::ops::Range<usize>,
    /// The thousands and above.
    closed: f64,
    open: f64,
    /// The next word continues this number only if it is less than this.
    room: f64,
}

fn in_words(text: &str) -> Vec<Mention> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{L}+"));
    let mut numbers: Vec<Spelled> = Vec::new();
    for found in WORD.find_iter(text) {
        let word = found.as_str().to_lowercase();
        let (small, factor) = (below_a_hundred(&word), scale(&word).or((word == "dozen").then_some(12.0)));
        if small.is_none() && factor.is_none() {
            continue;
        }
        let continues = numbers.last().is_some_and(|number| {
            let gap = &text[number.span.end..found.start()];
            let joined = matches!(gap, " " | "-") || gap == " and " && number.room >= 100.0 && small.is_some();
            joined && small.is_none_or(|small| small < number.room)
        });
        if !continues {
            numbers.push(Spelled { span: found.range(), closed: 0.0, open: 0.0, room: 0.0 });
        }
        let Some(number) = numbers.last_mut() else { continue };
        number.span.end = found.end();
        if let Some(small) = small {
            number.open += small;
            number.room = if small >= 20.0 { 10.0 } else { 0.0 };
        } else if let Some(factor) = factor {
            number.open = number.open.max(1.0) * factor;
            number.room = factor;
            if factor >= 1e3 {
                number.closed += std::mem::take(&mut number.open);
            }
        }
    }
    let mention = |number: Spelled| Mention { figure: Figure::Number(number.closed + number.open), span: number.span };
    numbers.into_iter().map(mention).collect()
}
