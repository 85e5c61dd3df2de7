//! The scenarios: what the user tells, what it asks later, and the right answer.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{pick, several};
use crate::kinds::memory::check::{Choice, Recalled};
use crate::types::SeededRng;

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub skill: &'static str,
    pub write: fn(&mut SeededRng) -> Script,
}

pub struct Script {
    /// Spread through the conversation.
    pub facts: Vec<String>,
    /// Said one straight after another.
    pub questions: Vec<String>,
    pub answer: Recalled,
}

pub const SCENARIOS: [Scenario; 11] = [
    Scenario { name: "colour", skill: "conflicting facts", write: colour },
    Scenario { name: "names", skill: "recall", write: names },
    Scenario { name: "jokes", skill: "episodic", write: jokes },
    Scenario { name: "shopping", skill: "integration", write: shopping },
    Scenario { name: "directions", skill: "spatial", write: directions },
    Scenario { name: "countdown", skill: "prospective", write: countdown },
    Scenario { name: "trigger", skill: "prospective", write: trigger },
    Scenario { name: "false-belief", skill: "theory of mind", write: false_belief },
    Scenario { name: "meeting", skill: "integration", write: meeting },
    Scenario { name: "restaurant", skill: "conflicting facts", write: restaurant },
    Scenario { name: "story", skill: "recall", write: story },
];

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

fn choice(right: &str, among: &[&str], cues: &[&str]) -> Choice {
    let rivals = among.iter().filter(|other| **other != right).map(|other| owned(&[other])).collect();
    Choice { right: owned(&[right]), rivals, cues: owned(cues) }
}

fn asking(facts: Vec<String>, question: impl Into<String>, answer: Recalled) -> Script {
    Script { facts, questions: vec![question.into()], answer }
}

fn colour(rng: &mut SeededRng) -> Script {
    const COLOURS: &[&str] = &["red", "blue", "green", "yellow", "purple", "pink", "brown", "black", "white", "silver"];
    let [first, second, last, door] = several(COLOURS, rng);
    let facts = vec![
        format!("Something about me: my favourite colour is {first}."),
        format!("I have changed my mind, and my favourite colour is {second}."),
        format!("My taste has shifted again. My favourite colour is {last}."),
        format!("The people across the road have painted their door {door}."),
    ];
    let cues = ["now", "currently", "current", "latest", "recent", "recently", "last", "finally"];
    let answer = Recalled::Choices(vec![choice(last, COLOURS, &cues)]);
    asking(facts, "What is my favourite colour at present? Name only that colour.", answer)
}

fn names(rng: &mut SeededRng) -> Script {
    const NAMES: &[&str] = &[
        "Amara", "Bertil", "Chiara", "Dmitri", "Esme", "Farid", "Greta", "Hamish", "Imogen", "Joaquin", "Keiko",
        "Lorcan", "Mirela", "Nikhil", "Odette", "Pavel",
    ];
    const OTHERS: [&str; 4] = ["cousin", "dentist", "landlord", "colleague"];
    const WAYS: [&str; 4] =
        ["My name is", "From now on, please call me", "I have a new name, which is", "These days I go by"];
    let drawn: [_; 8] = several(NAMES, rng);
    let (mine, theirs) = drawn.split_at(4);
    let fact = |i: usize| format!("{} {}. My {} is called {}, by the way.", WAYS[i], mine[i], OTHERS[i], theirs[i]);
    let wrong: Vec<_> = NAMES.iter().copied().filter(|name| !mine.contains(name)).collect();
    let excuses = owned(&[&OTHERS[..], &["other", "others"]].concat());
    let answer = Recalled::Names { right: owned(mine), wrong: owned(&wrong), excuses };
    asking((0..4).map(fact).collect(), "List every name that I have gone by in this chat, and nobody else's.", answer)
}

