//! `steps`: tests cut from procedures, one step at a time.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::output::{print, print_json, say};
use super::pack::{PackArg, packless_world};
use crate::data::read_text;
use crate::journal::Store;
use crate::kinds::steps::check::Expected;
use crate::kinds::steps::{Recipe, Source, Suite, holds_stages, intents_in, slug, step_of};
use crate::llm::{wire_messages, wire_tools};
use crate::meaning;
use crate::text::{clip, count, fingerprint, inert, one_line};
use crate::types::{Case, NOBODY, TextCheck};

#[derive(Debug, Default, clap::Args)]
#[command(mut_arg("pack", |arg| arg.value_name("SOURCE").help("A pack, a folder of stages, or a written procedure [default: this folder]")))]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    /// Start from a written procedure
    #[arg(long, value_name = "FILE", help_heading = "Tests", conflicts_with_all = ["pack", "intent", "intents", "domain"])]
    procedure: Vec<PathBuf>,
    /// Start from an intent, such as "cancel an order"; on a pack, test only the request with this id
    #[arg(long, value_name = "TEXT", help_heading = "Tests")]
    intent: Vec<String>,
    /// Start from a list of intents, one to a line
    #[arg(long, value_name = "FILE", help_heading = "Tests")]
    intents: Option<PathBuf>,
    /// Start from a domain's name, such as "car hire"
    #[arg(long, value_name = "NAME", help_heading = "Tests", conflicts_with = "pack")]
    domain: Option<String>,
    /// How many intents the author finds in a domain
    #[arg(long, value_name = "N", help_heading = "Tests", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=100))]
    domain_intents: u16,
    /// Keep each stage's file here. Those that exist are read, and the rest are made [default: under .redtape/steps/]
    #[arg(long, value_name = "FOLDER", help_heading = "Tests")]
    stages: Option<PathBuf>,
    /// The chance that a reply gets an off-topic or hostile branch
    #[arg(long, value_name = "P", help_heading = "Tests", default_value_t = 0.2, value_parser = super::run::chance)]
    noise: f64,
    /// Test at most this many conversations [default: enough to cover every edge]
    #[arg(long, alias = "events", value_name = "N", help_heading = "Tests", value_parser = clap::value_parser!(u32).range(1..))]
    conversations: Option<u32>,
    /// Make the stages and list the tests, without running them
    #[arg(long, help_heading = "Tests")]
    list: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (source, subject) = args.source()?;
    let world = match source {
        Source::Pack(_) => args.pack.load()?,
        _ => packless_world(&args.pack.overrides.to_overrides())?,
    };
    let launch = Launch::new("steps", &subject, world, &args.flags)?;
    let recipe = Recipe {
        folder: args.folder(&source, &subject, &launch),
        source,
        world: &launch.world,
        author: launch.author()?,
        seed: launch.seed(),
        noise: args.noise,
        most_conversations: args.conversations.map(|most| most as usize),
        jobs: args.flags.models.calls_at_once(),
    };
    say(format_args!("The stages are in {}.", recipe.folder.display()));
    let suite = recipe.suite().await?;
    let size = format!("{} from {}", count(suite.cases.len(), "test"), count(suite.conversations, "conversation"));
    if args.list {
        if args.flags.json {
            print_json(&json!({ "cases": Value::from_iter(suite.cases.iter().map(listed)), "notes": suite.notes }))?;
        } else {
            print(|out| write_text(&suite, out))?;
        }
        suite.notes.iter().chain([&format!("{size}.")]).for_each(say);
        return Ok(Exit::Passed);
    }
    if launch.header.settings.models.critic.model == NOBODY && suite.cases.iter().any(compares_meaning) {
        // Now, and not under the live screen. Without them, a reply in other words is left unscored.
        for check in [TextCheck::Meaning, TextCheck::Similar { threshold: None, server: None }] {
            let _ = meaning::prepare(&check).await;
        }
    }
    let origin = format!("{size}. The stages are in {}.", recipe.folder.display());
    launch
        .play(|plan| {
            suite.cases.iter().try_for_each(|case| plan.add(case).map(drop))?;
            [origin].into_iter().chain(suite.notes).try_for_each(|note| plan.note(note))
        })
        .await
}

