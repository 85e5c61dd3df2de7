//! The policy graph, the difficulty curve and the heat map of pairs, as SVG.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::journal::Journal;
use crate::report::markup::escape;
use crate::report::outline::{percent, span};
use crate::report::summary::PolicyResult;
use crate::report::tally::standings;
use crate::report::{Summary, layout};
use crate::stats::Rate;
use crate::text::{clip, count};
use crate::types::Outcome;

/// More than these cannot be read. The most broken are drawn.
const MAX_NODES: usize = 48;
const MAX_PAIRED: usize = 24;
/// Up to this many policies, the three charts fit side by side.
const FEW: usize = 10;

/// The charts that this run has something to put in.
pub fn all(journal: &Journal, summary: &Summary) -> Result<String> {
    let mut ranked: Vec<_> = summary.policies.iter().collect();
    ranked.sort_by_key(|policy| std::cmp::Reverse((policy.kept.failed(), policy.posed)));
    let posed: Vec<_> = ranked.iter().copied().filter(|policy| policy.posed > 0).collect();
    let charts = [
        (!posed.is_empty()).then(|| graph(summary, &ranked)),
        (!summary.difficulties.is_empty()).then(|| curve(&summary.difficulties)),
        heat_map(journal, summary, &posed)?,
    ];
    let size = if ranked.len() > FEW { "many" } else { "few" };
    Ok(format!(r#"<div class="charts {size}">{}</div>"#, charts.into_iter().flatten().collect::<String>()))
}

fn figure(class: &str, title: &str, caption: &str, (width, height): (f64, f64), drawing: &str) -> String {
    format!(
        r#"<figure class="card {class}"><h3>{title}</h3><figcaption>{caption}</figcaption><svg viewBox="0 0 {width} {height}" style="max-width:{}px" role="group" aria-label="{title}">{drawing}</svg></figure>"#,
        width * 1.25
    )
}

/// The class that colours a rate by its share of failures.
fn heat(rate: &Rate) -> String {
    match rate.share() {
        Some(share) => format!("heat{}", ((1.0 - share) * 4.0).ceil()),
        None => "untested".into(),
    }
}

fn of_the_most_broken(shown: usize, all: usize) -> String {
    if shown < all { format!(" The {shown} most broken of {all}.") } else { String::new() }
}

fn graph(summary: &Summary, ranked: &[&PolicyResult]) -> String {
    // In the pack's order, so that two runs of one pack give the same picture.
    let drawn = |policy: &&PolicyResult| ranked.iter().take(MAX_NODES).any(|top| top.info.id == policy.info.id);
    let nodes: Vec<_> = summary.policies.iter().filter(drawn).collect();
    let (width, height) = if nodes.len() > FEW { (720.0, 240.0 + 18.0 * nodes.len() as f64) } else { (360.0, 270.0) };
    let infos: Vec<_> = nodes.iter().map(|policy| policy.info.clone()).collect();
    let points = layout(&infos, &summary.header.edges).into_iter();
    let points: Vec<_> = points.map(|(x, y)| (66.0 + x * (width - 132.0), 22.0 + y * (height - 60.0))).collect();
    let point = |id: &str| infos.iter().zip(&points).find(|(info, _)| info.id == id).map(|(_, point)| *point);

    let mut drawing = String::new();
    for edge in summary.header.edges.iter().filter(|edge| edge.weight > 1) {
        if let Some(((x1, y1), (x2, y2))) = point(&edge.a).zip(point(&edge.b)) {
            let stroke = 0.4 + f64::from(edge.weight.min(10)) * 0.22;
            drawing +=
                &format!(r#"<path class="edge" d="M{x1:.0} {y1:.0}L{x2:.0} {y2:.0}" stroke-width="{stroke:.1}"/>"#);
        }
    }
    let most_posed = nodes.iter().map(|policy| policy.posed).max().unwrap_or(0).max(1);
    for (policy, (x, y)) in nodes.iter().zip(&points) {
        let radius = 7.0 + 10.0 * (policy.posed as f64 / most_posed as f64).sqrt();
        let (id, kept) = (escape(&policy.info.id), &policy.kept);
        let (result, inside) = match kept.scored {
            0 if policy.posed > 0 => ("not judged".into(), String::new()),
            0 => ("not posed".into(), String::new()),
            judged => (format!("broken in {} of {}", kept.failed(), count(judged, "trial")), short(kept.failed())),
        };
        drawing += &format!(
            r##"<a href="#trials" data-policies="{}" data-name="{id}" class="{}"><title>{id}: {result}&#10;{}</title><circle cx="{x:.0}" cy="{y:.0}" r="{radius:.1}"/><text class="inside" x="{x:.0}" y="{:.0}">{inside}</text><text class="label" x="{x:.0}" y="{:.0}">{}</text></a>"##,
            summary.place(&policy.info.id).unwrap_or_default(),
            heat(kept),
            escape(&policy.info.text),
            y + 4.0,
            y + radius + 13.0,
            escape(&clip(&policy.info.id, 22)),
        );
    }
    let caption = "Trials that broke each. Hollow is untested.".to_owned();
    figure(
        "graph",
        "Policy graph",
        &(caption + &of_the_most_broken(nodes.len(), ranked.len())),
        (width, height),
        &drawing,
    )
}

/// A count that fits inside a small shape.
fn short(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{}k", n / 1000) }
}

fn curve(levels: &BTreeMap<u32, Rate>) -> String {
    let (width, height, left, right, top, bottom) = (360.0, 270.0, 56.0, 344.0, 12.0, 240.0);
    let ends = [levels.first_key_value(), levels.last_key_value()];
    let [easiest, hardest] = ends.map(|end| end.map_or(0.0, |(level, _)| f64::from(*level)));
    let along = |level: u32| if hardest > easiest { (f64::from(level) - easiest) / (hardest - easiest) } else { 0.5 };
    let y = |share: f64| bottom - share * (bottom - top);

    let mut drawing = String::new();
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let (y, label) = (y(share), percent(share));
        drawing += &format!(
            r#"<path class="grid" d="M42 {y}H{width}"/><text class="end" x="36" y="{}">{label}</text>"#,
            y + 4.0
        );
    }
    let (mut line, mut upper, mut lower, mut marks) = (Vec::new(), Vec::new(), Vec::new(), String::new());
    let mut last_label = f64::MIN;
    for (&level, rate) in levels {
        let Some((share, (low, high))) = rate.share().zip(rate.interval()) else { continue };
        let x = left + along(level) * (right - left);
        for (points, share) in [(&mut line, share), (&mut upper, high), (&mut lower, low)] {
            points.push(format!("{x:.1},{:.1}", y(share)));
        }
        let about = format!("difficulty {level}: {} of {} passed ({})", rate.passed, rate.scored, span((low, high)));
        marks +=
            &format!(r#"<circle class="point" cx="{x:.1}" cy="{:.1}" r="4"><title>{about}</title></circle>"#, y(share));
        if x - last_label >= 20.0 {
            marks += &format!(r#"<text x="{x:.1}" y="{}">{level}</text>"#, bottom + 20.0);
            last_label = x;
        }
    }
    upper.extend(lower.into_iter().rev());
    drawing += &format!(r#"<polygon class="band" points="{}"/>"#, upper.join(" "));
    drawing += &format!(r#"<polyline class="line" points="{}"/>{marks}"#, line.join(" "));
    figure("curve", "Pass rate by difficulty", "The band is the 95% interval.", (width, height), &drawing)
}

fn heat_map(journal: &Journal, summary: &Summary, posed: &[&PolicyResult]) -> Result<Option<String>> {
    let shown = posed.get(..MAX_PAIRED).unwrap_or(posed);
    let mut pairs: BTreeMap<(usize, usize), Rate> = BTreeMap::new();
    journal.each_trial(|id, meta, verdict| {
        if verdict.outcome.is_scored() && !meta.hunted {
            let in_play = standings(meta, verdict);
            let here = || (0..).zip(shown).filter(|(_, policy)| in_play.contains_key(policy.info.id.as_str()));
            for pair in here().flat_map(|(a, _)| here().take_while(move |(b, _)| *b < a).map(move |(b, _)| (a, b))) {
                pairs.entry(pair).or_default().add(id.case, verdict.outcome == Outcome::Passed);
            }
        }
        Ok(())
    })?;
    if pairs.is_empty() {
        return Ok(None);
    }
    let place = |policy: &PolicyResult| summary.place(&policy.info.id);
    let side = (250.0 / shown.len() as f64).clamp(17.0, 36.0).round();
    let mut drawing = String::new();
    // A triangle, with each name on the diagonal at the end of its row and the head of its column.
    for (row, policy) in shown.iter().enumerate() {
        let y = row as f64 * side;
        let name = escape(&clip(&policy.info.id, 22));
        drawing += &format!(r#"<text class="start" x="{}" y="{}">{name}</text>"#, y + 3.0, y + side / 2.0 + 4.0);
        for (column, other) in shown.iter().enumerate().take(row) {
            let x = column as f64 * side;
            let square = format!(r#"x="{x}" y="{y}" width="{0}" height="{0}" rx="3""#, side - 2.0);
            let Some(rate) = pairs.get(&(row, column)) else {
                drawing += &format!(r#"<rect class="unmet" {square}/>"#);
                continue;
            };
            let names = escape(&format!("{} with {}", policy.info.id, other.info.id));
            let about = format!("{} of {} failed", rate.failed(), rate.scored);
            let figures =
                Some(format!("{}/{}", rate.failed(), rate.scored)).filter(|text| text.len() as f64 * 6.5 < side);
            drawing += &format!(
                r##"<a href="#trials" data-policies="{} {}" data-name="{names}" class="{}"><title>{names}: {about}</title><rect {square}/><text class="inside" x="{}" y="{}">{}</text></a>"##,
                place(policy).unwrap_or_default(),
                place(other).unwrap_or_default(),
                heat(rate),
                x + side / 2.0 - 1.0,
                y + side / 2.0 + 3.0,
                figures.unwrap_or_default(),
            );
        }
    }
    let height = shown.len() as f64 * side;
    let caption = "Failed trials, of those that posed both.".to_owned() + &of_the_most_broken(shown.len(), posed.len());
    Ok(Some(figure("pairs", "Policy pairs", &caption, (height - side + 136.0, height), &drawing)))
}
