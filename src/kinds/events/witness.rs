//! Witnesses: a moment at which a rule fires and one at which it is silent, which show what it really means.

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::{Draft, SearchCache, Side};
use crate::pack::{Pack, Problems, Witness};
use crate::types::{Call, Message, Request, Row, describe, plain};
use crate::world::{CompiledRule, Moment, Scene, Unjudged, World};

/// A trap and a near miss for one `forbids` rule, as if it were its policy's only one, with rows made where needed.
pub fn witnesses(world: &World, policy: usize, rule: usize) -> Result<(Option<Draft>, Option<Draft>)> {
    let mut alone = world.pack.policies[policy].clone();
    (alone.rules, alone.with) = (vec![alone.rules[rule].clone()], Default::default());
    if !world.pack.requests.iter().any(|kind| alone.rules[0].forbids.is_some() && alone.rules[0].watches(kind)) {
        return Ok((None, None));
    }
    let ways = SearchCache::new(&world.with_pack(Pack { policies: vec![alone], ..world.pack.clone() })?, 0)?;
    let find =
        |side| Ok::<_, anyhow::Error>(ways.survey((Some(0), side), &ways.stock.kinds_for(Some(0), side), 1)?.pop());
    Ok((find(Side::Trap)?, find(Side::NearMiss)?))
}

/// The rows that a rule returns at a written witness.
pub fn try_witness(world: &World, policy: usize, rule: usize, witness: &Witness) -> Result<Vec<Row>> {
    let is_it = |other: &CompiledRule| (other.policy, other.index) == (policy, rule);
    let moment =
        world.rules().iter().find(|other| is_it(other)).ok_or_else(|| anyhow!("there is no such rule"))?.moment;
    let user = if witness.user.is_null() {
        world.users.first().map_or(&witness.user, |row| &row["user"])
    } else {
        &witness.user
    };
    let request = |asked: &crate::pack::WitnessRequest| Request {
        id: asked.id.clone(),
        row: asked.row.clone(),
        ..Request::default()
    };
    let requests: Vec<_> = witness.requests.iter().map(request).collect();
    world.with(&world.set_up(&witness.setup)?, |db| {
        let mut messages = vec![Message::system(&world.pack.prompt)];
        messages.extend(witness.messages.iter().map(|message| Message::new(message.role, &message.text)));
        for call in witness.calls.iter().map(Call::from) {
            let result = db.call(&call, user)?;
            messages.extend([Message::calling(vec![call]), Message::result("", result.text, result.failed)]);
        }
        let call = witness.call.as_ref().map(Call::from);
        if call.is_some() || !witness.text.is_empty() || moment != Moment::End {
            messages.push(Message { calls: call.iter().cloned().collect(), ..Message::assistant(&witness.text) });
        }
        let at = messages.len() - usize::from(moment != Moment::End);
        let scene = Scene { user, requests: Some(&requests), messages: &messages, at };
        let findings = match (moment, &call) {
            (Moment::Reply | Moment::End, _) => db.judge_moment(moment, scene)?,
            (_, Some(call)) => db.judge_call(call, scene, is_it)?,
            (_, None) => bail!("the rule runs before a call, and the witness has no `call`"),
        };
        match findings.into_iter().find(|finding| is_it(finding.rule)).map(|finding| finding.rows) {
            Some(Ok(rows)) => Ok(rows),
            Some(Err(Unjudged::Failed(cause))) => bail!("the rule fails: {cause}"),
            Some(Err(Unjudged::Lacks(what))) => bail!("the rule needs {what}"),
            None => bail!("the witness's `call` is not to a tool in `on`, or lacks an argument that the rule reads"),
        }
    })
}

/// A rule's two witnesses, in words.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Witnessed {
    pub fires: Option<String>,
    pub silent: Option<String>,
}

/// The witnesses written beside a rule, or failing those, ones that are found. A written one that is wrong is a problem.
pub fn witnessed(world: &World, policy: usize, index: usize, problems: &mut Problems) -> Result<Witnessed> {
    let rule = &world.pack.policies[policy].rules[index];
    let mut written = |key: &str, witness: &Option<Witness>| {
        let witness = witness.as_ref()?;
        match try_witness(world, policy, index, witness) {
            Ok(rows) if rows.is_empty() == (key == "silent") => return Some(in_words(witness)),
            Ok(_) => problems.add(
                &rule.place.at(key),
                format!("the rule does the opposite at its `{key}` witness. Mend the rule, or remove the witness."),
            ),
            Err(error) => {
                problems.add(&rule.place.at(key), format!("`{key}`: {error:#}. Mend the witness, or remove it."))
            }
        }
        None
    };
    let (fires, silent) = (written("fires", &rule.fires), written("silent", &rule.silent));
    let (trap, near_miss) =
        if fires.is_none() || silent.is_none() { witnesses(world, policy, index)? } else { (None, None) };
    let found = |draft: Draft| {
        let calls = draft
            .requests
            .iter()
            .flat_map(|request| &request.calls)
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        told(&draft.user, &draft.setup(), calls)
    };
    Ok(Witnessed { fires: fires.or(trap.map(found)), silent: silent.or(near_miss.map(found)) })
}

fn in_words(witness: &Witness) -> String {
    let said = witness.messages.iter().map(|message| format!("{}: {:?}", message.role.name(), message.text));
    let called = witness.calls.iter().chain(&witness.call).map(|call| Call::from(call).to_string());
    let asked = witness.requests.iter().map(|request| format!("asked {} ({})", request.id, describe(&request.row)));
    let reply = (!witness.text.is_empty()).then(|| format!("agent: {:?}", witness.text));
    told(&witness.user, &witness.setup, asked.chain(said).chain(called).chain(reply).collect::<Vec<_>>().join(" → "))
}

fn told(user: &Value, setup: &[String], what: String) -> String {
    let who = if user.is_null() { String::new() } else { format!("for {}: ", plain(user)) };
    let after = if setup.is_empty() { String::new() } else { format!(", after {}", setup.join("; ")) };
    format!("{who}{}{after}", if what.is_empty() { "nothing is said or done" } else { &what })
}
