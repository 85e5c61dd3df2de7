//! `check`: every fault in a pack; or, if it has none, what it cannot test and what a person has yet to review.

use anyhow::Result;
use serde_json::{Value, json};

use super::exit::Exit;
use super::flags::PackArg;
use super::output::{print_json, print_text};
use crate::engine::{DraftedRule, PackFindings, check_pack};
use crate::pack::Problems;
use crate::text::{count, truncate};
use crate::world::World;

const MAX_SENTENCE_CHARACTERS: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let pack = args.pack.choice();
    match pack.load().and_then(|world| Ok((check_pack(&world)?, world))) {
        Ok((findings, _)) if args.json => print_json(&json!({
            "faults": [],
            "gaps": findings.gaps,
            "uncovered": findings.uncovered,
            "drafted": findings.drafted,
            "notes": findings.notes,
        }))?,
        Ok((findings, world)) => print_text(&describe(pack.name_or_here(), &world, &findings))?,
        Err(error) => {
            if args.json {
                print_json(&json!({ "faults": faults_json(&error) }))?;
            }
            return Err(error);
        }
    }
    Ok(Exit::Passed)
}

/// Each fault with its place, where the error has them.
fn faults_json(error: &anyhow::Error) -> Value {
    match error.downcast_ref::<Problems>() {
        Some(problems) => json!(problems.0),
        None => json!([{ "message": format!("{error:#}") }]),
    }
}

fn describe(name: &str, world: &World, findings: &PackFindings) -> String {
    let pack = &world.pack;
    let mut text = format!(
        "{name} has no faults: {} ({} with rules), {}, {}, {}.\n",
        count(pack.policies.len(), "policy"),
        pack.policies.iter().filter(|policy| !policy.rules.is_empty()).count(),
        count(pack.requests.len(), "request"),
        count(pack.tools.len(), "tool"),
        count(world.users.len(), "user"),
    );
    let gaps: Vec<_> = findings.gaps.iter().map(ToString::to_string).collect();
    let uncovered: Vec<_> =
        findings.uncovered.iter().map(|sentence| truncate(sentence, MAX_SENTENCE_CHARACTERS).into_owned()).collect();
    text += &section("Notes", &findings.notes);
    text += &section("What events cannot test", &gaps);
    text += &section("Sentences of the prompt that no policy covers", &uncovered);
    if !findings.drafted.is_empty() {
        text +=
            "\nDrafted rules. Read each against its sentence, then remove `drafted = true`, or use `redtape review`:\n";
        text.extend(findings.drafted.iter().map(describe_drafted));
    }
    text
}

/// Nothing where there are no lines.
fn section(heading: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\n{heading}:\n  {}\n", lines.join("\n  ")) }
}

fn describe_drafted(drafted: &DraftedRule) -> String {
    let DraftedRule { policy, sentence, rule, witnesses } = drafted;
    let mut text = format!("\n  {policy}: \"{sentence}\"\n    rule    {}\n", rule.replace('\n', "\n            "));
    for (label, witness) in [("fires ", &witnesses.fires), ("silent", &witnesses.silent)] {
        text += &format!("    {label}  {}\n", witness.as_deref().unwrap_or("no witness was found"));
    }
    text
}
