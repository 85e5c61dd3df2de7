//! Drafting with a model, in four rounds: policies and domain, tools, requests, rules.

mod actions;
mod briefing;
mod outline;
mod rules;
mod talk;

use anyhow::{Result, bail};

use super::admit::{name_apart, put, settle_edges, with};
use super::{Log, Work, plain};
use crate::llm::Author;
use crate::llm::Model;
use crate::pack::{Policy, Tool};
use crate::text::{clip, count};
use crate::world::World;
use actions::{Requests, ToolSql};
use outline::{Domain, Outline};
use rules::Rules;
use talk::{Done, converse, converse_all};

/// Small batches keep an answer short, and spare sending the briefing once for each tool or policy.
const TOOLS_A_CALL: usize = 5;
const MAX_TOOL_CALLS: usize = 6;
const POLICIES_A_CALL: usize = 4;

/// `world` with `work` done.
pub async fn draft(author: &Author, world: World, mut work: Work, log: &mut Log) -> Result<World> {
    (log.progress)("Asking the author for the policies");
    let (outlined, domain) = (outline(&author.model, &world, &work), domain(&author.model, &world, &work));
    let (outlined, domain) =
        if author.jobs > 1 { tokio::try_join!(outlined, domain)? } else { (outlined.await?, domain.await?) };
    let mut policies = std::mem::take(&mut work.policies);
    if let Some(Done { job, faults }) = outlined {
        if job.policies.is_empty() && !faults.is_empty() {
            let cause = clip(faults.first().map_or("", String::as_str), 300);
            bail!(
                "the author, {}, gave no usable policy in three tries: {cause}\nUse a more capable model, or --author none",
                author.model.name()
            );
        }
        log.unmended(faults);
        policies.extend(job.policies);
    }
    let world = match domain {
        Some(Done { job, faults }) => {
            log.unmended(faults);
            work.tools.extend(job.tools);
            job.world.map_or_else(|| plain::with_users(&world), Ok)?
        }
        None => world,
    };
    if work.sentences.is_none() && work.tools.is_empty() {
        work.tables = world.schema.tables.iter().map(|table| table.name.clone()).collect();
    }
    let world = plain::with_table_tools(world, &work.tables, &mut work.unasked)?;
    name_apart(&mut policies, &world.pack);
    let listed: String = policies.iter().map(|policy| format!("- {}: {}\n", policy.id, policy.text)).collect();

    work.unasked.extend(work.tools.iter().map(|tool| tool.name.clone()));
    let world = tools(author, world, &work.tools, log).await?;
    let world = requests(&author.model, world, work.unasked, &listed, log).await?;
    rules(author, world, &policies, &listed, log).await
}

async fn outline(author: &Model, world: &World, work: &Work) -> Result<Option<Done<Outline>>> {
    if work.sentences.as_ref().is_some_and(Vec::is_empty) {
        return Ok(None);
    }
    converse(author, &briefing::of_prompt(world), Outline::new(world, work)).await.map(Some)
}

async fn domain(author: &Model, world: &World, work: &Work) -> Result<Option<Done<Domain>>> {
    if work.sentences.is_some() || world.schema.tables.is_empty() {
        return Ok(None);
    }
    let mut briefing = briefing::of_pack(world, "")?;
    if !work.tools.is_empty() {
        briefing += &briefing::of_tools("The tools, whose SQL comes later", &work.tools);
    }
    converse(author, &briefing, Domain::new(world, work.tools.is_empty())).await.map(Some)
}

async fn tools(author: &Author, world: World, wanted: &[Tool], log: &mut Log) -> Result<World> {
    if wanted.is_empty() {
        return Ok(world);
    }
    (log.progress)(&format!("Asking for the SQL of {}", count(wanted.len(), "tool")));
    let briefing = briefing::of_pack(&world, "")? + &briefing::of_tools("The tools that need SQL", wanted);
    let batches = wanted.chunks(TOOLS_A_CALL.max(wanted.len().div_ceil(MAX_TOOL_CALLS)));
    let jobs =
        batches.map(|batch| ToolSql { world: world.clone(), wanted: batch.to_vec(), written: Vec::new() }).collect();
    let mut tools = Vec::new();
    for Done { job, faults } in converse_all(author, &briefing, jobs).await? {
        log.unmended(faults);
        for spec in &job.wanted {
            tools.push(
                job.written
                    .iter()
                    .find(|tool| tool.name == spec.name)
                    .cloned()
                    .unwrap_or_else(|| plain::guess_sql(&world, spec, log)),
            );
        }
    }
    with(&world, |pack| tools.into_iter().for_each(|tool| put(&mut pack.tools, tool, |tool| &tool.name)))
}

async fn requests(author: &Model, world: World, tools: Vec<String>, policies: &str, log: &mut Log) -> Result<World> {
    if tools.is_empty() && !world.pack.requests.is_empty() {
        return Ok(world);
    }
    (log.progress)("Asking for the requests");
    let settled = world.pack.requests.iter().map(|kind| kind.id.clone()).collect();
    let briefing = briefing::of_pack(&world, policies)?;
    let Done { job, faults } = converse(author, &briefing, Requests { world, tools, settled }).await?;
    if job.world.pack.requests.is_empty() {
        let cause = clip(faults.first().map_or("", String::as_str), 300);
        bail!(
            "the author, {}, gave no usable request in three tries: {cause}\nUse a more capable model, or --author none",
            author.name()
        );
    }
    log.unmended(faults);
    Ok(job.world)
}

async fn rules(author: &Author, world: World, policies: &[Policy], listed: &str, log: &mut Log) -> Result<World> {
    if policies.is_empty() {
        return Ok(world);
    }
    (log.progress)(&format!("Asking for the rules of {}, and looking for witnesses", count(policies.len(), "policy")));
    let jobs = policies.chunks(POLICIES_A_CALL).map(|batch| Rules::new(&world, batch)).collect::<Result<_>>()?;
    let mut pack = world.pack.clone();
    for Done { job, .. } in converse_all(author, &briefing::of_pack(&world, listed)?, jobs).await? {
        log.notes.extend(job.finish(&mut pack));
    }
    settle_edges(&mut pack, world.pack.policies.len());
    world.with_pack(pack)
}

impl Log {
    fn unmended(&mut self, faults: Vec<String>) {
        self.notes.extend(faults.iter().map(|fault| format!("the author did not mend this: {}", clip(fault, 200))));
    }
}
