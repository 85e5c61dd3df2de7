//! Takes one intent through its stages: the procedure, the APIs, the flowgraph and the conversation graph.
//!
//! Each stage is read from its file, or else made and written there.

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::author::StageAuthor;
use super::error::{DroppedStage, StageError};
use super::folder::{APIS, CONVERSATION, FLOWGRAPH, FLOWGRAPH_DIAGRAM, PROCEDURE, SCENES, StageFolder};
use super::from_rules::{self, DerivedGraphs};
use super::graph::{Apis, Graph};
use super::scene::{Scene, apis_of};
use super::validate::Flaw;
use super::{replay, validate};
use crate::kinds::events::SearchCache;
use crate::pack::RequestKind;
use crate::setting::Setting;
use crate::world::World;

/// The finished stages of one intent, from which its tests are cut.
pub struct Procedure {
    pub name: String,
    pub folder: StageFolder,
    /// The written procedure. On a pack it is empty, since the agent has the pack's prompt.
    pub text: String,
    pub apis: Apis,
    pub conversation: Graph,
    /// There are scenes only on a pack.
    pub scenes: Vec<Scene>,
    /// What was left out or replaced, and why.
    pub notes: Vec<String>,
}

/// One intent, with the folder that holds its stages and the author that drafts the missing ones.
#[derive(Clone)]
pub struct IntentStages<'a> {
    /// The intent as a folder's name.
    pub name: String,
    /// On a pack, it is the id of one of the requests.
    pub intent: String,
    pub folder: StageFolder,
    pub author: Option<StageAuthor<'a>>,
}

