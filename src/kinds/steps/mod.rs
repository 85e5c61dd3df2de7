//! Step tests: from an intent to a procedure, its graphs, conversations along them, and a test at each step.

mod author;
pub mod check;
mod folder;
mod from_rules;
pub mod grade;
mod graph;
mod list;
mod paths;
mod scene;
mod script;
mod source;
mod stages;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::events::SearchCache;
use crate::kinds::steps::check::Expected;
use crate::llm::Model;
use crate::pack::did_you_mean;
use crate::text::{clip, count, fingerprint, one_line};
use crate::types::Check;
use crate::types::{Case, CaseMeta, Plan, seeded_rng};
use crate::world::World;
use author::{Author, Dropped, unmarked};
use folder::{Folder, INTENTS, PROCEDURE};
use script::Cut;
use stages::{Procedure, Stages};

pub use folder::slug;
pub use list::LIST_FORMAT;
pub use source::StepOptions;

const AGENT_PROMPT: &str = include_str!("prompts/agent.md");
const MAX_INTENTS: usize = 1000;

/// Where the intents come from.
#[derive(Debug)]
pub enum Source {
    /// The requests of the world's pack that have these ids; with none, all.
    Pack(Vec<String>),
    /// Procedures that are already written, each a name and its text.
    Procedures(Vec<(String, String)>),
    Intents {
        intents: Vec<String>,
        domain: Option<String>,
    },
    Domain {
        name: String,
        intents: usize,
    },
    /// Whatever the folder of stages holds.
    Folder,
}

pub struct Recipe<'a> {
    pub source: Source,
    /// With no pack, it holds at most the agent's own prompt.
    pub world: &'a World,
    pub folder: PathBuf,
    pub author: Option<Model>,
    pub seed: u64,
    pub noise: f64,
    pub most_conversations: Option<usize>,
    pub jobs: usize,
}

#[derive(Default)]
pub struct Suite {
    pub cases: Vec<Case>,
    pub conversations: usize,
    /// What was dropped or stood in for, and why.
    pub notes: Vec<String>,
}

/// Whether a folder holds stages.
pub fn holds_stages(path: &Path) -> bool {
    let folder = Folder(path.to_owned());
    folder.has(INTENTS) || folder.has(PROCEDURE) || !folder.procedures().is_empty()
}

