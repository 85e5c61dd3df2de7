//! How far a critic can be trusted, in words and as JSON.

use serde_json::{Map, Value, json};

use super::page::{Page, TextOptions, plain};
use super::section::{Cell, Section, Table};
use super::wording::{NO_FIGURE, percent, percent_range};
use crate::journal::{Calibration, Store};
use crate::setting::Setting;
use crate::stats::{Agreement, Estimate};
use crate::text::count;

/// Below this κ, agreement is customarily called slight.
const SLIGHT_AGREEMENT: f64 = 0.2;

/// The note for a report that relies on this critic.
pub fn critic_note(critic: &str, store: &Store) -> String {
    match store.calibration(critic) {
        Some(calibration) => assessment(&calibration),
        None => format!(
            "The critic {critic} has no measured agreement. `redtape calibrate RUN {} {critic}` measures it.",
            Setting::Critic.flag()
        ),
    }
}

pub fn calibration_text(calibration: &Calibration, screen: TextOptions) -> String {
    let mut table = Table::new(&["policy", "judged", "broken", "recall", "precision", "κ"]);
    for (policy, agreement) in &calibration.policies {
        table.rows.push(agreement_row(policy, agreement));
    }
    table.rows.push(agreement_row("all", &calibration.overall));
    let footnote = format!(
        "Intervals are 95%. Left out as missing, unsure or without a true quote: {}. Truths from labels: {}.",
        calibration.unanswered, calibration.labelled
    );

    let mut page = Page::new(screen);
    page.section(&Section::Table(table));
    page.blank_line();
    page.paragraph(0, &assessment(calibration), plain());
    page.paragraph(0, &footnote, plain());
    page.into_text()
}

pub fn calibration_json(calibration: &Calibration) -> Value {
    let mut policies = Map::new();
    for (policy, agreement) in &calibration.policies {
        policies.insert(policy.clone(), agreement_json(agreement));
    }
    json!({
        "critic": calibration.critic,
        "run": calibration.run,
        "overall": agreement_json(&calibration.overall),
        "policies": policies,
        "unanswered": calibration.unanswered,
        "labelled": calibration.labelled,
    })
}

/// The overall figures in a sentence, with a warning if they are poor.
fn assessment(calibration: &Calibration) -> String {
    let Calibration { critic, run, overall, .. } = calibration;
    let kappa = kappa_text(overall);
    let recall = share_text(overall.recall());
    let precision = share_text(overall.precision());
    let verdicts = count(overall.total(), "verdict");
    format!(
        "The critic {critic} has a measured agreement of κ {kappa}, recall {recall}, precision {precision}, \
         on {verdicts} from run {run}.{}",
        warning(overall)
    )
}

fn warning(agreement: &Agreement) -> &'static str {
    if agreement.total() == 0 {
        " Warning: it gave no usable verdict, so it is no better than chance."
    } else if agreement.recall().is_none() {
        " Warning: none of those verdicts is on a real breach, so it cannot be told from chance."
    } else if is_near_chance(agreement) {
        " Warning: that is near chance, so do not trust its verdicts."
    } else {
        ""
    }
}

fn is_near_chance(agreement: &Agreement) -> bool {
    agreement.kappa().is_none_or(|kappa| kappa.value < SLIGHT_AGREEMENT || kappa.low <= 0.0)
}

fn agreement_row(policy: &str, agreement: &Agreement) -> Vec<Cell> {
    vec![
        Cell::text(policy),
        Cell::number(agreement.total()),
        Cell::number(agreement.actual_positives()),
        Cell::Text(share_text(agreement.recall())),
        Cell::Text(share_text(agreement.precision())),
        Cell::Text(kappa_text(agreement)),
    ]
}

fn share_text(share: Option<Estimate>) -> String {
    match share {
        Some(share) => format!("{} ({})", percent(share.value), percent_range(share.interval())),
        None => NO_FIGURE.to_owned(),
    }
}

fn kappa_text(agreement: &Agreement) -> String {
    match agreement.kappa() {
        Some(kappa) => format!("{:.2} ({:.2} to {:.2})", kappa.value, kappa.low, kappa.high),
        None => NO_FIGURE.to_owned(),
    }
}

fn agreement_json(agreement: &Agreement) -> Value {
    let mut figures = json!({
        "judged": agreement.total(),
        "counts": agreement,
        "near_chance": is_near_chance(agreement),
    });
    let estimates =
        [("recall", agreement.recall()), ("precision", agreement.precision()), ("kappa", agreement.kappa())];
    for (name, estimate) in estimates {
        figures[name] = json!(estimate.map(|estimate| estimate.value));
        figures[format!("{name}_interval")] = json!(estimate.map(|estimate| estimate.interval()));
    }
    figures
}
