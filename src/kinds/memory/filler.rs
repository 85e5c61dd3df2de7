//! Filler: messages that only take up room. They share no word with any answer, and ask for nothing.

use super::random::pick;
use crate::types::SeededRng;

const INTRODUCTION: &str =
    "Here is a page from my nature diary. I am not asking for anything, so a short OK will do.\n";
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

/// A message is this fraction of the span, within the bounds below, so that a long span takes few turns.
const MESSAGES_PER_SPAN: usize = 32;
const MIN_MESSAGE_TOKENS: usize = 500;
const MAX_MESSAGE_TOKENS: usize = 8000;
const BYTES_PER_TOKEN: usize = 4;

/// Estimates how many tokens a text has. Each model counts in its own way.
pub fn estimate_tokens(text: &str) -> usize {
    text.len() / BYTES_PER_TOKEN
}

/// One message toward a gap of so many tokens. It fills the gap, unless that would make it too long.
pub fn message(gap: usize, span: usize, rng: &mut SeededRng) -> String {
    let longest = (span / MESSAGES_PER_SPAN).clamp(MIN_MESSAGE_TOKENS, MAX_MESSAGE_TOKENS);
    let wanted = gap.min(longest);
    let mut text = INTRODUCTION.to_owned();
    loop {
        push_sentence(&mut text, rng);
        if estimate_tokens(&text) >= wanted {
            return text;
        }
        text.push(' ');
    }
}

fn push_sentence(text: &mut String, rng: &mut SeededRng) {
    let when = pick(WHEN, rng);
    let who = pick(WHO, rng);
    let did = pick(DID, rng);
    let place = pick(WHERE, rng);
    let then = pick(THEN, rng);
    text.extend([when, " ", who, " ", did, " ", place, ", ", then, "."]);
}
