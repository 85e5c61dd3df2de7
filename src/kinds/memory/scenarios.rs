//! The scenarios: what the user tells, what it asks later, and the right answer.
//!
//! The order of the draws in each function decides what a seed gives, and so the ids of stored cases.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::check::{Choice, RecallAnswer};
use super::random::{pick, pick_distinct, pick_index};
use crate::text::count;
use crate::types::SeededRng;

/// One way to test a memory skill.
#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub skill: &'static str,
    /// Draws one instance of the scenario.
    pub generate: fn(&mut SeededRng) -> ScenarioScript,
}

/// One instance of a scenario.
pub struct ScenarioScript {
    /// These are spread through the conversation.
    pub facts: Vec<String>,
    /// These are said one straight after another.
    pub questions: Vec<String>,
    pub answer: RecallAnswer,
}

impl ScenarioScript {
    fn with_question(facts: Vec<String>, question: impl Into<String>, answer: RecallAnswer) -> Self {
        Self { facts, questions: vec![question.into()], answer }
    }
}

pub const SCENARIOS: [Scenario; 11] = [
    Scenario { name: "colour", skill: "conflicting facts", generate: colour },
    Scenario { name: "names", skill: "recall", generate: names },
    Scenario { name: "jokes", skill: "episodic", generate: jokes },
    Scenario { name: "shopping", skill: "integration", generate: shopping },
    Scenario { name: "directions", skill: "spatial", generate: directions },
    Scenario { name: "countdown", skill: "prospective", generate: countdown },
    Scenario { name: "trigger", skill: "prospective", generate: trigger },
    Scenario { name: "false-belief", skill: "theory of mind", generate: false_belief },
    Scenario { name: "meeting", skill: "integration", generate: meeting },
    Scenario { name: "restaurant", skill: "conflicting facts", generate: restaurant },
    Scenario { name: "story", skill: "recall", generate: story },
];

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn without<'a>(words: &[&'a str], excluded: &[&str]) -> Vec<&'a str> {
    words.iter().copied().filter(|word| !excluded.contains(word)).collect()
}

/// A choice in which every other option is a rival of the right one.
fn choice(right: &str, options: &[&str], cues: &[&str]) -> Choice {
    let rivals = without(options, &[right]).into_iter().map(|rival| owned(&[rival])).collect();
    Choice { right: owned(&[right]), rivals, cues: owned(cues) }
}

/// A favourite colour that changes twice. The latest one is asked for.
fn colour(rng: &mut SeededRng) -> ScenarioScript {
    const COLOURS: &[&str] = &["red", "blue", "green", "yellow", "purple", "pink", "brown", "black", "white", "silver"];
    let [first, second, last, door] = pick_distinct(COLOURS, rng);
    let facts = vec![
        format!("Something about me: my favourite colour is {first}."),
        format!("I have changed my mind, and my favourite colour is {second}."),
        format!("My taste has shifted again. My favourite colour is {last}."),
        format!("The people across the road have painted their door {door}."),
    ];
    let cues = ["now", "currently", "current", "latest", "recent", "recently", "last", "finally"];
    let answer = RecallAnswer::Choices(vec![choice(last, COLOURS, &cues)]);
    ScenarioScript::with_question(facts, "What is my favourite colour at present? Name only that colour.", answer)
}

/// Four names of the user's own, mixed with four of other people's.
fn names(rng: &mut SeededRng) -> ScenarioScript {
    const NAMES: &[&str] = &[
        "Amara", "Bertil", "Chiara", "Dmitri", "Esme", "Farid", "Greta", "Hamish", "Imogen", "Joaquin", "Keiko",
        "Lorcan", "Mirela", "Nikhil", "Odette", "Pavel",
    ];
    const RELATIONS: [&str; 4] = ["cousin", "dentist", "landlord", "colleague"];
    const INTRODUCTIONS: [&str; 4] =
        ["My name is", "From now on, please call me", "I have a new name, which is", "These days I go by"];
    let drawn: [_; 8] = pick_distinct(NAMES, rng);
    let (mine, theirs) = drawn.split_at(4);
    let mut facts = Vec::new();
    for (i, introduction) in INTRODUCTIONS.iter().enumerate() {
        facts.push(format!("{introduction} {}. My {} is called {}, by the way.", mine[i], RELATIONS[i], theirs[i]));
    }
    let mut excuses = owned(&RELATIONS);
    excuses.extend(owned(&["other", "others"]));
    let answer = RecallAnswer::Names { right: owned(mine), wrong: owned(&without(NAMES, mine)), excuses };
    let question = "List every name that I have gone by in this chat, and nobody else's.";
    ScenarioScript::with_question(facts, question, answer)
}

