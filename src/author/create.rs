//! A new pack.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::record::{self, Record, relative, table_prints};
use super::sentences::stated_time;
use super::{Brief, Log, Report, Work, edit, seed, write};
use crate::data::{read_text, read_tools};
use crate::pack::{Manifest, Pack, Script, Source, Tool, VERSION};
use crate::text::fingerprint;
use crate::types::ToolSpec;
use crate::world::{DEFAULT_NOW, World};

pub const MANIFEST: &str = "redtape.toml";
pub const SEEDED: &str = "database.sql";
/// A million characters is more than any model takes as a system prompt.
const LONGEST_PROMPT: usize = 1 << 20;

pub async fn create(brief: &Brief) -> Result<Report> {
    let (folder, shown) = (&brief.folder, brief.folder.display());
    ensure!(!folder.is_file(), "{shown} is a file. Name a new folder for the pack");
    if folder.join(MANIFEST).exists() {
        bail!("{shown} holds a pack already, and init never overwrites one. Use --update, or name a new folder");
    }
    let prompt_file =
        brief.prompt.as_deref().context("a new pack needs the agent's system prompt. Give --prompt FILE")?;
    let prompt = read_prompt(prompt_file)?;
    let tools = brief.tools.as_deref().map(read_tools).transpose()?.unwrap_or_default();
    let is_in_place = relative(prompt_file, folder)? == "prompt.md";
    let fixed = ["tools.toml", "policies.toml", record::FILE].into_iter().chain((!is_in_place).then_some("prompt.md"));
    fixed.into_iter().try_for_each(|name| ensure_free(&folder.join(name)))?;

    let now = stated_time(&prompt).unwrap_or_else(|| DEFAULT_NOW.to_owned());
    let manifest = Manifest { version: Some(VERSION), now: Some(now.clone()), ..Manifest::default() };
    let database = brief.database.clone().map(Source::Path);
    let mut world = World::new(Pack { manifest, prompt: prompt.clone(), database, ..Pack::default() })?;
    let mut log = Log { progress: brief.progress, notes: world.notes.clone() };
    let mut record = Record {
        prompt_file: Some(relative(prompt_file, folder)?).filter(|_| !is_in_place),
        tools_file: brief.tools.as_deref().map(|path| relative(path, folder)).transpose()?,
        prompt_file_was: fingerprint(&prompt),
        prompt: prompt.clone(),
        tools: tools.clone(),
        ..Record::default()
    };
    let mut files: Vec<_> = (!is_in_place).then(|| ("prompt.md".to_owned(), prompt)).into_iter().collect();
    let mut database = brief.database.as_deref().map(|path| relative(path, folder)).transpose()?;
    if let Some(schema) = brief.database.as_deref()
        && seed::is_bare(&world)?
    {
        let name = if folder.join(SEEDED).exists() { "seeded.sql" } else { SEEDED };
        ensure_free(&folder.join(name))?;
        let sql = seed::script(schema, None, &now, brief.seed)?;
        let script = Script { name: name.to_owned(), sql: sql.clone() };
        world = World::new(Pack { database: Some(Source::Script(script)), ..world.pack.clone() })?;
        log.notes.push(format!("the database had empty tables, so {name} holds its schema with invented rows"));
        files.push((name.to_owned(), sql));
        record.schema_file = database.replace(name.to_owned());
    }

    let work = Work { tools: tools.iter().map(unwritten).collect(), ..Work::default() };
    let world = work.carry_out(brief, world, &mut log).await?;
    ensure!(
        !world.pack.policies.is_empty(),
        "{} has no sentence that reads as a rule. Give the agent's system prompt",
        prompt_file.display()
    );
    record.tables = table_prints(&world.schema);
    files.extend(render(&world.pack, database, &mut record)?);
    save(folder, &files)?;
    Ok(Report::new(&world, Vec::new(), log.notes))
}

pub fn read_prompt(path: &Path) -> Result<String> {
    let (prompt, file) = (read_text(path)?, path.display());
    ensure!(prompt.contains(char::is_alphanumeric), "{file} is empty. Put the agent's system prompt in it");
    ensure!(
        prompt.len() <= LONGEST_PROMPT,
        "{file} is over the limit of 1 MiB for a prompt. Give the system prompt alone"
    );
    Ok(prompt)
}

/// A tool that has no SQL yet.
pub fn unwritten(spec: &ToolSpec) -> Tool {
    Tool {
        name: spec.name.clone(),
        description: spec.description.clone(),
        parameters: spec.parameters.clone(),
        ..Tool::default()
    }
}

fn ensure_free(path: &Path) -> Result<()> {
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists, and init never overwrites a file. Name a new folder",
        path.display()
    );
    Ok(())
}

/// The pack's files, the manifest last: until that is written, there is no pack.
fn render(pack: &Pack, database: Option<String>, record: &mut Record) -> Result<Vec<(String, String)>> {
    let tools = format!("{}{}", write::TOOLS_HEAD, pack.tools.iter().map(write::tool).collect::<String>());
    let parts: String =
        pack.requests.iter().map(write::request).chain(pack.policies.iter().map(write::policy)).collect();
    let policies = format!("{}{parts}", write::POLICIES_HEAD);
    record.parts = edit::part_prints(&tools)?.into_iter().chain(edit::part_prints(&policies)?).collect();
    let prepare = pack
        .prepare
        .as_ref()
        .map(|script| format!("-- Run once, after the database is loaded.\n\n{}\n", script.sql.trim()));
    let manifest = Manifest {
        prompt: Some("prompt.md".to_owned()),
        database,
        prepare: prepare.as_ref().map(|_| "prepare.sql".to_owned()),
        tools: Some("tools.toml".to_owned()),
        policies: Some("policies.toml".to_owned()),
        ..pack.manifest.clone()
    };
    let files = [
        ("tools.toml", tools),
        ("policies.toml", policies),
        (record::FILE, record.text()?),
        (MANIFEST, write::manifest(&manifest)),
    ];
    Ok(prepare
        .map(|sql| ("prepare.sql", sql))
        .into_iter()
        .chain(files)
        .map(|(name, text)| (name.to_owned(), text))
        .collect())
}

/// Writes every file, or leaves none.
fn save(folder: &Path, files: &[(String, String)]) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut made = Vec::new();
    let saved = files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        let write = std::fs::File::create_new(&path).and_then(|mut file| {
            made.push(path.clone());
            std::io::Write::write_all(&mut file, text.as_bytes())
        });
        write.with_context(|| format!("cannot write {}", path.display()))
    });
    saved.inspect_err(|_| made.iter().for_each(|path| _ = std::fs::remove_file(path)))
}
