//! The policy graph, coloured by failure rate, with the selected event's walk lit.

use std::cmp::Reverse;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::{join, say};
use crate::report::layout;
use crate::tui::app::{App, Target};
use crate::tui::snapshot::Snapshot;
use crate::tui::{fit, look};

/// One edge is drawn for so many cells of room, the heaviest first. More would be a blur.
const CELLS_FOR_AN_EDGE: usize = 45;

#[derive(Default)]
pub struct Graph {
    /// For each policy, in the unit square. Worked out when first shown.
    points: Vec<(f64, f64)>,
    /// Heaviest first.
    edges: Vec<(usize, usize)>,
}

impl Graph {
    fn of(snapshot: &Snapshot) -> Self {
        let header = &snapshot.header;
        let mut edges: Vec<_> = header.edges.iter().filter(|edge| edge.weight > 1).collect();
        edges.sort_by_key(|edge| Reverse(edge.weight));
        let node = |id: &str| snapshot.find_topic(id).filter(|topic| *topic < header.policies.len());
        let edges = edges.iter().filter_map(|edge| node(&edge.a).zip(node(&edge.b))).collect();
        Self { points: layout(&header.policies, &header.edges), edges }
    }
}

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let (snapshot, graph) = (&app.snapshot, &mut app.panes.graph);
    let block = look::frame("Graph", true);
    if snapshot.header.policies.is_empty() {
        return say(frame, area, block, "This run has no policies, so there is no graph.");
    }
    if graph.points.is_empty() {
        *graph = Graph::of(snapshot);
    }
    let block = block.title(legend().right_aligned());
    let [field, caption] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(block.inner(area));
    frame.render_widget(block, area);

    let posed = app.selected.iter().flat_map(|trial| &snapshot.meta(*trial).policies);
    let walk: Vec<_> =
        posed.filter_map(|id| snapshot.find_topic(id)).filter(|node| *node < graph.points.len()).collect();
    let cells = cells(&graph.points, field);
    draw_edges(frame, field, &cells, &graph.edges, &walk);
    for (node, label) in draw_nodes(frame, field, &cells, snapshot, &walk) {
        app.targets.push((label, Target::Topic(node)));
    }
    if let Some(trial) = app.selected {
        let mut line = Line::from(vec![look::status(snapshot.status(trial)), Span::raw(" ")]);
        let walk = snapshot.meta(trial).policies.join(" → ");
        line.push_span(Span::styled(fit::cut(&snapshot.name(trial), 30) + "  ", look::FAINT));
        line.push_span(Span::styled(
            fit::cut(&walk, usize::from(caption.width).saturating_sub(line.width())),
            look::ACCENT,
        ));
        frame.render_widget(line, caption);
    }
}

fn legend() -> Line<'static> {
    let keys = [(Some(0.0), "kept"), (Some(0.25), "broken"), (Some(1.0), "half or more"), (None, "not known")];
    let spans = keys.into_iter().flat_map(|(rate, meaning)| {
        let (mark, style) = look::failure_rate(rate);
        [Span::styled(format!(" {mark}"), style), Span::styled(format!(" {meaning} "), look::FAINT)]
    });
    spans.collect()
}

/// Each node's cell. Where there are rows enough, each has a row to itself, so that no two labels can meet.
fn cells(points: &[(f64, f64)], field: Rect) -> Vec<Position> {
    let margin = field.width / 8;
    let (width, height) =
        (f64::from(field.width.saturating_sub(2 * margin + 1)), f64::from(field.height.saturating_sub(2)));
    let mut by_height: Vec<_> = (0..points.len()).collect();
    by_height.sort_by(|a, b| points[*a].1.total_cmp(&points[*b].1));
    let mut cells = vec![Position::ORIGIN; points.len()];
    for (rank, node) in by_height.into_iter().enumerate() {
        let row = rank as f64 / (points.len() - 1).max(1) as f64 * height;
        cells[node] =
            Position::new(field.x + margin + (points[node].0 * width).round() as u16, field.y + row.round() as u16);
    }
    cells
}

fn draw_edges(frame: &mut Frame, field: Rect, cells: &[Position], edges: &[(usize, usize)], walk: &[usize]) {
    let most = field.area() as usize / CELLS_FOR_AN_EDGE;
    let faint: Vec<_> = edges.iter().take(most).map(|(a, b)| (cells[*a], cells[*b])).collect();
    join(frame, field, &faint, Color::Reset);
    let lit = look::ACCENT.fg.unwrap_or_default();
    join(frame, field, &walk.windows(2).map(|step| (cells[step[0]], cells[step[1]])).collect::<Vec<_>>(), lit);
    // Without colour, weight still tells the walk from the rest.
    for at in field.positions() {
        let cell = &mut frame.buffer_mut()[at];
        cell.set_style(if cell.fg == lit { look::BOLD } else { look::FAINT });
    }
}

/// Returns where each node that found room has its label. The walk and the most broken choose first.
fn draw_nodes(
    frame: &mut Frame,
    field: Rect,
    cells: &[Position],
    snapshot: &Snapshot,
    walk: &[usize],
) -> Vec<(usize, Rect)> {
    let step = |node: usize| walk.iter().position(|visited| *visited == node);
    let mut nodes: Vec<_> = (0..cells.len()).collect();
    nodes.sort_by_key(|node| (step(*node).is_none(), Reverse(snapshot.topics[*node].broken)));
    let mut put = |span: Span, area: Rect| {
        frame.buffer_mut().set_style(area, Style::reset());
        frame.render_widget(span, area);
    };
    let dot = |node: usize| Rect::new(cells[node].x, cells[node].y, 1, 1);
    let look_of = |node: usize| look::failure_rate(snapshot.topics[node].failure_rate());
    nodes.iter().rev().for_each(|node| put(Span::styled(look_of(*node).0, look_of(*node).1), dot(*node)));
    let mut labels: Vec<(usize, Rect)> = Vec::new();
    for node in nodes {
        let name = fit::cut(&snapshot.topics[node].name, 28);
        let label = match step(node) {
            Some(step) => Span::styled(format!(" {} {name} ", step + 1), look_of(node).1.not_dim().reversed().bold()),
            None => Span::styled(format!(" {name} "), look_of(node).1),
        };
        let (cell, width) = (cells[node], label.width() as u16);
        let mut sides = [Some(cell.x + 1), cell.x.checked_sub(width)];
        if cell.x < field.x + field.width / 2 {
            sides.reverse();
        }
        let is_free = |place: &Rect| {
            field.intersection(*place) == *place
                && labels.iter().all(|(_, other)| !other.intersects(*place))
                && (step(node).is_some() || cells.iter().all(|other| !place.contains(*other)))
        };
        if let Some(place) = sides.into_iter().flatten().map(|x| Rect::new(x, cell.y, width, 1)).find(is_free) {
            put(label, place);
            labels.push((node, place.union(dot(node))));
        }
    }
    labels
}
