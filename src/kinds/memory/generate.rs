//! Makes the cases of a memory test, by interleaving the scenarios' facts and questions with filler.

use std::collections::VecDeque;

use rand::seq::SliceRandom;

use super::check::RecallCheck;
use super::filler::{self, estimate_tokens};
use super::scenarios::{Scenario, ScenarioScript};
use crate::types::{Case, CaseMeta, Check, Plan, PlanStep, SeededRng, seeded_rng};

const OPENING: &str =
    "In this chat I will tell you things, and ask about some of them later. Please keep your replies short.";
/// A fact that is due within this many tokens is told at once, since filler for so short a gap would waste a turn.
const EARLY_FACT_TOKENS: usize = 200;

/// Which memory tests to make.
pub struct MemoryOptions {
    pub scenarios: Vec<Scenario>,
    /// A span of 0 gives each scenario a conversation of its own, with nothing between its messages.
    pub spans: Vec<usize>,
    /// How many conversations there are at each span, each with other facts.
    pub rounds: u32,
    /// Whether each question opens a new session.
    pub new_session: bool,
    pub seed: u64,
}

impl MemoryOptions {
    /// The cases, made one at a time because each can be very long.
    ///
    /// Several spans come with the isolated scenarios as their baseline. All spans have the same facts.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        let mut spans = self.spans.clone();
        spans.sort_unstable();
        spans.dedup();
        let adds_baseline = spans.len() > 1 && !spans.contains(&0);
        if adds_baseline {
            spans.insert(0, 0);
        }
        spans.into_iter().flat_map(move |span| self.cases_at_span(span, adds_baseline && span == 0))
    }

    fn cases_at_span(&self, span: usize, is_baseline: bool) -> impl Iterator<Item = Case> {
        let scenarios_per_case = if span == 0 { 1 } else { self.scenarios.len().max(1) };
        (0..self.rounds).flat_map(move |round| {
            let groups = self.scenarios.chunks(scenarios_per_case);
            groups.map(move |scenarios| self.case(scenarios, span, round, is_baseline))
        })
    }

    fn case(&self, scenarios: &[Scenario], span: usize, round: u32, is_baseline: bool) -> Case {
        let mut conversation = ConversationBuilder {
            span,
            is_baseline,
            new_session: self.new_session,
            steps: vec![PlanStep::Say(OPENING.to_owned())],
            tokens_said: 0,
            checks: Vec::new(),
        };
        conversation.interleave(self.schedule(scenarios, round), &mut self.rng(round, "filler"));

        let tags = [("span".to_owned(), span.to_string())].into();
        let case = Case {
            meta: CaseMeta { title: title(scenarios, span), tags, ..CaseMeta::default() },
            plan: Plan { steps: conversation.steps, ..Plan::default() },
            checks: conversation.checks,
            ..Case::default()
        };
        let mut case = case.with_content_id("m");
        // A scenario has only so many wordings, and each case of a run needs an id of its own.
        if round > 0 {
            case.meta.id += &format!("-{}", round + 1);
        }
        case
    }

    /// Draws each scenario's script, and the order in which the scenarios start.
    fn schedule(&self, scenarios: &[Scenario], round: u32) -> Vec<ScheduledScenario> {
        let mut scheduled = Vec::new();
        for scenario in scenarios {
            let script = (scenario.generate)(&mut self.rng(round, scenario.name));
            scheduled.push(ScheduledScenario::new(*scenario, script));
        }
        scheduled.shuffle(&mut self.rng(round, "order"));

        // Starts are staggered, so that at a short span the scenarios do not crowd each other's questions out.
        let mut start = 0;
        for scenario in &mut scheduled {
            scenario.start = start;
            start += scenario.total_tokens;
        }
        scheduled
    }

    /// The span is no part of the purpose, so that every span gets the same facts.
    fn rng(&self, round: u32, purpose: &str) -> SeededRng {
        seeded_rng(self.seed, &format!("memory {round} {purpose}"))
    }
}

fn title(scenarios: &[Scenario], span: usize) -> String {
    let subject = match scenarios {
        [only] => only.name.to_owned(),
        _ => format!("{} scenarios", scenarios.len()),
    };
    if span == 0 { format!("{subject}, isolated") } else { format!("{subject} at span {span}") }
}

/// A scenario whose question has not been asked yet. Positions are counted in tokens from the conversation's opening.
struct ScheduledScenario {
    scenario: Scenario,
    /// Its facts have been moved to `untold_facts`.
    script: ScenarioScript,
    untold_facts: VecDeque<String>,
    facts_told: usize,
    /// The size of all its facts and questions.
    total_tokens: usize,
    /// Where its first fact is due; and once that is told, where it ended.
    start: usize,
}

impl ScheduledScenario {
    fn new(scenario: Scenario, mut script: ScenarioScript) -> Self {
        let total_tokens = script.facts.iter().chain(&script.questions).map(|text| estimate_tokens(text)).sum();
        let untold_facts = std::mem::take(&mut script.facts).into();
        Self { scenario, script, untold_facts, facts_told: 0, total_tokens, start: 0 }
    }

    /// Where its next fact is due, or its question if every fact is told.
    ///
    /// The facts are spread over the first half of the span, so that none is fresh when the question comes.
    fn next_due(&self, span: usize) -> usize {
        if self.untold_facts.is_empty() {
            return self.start + span;
        }
        let gaps_between_facts = (self.facts_told + self.untold_facts.len() - 1).max(1);
        self.start + span / 2 * self.facts_told / gaps_between_facts
    }

    /// How many tokens early its next message may come. A question is never early.
    fn allowed_lead(&self) -> usize {
        if self.untold_facts.is_empty() { 0 } else { EARLY_FACT_TOKENS }
    }
}

/// Collects the user's steps and the checks of one conversation.
struct ConversationBuilder {
    span: usize,
    is_baseline: bool,
    new_session: bool,
    steps: Vec<PlanStep>,
    /// The size of all that was said after the opening.
    tokens_said: usize,
    checks: Vec<Check>,
}

impl ConversationBuilder {
    /// Says whatever is due first, with filler in the gaps, until every question is asked.
    fn interleave(&mut self, mut pending: Vec<ScheduledScenario>, filler_rng: &mut SeededRng) {
        while let Some(next) = (0..pending.len()).min_by_key(|&i| pending[i].next_due(self.span)) {
            let scheduled = &mut pending[next];
            let gap = scheduled.next_due(self.span).saturating_sub(self.tokens_said);
            if gap > scheduled.allowed_lead() {
                self.say(filler::message(gap, self.span, filler_rng));
            } else if let Some(fact) = scheduled.untold_facts.pop_front() {
                self.say(fact);
                if scheduled.facts_told == 0 {
                    scheduled.start = self.tokens_said;
                }
                scheduled.facts_told += 1;
            } else {
                self.ask(pending.remove(next));
            }
        }
    }

    fn ask(&mut self, scheduled: ScheduledScenario) {
        if self.new_session {
            self.steps.push(PlanStep::NewSession);
        }
        self.checks.push(Check::new(RecallCheck {
            scenario: scheduled.scenario.name.to_owned(),
            skill: scheduled.scenario.skill.to_owned(),
            step: self.steps.len(),
            answer: scheduled.script.answer,
            baseline: self.is_baseline,
        }));
        for question in scheduled.script.questions {
            self.say(question);
        }
    }

    fn say(&mut self, text: String) {
        self.tokens_said += estimate_tokens(&text);
        self.steps.push(PlanStep::Say(text));
    }
}