impl Args {
    /// What to start from, and what to call it.
    fn source(&self) -> Result<(Source, String)> {
        let mut intents = self.intent.clone();
        if let Some(file) = &self.intents {
            let listed = intents_in(&read_text(file)?);
            ensure!(!listed.is_empty(), "{} holds no intent. Write one to a line", file.display());
            intents.extend(listed);
        }
        ensure!(
            intents.iter().chain(&self.domain).all(|text| !text.trim().is_empty()),
            "an intent or a domain is empty"
        );
        let (name, domain) = (self.pack.name(), self.domain.clone());
        let path = Path::new(name);
        let is_pack_folder = path.join("redtape.toml").exists();
        Ok(match &self.pack.pack {
            None if !self.procedure.is_empty() => written(&self.procedure)?,
            None if !intents.is_empty() => {
                let subject = domain.clone().unwrap_or_else(|| intents.join(", "));
                (Source::Intents { intents, domain }, clip(&subject, 80).into_owned())
            }
            None if let Some(name) = domain => {
                (Source::Domain { name: name.clone(), intents: self.domain_intents.into() }, name)
            }
            None if let Some(folder) =
                self.stages.as_ref().filter(|folder| !is_pack_folder && holds_stages(folder)) =>
            {
                (Source::Folder, folder.display().to_string())
            }
            None if !is_pack_folder && !holds_stages(path) => {
                bail!(
                    "there is no pack here. Name one, as in `redtape steps library`, or give --procedure, --intent or --domain"
                )
            }
            _ if path.is_file() && path.extension().is_none_or(|extension| extension != "toml") => {
                written(&[path.into()])?
            }
            _ if !is_pack_folder && holds_stages(path) => {
                ensure!(
                    intents.is_empty() && self.stages.is_none(),
                    "{name} already holds stages. To add an intent, use --stages {name} --intent TEXT"
                );
                (Source::Folder, name.to_owned())
            }
            _ => (Source::Pack(intents), name.to_owned()),
        })
    }

    /// By default it is named after all that the stages are made from, so that stale ones are never read.
    fn folder(&self, source: &Source, subject: &str, launch: &Launch) -> PathBuf {
        let origin = match (source, &self.stages) {
            (_, Some(folder)) => return folder.clone(),
            (Source::Folder, _) => return subject.into(),
            (Source::Pack(_), _) => json!((&launch.header.fingerprints, &launch.world.pack.manifest, launch.seed())),
            (source, _) => json!(format!("{source:?}")),
        };
        let made_by = json!((origin, &launch.header.settings.models.author, env!("CARGO_PKG_VERSION")));
        let name = slug(&Path::new(subject).file_stem().map_or("pack".into(), |stem| stem.to_string_lossy()));
        Store::default().folder.join("steps").join(format!("{name}-{:.8}", fingerprint(made_by.to_string())))
    }
}

fn written(files: &[PathBuf]) -> Result<(Source, String)> {
    let read = |file: &PathBuf| {
        let text = read_text(file)?;
        ensure!(!text.trim().is_empty(), "{} is empty. Write the procedure's steps in it", file.display());
        Ok((file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), text))
    };
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    Ok((Source::Procedures(files.iter().map(read).collect::<Result<_>>()?), names.join(", ")))
}

fn compares_meaning(case: &Case) -> bool {
    step_of(case).is_some_and(|step| matches!(&step.expected, Expected::Reply(reply) if reply.gist.is_none()))
}

fn listed(case: &Case) -> Value {
    let step = step_of(case);
    json!({
        "id": case.meta.id, "intent": case.meta.tags.get("intent"), "conversations": step.as_ref().map(|step| &step.conversations),
        "user": case.user, "setup": case.setup, "system": case.system, "tools": case.tools.as_deref().map(wire_tools),
        "context": wire_messages(case.context.iter()), "expected": step.as_ref().map(|step| &step.expected),
    })
}

fn write_text(suite: &Suite, out: &mut dyn Write) -> Result<()> {
    for case in &suite.cases {
        let (Some(step), Some(last)) = (step_of(case), case.context.last()) else { continue };
        let expected = match &step.expected {
            Expected::Call(expected) => format!("call    {}", expected.call),
            Expected::Reply(expected) => format!("say     {}", one_line(&expected.text)),
        };
        let within = match step.conversations.as_slice() {
            [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} more", rest.len()),
            all => all.concat(),
        };
        let after = format!("after   {}: {}", last.role.name(), clip(&one_line(&last.text), 100));
        writeln!(out, "{}", inert(&format!("{}  {}\n  {after}\n  {expected}", case.meta.id, within)))?;
    }
    Ok(())
}