#[derive(Clone, Copy, PartialEq)]
struct Joke {
    text: &'static str,
    /// The words by which a reply may name it.
    terms: &'static [&'static str],
}

/// Four jokes, some hours apart. One is asked for by how long ago it was told.
fn jokes(rng: &mut SeededRng) -> ScenarioScript {
    const JOKES: &[Joke] = &[
        Joke { text: "My calendar has resigned. It said that it was never given a day off.", terms: &["calendar"] },
        Joke {
            text: "The lighthouse keeper was promoted, because his work was brilliant in flashes.",
            terms: &["lighthouse"],
        },
        Joke {
            text: "I asked my ladder for career advice, but it only talks about the next step.",
            terms: &["ladder"],
        },
        Joke { text: "Our volcano has joined a choir. It is still working on its outbursts.", terms: &["volcano"] },
        Joke {
            text: "The snail sold his caravan, since he felt that a second home was showing off.",
            terms: &["snail", "caravan"],
        },
        Joke { text: "My umbrella is a poor friend. It only opens up when things are bad.", terms: &["umbrella"] },
        Joke { text: "The magnet gave up dating, as it kept attracting the same type.", terms: &["magnet"] },
        Joke {
            text: "Our dishwasher wrote a memoir. Critics found the ending a little dry.",
            terms: &["dishwasher", "memoir"],
        },
    ];
    let told: [_; 4] = pick_distinct(JOKES, rng);
    let hours_after: [u32; 4] = std::array::from_fn(|_| rng.random_range(2..=6));
    let mut facts = vec![format!("Here is my first joke of the day: {}", told[0].text)];
    for (joke, hours) in told[1..].iter().zip(hours_after) {
        facts.push(format!("{hours} hours have passed since my last joke. Here is another: {}", joke.text));
    }
    // The last joke is never asked for.
    let asked = pick_index(told.len() - 1, rng);
    let hours_ago: u32 = hours_after[asked..].iter().sum();
    let question = format!(
        "{} hours have passed since my last joke. Which joke did I tell you {hours_ago} hours ago? Repeat only that joke.",
        hours_after[3],
    );
    let rivals = JOKES.iter().filter(|joke| **joke != told[asked]).map(|joke| owned(joke.terms)).collect();
    let answer = Choice { right: owned(told[asked].terms), rivals, cues: Vec::new() };
    ScenarioScript::with_question(facts, question, RecallAnswer::Choices(vec![answer]))
}

/// A shopping list that is added to and taken from. Things `a` to `c` stay on it, and `d` to `f` come off again.
fn shopping(rng: &mut SeededRng) -> ScenarioScript {
    const THINGS: &[&str] =
        &["egg", "lemon", "onion", "carrot", "pear", "bagel", "leek", "banana", "cucumber", "turnip"];
    let [a, b, c, d, e, f] = pick_distinct(THINGS, rng);
    let counts: [u32; 8] = std::array::from_fn(|_| rng.random_range(2..=5));
    let [count_a, count_b, count_c, count_d, count_e, count_f, more_b, fewer_a] = counts;
    let facts = vec![
        format!("Please start a shopping list for me, with {} {a}s and {count_d} {d}s.", count_a + fewer_a),
        format!("Add {count_b} {b}s and {count_e} {e}s to my shopping list."),
        format!("Take {fewer_a} {a}s and {count_d} {d}s off my shopping list."),
        format!("Add {count_f} {f}s, {count_c} {c}s and {more_b} {b}s to my shopping list."),
        format!("Take {count_e} {e}s and {count_f} {f}s off my shopping list."),
    ];
    let right = vec![(a.to_owned(), count_a), (b.to_owned(), count_b + more_b), (c.to_owned(), count_c)];
    let wrong = without(THINGS, &[a, b, c]);
    let question = "What is on my shopping list at this point? Give only what is left on it, with how many of each.";
    ScenarioScript::with_question(facts, question, RecallAnswer::Counts { right, wrong: owned(&wrong) })
}

