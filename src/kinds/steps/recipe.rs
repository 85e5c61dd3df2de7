//! Which step tests to make, and the list of intents that this comes to.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::author::StageAuthor;
use super::folder::{INTENTS, PROCEDURE, StageFolder, intents_in, slug};
use super::stages::IntentStages;
use crate::llm::Model;
use crate::pack::did_you_mean;
use crate::setting::Setting;
use crate::text::count;
use crate::world::World;

const MAX_INTENTS: usize = 1000;

/// Where the intents come from.
///
/// Its `Debug` text is hashed into the name of the default folder of stages, so a rename here loses those folders.
#[derive(Debug)]
pub enum IntentSource {
    /// The requests of the world's pack that have these ids; with none, all.
    Pack(Vec<String>),
    /// Procedures that are already written, each a name and its text.
    Procedures(Vec<(String, String)>),
    /// Intents for which the author writes the procedures.
    Intents { intents: Vec<String>, domain: Option<String> },
    /// A domain in which the author finds so many intents.
    Domain { name: String, intents: usize },
    /// Whatever the folder of stages holds.
    Folder,
}

impl IntentSource {
    pub(super) fn domain(&self) -> Option<&str> {
        match self {
            Self::Domain { name, .. } => Some(name),
            Self::Intents { domain, .. } => domain.as_deref(),
            Self::Pack(_) | Self::Procedures(_) | Self::Folder => None,
        }
    }
}

/// Which step tests to make.
pub struct StepPlan<'a> {
    pub source: IntentSource,
    /// With no pack, it holds at most the agent's own prompt.
    pub world: &'a World,
    /// Where the stages are kept, in a folder for each intent.
    pub folder: PathBuf,
    pub author: Option<Model>,
    pub seed: u64,
    /// The probability that a reply gets an off-topic or hostile branch.
    pub noise: f64,
    /// With no limit, there are enough conversations to cover every edge.
    pub max_conversations: Option<usize>,
    /// How many intents are worked on at once.
    pub jobs: usize,
}

impl StepPlan<'_> {
    /// Each intent of the source, once, with the folder of its stages.
    pub(super) async fn intents(&self) -> Result<Vec<IntentStages<'_>>> {
        let root = StageFolder::new(&self.folder);
        let listed = root.read_text(INTENTS)?.as_deref().map(intents_in);
        let mut all = match &self.source {
            IntentSource::Pack(chosen) => self.stages_of_each(&self.request_ids(chosen)?),
            IntentSource::Procedures(written) => self.store_procedures(written)?,
            IntentSource::Intents { intents, .. } => self.stages_of_each(intents),
            IntentSource::Domain { name, intents: wanted } => match listed {
                Some(intents) => self.stages_of_each(&intents),
                None => self.stages_of_each(&self.draft_intents(name, *wanted, &root).await?),
            },
            IntentSource::Folder => self.stages_found_in(root, &listed.unwrap_or_default())?,
        };
        let mut names = HashSet::new();
        all.retain(|stages| names.insert(stages.name.clone()));
        ensure!(!all.is_empty(), "there is no intent. Write one to a line");
        ensure!(all.len() <= MAX_INTENTS, "{} are more than {MAX_INTENTS}. Split them", count(all.len(), "intent"));
        Ok(all)
    }

    /// The ids of the chosen requests, in the pack's order.
    fn request_ids(&self, chosen: &[String]) -> Result<Vec<String>> {
        let mut ids: Vec<_> = self.world.pack.requests.iter().map(|kind| kind.id.clone()).collect();
        for id in chosen {
            ensure!(
                ids.contains(id),
                "the pack has no request `{id}`. {}",
                did_you_mean(id, ids.iter().map(String::as_str))
            );
        }
        ensure!(!ids.is_empty(), "steps on a pack need a [[request]]. Add one to its policies file");
        ids.retain(|id| chosen.is_empty() || chosen.contains(id));
        Ok(ids)
    }

    /// Copies each written procedure into its folder, as the first stage.
    fn store_procedures(&self, written: &[(String, String)]) -> Result<Vec<IntentStages<'_>>> {
        let mut all = Vec::new();
        for (name, text) in written {
            let stages = self.stages_of(name);
            let stored = stages.folder.read_text(PROCEDURE)?;
            ensure!(
                stored.is_none_or(|stored| stored == *text),
                "{} holds another procedure named {name}. Rename one, or run that folder itself",
                stages.folder.path.display()
            );
            stages.folder.write(PROCEDURE, text)?;
            all.push(stages);
        }
        Ok(all)
    }

    async fn draft_intents(&self, domain: &str, wanted: usize, root: &StageFolder) -> Result<Vec<String>> {
        let author = self
            .stage_author()
            .with_context(|| format!("a domain's intents need an author. Name one with {}", Setting::Author))?;
        let intents = author.intents(domain, wanted).await?;
        root.write(INTENTS, &(intents.join("\n") + "\n"))?;
        Ok(intents)
    }

    /// The folder itself if it holds a procedure. Otherwise, the intents that it lists and the folders in it.
    fn stages_found_in(&self, root: StageFolder, listed: &[String]) -> Result<Vec<IntentStages<'_>>> {
        if root.has(PROCEDURE) {
            let name = slug(&root.path.canonicalize()?.file_name().unwrap_or_default().to_string_lossy());
            return Ok(vec![self.stages_named_after_folder(name, root)]);
        }
        let mut all = self.stages_of_each(listed);
        for name in root.procedure_folders() {
            let folder = StageFolder::new(root.path.join(&name));
            all.push(self.stages_named_after_folder(name, folder));
        }
        Ok(all)
    }

    fn stages_named_after_folder(&self, name: String, folder: StageFolder) -> IntentStages<'_> {
        IntentStages { intent: name.clone(), name, folder, author: self.stage_author() }
    }

    fn stages_of_each(&self, intents: &[String]) -> Vec<IntentStages<'_>> {
        intents.iter().map(|intent| self.stages_of(intent)).collect()
    }

    fn stages_of(&self, intent: &str) -> IntentStages<'_> {
        let name = slug(intent);
        let folder = StageFolder::new(self.folder.join(&name));
        IntentStages { name, intent: intent.to_owned(), folder, author: self.stage_author() }
    }

    fn stage_author(&self) -> Option<StageAuthor<'_>> {
        self.author.as_ref().map(|model| StageAuthor { model, sensitive: None })
    }
}
