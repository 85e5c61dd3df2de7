use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::models::{self, ModelFlags};
use super::output::{print_json, print_text, say};
use crate::author::{self, Brief, Report};
use crate::llm::Author;
use crate::pack::{Overrides, Pack};
use crate::text::count;
use crate::types::Roles;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The folder for the pack
    #[arg(value_name = "PACK")]
    folder: PathBuf,
    /// The agent's system prompt, as Markdown or text
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// A SQL script or dump, a SQLite file, a JSON file, or a folder of CSV or JSON files
    #[arg(long, value_name = "PATH")]
    database: Option<PathBuf>,
    /// The agent's tools, as OpenAI function definitions or an MCP tool list
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Draft only what an edit to the prompt, schema or tools calls for, and keep your own edits
    #[arg(long)]
    update: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    models: ModelFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let overrides = Overrides { database: args.database.clone(), prompt: None };
    let existing = args.update.then(|| author::existing(&args.folder, &overrides)).transpose()?;
    let settings =
        args.models.settings(&existing.as_ref().map(|pack: &Pack| pack.manifest.clone()).unwrap_or_default())?;
    let hub = models::hub(&settings)?;
    let author = models::author(&hub, &settings)?.map(|model| Author { model, jobs: args.models.calls_at_once() });
    let Args { folder, prompt, database, tools, .. } = args;
    let progress = |step: &str| say(step);
    let brief = Brief { folder, prompt, database, tools, author, seed: settings.seed, progress };
    let drafting = async {
        match existing {
            Some(pack) => author::update(&brief, pack).await,
            None => author::create(&brief).await,
        }
    };
    let report = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => {
            let kept = if settings.cache { " The author's answers are cached, so the same command goes on from here." } else { "" };
            say(format_args!("Interrupted, and nothing was written.{kept}"));
            return Ok(Exit::Interrupted);
        }
        report = drafting => report?,
    };
    let spent = hub.spent();
    if args.json {
        let mut document = json!(report);
        document["pack"] = json!(brief.folder.to_string_lossy());
        document["model_calls"] = json!(Roles::from_fn(|role| spent[role].calls));
        print_json(&document)?;
    } else {
        print_text(&summary(&brief, &report, args.update, spent.author.calls))?;
    }
    Ok(Exit::Passed)
}

fn summary(brief: &Brief, report: &Report, is_update: bool, calls: u64) -> String {
    let folder = brief.folder.to_string_lossy();
    let mut lines = report.changes.clone();
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    if is_update && report.changes.is_empty() {
        lines.push(format!("{folder} is up to date: the prompt, the schema and the tools are as they were."));
        return lines.join("\n");
    }
    lines.push(format!(
        "{} {folder}: {} ({} with rules), {}, {}. It took {}.",
        if is_update { "Updated" } else { "Wrote" },
        count(report.policies, "policy"),
        report.policies_with_rules,
        count(report.requests, "request"),
        count(report.tools, "tool"),
        count(calls as usize, "author call"),
    ));
    if brief.author.is_none() {
        lines.push(
            "With no author, every drafted policy is the critic's. Give --author MODEL to have rules drafted."
                .to_owned(),
        );
    }
    let pack = shlex::try_quote(&folder).unwrap_or_default();
    let critic = if report.policies_with_rules < report.policies { " --critic MODEL" } else { "" };
    lines.push(format!("\nNext:\n  redtape check {pack}\n  redtape run {pack} --agent MODEL{critic}"));
    lines.join("\n")
}
