//! `memory`: skills in one long conversation. It needs no pack, only an agent.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::output::{print, print_json};
use super::pack::packless_world;
use crate::kinds::memory::check::RecallCheck;
use crate::kinds::memory::{Recipe, SCENARIOS, parse_span, tokens};
use crate::pack::Overrides;
use crate::text::{clip, count, one_line};
use crate::types::{Case, Step};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Tokens from a scenario's first fact to its question; 0 plays each alone. Several, as in 2k,8k,32k, give a curve
    #[arg(long, value_name = "N", help_heading = "Tests", default_value = "2000", value_delimiter = ',', value_parser = parse_span)]
    span: Vec<usize>,
    /// Play only these [default: all]
    #[arg(long, value_name = "NAME", help_heading = "Tests", value_delimiter = ',', value_parser = PossibleValuesParser::new(SCENARIOS.map(|scenario| scenario.name)))]
    scenario: Vec<String>,
    /// How many conversations at each span, each with other facts
    #[arg(long, alias = "events", value_name = "N", help_heading = "Tests", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    conversations: u32,
    /// Ask each question in a new session, for an agent that keeps a memory of its own
    #[arg(long, help_heading = "Tests")]
    new_session: bool,
    /// The agent's system prompt [default: none]
    #[arg(long, value_name = "FILE", help_heading = "Tests")]
    prompt: Option<PathBuf>,
    /// List the conversations and their answers, without running them
    #[arg(long, help_heading = "Tests")]
    list: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let spans: Vec<_> = args.span.iter().map(usize::to_string).collect();
    let world = packless_world(&Overrides { prompt: args.prompt, database: None })?;
    let launch = Launch::new("memory", &format!("span {}", spans.join(", ")), world, &args.flags)?;
    let is_chosen = |name: &str| args.scenario.is_empty() || args.scenario.iter().any(|chosen| chosen == name);
    let recipe = Recipe {
        scenarios: SCENARIOS.into_iter().filter(|scenario| is_chosen(scenario.name)).collect(),
        spans: args.span,
        rounds: args.conversations,
        new_session: args.new_session,
        seed: launch.seed(),
    };
    match (args.list, args.flags.json) {
        (true, true) => print_json(&json!({ "cases": Value::from_iter(recipe.cases().map(|case| listed(&case))) }))?,
        (true, false) => print(|out| recipe.cases().try_for_each(|case| write_text(&case, out)))?,
        (false, _) => return launch.play(|plan| recipe.cases().try_for_each(|case| plan.add(&case).map(drop))).await,
    }
    Ok(Exit::Passed)
}

fn questions(case: &Case) -> impl Iterator<Item = RecallCheck> {
    case.checks_of()
}

fn size(case: &Case) -> usize {
    case.plan.steps.iter().map(|step| if let Step::Say(text) = step { tokens(text) } else { 0 }).sum()
}

fn listed(case: &Case) -> Value {
    let span = case.meta.tags.get("span").and_then(|span| span.parse::<usize>().ok());
    let questions: Vec<_> = questions(case).collect();
    json!({ "id": case.meta.id, "span": span, "tokens": size(case), "steps": case.plan.steps, "questions": questions })
}

fn write_text(case: &Case, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}  {}, about {}", case.meta.id, case.meta.title, count(size(case), "token"))?;
    let questions: Vec<_> = questions(case).collect();
    for (i, step) in case.plan.steps.iter().enumerate() {
        match step {
            Step::Say(text) if text.contains('\n') && questions.iter().all(|check| check.step != i) => {
                writeln!(out, "  ({} of filler)", count(tokens(text), "token"))?;
            }
            Step::Say(text) => writeln!(out, "  {}", one_line(&clip(text, 400)))?,
            _ => writeln!(out, "  (a new session)")?,
        }
        for check in questions.iter().filter(|check| check.step == i) {
            writeln!(out, "    → {}: {}", check.scenario, check.answer)?;
        }
    }
    Ok(())
}
