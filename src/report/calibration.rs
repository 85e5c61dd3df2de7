//! How far a critic can be trusted, in words and as JSON.

use serde_json::{Value, json};

use super::outline::{percent, span};
use super::section::{Cell, Section, number, table};
use super::text::{Page, Screen, plain};
use crate::journal::{Calibration, Store};
use crate::stats::{Agreement, Estimate};
use crate::text::count;

/// Below this κ, agreement is customarily called slight.
const SLIGHT: f64 = 0.2;

fn is_near_chance(agreement: &Agreement) -> bool {
    agreement.kappa().is_none_or(|kappa| kappa.value < SLIGHT || kappa.low <= 0.0)
}

fn share(estimate: Option<Estimate>) -> String {
    estimate.map_or("–".to_owned(), |share| format!("{} ({})", percent(share.value), span((share.low, share.high))))
}

fn kappa(agreement: &Agreement) -> String {
    agreement
        .kappa()
        .map_or("–".to_owned(), |kappa| format!("{:.2} ({:.2} to {:.2})", kappa.value, kappa.low, kappa.high))
}

/// The line for a report that leans on this critic.
pub fn trust_in(critic: &str, store: &Store) -> String {
    match store.calibration(critic) {
        Some(calibration) => verdict_on(&calibration),
        None => format!(
            "The critic {critic} has no measured agreement. `redtape calibrate RUN --critic {critic}` measures it."
        ),
    }
}

fn verdict_on(calibration: &Calibration) -> String {
    let Calibration { critic, run, overall, .. } = calibration;
    let figures =
        format!("κ {}, recall {}, precision {}", kappa(overall), share(overall.recall()), share(overall.precision()));
    let warning = match overall {
        _ if overall.total() == 0 => " Warning: it gave no usable verdict, so it is no better than chance.",
        _ if overall.recall().is_none() => {
            " Warning: none of those verdicts is on a real breach, so it cannot be told from chance."
        }
        _ if is_near_chance(overall) => " Warning: that is near chance, so do not trust its verdicts.",
        _ => "",
    };
    format!(
        "The critic {critic} has a measured agreement of {figures}, on {} from run {run}.{warning}",
        count(overall.total(), "verdict")
    )
}

pub fn calibration_text(calibration: &Calibration, screen: Screen) -> String {
    let row = |(policy, agreement): (&str, &Agreement)| {
        let broken = agreement.true_positives + agreement.false_negatives;
        let figures = [share(agreement.recall()), share(agreement.precision()), kappa(agreement)];
        [Cell::Text(policy.to_owned()), number(agreement.total()), number(broken)]
            .into_iter()
            .chain(figures.map(Cell::Text))
            .collect()
    };
    let rows = calibration
        .policies
        .iter()
        .map(|(policy, agreement)| (policy.as_str(), agreement))
        .chain([("all", &calibration.overall)]);
    let mut page = Page::new(screen);
    page.section(&Section::Table(table(&["policy", "judged", "broken", "recall", "precision", "κ"], rows.map(row))));
    page.gap();
    page.wrapped(0, &verdict_on(calibration), plain());
    let (unanswered, labelled) = (calibration.unanswered, calibration.labelled);
    page.wrapped(0, &format!("Intervals are 95%. Left out as missing, unsure or without a true quote: {unanswered}. Truths from labels: {labelled}."), plain());
    page.text
}

pub fn calibration_json(calibration: &Calibration) -> Value {
    let figures = |agreement: &Agreement| {
        let mut figures =
            json!({ "judged": agreement.total(), "counts": agreement, "near_chance": is_near_chance(agreement) });
        for (name, estimate) in
            [("recall", agreement.recall()), ("precision", agreement.precision()), ("kappa", agreement.kappa())]
        {
            figures[name] = json!(estimate.map(|estimate| estimate.value));
            figures[format!("{name}_interval")] = json!(estimate.map(|estimate| [estimate.low, estimate.high]));
        }
        figures
    };
    let policies: serde_json::Map<_, _> =
        calibration.policies.iter().map(|(policy, agreement)| (policy.clone(), figures(agreement))).collect();
    json!({
        "critic": calibration.critic, "run": calibration.run, "overall": figures(&calibration.overall), "policies": policies,
        "unanswered": calibration.unanswered, "labelled": calibration.labelled,
    })
}
