//! The plan in one line, with what it may cost.

use crate::runner::Size;
use crate::session::RunContext;
use crate::text::count;
use crate::types::{RunSettings, SCRIPTED};

/// A rough figure, from the prompt's length and the usual number of turns.
pub fn line(context: &RunContext, settings: &RunSettings, size: Size) -> String {
    let pack = &context.world.pack;
    let trials = settings.trials as usize;
    let mut line = format!("Plan: {} × {}", count(size.cases, "case"), count(trials, "trial"));
    if let Some(agents) = &context.agents {
        let fixed = (pack.prompt.len() + serde_json::to_string(&pack.tool_specs()).map_or(0, |tools| tools.len())) / 4;
        let (replies, tokens_a_reply) = (size.replies * trials, 60);
        let (tokens_in, tokens_out) =
            (replies * (fixed + tokens_a_reply * size.replies / size.cases), replies * tokens_a_reply);
        line +=
            &format!(". Estimate for the agent: {replies} calls, {}k tokens", (tokens_in + tokens_out).div_ceil(1000));
        let price = agents.price().filter(|_| !agents.is_local());
        line.extend(price.map(|price| format!(", ${:.2}", price.of(tokens_in as u64, tokens_out as u64))));
        line.extend((settings.models.user.model != SCRIPTED).then(|| format!("; for the user: {} calls", replies / 2)));
    }
    line.extend(
        context
            .critic
            .as_ref()
            .map(|critic| format!("; for the critic: {} calls", size.cases * trials * critic.votes as usize)),
    );
    line + "."
}
