//! A summary's results and caveats, as tables and lists.

use super::Summary;
use super::outline::{percent, span};
use super::section::{Cell, List, Section, Table, list, number, table};
use super::summary::{Repeated, Slice};
use super::tally::{Groups, Sample};
use crate::stats::Rate;
use crate::types::{Role, Usage};

/// Metrics that do not fit beside a tag's pass rates in this many characters go in a further table.
const METRICS_WIDTH: usize = 60;

/// Levels of difficulty are joined into this many rows. The chart and the JSON have each one.
const MAX_BANDS: usize = 6;

/// The results, cut each way that the run allows.
pub fn breakdowns(summary: &Summary) -> Vec<Section> {
    let categories = summary.categories.in_order().into_iter().map(|(name, rate)| rate_row(name, rate));
    let levels: Vec<_> = summary.difficulties.iter().collect();
    let levels = levels.chunks(levels.len().div_ceil(MAX_BANDS).max(1)).map(|band| {
        let name = match band {
            [(first, _), .., (last, _)] => format!("{first}–{last}"),
            _ => band.iter().map(|(level, _)| level.to_string()).collect(),
        };
        rate_row(&name, &band.iter().fold(Rate::default(), |sum, (_, rate)| sum.plus(rate)))
    });
    let metrics = summary.metrics.0.iter().map(|(name, metric)| vec![Cell::Text(name.clone()), number(metric)]);
    let mut tables = vec![
        policies(summary),
        table(&["Policy category", "kept", "", "", "interval"], categories),
        table(&["Difficulty", "passed", "", "", "interval"], levels),
    ];
    tables.extend(summary.tags.in_order().into_iter().flat_map(|(tag, values)| pivot(summary, tag, values)));
    tables.push(table(&["Metric", "value"], metrics));
    tables.into_iter().map(Section::Table).filter(|section| !section.is_empty()).collect()
}

fn policies(summary: &Summary) -> Table {
    let (mut posed, untested): (Vec<_>, Vec<_>) = summary.policies.iter().partition(|policy| policy.posed > 0);
    posed.sort_by_key(|policy| (std::cmp::Reverse(policy.kept.failed()), policy.kept.scored == 0));
    let rows = posed.iter().map(|policy| {
        let (broken, kept) = match policy.kept.share() {
            Some(share) => (number(policy.kept.failed()), number(percent(share))),
            None => (number("–"), number("–")),
        };
        let remark = match policy.posed - policy.kept.scored {
            0 => String::new(),
            _ if policy.kept.scored == 0 => "not judged".into(),
            trials => format!("{trials} not judged"),
        };
        let name = Cell::Text(policy.info.id.clone());
        vec![name, number(policy.posed), broken, kept, Cell::Bar(policy.kept.share()), Cell::Text(remark)]
    });
    let untested: Vec<_> = untested.iter().map(|policy| policy.info.id.clone()).collect();
    let foot = (!untested.is_empty()).then(|| format!("Not posed in a scored trial: {}", some_of(&untested, 8)));
    Table { foot, ..table(&["Policy", "posed", "broken", "kept", "", ""], rows) }
}

fn rate_row(name: &str, rate: &Rate) -> Vec<Cell> {
    vec![
        Cell::Text(name.to_owned()),
        number(format!("{}/{}", rate.passed, rate.scored)),
        number(rate.share().map(percent).unwrap_or_default()),
        Cell::Bar(rate.share()),
        number(rate.interval().map(span).unwrap_or_default()),
    ]
}