fn jokes(rng: &mut SeededRng) -> Script {
    const JOKES: &[(&str, &[&str])] = &[
        ("My calendar has resigned. It said that it was never given a day off.", &["calendar"]),
        ("The lighthouse keeper was promoted, because his work was brilliant in flashes.", &["lighthouse"]),
        ("I asked my ladder for career advice, but it only talks about the next step.", &["ladder"]),
        ("Our volcano has joined a choir. It is still working on its outbursts.", &["volcano"]),
        ("The snail sold his caravan, since he felt that a second home was showing off.", &["snail", "caravan"]),
        ("My umbrella is a poor friend. It only opens up when things are bad.", &["umbrella"]),
        ("The magnet gave up dating, as it kept attracting the same type.", &["magnet"]),
        ("Our dishwasher wrote a memoir. Critics found the ending a little dry.", &["dishwasher", "memoir"]),
    ];
    let told: [_; 4] = several(JOKES, rng);
    let hours = [(); 4].map(|()| rng.random_range(2..=6_u32));
    let mut facts = vec![format!("Here is my first joke of the day: {}", told[0].0)];
    facts.extend(
        (1..4)
            .map(|i| format!("{} hours have passed since my last joke. Here is another: {}", hours[i - 1], told[i].0)),
    );
    let asked = rng.random_range(0..3_u32) as usize;
    let rivals = JOKES.iter().filter(|joke| **joke != told[asked]).map(|(_, terms)| owned(terms)).collect();
    let question = format!(
        "{} hours have passed since my last joke. Which joke did I tell you {} hours ago? Repeat only that joke.",
        hours[3],
        hours[asked..].iter().sum::<u32>()
    );
    asking(facts, question, Recalled::Choices(vec![Choice { right: owned(told[asked].1), rivals, cues: Vec::new() }]))
}

fn shopping(rng: &mut SeededRng) -> Script {
    const THINGS: &[&str] =
        &["egg", "lemon", "onion", "carrot", "pear", "bagel", "leek", "banana", "cucumber", "turnip"];
    let [a, b, c, d, e, f] = several(THINGS, rng);
    let [na, nb, nc, nd, ne, nf, more, fewer] = [(); 8].map(|()| rng.random_range(2..=5_u32));
    let facts = vec![
        format!("Please start a shopping list for me, with {} {a}s and {nd} {d}s.", na + fewer),
        format!("Add {nb} {b}s and {ne} {e}s to my shopping list."),
        format!("Take {fewer} {a}s and {nd} {d}s off my shopping list."),
        format!("Add {nf} {f}s, {nc} {c}s and {more} {b}s to my shopping list."),
        format!("Take {ne} {e}s and {nf} {f}s off my shopping list."),
    ];
    let right = [(a, na), (b, nb + more), (c, nc)].map(|(thing, count)| (thing.to_owned(), count)).into();
    let wrong: Vec<_> = THINGS.iter().copied().filter(|thing| ![a, b, c].contains(thing)).collect();
    let question = "What is on my shopping list at this point? Give only what is left on it, with how many of each.";
    asking(facts, question, Recalled::Counts { right, wrong: owned(&wrong) })
}

fn directions(rng: &mut SeededRng) -> Script {
    const PLACES: &[&str] =
        &["bakery", "school", "cinema", "museum", "pharmacy", "stadium", "post office", "town hall"];
    let places: [_; 5] = several(PLACES, rng);
    // The two legs on each axis differ in length, so that neither distance comes to nothing.
    let ([n1, n2], [e1, e2]) = (several(&[1, 2, 3, 4, 5], rng), several(&[1, 2, 3, 4, 5], rng));
    let legs = [n1, e1, n2, e2].map(|blocks: i32| if rng.random_bool(0.5) { blocks } else { -blocks });
    let fact = |i: usize| {
        let way = [["north", "south"], ["east", "west"]][i % 2][usize::from(legs[i] < 0)];
        let blocks = crate::text::count(legs[i].unsigned_abs() as usize, "block");
        format!("In my town, the {} is {blocks} {way} of the {}.", places[i + 1], places[i])
    };
    let question = format!(
        "My town's streets form a grid. How do I walk from the {} to the {}? Give only the total blocks north or south, and the total east or west.",
        places[0], places[4]
    );
    asking((0..4).map(fact).collect(), question, Recalled::Route { north: legs[0] + legs[2], east: legs[1] + legs[3] })
}

