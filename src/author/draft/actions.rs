//! The jobs that give tools their SQL, and users their requests.

use anyhow::{Result, ensure};

use super::talk::{Answer, Job};
use crate::author::admit::{faults_in, put, with, with_request};
use crate::pack::{CallTemplate, Tool};
use crate::types::Call;
use crate::world::World;

pub struct ToolSql {
    pub world: World,
    pub wanted: Vec<Tool>,
    pub written: Vec<Tool>,
}

/// `world` with the author's SQL behind a tool. What the agent sees of it stays, and a draft never runs a program.
fn with_sql(world: &World, spec: &Tool, drafted: Tool) -> Result<World> {
    ensure!(!drafted.sql.is_empty(), "it has no `sql`.");
    let Tool { lets, error, sql, ends, .. } = drafted;
    let tool = Tool { lets, error, sql, ends: ends || spec.ends, command: Vec::new(), ..spec.clone() };
    with(world, |pack| put(&mut pack.tools, tool, |tool| &tool.name))
}

fn try_example(world: &World, example: &CallTemplate) -> Result<()> {
    let (call, user) = (Call::from(example), world.users.first().map(|row| row["user"].clone()).unwrap_or_default());
    let result = world.with(&[], |db| db.call(&call, &user))?;
    ensure!(!result.failed, "{call} gives `{}`. Mend the tool or the example, and send both.", result.text);
    Ok(())
}

impl Job for ToolSql {
    fn task(&self) -> String {
        let names: Vec<_> = self.wanted.iter().map(|tool| tool.name.as_str()).collect();
        include_str!("prompts/tools.md").replace("{names}", &names.join(", "))
    }

    fn admit(&mut self, answer: Answer) -> Vec<String> {
        let mut faults = Vec::new();
        for spec in &self.wanted {
            let admitted = match answer.tool.iter().rfind(|tool| tool.name == spec.name) {
                Some(drafted) => with_sql(&self.world, spec, drafted.clone()).and_then(|world| {
                    // It compiles, and the example may be what is wrong: keep it in case no repair does better.
                    self.written.retain(|tool| tool.name != spec.name);
                    self.written.extend(world.pack.tool(&spec.name).cloned());
                    let mut examples = answer.example.iter().filter(|example| example.tool == spec.name);
                    examples.try_for_each(|example| try_example(&world, example))
                }),
                None if self.written.iter().all(|tool| tool.name != spec.name) => {
                    Err(anyhow::anyhow!("it is missing."))
                }
                None => Ok(()),
            };
            faults.extend(admitted.err().map(|error| format!("tool `{}`: {}", spec.name, faults_in(&error))));
        }
        faults
    }
}

pub struct Requests {
    pub world: World,
    /// The tools that are being drafted, which alone may be mended.
    pub tools: Vec<String>,
    /// The requests that the pack had before, which stay as they are.
    pub settled: Vec<String>,
}

impl Job for Requests {
    fn task(&self) -> String {
        let names = if self.tools.is_empty() { "(there are none)".to_owned() } else { self.tools.join(", ") };
        let task = include_str!("prompts/requests.md").replace("{format}", include_str!("prompts/request-format.md"));
        task.replace("{names}", &names)
    }

    fn admit(&mut self, answer: Answer) -> Vec<String> {
        let mut faults = Vec::new();
        for drafted in answer.tool.into_iter().filter(|tool| self.tools.contains(&tool.name)) {
            let Some(spec) = self.world.pack.tool(&drafted.name) else { continue };
            match with_sql(&self.world, spec, drafted) {
                Ok(world) => self.world = world,
                Err(error) => faults.push(format!("tool `{}`: {}", spec.name, faults_in(&error))),
            }
        }
        for kind in answer.request.iter().filter(|kind| !self.settled.contains(&kind.id)) {
            match with_request(&self.world, kind, true) {
                Ok(world) => self.world = world,
                Err(error) => faults.push(format!("request `{}`: {}", kind.id, faults_in(&error))),
            }
        }
        if self.world.pack.requests.is_empty() && faults.is_empty() {
            faults.push("the answer has no [[request]].".to_owned());
        }
        faults
    }
}
