//! Tests of the generator of memory cases.

use super::check::{RecallAnswer, RecallCheck};
use super::{MemoryOptions, SCENARIOS, estimate_tokens, filler, parse_span};
use crate::types::{Case, PlanStep, seeded_rng};

fn recipe(spans: &[usize], seed: u64) -> MemoryOptions {
    MemoryOptions { scenarios: SCENARIOS.into(), spans: spans.into(), rounds: 1, new_session: false, seed }
}

fn said(case: &Case) -> Vec<&str> {
    case.plan.steps.iter().map(|step| if let PlanStep::Say(text) = step { text.as_str() } else { "" }).collect()
}

fn recall_checks(case: &Case) -> impl Iterator<Item = RecallCheck> {
    case.checks.iter().map(|check| check.get().unwrap())
}

/// The right answers of all the cases at one span, sorted.
fn answers_at(cases: &[Case], span: &str) -> Vec<String> {
    let checks = cases.iter().filter(|case| case.meta.tags["span"] == span).flat_map(recall_checks);
    let mut answers: Vec<_> = checks.map(|check| check.answer.to_string()).collect();
    answers.sort();
    answers
}

#[test]
fn each_question_comes_a_span_after_its_first_fact_and_not_much_more() {
    for (seed, span) in (0..30).zip([300, 1000, 8000].into_iter().cycle()) {
        let case = recipe(&[span], seed).cases().next().unwrap();
        let said = said(&case);
        assert_eq!(case.checks.len(), SCENARIOS.len());
        for check in recall_checks(&case) {
            let scenario = SCENARIOS.iter().find(|scenario| scenario.name == check.scenario).unwrap();
            let script = (scenario.generate)(&mut seeded_rng(seed, &format!("memory 0 {}", scenario.name)));
            let places: Vec<_> =
                script.facts.iter().map(|fact| said.iter().position(|text| text == fact).unwrap()).collect();
            assert!(places.is_sorted() && places.last() < Some(&check.step));
            assert_eq!(said[check.step..][..script.questions.len()], script.questions);
            let distance: usize = said[places[0] + 1..check.step].iter().map(|text| estimate_tokens(text)).sum();
            assert!((span..span + 400).contains(&distance), "{} at {span}: {distance}", check.scenario);
        }
    }
}

#[test]
fn several_spans_share_their_facts_with_an_isolated_baseline() {
    let cases: Vec<_> = recipe(&[2000, 500, 500], 3).cases().collect();
    assert_eq!(cases.len(), SCENARIOS.len() + 2);
    assert_eq!(answers_at(&cases, "0"), answers_at(&cases, "2000"));
    assert_eq!(answers_at(&cases, "500"), answers_at(&cases, "2000"));
    assert_eq!(cases, recipe(&[500, 2000], 3).cases().collect::<Vec<_>>());
    assert_ne!(cases, recipe(&[500, 2000], 4).cases().collect::<Vec<_>>());
}

#[test]
fn filler_names_no_candidate() {
    let filler: std::collections::HashSet<_> =
        crate::text::words(&filler::message(8000, 500_000, &mut seeded_rng(0, ""))).collect();
    for (scenario, seed) in SCENARIOS.iter().flat_map(|scenario| (0..5).map(move |seed| (scenario, seed))) {
        let candidates = match (scenario.generate)(&mut seeded_rng(seed, "")).answer {
            RecallAnswer::Choices(all) => {
                all.into_iter().flat_map(|choice| [choice.right, choice.rivals.concat()].concat()).collect()
            }
            RecallAnswer::Names { right, wrong, .. } => [right, wrong].concat(),
            RecallAnswer::Counts { wrong, .. } => wrong,
            RecallAnswer::Route { north, east } => {
                assert!(north != 0 && east != 0);
                ["north", "south", "east", "west"].map(str::to_owned).into()
            }
            RecallAnswer::Phrase { .. } => continue,
        };
        assert_eq!(candidates.iter().find(|word| filler.contains(&word.to_lowercase())), None);
    }
}

#[test]
fn spans_are_read_as_people_write_them() {
    assert_eq!(
        ["0", "8000", "8_000", "8K", "1m"].map(|text| parse_span(text).unwrap()),
        [0, 8000, 8000, 8000, 1_000_000]
    );
    assert!(["", "-1", "000", "11m", "1.5k", "99999999999999999999k"].iter().all(|text| parse_span(text).is_err()));
}
