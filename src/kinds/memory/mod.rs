//! Memory tests: scenarios woven into one long conversation, each question a set distance from its first fact.

pub mod check;
mod filler;
pub mod grade;
mod list;
mod scenarios;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use anyhow::{Context, Result};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::kinds::memory::check::RecallCheck;
use crate::types::Check;
use crate::types::{Case, CaseMeta, SeededRng, Step, seeded_rng};
use scenarios::Script;

pub use filler::tokens;
pub use list::LIST_FORMAT;
pub use scenarios::{SCENARIOS, Scenario};

const OPENING: &str =
    "In this chat I will tell you things, and ask about some of them later. Please keep your replies short.";
const LONGEST_SPAN: usize = 10_000_000;
/// A fact that is due within this many tokens is told now, since filler for so short a gap would waste a turn.
const NEARLY_DUE: usize = 200;

/// `8000`, `8_000`, `8k` or `1m`.
pub fn parse_span(text: &str) -> Result<usize> {
    let text = text.trim().to_lowercase().replace('_', "");
    let scaled = |suffix, scale| text.strip_suffix(suffix).map(|digits| (digits, scale));
    let (digits, scale) = scaled('k', 1000).or(scaled('m', 1_000_000)).unwrap_or((&text, 1));
    // `8,000` would otherwise be read as the spans 8 and 0.
    let is_thousands = digits.len() > 1 && digits.starts_with('0');
    let span = digits.parse::<usize>().ok().filter(|_| !is_thousands).and_then(|n| n.checked_mul(scale));
    span.filter(|span| *span <= LONGEST_SPAN)
        .context("give a number of tokens up to 10m, as in 8000 or 8k. A comma parts two spans")
}

pub struct Recipe {
    pub scenarios: Vec<Scenario>,
    /// 0 gives each scenario a conversation of its own, with nothing between its messages.
    pub spans: Vec<usize>,
    /// How many conversations at each span, each with other facts.
    pub rounds: u32,
    /// Each question opens a new session.
    pub new_session: bool,
    pub seed: u64,
}

impl Recipe {
    /// Several spans come with the isolated scenarios as their baseline. All spans have the same facts.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        let mut spans = self.spans.clone();
        spans.sort_unstable();
        spans.dedup();
        let adds_baseline = spans.len() > 1 && !spans.contains(&0);
        let spans = adds_baseline.then_some(0).into_iter().chain(spans);
        spans.flat_map(move |span| {
            let together = if span == 0 { 1 } else { self.scenarios.len().max(1) };
            let of_round = move |round| {
                self.scenarios
                    .chunks(together)
                    .map(move |scenarios| self.case(scenarios, span, round, adds_baseline && span == 0))
            };
            (0..self.rounds).flat_map(of_round)
        })
    }

    fn case(&self, scenarios: &[Scenario], span: usize, round: u32, baseline: bool) -> Case {
        let dice_for = |purpose: &str| seeded_rng(self.seed, &format!("memory {round} {purpose}"));
        let mut threads: Vec<_> = scenarios
            .iter()
            .map(|scenario| Thread::new(*scenario, (scenario.write)(&mut dice_for(scenario.name))))
            .collect();
        threads.shuffle(&mut dice_for("order"));
        // Starts are staggered, so that at a short span the scenarios do not crowd each other's questions out.
        threads.iter_mut().fold(0, |start, thread| {
            thread.start = start;
            start + thread.size
        });

        let (mut talk, mut filler_dice, mut checks) = (Talk::default(), dice_for("filler"), Vec::new());
        talk.steps.push(Step::Say(OPENING.to_owned()));
        while let Some(next) = (0..threads.len()).min_by_key(|&i| threads[i].due(span)) {
            let thread = &mut threads[next];
            let gap = thread.due(span).saturating_sub(talk.tokens);
            if gap > if thread.facts.is_empty() { 0 } else { NEARLY_DUE } {
                talk.say(filler::message(gap, span, &mut filler_dice));
            } else if let Some(fact) = thread.facts.pop_front() {
                talk.say(fact);
                if thread.told == 0 {
                    thread.start = talk.tokens;
                }
                thread.told += 1;
            } else {
                let Thread { scenario, script, .. } = threads.remove(next);
                talk.steps.extend(self.new_session.then_some(Step::NewSession));
                let (name, skill, step) = (scenario.name.to_owned(), scenario.skill.to_owned(), talk.steps.len());
                checks.push(Check::new(RecallCheck { scenario: name, skill, step, answer: script.answer, baseline }));
                script.questions.into_iter().for_each(|question| talk.say(question));
            }
        }

        let subject =
            if let [only] = scenarios { only.name.to_owned() } else { format!("{} scenarios", scenarios.len()) };
        let title = if span == 0 { format!("{subject}, isolated") } else { format!("{subject} at span {span}") };
        let meta = CaseMeta { title, tags: [("span".to_owned(), span.to_string())].into(), ..CaseMeta::default() };
        let mut case = Case { meta, checks, ..Case::default() };
        case.plan.steps = talk.steps;
        case = case.named("m");
        // A scenario has only so many wordings, and each case of a run needs an id of its own.
        case.meta.id.extend((round > 0).then(|| format!("-{}", round + 1)));
        case
    }
}

/// A scenario on its way through the conversation.
struct Thread {
    scenario: Scenario,
    script: Script,
    facts: VecDeque<String>,
    told: usize,
    size: usize,
    /// When its first fact is due; and once that is told, when it was.
    start: usize,
}

impl Thread {
    fn new(scenario: Scenario, mut script: Script) -> Self {
        let size = script.facts.iter().chain(&script.questions).map(|text| tokens(text)).sum();
        Self { scenario, facts: std::mem::take(&mut script.facts).into(), script, told: 0, size, start: 0 }
    }

    /// The facts are spread over the first half of the span, so that none is fresh when the question comes.
    fn due(&self, span: usize) -> usize {
        match self.facts.len() {
            0 => self.start + span,
            left => self.start + span / 2 * self.told / (self.told + left - 1).max(1),
        }
    }
}

#[derive(Default)]
struct Talk {
    steps: Vec<Step>,
    tokens: usize,
}

impl Talk {
    fn say(&mut self, text: String) {
        self.tokens += tokens(&text);
        self.steps.push(Step::Say(text));
    }
}

/// An event once for each span, with that much filler between the user's details and their first request.
pub fn stretched(event: Case, spans: &[usize]) -> Vec<Case> {
    if spans.is_empty() {
        return vec![event];
    }
    let stretch = |span: usize| {
        let (mut talk, mut rng, mut case) = (Talk::default(), seeded_rng(0, &event.meta.id), event.clone());
        while talk.tokens < span {
            talk.say(filler::message(span - talk.tokens, span, &mut rng));
        }
        case.plan.steps.splice(..0, talk.steps);
        case.meta.id.extend((span > 0).then(|| format!("-s{span}")));
        case.meta.tags.insert("span".to_owned(), span.to_string());
        case
    };
    spans.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().map(stretch).collect()
}

/// Drawn as a `u32`, which is the same on every machine. No list here is empty.
fn pick<T: Copy>(among: &[T], rng: &mut SeededRng) -> T {
    among[rng.random_range(0..among.len() as u32) as usize]
}

/// Different ones. No list here is shorter than is asked of it.
fn several<T: Copy, const N: usize>(among: &[T], rng: &mut SeededRng) -> [T; N] {
    let mut all = among.to_vec();
    all.shuffle(rng);
    std::array::from_fn(|i| all[i])
}