impl IntentStages<'_> {
    /// With no pack, the author drafts every stage that has no file.
    pub async fn procedure_without_pack(&self, domain: Option<&str>) -> Result<Procedure, StageError> {
        if self.folder.has(SCENES) {
            return Err(StageError::Fatal(anyhow!(
                "{} was made from a pack. Name the pack, and give the folder with {}",
                self.folder.path.display(),
                Setting::Stages
            )));
        }
        let background = domain.map(|domain| format!("The domain: {domain}\n")).unwrap_or_default();
        let text = self.procedure_text(&format!("{background}The intent: {}", self.intent)).await?;

        let mut brief = format!("{background}<procedure>\n{}\n</procedure>\n", text.trim());
        let apis = self.apis(&brief).await?;

        brief += &format!("\nThe APIs:\n{}\n", json!(apis.api));
        let validator = ConversationValidator { apis: &apis, basis: Basis::Procedure(&text) };
        let conversation = self.conversation_graph(&brief, &validator).await?;
        Ok(Procedure {
            name: self.name.clone(),
            folder: self.folder.clone(),
            text,
            apis,
            conversation,
            scenes: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// On a pack, every stage can be worked out from the rules. Those stand in for what no author drafts.
    pub async fn procedure_on_pack(&self, search: &SearchCache) -> Result<Procedure, StageError> {
        let world = &search.index.world;
        let kind = world.pack.request(&self.intent).context("no such request")?;
        let scenes = self.scenes(search, kind)?;
        let derived = from_rules::graphs(world, &scenes)?;
        let mut notes = derived.left_out.clone();
        if derived.conversation.edges.is_empty() {
            let reason = notes.pop().unwrap_or("no state was found in which the rules alone decide it".to_owned());
            return Err(StageError::Dropped(DroppedStage { reason, draft: None }));
        }
        self.store_scenes(&scenes)?;

        let apis = apis_of(world);
        let validator = ConversationValidator { apis: &apis, basis: Basis::Pack { world, scenes: &scenes } };
        if let Some(author) = self.author {
            let author = Some(StageAuthor { sensitive: Some(world.base_values()?), ..author });
            let stages = IntentStages { author, ..self.clone() };
            match stages.draft_on_pack(world, kind, &derived.conversation, &validator).await {
                Ok(()) => {}
                Err(StageError::Dropped(dropped)) => notes.push(format!("{dropped}. The rules' own stages stand in")),
                Err(fatal) => return Err(fatal),
            }
        }
        self.store_missing_stages(world, kind, &derived)?;
        // Every file is there by this point, so the author is not asked, and needs no brief.
        let conversation = self.conversation_graph("", &validator).await?;
        Ok(Procedure {
            name: self.name.clone(),
            folder: self.folder.clone(),
            text: String::new(),
            apis,
            conversation,
            scenes,
            notes,
        })
    }

    fn scenes(&self, search: &SearchCache, kind: &RequestKind) -> Result<Vec<Scene>> {
        match self.folder.read_text(SCENES)? {
            Some(text) => {
                serde_json::from_str(&text).with_context(|| self.folder.path.join(SCENES).display().to_string())
            }
            None => from_rules::scenes(search, kind),
        }
    }

    fn store_scenes(&self, scenes: &[Scene]) -> Result<()> {
        if !self.folder.has(SCENES) {
            self.folder.write(SCENES, &serde_json::to_string_pretty(scenes)?)?;
        }
        Ok(())
    }

    /// Has the author draft the stages that have no file, with the rules' own conversation graph as a model.
    async fn draft_on_pack(
        &self,
        world: &World,
        kind: &RequestKind,
        proved_graph: &Graph,
        validator: &ConversationValidator<'_>,
    ) -> Result<(), StageError> {
        let background = format!(
            "<instructions>\n{}\n</instructions>\n\nThe APIs:\n{}\n",
            world.pack.prompt.trim(),
            json!(validator.apis.specs())
        );
        let text = self
            .procedure_text(&format!("{background}\nThe intent: {}, as in \"{}\"", kind.id, kind.ask.first()))
            .await?;
        let graph = self.author_for(CONVERSATION)?.hide_values(json!(proved_graph).to_string());
        let proved = format!(include_str!("prompts/proved.md"), graph = graph);
        let brief = format!("{background}\n<procedure>\n{}\n</procedure>\n\n{proved}", text.trim());
        self.conversation_graph(&brief, validator).await?;
        Ok(())
    }

    /// Writes the rules' own version of each stage that still has no file.
    fn store_missing_stages(&self, world: &World, kind: &RequestKind, derived: &DerivedGraphs) -> Result<()> {
        if !self.folder.has(PROCEDURE) {
            self.folder.write(PROCEDURE, &from_rules::procedure_text(&world.pack, kind))?;
        }
        if !self.folder.has(FLOWGRAPH) {
            self.folder.write_toml(FLOWGRAPH, &derived.flowgraph)?;
        }
        if !self.folder.has(CONVERSATION) {
            self.folder.write_toml(CONVERSATION, &derived.conversation)?;
        }
        Ok(())
    }

    async fn procedure_text(&self, brief: &str) -> Result<String, StageError> {
        if let Some(text) = self.folder.read_text(PROCEDURE)? {
            return Ok(text);
        }
        let text = self.author_for(PROCEDURE)?.procedure(&self.intent, brief).await?;
        self.folder.write(PROCEDURE, &text)?;
        Ok(text)
    }

    async fn apis(&self, brief: &str) -> Result<Apis, StageError> {
        if let Some(apis) = self.folder.read_toml(APIS, |apis| Ok(validate::apis(apis)))? {
            return Ok(apis);
        }
        let apis = self.author_for(APIS)?.apis(brief).await?;
        self.folder.write_toml(APIS, &apis)?;
        Ok(apis)
    }

    /// The conversation graph, by way of the flowgraph. One that is written by hand needs no flowgraph.
    async fn conversation_graph(
        &self,
        brief: &str,
        validator: &ConversationValidator<'_>,
    ) -> Result<Graph, StageError> {
        let apis = validator.apis;
        let written = self.folder.read_toml(CONVERSATION, |graph| validator.flaws(graph))?;
        let mut flowgraph = self.folder.read_toml(FLOWGRAPH, |graph| Ok(validate::flowgraph(graph, apis)))?;
        if flowgraph.is_none() && written.is_none() {
            let drafted = self.author_for(FLOWGRAPH)?.flowgraph(brief, apis).await?;
            self.folder.write_toml(FLOWGRAPH, &drafted)?;
            flowgraph = Some(drafted);
        }
        if let Some(flowgraph) = &flowgraph {
            self.folder.write(FLOWGRAPH_DIAGRAM, &flowgraph.mermaid())?;
        }
        if let Some(written) = written {
            return Ok(written);
        }

        let author = self.author_for(CONVERSATION)?;
        let brief = format!("{brief}\nThe flowgraph:\n{}\n", author.hide_values(json!(flowgraph).to_string()));
        let drafted = author.conversation(&brief, |graph| validator.draft_flaws(graph)).await?;
        self.folder.write_toml(CONVERSATION, &drafted)?;
        Ok(drafted)
    }

    /// The author, or an error that names the file for which one is needed.
    fn author_for(&self, file: &str) -> Result<StageAuthor<'_>> {
        self.author.with_context(|| {
            let path = self.folder.path.join(file);
            format!("{} is missing. Write it, or name an {} to draft it", path.display(), Setting::Author)
        })
    }
}

/// What a conversation graph must agree with, beside its APIs.
enum Basis<'a> {
    /// The text of the procedure.
    Procedure(&'a str),
    Pack {
        world: &'a World,
        scenes: &'a [Scene],
    },
}

/// Finds the flaws of one intent's conversation graph. The costlier checks are made only of a sound graph.
struct ConversationValidator<'a> {
    apis: &'a Apis,
    basis: Basis<'a>,
}

impl ConversationValidator<'_> {
    fn flaws(&self, graph: &Graph) -> Result<Vec<Flaw>> {
        let flaws = validate::conversation(graph, self.apis);
        match self.basis {
            Basis::Pack { world, scenes } if flaws.is_empty() => replay::flaws(graph, world, scenes),
            _ => Ok(flaws),
        }
    }

    /// The author, unlike a person, is also held to arguments that the conversation spells out.
    fn draft_flaws(&self, graph: &Graph) -> Result<Vec<Flaw>> {
        let flaws = self.flaws(graph)?;
        match self.basis {
            Basis::Procedure(text) if flaws.is_empty() => Ok(validate::untold_arguments(graph, self.apis, text)),
            _ => Ok(flaws),
        }
    }
}
