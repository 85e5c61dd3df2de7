//! `review`: accept, edit or reject drafted questions, contexts or rules. Each decision is written at once.

mod rules;
mod sheet;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Exit;
use super::output::{print_text, say};
use crate::data::ending;
use crate::pack::bundled_names;
use crate::tui::Left;
use crate::tui::review::{Draft, step_through};
use crate::types::Review;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A sheet of questions, a set from `facts --save`, or a pack with drafted rules
    #[arg(default_value = ".")]
    file: PathBuf,
    #[command(flatten)]
    overrides: super::pack::OverrideArgs,
}

/// A file of drafts.
trait Drafts {
    fn noun(&self) -> &'static str;
    fn all(&self) -> Result<Vec<Draft>>;
    fn save(&mut self, index: usize, draft: Draft) -> Result<Draft>;
    /// What a person should know on leaving.
    fn notes(&self) -> Vec<String>;
}

pub async fn run(args: Args) -> Result<Exit> {
    let name = args.file.display().to_string();
    let is_pack = args.file.is_dir() || ending(&args.file) == "toml" || bundled_names().any(|bundled| bundled == name);
    let mut file: Box<dyn Drafts> = match is_pack {
        true => Box::new(rules::Rules::open(&args.file, &args.overrides.to_overrides())?),
        false => Box::new(sheet::Rows::open(&args.file)?),
    };
    let (noun, mut drafts) = (file.noun(), file.all()?);
    if drafts.is_empty() {
        return print_text(&format!("{name} has no {noun} to review.")).map(|()| Exit::Passed);
    }
    let tally = |drafts: &[Draft]| format!("{name}: {}", Review::tally(drafts.iter().map(|draft| draft.review), noun));
    ensure!(
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal(),
        "`review` needs a terminal. Run it in one, or edit the file as docs/review.md says. {}",
        tally(&drafts)
    );
    let (left, unsaved) = step_through(&name, &mut drafts, &mut |index, draft| file.save(index, draft));
    unsaved.iter().for_each(|field| say(format_args!("Not saved, the {}:\n{}", field.name, field.text)));
    file.notes().iter().for_each(say);
    print_text(&tally(&drafts))?;
    Ok(if left? == Left::Interrupted { Exit::Interrupted } else { Exit::Passed })
}
