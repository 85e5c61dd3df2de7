//! Takes one intent through its stages. Each is read from its file, or else made and written there.

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::author::{Author, Dropped};
use super::folder::{APIS, CONVERSATION, FLOWGRAPH, Folder, PROCEDURE, SCENES};
use super::graph::{Apis, Graph, Kind};
use super::scene::{Scene, apis_of};
use super::validate::{self, Flaw};
use super::{from_rules, paths, script};
use crate::kinds::events::SearchCache;
use crate::types::seeded_rng;
use crate::world::World;

/// What tests are cut from.
pub struct Procedure {
    pub name: String,
    pub folder: Folder,
    pub text: String,
    pub apis: Apis,
    pub conversation: Graph,
    /// Only on a pack.
    pub scenes: Vec<Scene>,
    pub notes: Vec<String>,
}

pub struct Stages<'a> {
    pub name: String,
    pub intent: String,
    pub folder: Folder,
    pub author: Option<Author<'a>>,
}

impl Stages<'_> {
    /// `setting` is what else the author should know, such as the domain.
    pub async fn drafted(&self, setting: &str) -> Result<Procedure> {
        let folder = &self.folder;
        if folder.has(SCENES) {
            bail!("{} was made from a pack. Name the pack, and give the folder with --stages", folder.0.display());
        }
        let text = self.procedure(&format!("{setting}The intent: {}", self.intent)).await?;
        let mut brief = format!("{setting}<procedure>\n{}\n</procedure>\n", text.trim());
        let apis = match folder.toml(APIS, |apis| Ok(validate::apis(apis)))? {
            Some(apis) => apis,
            None => self.keep(APIS, self.author(APIS)?.apis(&brief).await?)?,
        };
        brief += &format!("\nThe APIs:\n{}\n", json!(apis.api));
        let flaws = |graph: &Graph| Ok(validate::conversation(graph, &apis));
        let flaws_of_draft = |graph: &Graph| match flaws(graph)? {
            flaws if flaws.is_empty() => Ok(validate::guesswork(graph, &apis, &text)),
            flaws => Ok(flaws),
        };
        let conversation = self.graphs(brief, &apis, flaws, flaws_of_draft).await?;
        Ok(self.finish(text, apis, conversation))
    }

    /// The intent is the id of one of the pack's requests.
    pub async fn on_pack(&self, ways: &SearchCache) -> Result<Procedure> {
        let (world, folder) = (&ways.stock.world, &self.folder);
        let kind = world.pack.request(&self.intent).context("no such request")?;
        let scenes: Vec<Scene> = match folder.text(SCENES)? {
            Some(text) => serde_json::from_str(&text).with_context(|| folder.0.join(SCENES).display().to_string())?,
            None => from_rules::scenes(ways, kind)?,
        };
        let derived = from_rules::graphs(world, &scenes)?;
        let mut notes = derived.left_out;
        if derived.conversation.edges.is_empty() {
            let reason = notes.pop().unwrap_or("no state was found in which the rules alone decide it".to_owned());
            return Err(Dropped { reason, draft: None }.into());
        }
        if !folder.has(SCENES) {
            folder.write(SCENES, &serde_json::to_string_pretty(&scenes)?)?;
        }
        let apis = apis_of(world);
        let flaws = |graph: &Graph| match validate::conversation(graph, &apis) {
            flaws if flaws.is_empty() => replay_flaws(graph, world, &scenes),
            flaws => Ok(flaws),
        };
        let setting = format!(
            "<instructions>\n{}\n</instructions>\n\nThe APIs:\n{}\n",
            world.pack.prompt.trim(),
            json!(apis.specs())
        );
        if self.author.is_some() {
            let drafting = async {
                let text =
                    self.procedure(&format!("{setting}\nThe intent: {}, as in \"{}\"", kind.id, kind.ask)).await?;
                let proved = format!(include_str!("prompts/proved.md"), graph = json!(derived.conversation));
                self.graphs(
                    format!("{setting}\n<procedure>\n{}\n</procedure>\n\n{proved}", text.trim()),
                    &apis,
                    flaws,
                    flaws,
                )
                .await
            };
            if let Err(error) = drafting.await {
                notes.push(format!("{}. The rules' own stages stand in", error.downcast::<Dropped>()?));
            }
        }
        if !folder.has(PROCEDURE) {
            folder.write(PROCEDURE, &from_rules::procedure(&world.pack, kind))?;
        }
        for (file, graph) in [(FLOWGRAPH, &derived.flowgraph), (CONVERSATION, &derived.conversation)] {
            if !folder.has(file) {
                folder.write_toml(file, graph)?;
            }
        }
        let conversation = self.graphs(String::new(), &apis, flaws, flaws).await?;
        let procedure = self.finish(String::new(), apis, conversation);
        Ok(Procedure { scenes, notes, ..procedure })
    }

    async fn procedure(&self, brief: &str) -> Result<String> {
        if let Some(text) = self.folder.text(PROCEDURE)? {
            return Ok(text);
        }
        let text = self.author(PROCEDURE)?.procedure(&self.intent, brief).await?;
        self.folder.write(PROCEDURE, &text)?;
        Ok(text)
    }

    /// The conversation graph, by way of the flowgraph. One written by hand needs no flowgraph.
    async fn graphs(
        &self,
        brief: String,
        apis: &Apis,
        flaws: impl Fn(&Graph) -> Result<Vec<Flaw>>,
        flaws_of_draft: impl Fn(&Graph) -> Result<Vec<Flaw>>,
    ) -> Result<Graph> {
        let flow_flaws = |graph: &Graph| Ok(validate::flowgraph(graph, apis));
        let conversation = self.folder.toml(CONVERSATION, flaws)?;
        let flowgraph = match self.folder.toml(FLOWGRAPH, flow_flaws)? {
            None if conversation.is_none() => {
                Some(self.keep(FLOWGRAPH, self.author(FLOWGRAPH)?.flowgraph(&brief, flow_flaws).await?)?)
            }
            written => written,
        };
        if let Some(flowgraph) = &flowgraph {
            self.folder.write("flowgraph.mmd", &flowgraph.mermaid())?;
        }
        if let Some(conversation) = conversation {
            return Ok(conversation);
        }
        let brief = format!("{brief}\nThe flowgraph:\n{}\n", json!(flowgraph));
        self.keep(CONVERSATION, self.author(CONVERSATION)?.conversation(&brief, flaws_of_draft).await?)
    }

    fn author(&self, file: &str) -> Result<Author<'_>> {
        let path = self.folder.0.join(file);
        self.author.with_context(|| format!("{} is missing. Write it, or name an --author to draft it", path.display()))
    }

    fn keep<T: serde::Serialize>(&self, file: &str, stage: T) -> Result<T> {
        self.folder.write_toml(file, &stage).map(|()| stage)
    }

    fn finish(&self, text: String, apis: Apis, conversation: Graph) -> Procedure {
        let (name, folder) = (self.name.clone(), self.folder.clone());
        Procedure { name, folder, text, apis, conversation, scenes: Vec::new(), notes: Vec::new() }
    }
}

