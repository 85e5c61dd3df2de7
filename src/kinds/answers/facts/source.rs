//! From a table that the user named (a sheet, or a table of a pack or a database) to a run's cases.

use std::path::Path;

use anyhow::{Result, ensure};

use super::FactTable;
use crate::data::{SheetWriter, extension};
use crate::kinds::answers::preload::preload_models;
use crate::kinds::{Generated, GeneratorContext};
use crate::notices::Notices;
use crate::pack::{DatabaseSource, Pack, bundled_names};
use crate::setting::Setting;
use crate::types::{Review, TextCheck};
use crate::world::{PackChoice, World};

const DATABASE_ENDINGS: [&str; 4] = ["sql", "db", "sqlite", "sqlite3"];

pub struct FactOptions {
    /// A sheet, a pack or a database; or the name of a table in `pack`.
    pub source: String,
    /// The pack that gives the agent its prompt and tools.
    pub pack: PackChoice,
    /// Which table or view of a pack or a database.
    pub table: Option<String>,
    /// The columns to report on. With none, all.
    pub fields: Vec<String>,
    /// So many rows are made up, shaped like the table's, in place of its own.
    pub synthetic_rows: Option<usize>,
    pub max_rows: Option<usize>,
}

/// The rows that the agent is to report on.
pub struct FactSet {
    table: FactTable,
    /// The indexes of the chosen columns.
    fields: Vec<usize>,
    /// Each says that something in the rows was generated.
    pub notes: Vec<String>,
}

impl FactOptions {
    /// The rows as they are stored, and the world that the agent is in.
    pub fn load(&self) -> Result<(FactSet, World)> {
        let is_source_the_pack = self.pack.name.is_none() && names_a_pack(&self.source);
        let world = if is_source_the_pack {
            PackChoice { name: Some(self.source.clone()), ..self.pack.clone() }.load()?
        } else {
            self.pack.load_if_named()?
        };
        let table = if is_source_the_pack {
            FactTable::of_database(&world, self.table.as_deref())?
        } else {
            self.read_table(&world)?
        };
        let fields = table.column_indexes(&self.fields)?;
        Ok((FactSet { table, fields, notes: Vec::new() }, world))
    }

    /// Makes up rows or drops some, as asked, and has the author, if there is one, tell each row in prose.
    pub async fn prepare(&self, facts: &mut FactSet, context: &GeneratorContext<'_>) -> Result<()> {
        if let Some(rows) = self.synthetic_rows {
            facts.notes.push(format!("The rows are synthetic, made from the table's {}.", facts.rows()));
            facts.table = facts.table.synthetic(rows, context.seed());
        }
        facts.table.records.truncate(self.max_rows.unwrap_or(usize::MAX));
        if let Some(author) = &context.author {
            facts.notes.extend(facts.table.write_missing_contexts(author).await?);
        }
        Ok(())
    }

    fn read_table(&self, world: &World) -> Result<FactTable> {
        let path = Path::new(&self.source);
        let names_a_table = self.pack.name.is_some() && !path.exists() && extension(path).is_empty();
        if names_a_table {
            return FactTable::of_database(world, Some(&self.source));
        }
        let is_database = path.is_dir() || self.table.is_some() || DATABASE_ENDINGS.contains(&extension(path).as_str());
        if !is_database {
            return FactTable::read(path, &self.fields);
        }
        ensure!(path.exists(), "{} does not exist. Give a pack or a database", path.display());
        let database = World::new(Pack { database: Some(DatabaseSource::Path(path.into())), ..Pack::default() })?;
        FactTable::of_database(&database, self.table.as_deref())
    }
}

impl FactSet {
    pub fn rows(&self) -> usize {
        self.table.records.len()
    }

    /// Writes the rows with their contexts to a new sheet, for review.
    pub fn save(&self, sheet: SheetWriter, file: &Path) -> Result<()> {
        self.table.save(sheet, file)
    }

    /// A case for each row.
    pub fn generate(&self) -> Generated {
        let mut notes = self.notes.clone();
        if let Some(review_note) = &self.table.reviewed {
            notes.push(review_note.clone());
        } else if !notes.is_empty() {
            let tally = Review::tally(std::iter::repeat_n(Review::Pending, self.rows()), "context");
            notes.push(format!("{tally} {} FILE keeps them for `redtape review`.", Setting::Save));
        }
        Generated { cases: self.table.cases(&self.fields), notes }
    }

    /// As `generate`, with the models that grading needs loaded.
    pub async fn generate_to_play(&self, notices: &Notices) -> Generated {
        let mut generated = self.generate();
        let mut checks = Vec::new();
        for record in &self.table.records {
            let values = self.fields.iter().filter_map(|&field| record.cells[field].as_deref());
            checks.extend(values.map(|value| (&TextCheck::Meaning, value)));
        }
        if let Some(note) = preload_models(checks, notices).await {
            generated.notes.push(note);
        }
        generated
    }
}

fn names_a_pack(source: &str) -> bool {
    let path = Path::new(source);
    let is_bundled = !path.exists() && bundled_names().any(|name| name == source);
    is_bundled || extension(path) == "toml" || path.join("redtape.toml").is_file()
}