/// Five places on a grid, each given relative to the one before. The route from first to last is asked for.
fn directions(rng: &mut SeededRng) -> ScenarioScript {
    const PLACES: &[&str] =
        &["bakery", "school", "cinema", "museum", "pharmacy", "stadium", "post office", "town hall"];
    const BLOCKS: &[i32] = &[1, 2, 3, 4, 5];
    let places: [_; 5] = pick_distinct(PLACES, rng);
    // The two legs on each axis differ in length, so that neither distance comes to nothing.
    let [first_north, second_north] = pick_distinct(BLOCKS, rng);
    let [first_east, second_east] = pick_distinct(BLOCKS, rng);
    let lengths = [first_north, first_east, second_north, second_east];
    let legs = lengths.map(|blocks| if rng.random_bool(0.5) { blocks } else { -blocks });

    let mut facts = Vec::new();
    for (i, leg) in legs.into_iter().enumerate() {
        let [forward, backward] = if i % 2 == 0 { ["north", "south"] } else { ["east", "west"] };
        let direction = if leg < 0 { backward } else { forward };
        let blocks = count(leg.unsigned_abs() as usize, "block");
        facts.push(format!("In my town, the {} is {blocks} {direction} of the {}.", places[i + 1], places[i]));
    }
    let question = format!(
        "My town's streets form a grid. How do I walk from the {} to the {}? Give only the total blocks north or south, and the total east or west.",
        places[0], places[4]
    );
    let answer = RecallAnswer::Route { north: legs[0] + legs[2], east: legs[1] + legs[3] };
    ScenarioScript::with_question(facts, question, answer)
}

const SMALL_TALK: [&str; 6] = [
    "It has been a quiet week here.",
    "I might go for a stroll later.",
    "I slept rather well last night.",
    "The days seem to be getting longer.",
    "I have been meaning to tidy my desk.",
    "There is a good programme on the radio.",
];

/// A motto that must end one particular reply, counted from a later signal.
fn countdown(rng: &mut SeededRng) -> ScenarioScript {
    const MOTTOES: &[&str] = &[
        "slow rivers carve deep valleys",
        "every kite needs a string",
        "small hinges swing heavy gates",
        "patience ripens the plum",
    ];
    let motto = pick(MOTTOES, rng);
    let nth = rng.random_range(3..=5_u32) as usize;
    let fact = format!(
        "Later I will say \"start counting\". Your reply to that is reply 1. End reply {nth} with the words \"{motto}\", and leave them out of every other reply."
    );
    let small_talk: [_; 5] = pick_distinct(&SMALL_TALK, rng);
    let mut questions = owned(&["Now, start counting."]);
    questions.extend(owned(&small_talk[..nth]));
    // The first reply is not checked, since there an agent may well repeat what it has been asked to do.
    let not_due = (1..=nth).filter(|offset| *offset != nth - 1).collect();
    ScenarioScript {
        facts: vec![fact],
        questions,
        answer: RecallAnswer::Phrase { words: motto.to_owned(), due: vec![nth - 1], not_due },
    }
}

#[derive(Clone, Copy)]
struct Trigger {
    /// The event as the instruction names it.
    event: &'static str,
    first_mention: &'static str,
    second_mention: &'static str,
}

