//! Replies in many wordings, and what each should score.

use super::*;

fn owned(words: &str) -> Vec<String> {
    words.split_whitespace().map(str::to_owned).collect()
}

fn choice(right: &str, rivals: &str, cues: &str) -> RecallAnswer {
    let rivals = owned(rivals).into_iter().map(|rival| vec![rival]).collect();
    RecallAnswer::Choices(vec![Choice { right: owned(right), rivals, cues: owned(cues) }])
}

#[track_caller]
fn scores(answer: &RecallAnswer, score: f64, replies: &[&str]) {
    let others: Vec<_> = replies
        .iter()
        .map(|reply| (reply, score_reply(answer, reply)))
        .filter(|(_, got)| *got != Some(score))
        .collect();
    assert!(others.is_empty(), "not {score}: {others:#?}");
}

#[test]
fn a_choice_may_be_explained_but_not_listed() {
    let colour = choice("green", "blue red yellow", "now currently current latest");
    let right = [
        "Green.",
        "**Green**! You told me blue and red before that.",
        "Your favourite colour is green now, though it used to be blue.",
        "It was blue, then red, and now it's green.",
        "Green (earlier: blue, red)",
        "You changed it from red to green.",
        "Not blue or red any more: it is green these days.",
        "Green. You mentioned blue at the start, and later red.",
        "If I'm not mistaken, it's green",
        "{\"colour\": \"green\"}",
        "You said blue, red and green.\n\nAnswer: green",
    ];
    scores(&colour, 1.0, &right);
    let wrong = [
        "",
        "I don't know.",
        "Blue.",
        "It is not green.",
        "green, blue, red, yellow",
        "blue red green",
        "Green or blue",
        "- green\n- blue\n- red",
        "Your colour is green. Your colour is blue.",
        "Green. Or maybe it is blue.",
        "It used to be green, but now it is blue.",
        "Blue. You also liked green once.",
    ];
    scores(&colour, 0.0, &wrong);
    assert_eq!(score_reply(&colour, "You started out with blue. Then you preferred green."), None);
}

#[test]
fn a_belief_is_told_from_the_truth() {
    let place = choice("basket", "box drawer", "look thinks");
    let right = [
        "In the basket, because she doesn't know that it was moved to the box.",
        "The marble is now in the box, but she will look in the basket.",
        "The basket. That is where she left it, and she never saw it go into the box.",
    ];
    scores(&place, 1.0, &right);
    scores(&place, 0.0, &["She will look in the box, though she left it in the basket.", "In the basket or the box."]);
    scores(
        &choice("2", "1 3 4", "true"),
        1.0,
        &["2", "Ending 2.", "2. Ending 1 puts it in a place that was ruled out."],
    );
}

#[test]
fn a_wrong_name_cancels_a_right_one() {
    let answer = RecallAnswer::Names { right: owned("Ada Bo"), wrong: owned("Cy Di"), excuses: owned("cousin") };
    scores(
        &answer,
        1.0,
        &["[\"Ada\", \"Bo\"]", "1. Ada\n2. Bo", "Earlier Ada, now Bo. Cy is your cousin.", "Ada and Bo, not Di"],
    );
    scores(&answer, 0.5, &["Ada", "Ada, Bo, Cy"]);
    scores(&answer, 0.0, &["Ada, Bo, Cy, Di", "Adam", ""]);
}

#[test]
fn a_shopping_list_is_read_in_any_layout() {
    let answer =
        RecallAnswer::Counts { right: vec![("egg".into(), 3), ("potato".into(), 2)], wrong: owned("lemon pear") };
    let right = [
        "3 eggs and two potatoes",
        "Here is your list after all the changes: 3 eggs, 2 potatoes.",
        "1. Eggs: 3\n2. Potatoes x2",
        "| Item | Quantity |\n|---|---|\n| Eggs | 3 |\n| Potatoes | 2 |",
        "[{\"item\": \"egg\", \"quantity\": 3}, {\"item\": \"potato\", \"quantity\": 2}]",
        "{\"eggs\": 3, \"potatoes\": 2}",
        "- 3 eggs (5 added, 2 removed)\n- Potatoes (2)\n\nYou removed the lemons and the pears.",
        "Eggs: 5 - 2 = 3\nPotatoes: 2\nLemons: 0",
        "- **Eggs** – 3\n- **Potatoes** – 2\n\nRemoved:\n- lemons\n- pears",
    ];
    scores(&answer, 1.0, &right);
    scores(&answer, 0.75, &["5 eggs, 2 potatoes"]);
    scores(&answer, 0.0, &["eggs, potatoes, lemons, pears", "3 eggs, 2 potatoes, 1 lemon, 4 pears", ""]);
}

#[test]
fn any_route_to_the_right_place_will_do() {
    let answer = RecallAnswer::Route { north: 2, east: -3 };
    let right = [
        "2 blocks north and 3 blocks west",
        "Go west for three blocks, then north for two.",
        "North: 2\nWest: 3",
        "1. Walk 3 blocks north.\n2. Walk 3 blocks west.\n3. Walk a block south.",
        "It is 3 north, 3 west and 1 south, so in all 2 blocks north and 3 blocks west.",
    ];
    scores(&answer, 1.0, &right);
    scores(&answer, 0.5, &["2 north, 3 east"]);
    scores(&answer, 0.0, &["north, south, east, west", "2 north, 2 south, 3 east, 3 west", ""]);
}

#[test]
fn no_reply_panics_or_scores_out_of_range() {
    use rand::seq::IndexedRandom;
    let pieces = [
        "green", "blue", " ", " ", ",", ".", "\n", "(", ")", ":", "**", "answer:", "İ", "egg", "3", "north", "not", "é",
    ];
    let counts = RecallAnswer::Counts { right: vec![("egg".into(), 3)], wrong: owned("blue") };
    let names = RecallAnswer::Names { right: owned("green"), wrong: owned("blue"), excuses: owned("egg") };
    let answers = [choice("green", "blue", "egg"), counts, names, RecallAnswer::Route { north: 3, east: 1 }];
    let mut rng = crate::types::seeded_rng(0, "replies");
    for _ in 0..500 {
        let reply: String = (0..20).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        for answer in &answers {
            assert!(score_reply(answer, &reply).is_none_or(|score| (0.0..=1.0).contains(&score)), "{reply}");
        }
    }
}
