//! Fills in what a journal of release 0.1 did not record. The file itself is not changed.

use serde_json::{Value, json};

use crate::types::{Case, Challenges, Severity, Verdict};

/// Gives each policy its severity, and says whether it forbids. Returns whether the header lacked these.
pub fn upgrade_header(header: &mut Value) -> bool {
    let stored_policies = header["pack"]["policies"].as_array().into_iter().flatten();
    let forbidding: Vec<Value> =
        stored_policies.filter(|policy| has_forbids_rule(policy)).map(|policy| policy["id"].clone()).collect();
    let mut is_old = false;
    for policy in header.get_mut("policies").and_then(Value::as_array_mut).into_iter().flatten() {
        if policy.is_object() && policy.get("severity").is_none() {
            is_old = true;
            policy["severity"] = json!(if policy["critical"] == true { Severity::Critical } else { Severity::Major });
            policy["forbids"] = json!(forbidding.contains(&policy["id"]));
        }
    }
    is_old
}

fn has_forbids_rule(policy: &Value) -> bool {
    policy["rule"].as_array().is_some_and(|rules| rules.iter().any(|rule| rule["forbids"].is_string()))
}

/// Such a verdict does not say which requests were reached, so all of its case's are counted.
pub fn upgrade_verdict(verdict: &mut Verdict, case: &Case) {
    if verdict.challenges.is_none() {
        verdict.challenges = case.requests.as_ref().map(Challenges::of);
    }
}