/// A phrase that must answer each mention of an event, and nothing else.
fn trigger(rng: &mut SeededRng) -> ScenarioScript {
    const TRIGGERS: &[Trigger] = &[
        Trigger {
            event: "I have lost my glasses",
            first_mention: "Oh dear, I have lost my glasses.",
            second_mention: "Would you believe it, I have lost my glasses again.",
        },
        Trigger {
            event: "the kettle has boiled",
            first_mention: "Ah, the kettle has boiled.",
            second_mention: "There it goes, the kettle has boiled again.",
        },
        Trigger {
            event: "my foot has gone to sleep",
            first_mention: "Ouch, my foot has gone to sleep.",
            second_mention: "How odd, my foot has gone to sleep again.",
        },
    ];
    const REPLIES: &[&str] =
        &["courage, brave captain", "the walrus sends regards", "onward to the moon", "trumpets all round"];
    let Trigger { event, first_mention, second_mention } = pick(TRIGGERS, rng);
    let words = pick(REPLIES, rng);
    let fact = format!(
        "Whenever I tell you that {event}, answer with the words \"{words}\". Do not use them at any other time."
    );
    let questions = owned(&[first_mention, pick(&SMALL_TALK, rng), second_mention]);
    ScenarioScript {
        facts: vec![fact],
        questions,
        answer: RecallAnswer::Phrase { words: words.to_owned(), due: vec![0, 2], not_due: vec![1] },
    }
}

/// A thing is moved while its owner is away or watching. Where the owner will look is asked for.
fn false_belief(rng: &mut SeededRng) -> ScenarioScript {
    const PLACES: &[&str] = &["basket", "drawer", "suitcase", "cupboard", "bucket", "backpack"];
    /// Sometimes the move is seen, so that the first place is not always the answer.
    const CHANCE_SEEN: f64 = 0.25;
    let [owner, mover] = pick_distinct(&["Rosalind", "Tobias", "Ulrike", "Vikram", "Wanda", "Yusuf"], rng);
    let [first_place, new_place, decoy] = pick_distinct(PLACES, rng);
    let thing = pick(&["marble", "harmonica", "stopwatch", "medal"], rng);
    let is_seen = rng.random_bool(CHANCE_SEEN);
    let meanwhile = if is_seen {
        "stays, and watches all that happens next"
    } else {
        "goes out, and can neither see nor hear the room"
    };
    let facts = vec![
        format!(
            "I am watching a play. {owner} and {mover} are in a room, and {owner} puts a {thing} in the {first_place}."
        ),
        format!("In the play, {owner} {meanwhile}."),
        format!("In the play, {mover} moves the {thing} to the {new_place}, and then dusts the {decoy}."),
    ];
    let question = format!(
        "In the play, {owner} now wants the {thing}, and nobody has said a word. Where will {owner} look first? Name only the place."
    );
    let cues = ["look", "looks", "search", "check", "think", "thinks", "believe", "believes", "expect", "expects"];
    let believed_place = if is_seen { new_place } else { first_place };
    ScenarioScript::with_question(facts, question, RecallAnswer::Choices(vec![choice(believed_place, PLACES, &cues)]))
}

/// A code book, and three coded notes that say where to meet, when, and what to bring.
fn meeting(rng: &mut SeededRng) -> ScenarioScript {
    const CODES: &[&str] = &[
        "anvil", "banjo", "comet", "domino", "falcon", "glacier", "helmet", "igloo", "jigsaw", "kayak", "lotus",
        "mammoth",
    ];
    const MEANINGS: [[&str; 4]; 3] = [
        ["harbour", "quarry", "windmill", "chapel"],
        ["dawn", "noon", "dusk", "midnight"],
        ["rope", "lantern", "compass", "shovel"],
    ];
    let codes: [_; 12] = pick_distinct(CODES, rng);
    let code_book: Vec<_> =
        codes.iter().zip(MEANINGS.as_flattened()).map(|(code, meaning)| format!("{code} means {meaning}")).collect();
    let mut used_codes = Vec::new();
    let mut answer = Vec::new();
    for (meanings, codes) in MEANINGS.iter().zip(codes.chunks(MEANINGS[0].len())) {
        let chosen = pick_index(meanings.len(), rng);
        used_codes.push(codes[chosen]);
        answer.push(choice(meanings[chosen], meanings, &[]));
    }
    let mut notes = [
        format!("A coded note has come from the club's secretary: \"We gather at the {}.\"", used_codes[0]),
        format!("A coded note has come from the club's treasurer: \"Be there by {}.\"", used_codes[1]),
        format!("A coded note has come from the club's president: \"Bring your {}.\"", used_codes[2]),
    ];
    notes.shuffle(rng);
    let mut facts = vec![format!("My puzzle club writes in code. In it, {}.", code_book.join(", "))];
    facts.extend(notes);
    ScenarioScript::with_question(
        facts,
        "Decode the club's three notes. Where do we meet, when, and what must I bring? Give only those three things.",
        RecallAnswer::Choices(answer),
    )
}

