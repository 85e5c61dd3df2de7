//! `facts`: check an agent's reports against the rows of a table.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::launch::{Launch, RunFlags};
use super::output::{print_json, say};
use super::pack::OptionalPack;
use super::{Exit, answers};
use crate::data::{Grid, ending};
use crate::kinds::answers::facts::Table;
use crate::pack::{Pack, Source, bundled_names};
use crate::text::count;
use crate::types::Review;
use crate::types::TextCheck;
use crate::world::World;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A CSV, TSV, xlsx or JSON Lines file; a pack or a database, with --table; or the name of a table in --pack
    #[arg(value_name = "TABLE")]
    source: String,
    /// Which table or view of the pack or database
    #[arg(long, value_name = "NAME", help_heading = "Facts")]
    table: Option<String>,
    /// The columns to report on [default: all]
    #[arg(long, alias = "columns", value_name = "A,B", value_delimiter = ',', help_heading = "Facts")]
    fields: Vec<String>,
    /// Use this many synthetic rows, shaped like the table's, in place of its own
    #[arg(long, value_name = "N", help_heading = "Facts", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    rows: Option<u32>,
    /// Use only the first N rows
    #[arg(long, alias = "events", value_name = "N", help_heading = "Facts", value_parser = clap::value_parser!(u32).range(1..))]
    first: Option<u32>,
    /// Write the rows with their contexts to this sheet, for review, without running them
    #[arg(long, value_name = "FILE", help_heading = "Facts", conflicts_with_all = ["list", "fields"])]
    save: Option<PathBuf>,
    /// List the cases, without running them
    #[arg(long, help_heading = "Facts")]
    list: bool,
    #[command(flatten)]
    pack: OptionalPack,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(mut args: Args) -> Result<Exit> {
    let results = answers::take_results(&mut args.flags, Some(Path::new(&args.source)))?;
    let sheet = args.save.as_deref().map(Grid::for_new_file).transpose()?;
    let (mut table, world) = args.load()?;
    let chosen = table.choose(&args.fields)?;
    let launch = Launch::new("facts", &args.source, world, &args.flags)?;
    let mut notes = Vec::new();
    if let Some(rows) = args.rows {
        notes.push(format!("The rows are synthetic, made from the table's {}.", table.records.len()));
        table = table.synthetic(rows as usize, launch.seed());
    }
    table.records.truncate(args.first.map_or(usize::MAX, |most| most as usize));
    if let Some(author) = answers::author(&launch, &args.flags)? {
        notes.extend(table.narrate(&author).await?);
    }
    if let Some((sheet, file)) = sheet.zip(args.save.as_deref()) {
        table.save(sheet, file)?;
        let (name, rows) = (file.display(), table.records.len());
        notes.iter().for_each(say);
        say(format_args!("Wrote {} to {name}.", count(rows, "row")));
        say(format_args!("Read them with `redtape review {name}`, then run them with `redtape facts {name}`."));
        return if args.flags.json { print_json(&json!({ "file": file, "rows": rows })) } else { Ok(()) }
            .map(|()| Exit::Passed);
    }
    let unreviewed = || {
        let tally = Review::tally(table.records.iter().map(|_| Review::Pending), "context");
        format!("{tally} --save FILE keeps them for `redtape review`.")
    };
    let is_generated = !notes.is_empty();
    notes.extend(table.reviewed.clone().or_else(|| is_generated.then(unreviewed)));
    let cases = table.cases(&chosen);
    if args.list {
        return answers::list(&cases, &notes, args.flags.json);
    }
    let values = table.records.iter().flat_map(|record| chosen.iter().filter_map(|at| record.cells[*at].as_deref()));
    notes.extend(answers::prepare(values.map(|value| (&TextCheck::Meaning, value))).await);
    answers::play(launch, &cases, notes, results).await
}

impl Args {
    /// The table, and the world that the agent is in.
    fn load(&mut self) -> Result<(Table, World)> {
        let path = Path::new(&self.source);
        let is_bundled = !path.exists() && bundled_names().any(|name| name == self.source);
        if self.pack.pack.is_none() && (is_bundled || ending(path) == "toml" || path.join("redtape.toml").is_file()) {
            self.pack.pack = Some(self.source.clone());
            let world = self.pack.load()?;
            return Ok((Table::of_database(&world, self.table.as_deref())?, world));
        }
        let world = self.pack.load()?;
        let table = if self.pack.pack.is_some() && !path.exists() && ending(path).is_empty() {
            Table::of_database(&world, Some(&self.source))?
        } else if path.is_dir()
            || self.table.is_some()
            || ["sql", "db", "sqlite", "sqlite3"].contains(&ending(path).as_str())
        {
            ensure!(path.exists(), "{} does not exist. Give a pack or a database", path.display());
            let database = World::new(Pack { database: Some(Source::Path(path.into())), ..Pack::default() })?;
            Table::of_database(&database, self.table.as_deref())?
        } else {
            Table::read(path, &self.fields)?
        };
        Ok((table, world))
    }
}
