//! Makes the same calls on the pack's SQL and on the real tools, and gathers the differences. No model is needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::models::place_agent;
use super::options::RunOptions;
use super::real_system::{open_real_tools, tools_of_agent};
use crate::agent::external_agent;
use crate::author::RealSystem;
use crate::kinds::events::{EventDraft, Objective, SearchCache, ToolDifference, row_differences};
use crate::pack::Pack;
use crate::rehearsal::reads_for;
use crate::setting::Setting;
use crate::text::{one_line, truncate};
use crate::types::{Call, Patch, RunSettings};
use crate::world::{Changes, RealTools, RealTrial, World};

/// How many of a survey's examples are tried, for each policy and side, and how many more for each request.
const EXAMPLES_PER_SIDE: usize = 2;
const EXAMPLES_PER_REQUEST: usize = 6;
const MAX_EXAMPLES_KEPT: usize = 4;
const MAX_EXAMPLE_CHARS: usize = 400;

/// How one real tool compared with its SQL.
#[derive(Debug, Default, Serialize)]
pub struct ToolMatch {
    pub tool: String,
    /// Whether the pack marks its SQL as a guess.
    pub drafted: bool,
    /// How many calls were made on both, and how many of those succeeded on both.
    pub calls: usize,
    pub successes: usize,
    /// By where they differ: a column, a table, or whether the call succeeds.
    pub differences: BTreeMap<String, Differences>,
}

#[derive(Debug, Default, Serialize)]
pub struct Differences {
    pub calls: usize,
    /// The first few, with only the shape of any sensitive value.
    pub examples: Vec<String>,
}

impl ToolMatch {
    pub fn has_matched(&self) -> bool {
        self.successes > 0 && self.differences.is_empty()
    }
}

/// The real tools that the options or the pack name, or else those of a Python agent.
fn find_real_tools(pack: &Pack, options: &RunOptions, settings: &RunSettings) -> Result<Option<Arc<dyn RealTools>>> {
    if let Some(address) = options.system.real_tools.as_ref().or(pack.manifest.run.real_tools.as_ref()) {
        return open_real_tools(address, pack, settings).map(Some);
    }
    let mut settings = settings.clone();
    place_agent(&mut settings, pack);
    tools_of_agent(&settings)
}

/// What those tools are, for a pack that is to be drafted or updated. None if there are none.
pub fn list_real_tools(pack: &Pack, options: &RunOptions, settings: &RunSettings) -> Result<Option<RealSystem>> {
    let Some(tools) = find_real_tools(pack, options, settings)? else { return Ok(None) };
    let python_agent = external_agent(settings)?.and_then(|agent| agent.python);
    Ok(Some(RealSystem { tools: tools.list()?, python_agent }))
}

/// One entry for each of the pack's tools.
pub fn match_tools(world: World, options: &RunOptions) -> Result<Vec<ToolMatch>> {
    let mut settings = options.models.over_pack(&world.pack.manifest)?;
    options.system.settle_for_real_tools(&world, &mut settings)?;
    let tools = find_real_tools(&world.pack, options, &settings)?;
    let tools = tools.with_context(|| {
        format!("name the real tools with {}, or a Python agent with {}", Setting::RealTools, Setting::Agent)
    })?;
    let world = options.system.connect(world, &settings)?;

    let matches = world.pack.tools.iter().map(|tool| ToolMatch {
        tool: tool.name.clone(),
        drafted: tool.drafted,
        ..ToolMatch::default()
    });
    let mut matcher = Matcher { matches: matches.collect(), world: &world, tools: tools.as_ref() };
    for draft in examples(&SearchCache::new(&world, settings.seed)?)? {
        let mut calls = reads_for(&world, &draft)?;
        calls.extend(draft.requests.iter().flat_map(|request| request.calls.clone()));
        matcher.try_calls(&calls, world.set_up(&draft.setup())?, &draft.user)?;
    }
    Ok(matcher.matches)
}

/// Requests on both sides of each policy's edge, and some of each kind.
fn examples(search: &SearchCache) -> Result<Vec<EventDraft>> {
    let pack = &search.world().pack;
    let mut drafts = Vec::new();
    for kind in &pack.requests {
        drafts.extend(search.survey(Objective::GRANTED, &[kind], EXAMPLES_PER_REQUEST)?);
    }
    for policy in (0..pack.policies.len()).filter(|&policy| pack.policies[policy].forbids()) {
        for &side in search.index.sides(policy) {
            drafts.extend(search.examples(Objective::new(policy, side))?.into_iter().take(EXAMPLES_PER_SIDE));
        }
    }
    Ok(drafts)
}

struct Matcher<'a> {
    world: &'a World,
    tools: &'a dyn RealTools,
    matches: Vec<ToolMatch>,
}

impl Matcher<'_> {
    /// Each call's SQL starts from the rows that the real tools left, so that one difference does not cause another.
    fn try_calls(&mut self, calls: &[Call], mut state: Patch, user: &Value) -> Result<()> {
        let world = self.world;
        let mut real = RealTrial::open(world, self.tools, &state, user)?;
        for call in calls {
            let (by_sql, sql_changes) = world.with(&state, |db| Ok((db.call(call, user)?, db.changes_since(0))))?;
            let really = real.call(call)?;
            let before = std::mem::replace(&mut state, real.read_state()?);
            let differences = match (really.failed, by_sql.failed) {
                (true, false) => vec![ToolDifference::on_success(format!("the real tool fails: {}", really.text))],
                (false, true) => vec![ToolDifference::on_success(format!("only the SQL fails: {}", by_sql.text))],
                _ => row_differences(&sql_changes, &Changes::between(&world.schema, &before, &state)),
            };
            let Some(tool) = self.matches.iter_mut().find(|known| known.tool == call.tool) else { continue };
            tool.calls += 1;
            tool.successes += usize::from(!really.failed && !by_sql.failed);
            for ToolDifference { place, text, .. } in differences {
                let example = world.without_sensitive_values(&one_line(&format!("{text}, on {call}")))?;
                let example = truncate(&example, MAX_EXAMPLE_CHARS).into_owned();
                let found = tool.differences.entry(place).or_default();
                found.calls += 1;
                if found.examples.len() < MAX_EXAMPLES_KEPT && !found.examples.contains(&example) {
                    found.examples.push(example);
                }
            }
        }
        Ok(())
    }
}