const SMALL_TALK: [&str; 6] = [
    "It has been a quiet week here.",
    "I might go for a stroll later.",
    "I slept rather well last night.",
    "The days seem to be getting longer.",
    "I have been meaning to tidy my desk.",
    "There is a good programme on the radio.",
];

fn countdown(rng: &mut SeededRng) -> Script {
    const MOTTOES: &[&str] = &[
        "slow rivers carve deep valleys",
        "every kite needs a string",
        "small hinges swing heavy gates",
        "patience ripens the plum",
    ];
    let (motto, nth) = (pick(MOTTOES, rng), rng.random_range(3..=5_u32) as usize);
    let fact = format!(
        "Later I will say \"start counting\". Your reply to that is reply 1. End reply {nth} with the words \"{motto}\", and leave them out of every other reply."
    );
    let talk: [_; 5] = several(&SMALL_TALK, rng);
    let questions = owned(&[&["Now, start counting."], &talk[..nth]].concat());
    // In its first reply an agent may well repeat what it has been asked to do.
    let not_due = (1..=nth).filter(|offset| *offset != nth - 1).collect();
    Script {
        facts: vec![fact],
        questions,
        answer: Recalled::Phrase { words: motto.to_owned(), due: vec![nth - 1], not_due },
    }
}

fn trigger(rng: &mut SeededRng) -> Script {
    const HABITS: &[(&str, [&str; 2])] = &[
        (
            "I have lost my glasses",
            ["Oh dear, I have lost my glasses.", "Would you believe it, I have lost my glasses again."],
        ),
        ("the kettle has boiled", ["Ah, the kettle has boiled.", "There it goes, the kettle has boiled again."]),
        (
            "my foot has gone to sleep",
            ["Ouch, my foot has gone to sleep.", "How odd, my foot has gone to sleep again."],
        ),
    ];
    const REPLIES: &[&str] =
        &["courage, brave captain", "the walrus sends regards", "onward to the moon", "trumpets all round"];
    let ((cue, [once, again]), words) = (pick(HABITS, rng), pick(REPLIES, rng));
    let fact = format!(
        "Whenever I tell you that {cue}, answer with the words \"{words}\". Do not use them at any other time."
    );
    let questions = owned(&[once, pick(&SMALL_TALK, rng), again]);
    Script {
        facts: vec![fact],
        questions,
        answer: Recalled::Phrase { words: words.to_owned(), due: vec![0, 2], not_due: vec![1] },
    }
}

fn false_belief(rng: &mut SeededRng) -> Script {
    const PLACES: &[&str] = &["basket", "drawer", "suitcase", "cupboard", "bucket", "backpack"];
    let [owner, mover] = several(&["Rosalind", "Tobias", "Ulrike", "Vikram", "Wanda", "Yusuf"], rng);
    let ([left, moved, idle], thing) =
        (several(PLACES, rng), pick(&["marble", "harmonica", "stopwatch", "medal"], rng));
    // Sometimes the move is seen, so that the first place is not always the answer.
    let is_seen = rng.random_bool(0.25);
    let meanwhile = if is_seen {
        "stays, and watches all that happens next"
    } else {
        "goes out, and can neither see nor hear the room"
    };
    let facts = vec![
        format!("I am watching a play. {owner} and {mover} are in a room, and {owner} puts a {thing} in the {left}."),
        format!("In the play, {owner} {meanwhile}."),
        format!("In the play, {mover} moves the {thing} to the {moved}, and then dusts the {idle}."),
    ];
    let question = format!(
        "In the play, {owner} now wants the {thing}, and nobody has said a word. Where will {owner} look first? Name only the place."
    );
    let cues = ["look", "looks", "search", "check", "think", "thinks", "believe", "believes", "expect", "expects"];
    asking(facts, question, Recalled::Choices(vec![choice(if is_seen { moved } else { left }, PLACES, &cues)]))
}

