//! Talk that only takes up room. It shares no word with any answer, and asks for nothing.

use super::pick;
use crate::types::SeededRng;

const LEAD: &str = "Here is a page from my nature diary. I am not asking for anything, so a short OK will do.\n";
const WHEN: &[&str] = &[
    "On Monday",
    "On Tuesday",
    "On Wednesday",
    "On Thursday",
    "On Friday",
    "Over the weekend",
    "During the thaw",
    "In a light drizzle",
    "Under low cloud",
    "Late in autumn",
    "Early in spring",
    "In the summer heat",
];
const WHO: &[&str] = &[
    "a pair of wrens",
    "an old badger",
    "a young otter",
    "some dragonflies",
    "a flock of starlings",
    "a hedgehog",
    "several newts",
    "a barn owl",
    "a family of voles",
    "a stoat",
    "some bumblebees",
    "a lone curlew",
];
const DID: &[&str] =
    &["rested", "foraged", "sheltered", "wandered", "lingered", "appeared", "kept very still", "made a great noise"];
const WHERE: &[&str] = &[
    "beside the stream",
    "among the reeds",
    "under the hawthorn",
    "along the hedge",
    "near the fallen oak",
    "at the edge of the marsh",
    "in the long grass",
    "behind the willows",
    "on the gravel bank",
    "across the meadow",
];
const THEN: &[&str] = &[
    "and the wind dropped soon afterwards",
    "while the mist slowly lifted",
    "until the rain set in",
    "and I made a rough sketch",
    "though the light was poor",
    "as the ground began to dry",
    "and the air smelled of moss",
    "while the leaves kept falling",
];

/// A message is a thirty-second of the span, within these bounds, so that a long span takes few turns.
const FEWEST_TOKENS: usize = 500;
const MAX_TOKENS: usize = 8000;
const BYTES_A_TOKEN: usize = 4;

/// An estimate, since each model counts in its own way.
pub fn tokens(text: &str) -> usize {
    text.len() / BYTES_A_TOKEN
}

/// One message toward a gap of `wanted` tokens. It fills the gap, unless that would make it too long.
pub fn message(wanted: usize, span: usize, rng: &mut SeededRng) -> String {
    let wanted = wanted.min((span / 32).clamp(FEWEST_TOKENS, MAX_TOKENS));
    let mut text = LEAD.to_owned();
    loop {
        let [when, who, did, place, then] = [WHEN, WHO, DID, WHERE, THEN].map(|words| pick(words, rng));
        text.extend([when, " ", who, " ", did, " ", place, ", ", then, "."]);
        if tokens(&text) >= wanted {
            return text;
        }
        text.push(' ');
    }
}
