//! The graph as text: a table, Graphviz's DOT, or Mermaid. Each shows the listed edges; any other pair has weight 1.

use unicode_width::UnicodeWidthStr;

use super::policy_graph::PolicyGraph;
use crate::text::{count, mermaid_label, one_line};
use crate::types::{PolicyEdge, PolicyInfo};

const HEADINGS: [&str; 5] = ["policy", "category", "difficulty", "judged by", "edges"];
const COLUMN_GAP: usize = 2;

type TableRow = [String; HEADINGS.len()];

pub fn table(policies: &[PolicyInfo], edges: &[PolicyEdge]) -> String {
    let graph = PolicyGraph::new(policies, edges);
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for (index, policy) in policies.iter().enumerate() {
        let judged_by = if policy.rules == 0 { "critic".to_owned() } else { count(policy.rules, "rule") };
        let neighbours: Vec<_> = graph
            .neighbours_by_weight(index)
            .iter()
            .map(|neighbour| format!("{} {}", policies[neighbour.policy].id, neighbour.weight))
            .collect();
        let difficulty = policy.difficulty.to_string();
        rows.push([policy.id.clone(), policy.category.clone(), difficulty, judged_by, neighbours.join(", ")]);
    }
    align_columns(&rows) + "\nA pair that is not listed has weight 1; 0 keeps two apart.\n"
}

fn align_columns(rows: &[TableRow]) -> String {
    let widths: Vec<_> =
        (0..HEADINGS.len()).map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0)).collect();
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(width - cell.width() + COLUMN_GAP);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// petgraph's own writer is not used, because it numbers the nodes, and here they are named by their ids.
pub fn dot(policies: &[PolicyInfo], edges: &[PolicyEdge]) -> String {
    let mut text = "graph policies {\n  node [shape=box, style=rounded];\n".to_owned();
    for policy in policies {
        let label = dot_string(&format!("{} ({})", policy.id, policy.difficulty));
        text += &format!("  {} [label={label}, tooltip={}];\n", dot_string(&policy.id), dot_string(&policy.text));
    }
    for PolicyEdge { a, b, weight } in edges {
        let style = dot_edge_style(*weight);
        text += &format!("  {} -- {} [label={weight}, weight={weight}, {style}];\n", dot_string(a), dot_string(b));
    }
    text + "}\n"
}

fn dot_string(text: &str) -> String {
    format!("\"{}\"", one_line(text).replace('\\', "\\\\").replace('"', "\\\""))
}

/// A heavier edge gets a thicker line, and one that keeps two policies apart is dotted.
fn dot_edge_style(weight: u32) -> String {
    if weight == 0 { "style=dotted".to_owned() } else { format!("penwidth={}", 0.5 + f64::from(weight) / 4.0) }
}

pub fn mermaid(policies: &[PolicyInfo], edges: &[PolicyEdge]) -> String {
    let mut text = "graph LR\n".to_owned();
    for (index, policy) in policies.iter().enumerate() {
        text += &format!("  p{index}[\"{} ({})\"]\n", mermaid_label(&policy.id), policy.difficulty);
    }
    for (a, b, weight) in PolicyGraph::new(policies, edges).edges() {
        let line = if weight == 0 { "-.-" } else { "---" };
        text += &format!("  p{a} {line}|{weight}| p{b}\n");
    }
    text
}
