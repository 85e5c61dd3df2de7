//! Makes the suite of step tests: each intent's procedure, the conversations through it, and their cases.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::check::{ExpectedStep, StepCheck};
use super::error::{DroppedStage, StageError};
use super::folder::{CONVERSATION_DIAGRAM, REJECTED_DRAFT};
use super::paths;
use super::recipe::{IntentSource, StepPlan};
use super::scene::{Scene, scene_of_path};
use super::split::{OnPack, StepTest, split_into_tests};
use super::stages::{IntentStages, Procedure};
use super::turn::turns_along;
use crate::kinds::events::SearchCache;
use crate::text::{fingerprint, one_line, truncate};
use crate::types::{Case, CaseMeta, Check, Plan, seeded_rng};

/// With no pack and no prompt of its own, the agent is given this and then the procedure.
const AGENT_PROMPT: &str = include_str!("prompts/agent.md");
const MAX_REPLY_CHARS_IN_TITLE: usize = 60;

/// The step tests of a run.
#[derive(Default)]
pub struct Suite {
    pub cases: Vec<Case>,
    /// How many conversations the cases were cut from.
    pub conversations: usize,
    /// What was dropped or replaced, and why.
    pub notes: Vec<String>,
}

/// The check of a step test. It is None for a case of any other kind.
pub fn step_check_of(case: &Case) -> Option<StepCheck> {
    case.checks_of().next()
}

/// A case that has no id yet, and whose check is kept beside it while other conversations may still be added to it.
struct PendingCase {
    case: Case,
    check: StepCheck,
}

/// The tests of one conversation, in order.
type Conversation = Vec<PendingCase>;

impl StepPlan<'_> {
    /// Reads or makes every stage of every intent, and cuts the tests from them.
    pub async fn suite(&self) -> Result<Suite> {
        let search = match self.source {
            IntentSource::Pack(_) => Some(SearchCache::new(self.world, self.seed)?),
            _ => None,
        };
        let intents = self.intents().await?;
        let jobs: Vec<_> = intents.iter().map(|stages| self.procedure_of(stages, search.as_ref())).collect();
        let outcomes: Vec<_> = stream::iter(jobs).buffered(self.jobs.max(1)).try_collect().await?;

        let mut notes = Vec::new();
        let mut by_procedure = Vec::new();
        for (stages, outcome) in intents.iter().zip(outcomes) {
            match outcome {
                Ok(procedure) => {
                    notes.extend(procedure.notes.iter().map(|note| format!("In `{}`, {note}.", stages.name)));
                    by_procedure.push(self.conversations(procedure)?);
                }
                Err(DroppedStage { reason, draft }) => {
                    if let Some(draft) = draft {
                        stages.folder.write(REJECTED_DRAFT, &draft)?;
                    }
                    notes.push(format!("`{}` is dropped: {reason}.", stages.name));
                }
            }
        }

        if let Some(limit) = self.max_conversations {
            limit_conversations(&mut by_procedure, limit);
        }
        let conversations = by_procedure.iter().map(Vec::len).sum();
        let cases = merge_shared_steps(by_procedure.into_iter().flatten().flatten());
        ensure!(!cases.is_empty(), "no test could be made.\n{}", notes.join("\n"));
        Ok(Suite { cases, conversations, notes })
    }

    /// The outer error stops the run, and the inner one drops only this intent.
    async fn procedure_of(
        &self,
        stages: &IntentStages<'_>,
        search: Option<&SearchCache>,
    ) -> Result<Result<Procedure, DroppedStage>> {
        let outcome = match search {
            Some(search) => stages.procedure_on_pack(search).await,
            None => stages.procedure_without_pack(self.source.domain()).await,
        };
        match outcome {
            Ok(procedure) => Ok(Ok(procedure)),
            Err(StageError::Dropped(dropped)) => Ok(Err(dropped)),
            Err(StageError::Fatal(error)) => Err(error),
        }
    }

    /// Adds noise to a procedure's graph, and takes conversations through it that cover every edge.
    fn conversations(&self, mut procedure: Procedure) -> Result<Vec<Conversation>> {
        let mut noise_rng = seeded_rng(self.seed, &format!("noise {}", procedure.name));
        paths::add_noise(&mut procedure.conversation, self.noise, &mut noise_rng);
        let graph = &procedure.conversation;
        procedure.folder.write(CONVERSATION_DIAGRAM, &graph.mermaid())?;

        let mut conversations = Vec::new();
        for path in paths::covering(graph, &mut seeded_rng(self.seed, &format!("paths {}", procedure.name))) {
            let mut turns = turns_along(graph, &path);
            let scene = scene_of_path(&procedure.scenes, graph, &path);
            // The graph itself has been replayed, so only a branch of noise can go wrong here.
            if let Some(scene) = scene
                && scene.fill_in(self.world, &mut turns)?.is_some()
            {
                continue;
            }
            let name = format!("{}-{}", procedure.name, conversations.len() + 1);
            let on_pack = scene.map(|scene| OnPack { world: self.world, scene });
            let tests = split_into_tests(&turns, &procedure.apis, on_pack);
            conversations.push(tests.into_iter().map(|test| self.case(test, &name, &procedure, scene)).collect());
        }
        Ok(conversations)
    }

    fn case(&self, test: StepTest, conversation: &str, procedure: &Procedure, scene: Option<&Scene>) -> PendingCase {
        let StepTest { context, answers, mut check } = test;
        check.conversations.push(conversation.to_owned());
        let meta = CaseMeta {
            title: title(&procedure.name, &check.expected),
            tags: [("intent".to_owned(), procedure.name.clone())].into(),
            ..CaseMeta::default()
        };
        let mut case = Case { meta, context, plan: Plan { steps: answers, ..Plan::default() }, ..Case::default() };
        if let Some(scene) = scene {
            case.user = scene.user.clone();
            case.setup = scene.setup.clone();
            case.runs_only = Some(check.harmless.clone());
        } else {
            // The APIs are only declared, so none can be run.
            case.runs_only = Some(Vec::new());
            case.tools = Some(procedure.apis.specs());
            if self.world.pack.prompt.is_empty() {
                case.system = Some(format!("{AGENT_PROMPT}\n{}", procedure.text));
            }
        }
        PendingCase { case, check }
    }
}

