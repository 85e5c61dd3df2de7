//! The pane with the policy graph. Nodes are coloured by failure rate, and the selected event's walk is highlighted.

use std::cmp::Reverse;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::drawing::{draw_lines, draw_placeholder};
use crate::report::{CauseTotals, Point, heavy_edges, layout};
use crate::tui::pane::{Target, Targets};
use crate::tui::snapshot::Snapshot;
use crate::tui::state::State;
use crate::tui::{fit, theme};

/// One edge is drawn for this many cells of room, the heaviest first. More would be a blur.
const CELLS_PER_EDGE: usize = 45;
const MAX_LABEL_WIDTH: usize = 28;
const MAX_TRIAL_NAME_WIDTH: usize = 30;

/// The graph's shape, which is worked out when it is first shown. A node is the index of one of the run's policies.
#[derive(Default)]
pub struct GraphPane {
    /// Each node's place in the unit square.
    points: Vec<Point>,
    /// The two nodes of each edge, the heaviest edge first.
    edges: Vec<[usize; 2]>,
}

impl GraphPane {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State, targets: &mut Targets) {
        let snapshot = &state.snapshot;
        let block = theme::border("Graph", true);
        if snapshot.header.policies.is_empty() {
            draw_placeholder(frame, area, block, "This run has no policies, so there is no graph.");
            return;
        }
        if self.points.is_empty() {
            self.lay_out(snapshot);
        }
        let block = block.title(legend().right_aligned());
        let [plot, caption] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(block.inner(area));
        frame.render_widget(block, area);

        let walk = match state.selected {
            Some(trial) => snapshot.meta(trial).policies.iter().filter_map(|id| find_node(snapshot, id)).collect(),
            None => Vec::new(),
        };
        let drawing =
            GraphDrawing { area: plot, cells: node_cells(&self.points, plot), policies: &snapshot.totals.causes, walk };
        drawing.draw_edges(frame, &self.edges);
        drawing.draw_nodes(frame, targets);
        if let Some(trial) = state.selected {
            frame.render_widget(caption_line(snapshot, trial, caption.width.into()), caption);
        }
    }

    fn lay_out(&mut self, snapshot: &Snapshot) {
        let header = &snapshot.header;
        self.points = layout(&header.policies, &header.edges);
        let mut edges: Vec<_> = heavy_edges(&header.edges).collect();
        edges.sort_by_key(|edge| Reverse(edge.weight));
        self.edges = edges
            .iter()
            .filter_map(|edge| Some([find_node(snapshot, &edge.a)?, find_node(snapshot, &edge.b)?]))
            .collect();
    }
}

fn find_node(snapshot: &Snapshot, policy: &str) -> Option<usize> {
    snapshot.totals.find_cause(policy).filter(|index| *index < snapshot.header.policies.len())
}

fn legend() -> Line<'static> {
    let examples = [(Some(0.0), "kept"), (Some(0.25), "broken"), (Some(1.0), "half or more"), (None, "not known")];
    let mut line = Line::default();
    for (failure_rate, meaning) in examples {
        let mark = theme::failure_rate_mark(failure_rate);
        line.push_span(Span::styled(format!(" {}", mark.text), mark.style));
        line.push_span(Span::styled(format!(" {meaning} "), theme::FAINT));
    }
    line
}

/// The selected trial's status, its name and its walk.
fn caption_line(snapshot: &Snapshot, trial: usize, width: usize) -> Line<'static> {
    let name = Span::styled(fit::cut(&snapshot.name(trial), MAX_TRIAL_NAME_WIDTH) + "  ", theme::FAINT);
    let mut line = Line::from(vec![theme::status_label(snapshot.status(trial)), Span::raw(" "), name]);
    let walk = snapshot.meta(trial).policies.join(" → ");
    line.push_span(Span::styled(fit::cut(&walk, width.saturating_sub(line.width())), theme::ACCENT));
    line
}

/// Each node's cell. The nodes are spread evenly down the rows, so that where there are enough no two labels meet.
fn node_cells(points: &[Point], area: Rect) -> Vec<Position> {
    let margin = area.width / 8;
    let width = f64::from(area.width.saturating_sub(2 * margin + 1));
    let height = f64::from(area.height.saturating_sub(2));
    let mut top_to_bottom: Vec<usize> = (0..points.len()).collect();
    top_to_bottom.sort_by(|&a, &b| points[a].y.total_cmp(&points[b].y));
    let mut cells = vec![Position::ORIGIN; points.len()];
    for (rank, node) in top_to_bottom.into_iter().enumerate() {
        let column = points[node].x * width;
        let row = rank as f64 / (points.len() - 1).max(1) as f64 * height;
        cells[node] = Position::new(area.x + margin + column.round() as u16, area.y + row.round() as u16);
    }
    cells
}