/// A tag's pass rates, where it is a tag of cases, and each metric that was scored under it.
fn pivot(summary: &Summary, tag: &str, values: &Groups<Slice>) -> Vec<Table> {
    let values = values.in_order();
    let mut letters = tag.chars();
    let name: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    let names_only = || table(&[&name], values.iter().map(|(value, _)| vec![Cell::Text((*value).to_owned())]));
    let (mut tables, mut room) = (Vec::new(), 0);
    if values.iter().any(|(_, slice)| slice.rate.scored > 0) {
        let rows = values.iter().map(|(value, slice)| rate_row(value, &slice.rate));
        tables.push(table(&[&name, "passed", "", "", "interval"], rows));
        room = METRICS_WIDTH * 2 / 3;
    }
    for (metric, _) in &summary.metrics.0 {
        let column: Vec<_> = values.iter().map(|(_, slice)| slice.metrics.get(metric)).collect();
        if column.iter().flatten().all(|metric| metric.value().is_none()) {
            continue;
        }
        if room < metric.len() {
            tables.push(names_only());
            room = METRICS_WIDTH;
        }
        room = room.saturating_sub(metric.len() + 2);
        let Some(table) = tables.last_mut() else { continue };
        table.head.push(metric.clone());
        for (row, metric) in table.rows.iter_mut().zip(column) {
            row.push(metric.map_or_else(|| number("–"), number));
        }
    }
    tables
}

/// What a reader should know before trusting the figures, and what they cost.
pub fn asides(summary: &Summary) -> Vec<Section> {
    let not_judged = summary.not_judged.in_order().into_iter().map(|(why, what)| {
        let what = what.largest_first(|trials| *trials);
        let what: Vec<_> = what.iter().map(|(what, trials)| format!("{what} ({trials})")).collect();
        format!("{}: {why}", some_of(&what, 8))
    });
    let doubts = summary.doubts.largest_first(|cases| cases.count).into_iter().map(|(doubt, cases)| {
        let such_as = if cases.count > 1 { format!("{} trials, such as ", cases.count) } else { String::new() };
        format!("{doubt} ({such_as}{})", cases.first.concat())
    });
    let remarks = summary.remarks.in_order().into_iter().map(|(topic, remarks)| {
        let items = remarks.first.iter().map(|remark| {
            let at = remark.at.map(|at| format!(", message {at}")).unwrap_or_default();
            format!("{}{at}: {}", remark.case, remark.text)
        });
        List { count: remarks.count, ..list(topic, items) }
    });
    let repeated = |title, cases: &Sample<Repeated, 200>| {
        let line =
            |case: &Repeated| format!("{}, passed {} of {}: {}", case.case, case.passed, case.scored, case.title);
        List { count: cases.count, ..list(title, cases.first.iter().map(line)) }
    };
    let mut lists = vec![
        repeated("Cases that always fail", &summary.always_failing),
        repeated("Flaky cases", &summary.flaky),
        list("Not judged", not_judged),
        list("Doubts", doubts),
    ];
    lists.extend(remarks);
    let last = [Section::Table(usage(summary)), Section::List(list("Notes", summary.notes.iter().cloned()))];
    lists.into_iter().map(Section::List).chain(last).filter(|section| !section.is_empty()).collect()
}

fn usage(summary: &Summary) -> Table {
    let used = Role::ALL.into_iter().map(|role| (role, &summary.spent[role]));
    let rows = used.filter(|(_, usage)| usage.calls + usage.cache_hits > 0).map(|(role, usage)| {
        let Usage { calls, cache_hits, tokens_in, tokens_out, dollars, millis, .. } = *usage;
        let cost = dollars.map(|dollars| format!("${dollars:.*}", if dollars < 0.1 { 4 } else { 2 }));
        let latency = millis.checked_div(calls).map(|each| match each {
            ..1000 => format!("{each} ms"),
            _ => format!("{:.1} s", each as f64 / 1000.0),
        });
        let figures = [calls, cache_hits, tokens_in, tokens_out].map(|n| number(thousands(n)));
        let if_known = [cost, latency].map(|figure| number(figure.as_deref().unwrap_or("–")));
        [Cell::Text(role.name().into())].into_iter().chain(figures).chain(if_known).collect()
    });
    table(&["Role", "calls", "cached", "tokens in", "tokens out", "cost", "a call"], rows)
}

fn thousands(n: u64) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", thousands(n / 1000), n % 1000) }
}

/// `a, b and 3 more`
pub fn some_of(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
