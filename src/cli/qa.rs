//! `qa`: ask a sheet of questions, or draft one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Exit;
use super::answers::{author, list, play, prepare, take_results};
use super::launch::{Launch, RunFlags};
use super::output::{print_json, say};
use super::pack::OptionalPack;
use crate::data::{Documents, Grid, read_text};
use crate::kinds::answers::questions::{self, Sources};
use crate::llm::Author;
use crate::text::count;
use crate::types::Review;
use crate::types::{NOBODY, TextCheck};
use crate::world::World;

const DEFAULT_VARIATIONS: u8 = 2;
const DEFAULT_DRAFTS: u32 = 50;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A sheet of question, answer, category and check: CSV, TSV, xlsx or JSON Lines. With --from, the sheet to write
    #[arg(required_unless_present = "from")]
    file: Option<PathBuf>,
    /// Draft a sheet from documents (text, Markdown, HTML, PDF, or folders of them) or recorded conversations (JSON)
    #[arg(long, value_name = "DOCS", num_args = 1.., help_heading = "Questions", conflicts_with_all = ["knowledge", "list"])]
    from: Vec<PathBuf>,
    /// Ask only the first N; with --from, draft at most N [default: all; 50]
    #[arg(long, alias = "events", value_name = "N", help_heading = "Questions", value_parser = clap::value_parser!(u32).range(1..))]
    questions: Option<u32>,
    /// For rows that name none: equals, contains, regex, number, words, similar, meaning or critic [default: critic if there is one, or meaning]
    #[arg(long, value_name = "CHECK", help_heading = "Questions")]
    check: Option<TextCheck>,
    /// What the critic should accept, in place of the usual rubric
    #[arg(long, value_name = "FILE", help_heading = "Questions")]
    rubric: Option<PathBuf>,
    /// Also ask each question in this many other wordings [default: 2 where there is an author]
    #[arg(long, value_name = "N", help_heading = "Questions", value_parser = clap::value_parser!(u8).range(..=50))]
    variations: Option<u8>,
    /// Look in these documents for the likely cause of each failure. The agent is not given them
    #[arg(long, value_name = "DOCS", num_args = 1.., help_heading = "Questions")]
    knowledge: Vec<PathBuf>,
    /// List the questions, without asking them
    #[arg(long, help_heading = "Questions")]
    list: bool,
    #[command(flatten)]
    pack: OptionalPack,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(mut args: Args) -> Result<Exit> {
    let results = if args.from.is_empty() { take_results(&mut args.flags, args.file.as_deref())? } else { None };
    let written = args.flags.out.as_deref().filter(|_| !args.from.is_empty());
    let file = args.file.as_deref().or(written).unwrap_or(Path::new("questions.csv"));
    let launch = Launch::new("qa", &file.display().to_string(), args.pack.load()?, &args.flags)?;
    let author = author(&launch, &args.flags)?;
    if !args.from.is_empty() {
        return draft(&args, file, &launch.world, author.as_ref()).await;
    }
    let has_critic = launch.header.settings.models.critic.model != NOBODY;
    let rubric = args.rubric.as_deref().map(read_text).transpose()?;
    ensure!(rubric.is_none() || has_critic, "--rubric needs a critic. Name one with --critic MODEL");
    ensure!(
        rubric.as_ref().is_none_or(|rubric| !rubric.trim().is_empty()),
        "the rubric is empty. Say in it what to accept"
    );
    let usual = if has_critic { TextCheck::Critic { rubric: None } } else { TextCheck::Meaning };
    let (mut asked, reviewed) = questions::read_questions(file, args.check.as_ref().unwrap_or(&usual), has_critic)?;
    asked.truncate(args.questions.map_or(usize::MAX, |most| most as usize));
    for question in &mut asked {
        if let TextCheck::Critic { rubric: own @ None } = &mut question.check {
            own.clone_from(&rubric);
        }
    }
    let mut notes = Vec::from_iter(reviewed);
    let documents = Documents::read(&args.knowledge)?;
    notes.extend(documents.skipped.iter().map(|why| format!("Skipped {why}")));

    let variations = args.variations.unwrap_or(if author.is_some() { DEFAULT_VARIATIONS } else { 0 });
    let rewriter =
        (variations > 0).then(|| author.context("--variations needs an author. Name one with --author MODEL"));
    let rewriter = rewriter.transpose()?;
    if !args.list || rewriter.is_some() {
        notes.extend(prepare(asked.iter().map(|question| (&question.check, question.answer.as_str()))).await);
    }
    if let Some(author) = rewriter {
        say(format_args!("Rewording {}.", count(asked.len(), "question")));
        notes.push(questions::reword_all(&author, &mut asked, variations.into()).await?);
    }
    let cases = questions::cases(&asked, (!args.knowledge.is_empty()).then_some(documents.passages.as_slice()));
    if args.list { list(&cases, &notes, args.flags.json) } else { play(launch, &cases, notes, results).await }
}

async fn draft(args: &Args, file: &Path, world: &World, author: Option<&Author>) -> Result<Exit> {
    let mut sheet = Grid::for_new_file(file)?;
    let sources = Sources::read(&args.from, world)?;
    sources.skipped.iter().for_each(|why| say(format_args!("Skipped {why}")));
    let (pairs, dropped) = sources.draft(author, args.questions.unwrap_or(DEFAULT_DRAFTS) as usize).await?;
    ensure!(
        !pairs.is_empty(),
        "no question could be drafted ({dropped} dropped). Try a stronger --author, or other sources"
    );
    for pair in &pairs {
        sheet.push([
            ("question", pair.question.as_str()),
            ("answer", &pair.answer),
            ("category", &pair.category()),
            ("check", ""),
            ("source", &pair.source.place()),
            ("passage", &pair.source.text),
            (Review::COLUMN, Review::Pending.name()),
        ]);
    }
    sheet.write_new(file)?;
    let name = file.display();
    say(format_args!("Drafted {} into {name}.", count(pairs.len(), "question")));
    if dropped > 0 {
        say(format_args!("Dropped {dropped}, for a repeat or a figure that is not in the source."));
    }
    say(format_args!("Read them with `redtape review {name}`, then ask them with `redtape qa {name}`."));
    if args.flags.json {
        print_json(&json!({ "file": file, "questions": pairs.len(), "dropped": dropped }))?;
    }
    Ok(Exit::Passed)
}