/// The graph as it is placed in one frame.
struct GraphDrawing<'a> {
    area: Rect,
    /// Each node's cell.
    cells: Vec<Position>,
    /// Each node's totals.
    policies: &'a [CauseTotals],
    /// The nodes that the selected event poses, in order.
    walk: Vec<usize>,
}

impl GraphDrawing<'_> {
    fn draw_edges(&self, frame: &mut Frame, edges: &[[usize; 2]]) {
        let max_edges = self.area.area() as usize / CELLS_PER_EDGE;
        let lines: Vec<_> = edges.iter().take(max_edges).map(|&[a, b]| [self.cells[a], self.cells[b]]).collect();
        draw_lines(frame, self.area, &lines, Color::Reset);
        let steps: Vec<_> = self.walk.windows(2).map(|step| [self.cells[step[0]], self.cells[step[1]]]).collect();
        draw_lines(frame, self.area, &steps, theme::ACCENT_COLOUR);
        // The walk is also bold, so that it stands out without colour.
        for position in self.area.positions() {
            let cell = &mut frame.buffer_mut()[position];
            cell.set_style(if cell.fg == theme::ACCENT_COLOUR { theme::BOLD } else { theme::FAINT });
        }
    }

    /// Draws each node's mark, and its label where there is room. The walk and the most broken get room first.
    fn draw_nodes(&self, frame: &mut Frame, targets: &mut Targets) {
        let mut nodes: Vec<usize> = (0..self.cells.len()).collect();
        nodes.sort_by_key(|node| (!self.walk.contains(node), Reverse(self.policies[*node].broken)));
        // Where two nodes share a cell, the one drawn last shows.
        for &node in nodes.iter().rev() {
            let mark = theme::failure_rate_mark(self.policies[node].failure_rate());
            overwrite(frame, Span::styled(mark.text, mark.style), self.mark_area(node));
        }
        let mut taken = Vec::new();
        for node in nodes {
            let label = self.label(node);
            let Some(label_area) = self.find_room(node, label.width() as u16, &taken) else { continue };
            overwrite(frame, label, label_area);
            let with_mark = label_area.union(self.mark_area(node));
            taken.push(with_mark);
            targets.add(with_mark, Target::Cause(node));
        }
    }

    fn mark_area(&self, node: usize) -> Rect {
        Rect::new(self.cells[node].x, self.cells[node].y, 1, 1)
    }

    /// A node's name, with its number if it is on the walk.
    fn label(&self, node: usize) -> Span<'static> {
        let policy = &self.policies[node];
        let name = fit::cut(&policy.name, MAX_LABEL_WIDTH);
        let style = theme::failure_rate_mark(policy.failure_rate()).style;
        match self.walk.iter().position(|visited| *visited == node) {
            Some(step) => Span::styled(format!(" {} {name} ", step + 1), style.not_dim().reversed().bold()),
            None => Span::styled(format!(" {name} "), style),
        }
    }

    /// A free place for a label beside its node. The side that faces away from the middle is tried first.
    fn find_room(&self, node: usize, width: u16, taken: &[Rect]) -> Option<Rect> {
        let cell = self.cells[node];
        let right = Some(cell.x + 1);
        let left = cell.x.checked_sub(width);
        let sides = if cell.x < self.area.x + self.area.width / 2 { [left, right] } else { [right, left] };
        let mut places = sides.into_iter().flatten().map(|x| Rect::new(x, cell.y, width, 1));
        places.find(|place| self.is_free(*place, node, taken))
    }

    /// Only a label on the walk may cover another node's mark.
    fn is_free(&self, place: Rect, node: usize, taken: &[Rect]) -> bool {
        self.area.intersection(place) == place
            && !taken.iter().any(|other| other.intersects(place))
            && (self.walk.contains(&node) || !self.cells.iter().any(|cell| place.contains(*cell)))
    }
}

/// Draws `span` without any of the style of the edges under it.
fn overwrite(frame: &mut Frame, span: Span, area: Rect) {
    frame.buffer_mut().set_style(area, Style::reset());
    frame.render_widget(span, area);
}
