//! Small pieces that several panes draw.

use ratatui::Frame;
use ratatui::layout::{Constraint, Position, Rect};
use ratatui::style::Color;
use ratatui::text::Text;
use ratatui::widgets::Block;
use ratatui::widgets::canvas::{self, Canvas};

use crate::report::Point;
use crate::tui::{fit, theme};

/// The columns that `theme::border` takes, with its padding.
pub const BORDER_COLUMNS: usize = 4;

/// Fills a pane that has nothing to show with the reason.
pub fn draw_placeholder(frame: &mut Frame, area: Rect, block: Block, reason: &str) {
    let inner = block.inner(area);
    let lines = fit::paragraph(reason, theme::FAINT, inner.width.into());
    let text_area = inner.centered_vertically(Constraint::Length(lines.len() as u16));
    frame.render_widget(block, area);
    frame.render_widget(Text::from(lines).centered(), text_area);
}

/// Marks a list's selected row, and the padding on each side of it.
pub fn mark_selected(frame: &mut Frame, row: Rect) {
    let padded = Rect { x: row.x - 1, width: row.width + 2, ..row };
    frame.render_widget("›", padded);
    frame.buffer_mut().set_style(padded, theme::SELECTED);
}

/// A share drawn as a line, in two parts that can be styled apart.
pub struct Bar {
    pub filled: String,
    pub empty: String,
}

impl Bar {
    /// Any share above 0 fills at least one of the `width` columns.
    pub fn new(share: f64, width: usize) -> Self {
        let filled = ((share * width as f64).round() as usize).max(usize::from(share > 0.0)).min(width);
        Self { filled: "━".repeat(filled), empty: "─".repeat(width - filled) }
    }
}

/// Draws a dotted line between the middles of each pair of cells.
pub fn draw_lines(frame: &mut Frame, area: Rect, pairs: &[[Position; 2]], color: Color) {
    let canvas = Canvas::default().x_bounds([0.0, area.width.into()]).y_bounds([0.0, area.height.into()]);
    let canvas = canvas.paint(|context| {
        for &[from, to] in pairs {
            let from = middle_on_canvas(area, from);
            let to = middle_on_canvas(area, to);
            context.draw(&canvas::Line { x1: from.x, y1: from.y, x2: to.x, y2: to.y, color });
        }
    });
    frame.render_widget(canvas, area);
}

/// A canvas counts from its bottom left corner.
fn middle_on_canvas(area: Rect, cell: Position) -> Point {
    Point { x: f64::from(cell.x - area.x) + 0.5, y: f64::from(area.bottom() - cell.y) - 0.5 }
}
