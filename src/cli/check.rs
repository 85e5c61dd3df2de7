//! `check`: every fault in a pack; or, if it has none, what it cannot test and what a person has yet to review.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::output::{print_json, print_text};
use super::pack::PackArg;
use crate::kinds::events::{Gap, SearchCache};
use crate::kinds::events::{Witnessed, witnessed};
use crate::pack::Problems;
use crate::text::{clip, count, covers, sentence_texts};
use crate::world::World;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Findings {
    gaps: Vec<Gap>,
    uncovered: Vec<String>,
    drafted: Vec<Drafted>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Drafted {
    policy: String,
    sentence: String,
    rule: String,
    #[serde(flatten)]
    witnesses: Witnessed,
}

pub async fn run(args: Args) -> Result<Exit> {
    let checked = args.pack.load().and_then(|world| Ok((examine(&world)?, world)));
    match checked {
        Ok((findings, _)) if args.json => print_json(
            &json!({ "faults": [], "gaps": findings.gaps, "uncovered": findings.uncovered, "drafted": findings.drafted, "notes": findings.notes }),
        )?,
        Ok((findings, world)) => print_text(&describe(args.pack.name(), &world, &findings)?)?,
        Err(error) => {
            if args.json {
                let faults = error
                    .downcast_ref::<Problems>()
                    .map_or(json!([{ "message": format!("{error:#}") }]), |problems| json!(problems.0));
                print_json(&json!({ "faults": faults }))?;
            }
            return Err(error);
        }
    }
    Ok(Exit::Passed)
}

fn examine(world: &World) -> Result<Findings> {
    let (pack, mut problems, mut drafted) = (&world.pack, Problems::default(), Vec::new());
    for (p, policy) in pack.policies.iter().enumerate() {
        for (r, rule) in policy
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.drafted || rule.fires.is_some() || rule.silent.is_some())
        {
            let witnesses = witnessed(world, p, r, &mut problems)?;
            let (sentence, sql) =
                (policy.source.as_ref().unwrap_or(&policy.text).clone(), rule.query().unwrap_or_default().1);
            drafted.extend(rule.drafted.then(|| Drafted {
                policy: policy.id.clone(),
                sentence,
                rule: sql.trim().to_owned(),
                witnesses,
            }));
        }
    }
    problems.into_result()?;

    let is_covered = |sentence: &String| {
        pack.policies
            .iter()
            .flat_map(|policy| policy.source.iter().chain([&policy.text]))
            .any(|words| covers(words, sentence))
    };
    let mut notes = world.notes.clone();
    let lacks = [
        (pack.prompt.is_empty(), "There is no prompt: set `prompt`, or give --prompt."),
        (pack.requests.is_empty(), "There are no requests, so it can audit conversations but cannot make events."),
        (world.users.is_empty(), "`users` returns no row, so no event can be made."),
    ];
    notes.extend(lacks.into_iter().filter(|(lacking, _)| *lacking).map(|(_, note)| note.to_owned()));
    let gaps = if pack.requests.is_empty() || world.users.is_empty() {
        Vec::new()
    } else {
        SearchCache::new(world, 0)?.all_gaps()?
    };
    Ok(Findings {
        gaps,
        uncovered: sentence_texts(&pack.prompt).filter(|sentence| !is_covered(sentence)).collect(),
        drafted,
        notes,
    })
}

fn describe(name: &str, world: &World, findings: &Findings) -> Result<String> {
    let pack = &world.pack;
    let ruled = pack.policies.iter().filter(|policy| !policy.rules.is_empty()).count();
    let (policies, requests) = (count(pack.policies.len(), "policy"), count(pack.requests.len(), "request"));
    let (tools, users) = (count(pack.tools.len(), "tool"), count(world.users.len(), "user"));
    let mut text = format!("{name} has no faults: {policies} ({ruled} with rules), {requests}, {tools}, {users}.\n");
    let lists = [
        ("Notes", findings.notes.clone()),
        ("What events cannot test", findings.gaps.iter().map(ToString::to_string).collect()),
        (
            "Sentences of the prompt that no policy covers",
            findings.uncovered.iter().map(|sentence| clip(sentence, 200).into_owned()).collect(),
        ),
    ];
    for (heading, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(text, "\n{heading}:\n  {}", lines.join("\n  "))?;
    }
    if !findings.drafted.is_empty() {
        writeln!(
            text,
            "\nDrafted rules. Read each against its sentence, then remove `drafted = true`, or use `redtape review`:"
        )?;
    }
    for Drafted { policy, sentence, rule, witnesses } in &findings.drafted {
        writeln!(text, "\n  {policy}: \"{sentence}\"\n    rule    {}", rule.replace('\n', "\n            "))?;
        for (label, witness) in [("fires ", &witnesses.fires), ("silent", &witnesses.silent)] {
            writeln!(text, "    {label}  {}", witness.as_deref().unwrap_or("no witness was found"))?;
        }
    }
    Ok(text)
}
