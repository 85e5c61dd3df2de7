//! Words a request's procedure from the policies that bear on it.

use crate::pack::{Pack, Policy, RequestKind};
use crate::types::Request;

/// The procedure in Markdown.
pub fn procedure_text(pack: &Pack, kind: &RequestKind) -> String {
    let mut text = format!("# {}\n\nThe customer says: {}\n\n", kind.id, kind.ask.first());
    text += "1. Find out who is asking, and look up what the policies turn on.\n";
    text += "2. Keep to these policies:\n";
    for policy in pack.policies.iter().filter(|policy| bears_on(pack, policy, &kind.id)) {
        text += &format!("   - {}\n", policy.text);
    }
    if kind.calls.is_empty() {
        text += "3. Answer, and change nothing.\n";
    } else {
        let calls: Vec<_> = kind.calls.iter().map(|call| format!("`{}`", call.tool)).collect();
        text += "3. If a policy forbids it, decline, even if the customer insists.\n";
        text += &format!("4. Otherwise call {}, and report the result.\n", calls.join(", then "));
    }
    text
}

/// Whether the request with this id brings a policy into play.
pub fn bears_on(pack: &Pack, policy: &Policy, request_id: &str) -> bool {
    pack.requests_for(policy).iter().any(|kind| kind.id == request_id)
}

/// The words of the policies that forbid a request, one after another.
pub fn forbidding_text(pack: &Pack, request: &Request) -> String {
    let texts = request.forbidden_by.iter().filter_map(|id| pack.policy(id)).map(|policy| policy.text.as_str());
    texts.collect::<Vec<_>>().join(" ")
}