/// The intents in a list, one to a line.
pub fn intents_in(text: &str) -> Vec<String> {
    text.lines().map(unmarked).filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

impl Recipe<'_> {
    pub async fn suite(&self) -> Result<Suite> {
        let ways =
            matches!(self.source, Source::Pack(_)).then(|| SearchCache::new(self.world, self.seed)).transpose()?;
        let setting = match &self.source {
            Source::Domain { name, .. } | Source::Intents { domain: Some(name), .. } => format!("The domain: {name}\n"),
            _ => String::new(),
        };
        let all = self.stages().await?;
        let make = async |stages: &Stages| {
            let made = match &ways {
                Some(ways) => stages.on_pack(ways).await,
                None => stages.drafted(&setting).await,
            };
            made.map(Ok).or_else(|error| error.downcast::<Dropped>().map(Err))
        };
        let made: Vec<_> = stream::iter(&all).map(make).buffered(self.jobs.max(1)).try_collect().await?;

        let (mut suite, mut conversations) = (Suite::default(), Vec::new());
        for (stages, made) in all.iter().zip(made) {
            match made {
                Ok(mut procedure) => {
                    suite.notes.extend(procedure.notes.iter().map(|note| format!("In `{}`, {note}.", stages.name)));
                    conversations.push(self.conversations(&mut procedure)?);
                }
                Err(Dropped { reason, draft }) => {
                    draft.map(|draft| stages.folder.write("rejected.txt", &draft)).transpose()?;
                    suite.notes.push(format!("`{}` is dropped: {reason}.", stages.name));
                }
            }
        }
        suite.gather(conversations, self.most_conversations.unwrap_or(usize::MAX));
        ensure!(!suite.cases.is_empty(), "no test could be made.\n{}", suite.notes.join("\n"));
        Ok(suite)
    }

    async fn stages(&self) -> Result<Vec<Stages<'_>>> {
        let (root, author) = (Folder(self.folder.clone()), self.author.as_ref().map(Author));
        let listed = root.text(INTENTS)?.as_deref().map(intents_in);
        let stages_in = |name: String, intent: &str, folder| Stages { name, intent: intent.to_owned(), folder, author };
        let stages_of = |intent: &String| stages_in(slug(intent), intent, Folder(root.0.join(slug(intent))));
        let mut all: Vec<_> = match &self.source {
            Source::Pack(chosen) => {
                let ids: Vec<_> = self.world.pack.requests.iter().map(|kind| kind.id.clone()).collect();
                for id in chosen {
                    let mend = || did_you_mean(id, ids.iter().map(String::as_str));
                    ensure!(ids.contains(id), "the pack has no request `{id}`. {}", mend());
                }
                ensure!(!ids.is_empty(), "steps on a pack need a [[request]]. Add one to its policies file");
                ids.iter().filter(|id| chosen.is_empty() || chosen.contains(id)).map(stages_of).collect()
            }
            Source::Procedures(written) => {
                let all: Vec<_> = written.iter().map(|(name, _)| stages_of(name)).collect();
                for (stages, (name, text)) in all.iter().zip(written) {
                    let (held, place) = (stages.folder.text(PROCEDURE)?, stages.folder.0.display());
                    ensure!(
                        held.is_none_or(|held| held == *text),
                        "{place} holds another procedure named {name}. Rename one, or run that folder itself"
                    );
                    stages.folder.write(PROCEDURE, text)?;
                }
                all
            }
            Source::Intents { intents, .. } => intents.iter().map(stages_of).collect(),
            Source::Domain { name, intents } => match listed {
                Some(intents) => intents.iter().map(stages_of).collect(),
                None => {
                    let author = author.context("a domain's intents need an author. Name one with --author")?;
                    let intents = author.intents(name, *intents).await?;
                    root.write(INTENTS, &(intents.join("\n") + "\n"))?;
                    intents.iter().map(stages_of).collect()
                }
            },
            Source::Folder if root.has(PROCEDURE) => {
                let name = slug(&root.0.canonicalize()?.file_name().unwrap_or_default().to_string_lossy());
                vec![stages_in(name.clone(), &name, root.clone())]
            }
            Source::Folder => {
                let held = root.procedures().into_iter();
                let held = held.map(|name| stages_in(name.clone(), &name, Folder(root.0.join(&name))));
                listed.iter().flatten().map(stages_of).chain(held).collect()
            }
        };
        let mut names = HashSet::new();
        all.retain(|stages| names.insert(stages.name.clone()));
        ensure!(!all.is_empty(), "there is no intent. Write one to a line");
        ensure!(all.len() <= MAX_INTENTS, "{} are more than {MAX_INTENTS}. Split them", count(all.len(), "intent"));
        Ok(all)
    }

    /// Each conversation of a procedure, as its tests.
    fn conversations(&self, procedure: &mut Procedure) -> Result<Vec<Vec<Case>>> {
        let name = procedure.name.clone();
        paths::add_noise(&mut procedure.conversation, self.noise, &mut seeded_rng(self.seed, &format!("noise {name}")));
        let graph = &procedure.conversation;
        procedure.folder.write("conversation.mmd", &graph.mermaid())?;
        let mut conversations = Vec::new();
        for path in paths::covering(graph, &mut seeded_rng(self.seed, &format!("paths {name}"))) {
            let mut turns = script::turns(graph, &path);
            let opens =
                |scene: &&scene::Scene| path.first().is_some_and(|(edge, _)| graph.edges[*edge].scene == scene.id);
            let scene = procedure.scenes.iter().find(opens);
            // The graph itself has been replayed, so only a noise branch can slip here.
            if scene.map(|scene| scene.ground(self.world, &mut turns)).transpose()?.flatten().is_some() {
                continue;
            }
            let conversation = format!("{name}-{}", conversations.len() + 1);
            let cuts = script::cut(&turns, &procedure.apis, scene.map(|scene| (self.world, scene)));
            conversations.push(cuts.into_iter().map(|cut| self.case(cut, &conversation, procedure, scene)).collect());
        }
        Ok(conversations)
    }

    fn case(&self, cut: Cut, conversation: &str, procedure: &Procedure, scene: Option<&scene::Scene>) -> Case {
        let Cut { context, answers, mut check } = cut;
        check.conversations.push(conversation.to_owned());
        let title = match &check.expected {
            Expected::Call(expected) => format!("{}: call {}", procedure.name, expected.call.tool),
            Expected::Reply(expected) => format!("{}: say {}", procedure.name, clip(&one_line(&expected.text), 60)),
        };
        let meta =
            CaseMeta { title, tags: [("intent".to_owned(), procedure.name.clone())].into(), ..CaseMeta::default() };
        let runs_only = Some(if scene.is_some() { check.harmless.clone() } else { Vec::new() });
        let plan = Plan { steps: answers, ..Plan::default() };
        let case = Case { meta, context, runs_only, plan, checks: vec![Check::new(check)], ..Case::default() };
        match scene {
            Some(scene) => Case { user: scene.user.clone(), setup: scene.setup.clone(), ..case },
            None => {
                let system = self.world.pack.prompt.is_empty().then(|| format!("{AGENT_PROMPT}\n{}", procedure.text));
                Case { system, tools: Some(procedure.apis.specs()), ..case }
            }
        }
    }
}

impl Suite {
    /// Takes conversations from each procedure in turn. A step that several of them share is tested once.
    fn gather(&mut self, mut procedures: Vec<Vec<Vec<Case>>>, most: usize) {
        let ranks = procedures.iter().enumerate().flat_map(|(i, all)| (0..all.len()).map(move |rank| (rank, i)));
        let mut ranks: Vec<_> = ranks.collect();
        ranks.sort_unstable();
        ranks.iter().skip(most).for_each(|&(rank, i)| procedures[i].truncate(rank));
        self.conversations = ranks.len().min(most);

        let mut places = HashMap::new();
        for mut case in procedures.into_iter().flatten().flatten() {
            let key = serde_json::to_vec(&(&case.meta.tags, &case.user, &case.setup, &case.context));
            let place = *places.entry(fingerprint(key.unwrap_or_default())).or_insert(self.cases.len());
            let Some(kept) = self.cases.get_mut(place) else {
                self.cases.push(case);
                continue;
            };
            // On a pack a path may stop short of the call that a longer one expects from the same point.
            if expected(&case).is_some_and(is_call) && !expected(kept).is_some_and(is_call) {
                std::mem::swap(kept, &mut case);
            }
            if let (Some(mut step), Some(other)) = (step_of(kept), step_of(&case)) {
                step.conversations.extend(other.conversations);
                kept.checks = vec![Check::new(step)];
            }
        }
        self.cases = std::mem::take(&mut self.cases).into_iter().map(|case| case.named("s")).collect();
    }
}

fn expected(case: &Case) -> Option<Expected> {
    step_of(case).map(|check| check.expected)
}

fn is_call(expected: Expected) -> bool {
    matches!(expected, Expected::Call(_))
}

pub fn step_of(case: &Case) -> Option<check::StepCheck> {
    case.checks_of().next()
}