/// Where a conversation graph parts from what the pack's tools and rules really do.
fn replay_flaws(graph: &Graph, world: &World, scenes: &[Scene]) -> Result<Vec<Flaw>> {
    let (links, mut flaws) = (graph.links(), Vec::new());
    let mut flaw = |node: usize, what: &str| {
        flaws.push(Flaw { at: format!("node/{node}"), message: format!("node `{}` {what}", graph.nodes[node].id) });
    };
    for node in (0..graph.nodes.len()).filter(|&node| graph.nodes[node].kind != Kind::End) {
        if links.into[node].len() > 1 {
            flaw(node, "is reached in two ways, but on a pack each path has results of its own. Copy it");
        }
        if graph.nodes[node].kind == Kind::Api && links.out[node].len() > 1 {
            flaw(node, "branches, but a real tool gives one result in one scene. Keep one edge");
        }
    }
    for path in paths::covering(graph, &mut seeded_rng(0, "replay")) {
        let Some(&(first, node)) = path.first() else { continue };
        let Some(scene) = scenes.iter().find(|scene| scene.id == graph.edges[first].scene) else {
            let known: Vec<_> = scenes.iter().map(|scene| scene.id.as_str()).collect();
            flaw(node, &format!("follows an edge from the start whose `scene` must be one of: {}", known.join(", ")));
            continue;
        };
        if let Some((at, slip)) = scene.ground(world, &mut script::turns(graph, &path))? {
            flaw(
                path[at].1,
                &format!("{slip} in the scene `{}`. Mend it, or remove this file to have it made again", scene.id),
            );
        }
    }
    flaws.dedup();
    Ok(flaws)
}