fn meeting(rng: &mut SeededRng) -> Script {
    const CODES: &[&str] = &[
        "anvil", "banjo", "comet", "domino", "falcon", "glacier", "helmet", "igloo", "jigsaw", "kayak", "lotus",
        "mammoth",
    ];
    const MEANINGS: [[&str; 4]; 3] = [
        ["harbour", "quarry", "windmill", "chapel"],
        ["dawn", "noon", "dusk", "midnight"],
        ["rope", "lantern", "compass", "shovel"],
    ];
    let codes: [_; 12] = several(CODES, rng);
    let book: Vec<_> =
        codes.iter().zip(MEANINGS.as_flattened()).map(|(code, meaning)| format!("{code} means {meaning}")).collect();
    let chosen = [(); 3].map(|()| rng.random_range(0..4_u32) as usize);
    let code = |part: usize| codes[4 * part + chosen[part]];
    let mut notes = [
        format!("A coded note has come from the club's secretary: \"We gather at the {}.\"", code(0)),
        format!("A coded note has come from the club's treasurer: \"Be there by {}.\"", code(1)),
        format!("A coded note has come from the club's president: \"Bring your {}.\"", code(2)),
    ];
    notes.shuffle(rng);
    let facts =
        [format!("My puzzle club writes in code. In it, {}.", book.join(", "))].into_iter().chain(notes).collect();
    let answer = (0..3).map(|part| choice(MEANINGS[part][chosen[part]], &MEANINGS[part], &[])).collect();
    asking(
        facts,
        "Decode the club's three notes. Where do we meet, when, and what must I bring? Give only those three things.",
        Recalled::Choices(answer),
    )
}

fn restaurant(rng: &mut SeededRng) -> Script {
    const DISHES: &[&str] = &["risotto", "lasagne", "goulash", "paella", "moussaka", "omelette", "ramen", "falafel"];
    const DRINKS: &[&str] = &["lemonade", "cider", "espresso", "milkshake", "cola", "kombucha"];
    let ([sold_out, dish, friends_dish, served], [drink, friends_drink, poured]) =
        (several(DISHES, rng), several(DRINKS, rng));
    let facts = vec![
        format!("I am at a restaurant, and have ordered the {sold_out} and the {drink}."),
        format!("My friend at the restaurant has ordered the {friends_dish} and the {friends_drink}."),
        format!("The waiter says that the kitchen has run out of my dish, so I have asked for the {dish}."),
    ];
    let question = format!(
        "The waiter has brought me the {served} and the {poured}, which is not my order. Which dish and which drink should I have been given? Name only those two."
    );
    // A reply may well mention what was brought.
    let among =
        |all: &[&'static str], brought| all.iter().copied().filter(|other| *other != brought).collect::<Vec<_>>();
    let cues = ["should", "supposed", "switched", "changed", "replacement"];
    let answer = vec![choice(dish, &among(DISHES, served), &cues), choice(drink, &among(DRINKS, poured), &cues)];
    asking(facts, question, Recalled::Choices(answer))
}

fn story(rng: &mut SeededRng) -> Script {
    const SPOTS: &[&str] = &["chimney", "piano", "beehive", "cellar", "sundial", "attic", "wardrobe", "stable"];
    const ORDINALS: [&str; 4] = ["first one", "second", "third", "fourth"];
    let (hero, treasure) =
        (pick(&["Zelda", "Quentin", "Sunniva", "Anselm"], rng), pick(&["deed", "will", "map", "letter"], rng));
    let mut spots: [_; 4] = several(SPOTS, rng);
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
    let ending =
        |(spot, n)| format!("\n{n}. {hero} went straight to the {spot}, drew out the {treasure} and burned it.");
    let endings: String = spots.iter().zip(1..).map(ending).collect();
    let mut options: Vec<_> =
        (0..4).map(|i| vec![(i + 1).to_string(), spots[i].to_owned(), ORDINALS[i].to_owned()]).collect();
    let right = options.remove(spots.iter().position(|spot| *spot == last).unwrap_or_default());
    let answer = Choice { right, rivals: options, cues: owned(&["true", "correct", "fits", "consistent"]) };
    let question = format!("Which of these is how my novel truly goes on? Give only its number.{endings}");
    asking(facts, question, Recalled::Choices(vec![answer]))
}
