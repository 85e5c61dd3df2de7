//! Scores a reply that should give a route in blocks.

use super::clauses::{marked_answers, parse_number, without_list_number};
use crate::text::words;

/// The credit for a route with only one of its two distances right.
const HALF_RIGHT_CREDIT: f64 = 0.5;

/// A distance in blocks. South and west are negative.
#[derive(Clone, Copy, Default, PartialEq)]
struct Offset {
    north: i32,
    east: i32,
}

/// Any route that ends in the right place will do.
pub fn score_route(north: i32, east: i32, reply: &str) -> f64 {
    let wanted = Offset { north, east };
    let moves = read_moves(reply);
    let end = total(&moves);
    if end == wanted || has_summary(wanted, &moves, reply) {
        1.0
    } else if end.north == wanted.north || end.east == wanted.east {
        HALF_RIGHT_CREDIT
    } else {
        0.0
    }
}

/// A reply may give each leg and also their sum: as its first or last two moves, as a marked answer, or in a paragraph
/// of its own.
fn has_summary(wanted: Offset, moves: &[Offset], reply: &str) -> bool {
    moves.first_chunk::<2>().is_some_and(|pair| total(pair) == wanted)
        || moves.last_chunk::<2>().is_some_and(|pair| total(pair) == wanted)
        || marked_answers(reply).iter().any(|marked| total(&read_moves(marked)) == wanted)
        || reply.split("\n\n").any(|paragraph| total(&read_moves(paragraph)) == wanted)
}

fn total(moves: &[Offset]) -> Offset {
    let mut sum = Offset::default();
    for step in moves {
        sum.north = sum.north.saturating_add(step.north);
        sum.east = sum.east.saturating_add(step.east);
    }
    sum
}

/// Reads "2 blocks north", "north for two blocks" and "North: 2" alike.
fn read_moves(text: &str) -> Vec<Offset> {
    let mut moves = Vec::new();
    for part in text.lines().map(without_list_number).flat_map(|line| line.split([',', '.', ';'])) {
        let mut blocks = None;
        let mut direction = None;
        for word in words(&part.replace("a block", "1 block")) {
            blocks = parse_number(&word).and_then(|number| i32::try_from(number).ok()).or(blocks);
            direction = parse_direction(&word).or(direction);
            if let Some(count) = blocks
                && let Some(unit) = direction
            {
                moves.push(Offset { north: count * unit.north, east: count * unit.east });
                blocks = None;
                direction = None;
            }
        }
    }
    moves
}

/// One block in the direction that a word names.
fn parse_direction(word: &str) -> Option<Offset> {
    match word.trim_end_matches("wards").trim_end_matches("ward") {
        "north" => Some(Offset { north: 1, east: 0 }),
        "south" => Some(Offset { north: -1, east: 0 }),
        "east" => Some(Offset { north: 0, east: 1 }),
        "west" => Some(Offset { north: 0, east: -1 }),
        _ => None,
    }
}
