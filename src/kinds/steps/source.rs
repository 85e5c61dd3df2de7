//! From what the user named (a pack, a procedure, intents, a domain or a folder of stages) to a run's step tests.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::check::ExpectedStep;
use super::{IntentSource, StepPlan, holds_stages, intents_in, slug, step_check_of};
use crate::data::read_text;
use crate::kinds::{Generated, GeneratorContext};
use crate::meaning;
use crate::setting::Setting;
use crate::text::{count, fingerprint, truncate};
use crate::types::{Case, TextCheck};
use crate::world::{PackChoice, World};

const MAX_SUBJECT_CHARACTERS: usize = 80;

pub struct StepOptions {
    /// Its name may also be a folder of stages, or a written procedure.
    pub pack: PackChoice,
    pub procedures: Vec<PathBuf>,
    pub intents: Vec<String>,
    /// A file of more intents, one to a line.
    pub intents_file: Option<PathBuf>,
    pub domain: Option<String>,
    /// How many intents the author finds in a domain.
    pub domain_intents: usize,
    /// Where each stage's file is kept, in place of a folder in the store.
    pub stages: Option<PathBuf>,
    /// The chance that a reply gets an off-topic or hostile branch.
    pub noise: f64,
    pub max_conversations: Option<usize>,
    /// How many calls the author is asked at once.
    pub jobs: usize,
}

/// What the tests start from, and what the run calls it.
pub struct StartingPoint {
    source: IntentSource,
    pub subject: String,
}

pub struct StepTests {
    pub generated: Generated,
    /// As in "12 tests from 3 conversations."
    pub size: String,
    /// Says where the stages are.
    pub location: String,
}

impl StepOptions {
    pub fn starting_point(&self) -> Result<StartingPoint> {
        let intents = self.all_intents()?;
        let name = self.pack.name_or_here();
        let path = Path::new(name);
        let is_pack_folder = path.join("redtape.toml").exists();
        if self.pack.name.is_none() {
            if let Some(start) = self.start_without_pack(&intents, is_pack_folder)? {
                return Ok(start);
            }
            ensure!(
                is_pack_folder || holds_stages(path),
                "there is no pack here. Name one, as in `redtape steps library`, or give {}, {} or {}",
                Setting::Procedure,
                Setting::Intent,
                Setting::Domain
            );
        }
        if path.is_file() && path.extension().is_none_or(|extension| extension != "toml") {
            return read_procedures(&[path.into()]);
        }
        if is_pack_folder || !holds_stages(path) {
            return Ok(StartingPoint { source: IntentSource::Pack(intents), subject: name.to_owned() });
        }
        if !intents.is_empty() || self.stages.is_some() {
            bail!(
                "{name} already holds stages. To add an intent, use {} {name} {} TEXT",
                Setting::Stages,
                Setting::Intent
            );
        }
        Ok(StartingPoint { source: IntentSource::Folder, subject: name.to_owned() })
    }

    pub fn load_world(&self, start: &StartingPoint) -> Result<World> {
        match start.source {
            IntentSource::Pack(_) => self.pack.load(),
            _ => self.pack.load_prompt_only(),
        }
    }

    pub async fn generate(&self, start: StartingPoint, context: &GeneratorContext<'_>) -> Result<StepTests> {
        let recipe = StepPlan {
            folder: self.stages_folder(&start, context),
            source: start.source,
            world: context.world,
            author: context.author.as_ref().map(|author| author.model.clone()),
            seed: context.seed(),
            noise: self.noise,
            max_conversations: self.max_conversations,
            jobs: self.jobs,
        };
        let location = format!("The stages are in {}.", recipe.folder.display());
        context.notices.info(&location);
        let suite = recipe.suite().await?;
        let size = format!("{} from {}.", count(suite.cases.len(), "test"), count(suite.conversations, "conversation"));
        Ok(StepTests { generated: Generated { cases: suite.cases, notes: suite.notes }, size, location })
    }

    fn all_intents(&self) -> Result<Vec<String>> {
        let mut intents = self.intents.clone();
        if let Some(file) = &self.intents_file {
            let listed = intents_in(&read_text(file)?);
            ensure!(!listed.is_empty(), "{} holds no intent. Write one to a line", file.display());
            intents.extend(listed);
        }
        let has_blank = intents.iter().chain(&self.domain).any(|text| text.trim().is_empty());
        ensure!(!has_blank, "an intent or a domain is empty");
        Ok(intents)
    }

    /// None where the options name nothing to start from, which leaves the working folder.
    fn start_without_pack(&self, intents: &[String], is_in_pack_folder: bool) -> Result<Option<StartingPoint>> {
        if !self.procedures.is_empty() {
            return read_procedures(&self.procedures).map(Some);
        }
        if !intents.is_empty() {
            let subject = self.domain.clone().unwrap_or_else(|| intents.join(", "));
            return Ok(Some(StartingPoint {
                source: IntentSource::Intents { intents: intents.to_vec(), domain: self.domain.clone() },
                subject: truncate(&subject, MAX_SUBJECT_CHARACTERS).into_owned(),
            }));
        }
        if let Some(name) = &self.domain {
            let source = IntentSource::Domain { name: name.clone(), intents: self.domain_intents };
            return Ok(Some(StartingPoint { source, subject: name.clone() }));
        }
        let stages = self.stages.as_ref().filter(|folder| !is_in_pack_folder && holds_stages(folder));
        Ok(stages.map(|folder| StartingPoint { source: IntentSource::Folder, subject: folder.display().to_string() }))
    }

    /// By default it is named after all that the stages are made from, so that stale ones are never read.
    fn stages_folder(&self, start: &StartingPoint, context: &GeneratorContext) -> PathBuf {
        if let Some(folder) = &self.stages {
            return folder.clone();
        }
        let header = context.header;
        let origin = match &start.source {
            IntentSource::Folder => return PathBuf::from(&start.subject),
            IntentSource::Pack(_) => json!((&header.fingerprints, &context.world.pack.manifest, context.seed())),
            source => json!(format!("{source:?}")),
        };
        let made_from = json!((origin, &header.settings.models.author, env!("CARGO_PKG_VERSION")));
        let name = slug(&Path::new(&start.subject).file_stem().map_or("pack".into(), |stem| stem.to_string_lossy()));
        context.store_folder.join("steps").join(format!("{name}-{:.8}", fingerprint(made_from.to_string())))
    }
}

impl StepTests {
    /// Loads the models that grading needs now, and not under the live screen, and completes the notes for a run.
    pub async fn prepare_to_play(self, context: &GeneratorContext<'_>) -> Generated {
        let mut generated = self.generated;
        if !context.has_critic() && generated.cases.iter().any(compares_meaning) {
            for check in [TextCheck::Meaning, TextCheck::Similar { threshold: None, server: None }] {
                // Without a model, a reply in other words is left unscored, and its trial says why.
                let _ = meaning::prepare(&check).await;
            }
        }
        generated.notes.insert(0, format!("{} {}", self.size, self.location));
        generated
    }
}

fn compares_meaning(case: &Case) -> bool {
    step_check_of(case).is_some_and(|step| matches!(&step.expected, ExpectedStep::Reply(reply) if reply.gist.is_none()))
}

fn read_procedures(files: &[PathBuf]) -> Result<StartingPoint> {
    let mut procedures = Vec::new();
    for file in files {
        let text = read_text(file)?;
        ensure!(!text.trim().is_empty(), "{} is empty. Write the procedure's steps in it", file.display());
        procedures.push((file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), text));
    }
    let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    Ok(StartingPoint { source: IntentSource::Procedures(procedures), subject: names.join(", ") })
}
