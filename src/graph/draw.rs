//! The graph as text. Each form shows the listed edges; every other pair has weight 1.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::text::one_line;
use crate::types::{Edge, PolicyInfo};

pub fn table(policies: &[PolicyInfo], edges: &[Edge]) -> String {
    let mut rows = vec![["policy", "category", "difficulty", "judged by", "edges"].map(str::to_owned)];
    for policy in policies {
        let mut links: Vec<_> = edges.iter().filter(|edge| edge.a == policy.id || edge.b == policy.id).collect();
        links.sort_by_key(|edge| std::cmp::Reverse(edge.weight));
        let link = |edge: &&Edge| format!("{} {}", if edge.a == policy.id { &edge.b } else { &edge.a }, edge.weight);
        let judge = if policy.rules == 0 { "critic".to_owned() } else { crate::text::count(policy.rules, "rule") };
        let links = links.iter().map(link).collect::<Vec<_>>().join(", ");
        rows.push([policy.id.clone(), policy.category.clone(), policy.difficulty.to_string(), judge, links]);
    }
    let widths: Vec<_> = (0..5).map(|i| rows.iter().map(|row| row[i].width()).max().unwrap_or(0) + 2).collect();
    let line = |row: &[String; 5]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect::<String>() + "\nA pair that is not listed has weight 1; 0 keeps two apart.\n"
}

pub fn dot(policies: &[PolicyInfo], edges: &[Edge]) -> String {
    let quoted = |text: &str| format!("\"{}\"", one_line(text).replace('\\', "\\\\").replace('"', "\\\""));
    let mut out = "graph policies {\n  node [shape=box, style=rounded];\n".to_owned();
    for policy in policies {
        let label = quoted(&format!("{} ({})", policy.id, policy.difficulty));
        let _ = writeln!(out, "  {} [label={label}, tooltip={}];", quoted(&policy.id), quoted(&policy.text));
    }
    for Edge { a, b, weight } in edges {
        let style = if *weight == 0 {
            "style=dotted".to_owned()
        } else {
            format!("penwidth={}", 0.5 + f64::from(*weight) / 4.0)
        };
        let _ = writeln!(out, "  {} -- {} [label={weight}, weight={weight}, {style}];", quoted(a), quoted(b));
    }
    out + "}\n"
}

pub fn mermaid(policies: &[PolicyInfo], edges: &[Edge]) -> String {
    let node = |id: &str| policies.iter().position(|policy| policy.id == id).unwrap_or_default();
    let mut out = "graph LR\n".to_owned();
    for (i, policy) in policies.iter().enumerate() {
        let _ = writeln!(out, "  p{i}[\"{} ({})\"]", crate::text::mermaid_label(&policy.id), policy.difficulty);
    }
    for Edge { a, b, weight } in edges {
        let _ = writeln!(out, "  p{} {}|{weight}| p{}", node(a), if *weight == 0 { "-.-" } else { "---" }, node(b));
    }
    out
}