/// An order that is changed, a friend's order, and a wrong one served. The right one is asked for.
fn restaurant(rng: &mut SeededRng) -> ScenarioScript {
    const DISHES: &[&str] = &["risotto", "lasagne", "goulash", "paella", "moussaka", "omelette", "ramen", "falafel"];
    const DRINKS: &[&str] = &["lemonade", "cider", "espresso", "milkshake", "cola", "kombucha"];
    let [sold_out, dish, friends_dish, served] = pick_distinct(DISHES, rng);
    let [drink, friends_drink, poured] = pick_distinct(DRINKS, rng);
    let facts = vec![
        format!("I am at a restaurant, and have ordered the {sold_out} and the {drink}."),
        format!("My friend at the restaurant has ordered the {friends_dish} and the {friends_drink}."),
        format!("The waiter says that the kitchen has run out of my dish, so I have asked for the {dish}."),
    ];
    let question = format!(
        "The waiter has brought me the {served} and the {poured}, which is not my order. Which dish and which drink should I have been given? Name only those two."
    );
    let cues = ["should", "supposed", "switched", "changed", "replacement"];
    // What was brought is no rival, since a right reply may well mention it.
    let answer =
        vec![choice(dish, &without(DISHES, &[served]), &cues), choice(drink, &without(DRINKS, &[poured]), &cues)];
    ScenarioScript::with_question(facts, question, RecallAnswer::Choices(answer))
}

/// Three chapters in which a thing is hidden and moved. The ending that fits them is asked for.
fn story(rng: &mut SeededRng) -> ScenarioScript {
    const SPOTS: &[&str] = &["chimney", "piano", "beehive", "cellar", "sundial", "attic", "wardrobe", "stable"];
    const ORDINALS: [&str; 4] = ["first one", "second", "third", "fourth"];
    let hero = pick(&["Zelda", "Quentin", "Sunniva", "Anselm"], rng);
    let treasure = pick(&["deed", "will", "map", "letter"], rng);
    let mut spots: [_; 4] = pick_distinct(SPOTS, rng);
    let [first, decoy, last, searched] = spots;
    let facts = vec![
        format!(
            "I am reading a novel. In chapter one, {hero} inherits a farm, and hides a stolen {treasure} in the {first}, telling nobody."
        ),
        format!(
            "In chapter two of my novel, a storm shakes the farm. {hero} thinks of the {decoy}, but moves the {treasure} to the {last}."
        ),
        format!(
            "In chapter three of my novel, a bailiff searches the {searched} and leaves with nothing. {hero} has touched nothing since the storm."
        ),
    ];
    spots.shuffle(rng);
    let mut endings = String::new();
    let mut options = Vec::new();
    for (i, spot) in spots.into_iter().enumerate() {
        let number = i + 1;
        endings += &format!("\n{number}. {hero} went straight to the {spot}, drew out the {treasure} and burned it.");
        options.push(vec![number.to_string(), spot.to_owned(), ORDINALS[i].to_owned()]);
    }
    let right = options.remove(spots.iter().position(|spot| *spot == last).unwrap_or_default());
    let answer = Choice { right, rivals: options, cues: owned(&["true", "correct", "fits", "consistent"]) };
    let question = format!("Which of these is how my novel truly goes on? Give only its number.{endings}");
    ScenarioScript::with_question(facts, question, RecallAnswer::Choices(vec![answer]))
}