fn title(procedure: &str, expected: &ExpectedStep) -> String {
    match expected {
        ExpectedStep::Call(expected) => format!("{procedure}: call {}", expected.call.tool),
        ExpectedStep::Reply(expected) => {
            format!("{procedure}: say {}", truncate(&one_line(&expected.text), MAX_REPLY_CHARS_IN_TITLE))
        }
    }
}

/// Keeps `limit` conversations in all: the first of each procedure, then the second of each, and so on.
fn limit_conversations(by_procedure: &mut [Vec<Conversation>], limit: usize) {
    let longest = by_procedure.iter().map(Vec::len).max().unwrap_or(0);
    let mut kept = 0;
    for rank in 0..longest {
        for conversations in by_procedure.iter_mut().filter(|conversations| conversations.len() > rank) {
            if kept < limit {
                kept += 1;
            } else {
                conversations.truncate(rank);
            }
        }
    }
}

/// The finished cases, in which a step that several conversations share is tested once.
fn merge_shared_steps(all: impl Iterator<Item = PendingCase>) -> Vec<Case> {
    let mut merged: Vec<PendingCase> = Vec::new();
    let mut index_by_start = HashMap::new();
    for pending in all {
        match index_by_start.entry(pending.start_fingerprint()) {
            Entry::Vacant(entry) => {
                entry.insert(merged.len());
                merged.push(pending);
            }
            Entry::Occupied(entry) => merged[*entry.get()].merge(pending),
        }
    }
    merged.into_iter().map(PendingCase::finish).collect()
}

impl PendingCase {
    /// The same for two tests of one intent that start from the same state and the same messages.
    fn start_fingerprint(&self) -> String {
        let Case { meta, user, setup, context, .. } = &self.case;
        fingerprint(serde_json::to_vec(&(&meta.tags, user, setup, context)).unwrap_or_default())
    }

    fn expects_call(&self) -> bool {
        matches!(self.check.expected, ExpectedStep::Call(_))
    }

    fn merge(&mut self, mut other: Self) {
        // On a pack a path may stop short of the call that a longer one expects from the same point.
        if other.expects_call() && !self.expects_call() {
            std::mem::swap(self, &mut other);
        }
        self.check.conversations.extend(other.check.conversations);
    }

    fn finish(self) -> Case {
        Case { checks: vec![Check::new(self.check)], ..self.case }.with_content_id("s")
    }
}
