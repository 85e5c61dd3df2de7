//! The pane that plots the pass rate against difficulty, with each point's interval.

use std::collections::BTreeMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::drawing::{draw_lines, draw_placeholder};
use crate::report::percent;
use crate::stats::Rate;
use crate::tui::snapshot::Snapshot;
use crate::tui::{fit, theme};

/// The columns left of the plot, for the scale and for the names of the rows of labels.
const SCALE_WIDTH: u16 = 11;
const LABEL_ROWS: [&str; 3] = ["difficulty", "pass rate", "trials"];
const LABEL_STYLES: [Style; 3] = [theme::BOLD, theme::PLAIN, theme::FAINT];

/// A level of difficulty, with the column that it is drawn in.
struct Level {
    difficulty: u32,
    rate: Rate,
    x: u16,
}

pub fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let block = theme::border("Pass rate by difficulty", true);
    let rates = &snapshot.totals.by_difficulty;
    if rates.is_empty() {
        draw_placeholder(frame, area, block, "This run's cases have no difficulty.");
        return;
    }
    let block = block.title(Line::styled(" ● pass rate  │ 95% interval ", theme::FAINT).right_aligned());
    let heights = [Fill(1), Length(1), Length(LABEL_ROWS.len() as u16)];
    let [chart, axis, labels] = Layout::vertical(heights).areas(block.inner(area));
    frame.render_widget(block, area);
    // A height of 4n + 1 rows puts each quarter on a row of its own.
    let height = chart.height.saturating_sub(1) / 4 * 4 + 1;
    let chart = Rect { y: chart.bottom() - height, height, ..chart };
    let [scale, plot] = Layout::horizontal([Length(SCALE_WIDTH), Fill(1)]).areas(chart);

    let levels = place_levels(rates, plot);
    draw_scale(frame, scale, height);
    let axis_line = format!("{:>width$}{}", "└", "─".repeat(plot.width.into()), width = usize::from(SCALE_WIDTH));
    frame.render_widget(Span::styled(axis_line, theme::FAINT), axis);
    draw_curve(frame, plot, &levels);
    draw_labels(frame, labels, plot.x, &levels);
}

/// Gives every level from the easiest to the hardest an equal slot, and puts each in the middle of its own.
fn place_levels(rates: &BTreeMap<u32, Rate>, plot: Rect) -> Vec<Level> {
    let easiest = rates.keys().next().copied().unwrap_or_default();
    let hardest = rates.keys().next_back().copied().unwrap_or_default();
    let slots = f64::from(hardest - easiest) + 1.0;
    let mut levels = Vec::new();
    for (&difficulty, &rate) in rates {
        let along = (f64::from(difficulty - easiest) + 0.5) / slots;
        levels.push(Level { difficulty, rate, x: plot.x + (along * f64::from(plot.width)) as u16 });
    }
    levels
}

fn draw_scale(frame: &mut Frame, area: Rect, height: u16) {
    let steps = u32::from(height - 1).max(1);
    for (step, row) in (0..).zip(area.rows()) {
        let is_quarter = step * 4 % steps == 0;
        let tick = if is_quarter { format!("{}% ┤", 100 - 100 * step / steps) } else { "│".into() };
        frame.render_widget(Line::styled(tick, theme::FAINT).right_aligned(), row);
    }
}

fn draw_curve(frame: &mut Frame, plot: Rect, levels: &[Level]) {
    let points: Vec<_> =
        levels.iter().filter_map(|level| Some(Position::new(level.x, row_of(plot, level.rate.share()?)))).collect();
    let segments: Vec<_> = points.windows(2).map(|pair| [pair[0], pair[1]]).collect();
    draw_lines(frame, plot, &segments, theme::ACCENT_COLOUR);
    for level in levels {
        let Some(share) = level.rate.estimate() else { continue };
        let top = row_of(plot, share.high);
        let bottom = row_of(plot, share.low);
        for y in top..bottom {
            set_cell(frame, level.x, y, "│", theme::FAINT);
        }
        set_cell(frame, level.x, top, "┬", theme::FAINT);
        set_cell(frame, level.x, bottom, "┴", theme::FAINT);
        set_cell(frame, level.x, row_of(plot, share.value), "●", theme::ACCENT.bold());
    }
}

fn row_of(plot: Rect, share: f64) -> u16 {
    plot.y + ((1.0 - share) * f64::from(plot.height - 1)).round() as u16
}

fn set_cell(frame: &mut Frame, x: u16, y: u16, symbol: &str, style: Style) {
    frame.buffer_mut().set_string(x, y, symbol, Style::reset().patch(style));
}

/// Writes each level's figures under its point, unless they would run into those before.
fn draw_labels(frame: &mut Frame, area: Rect, plot_left: u16, levels: &[Level]) {
    for (name, row) in LABEL_ROWS.into_iter().zip(area.rows()) {
        frame.render_widget(Span::styled(name, theme::FAINT), row);
    }
    let mut first_free_column = plot_left;
    for Level { difficulty, rate, x } in levels {
        let texts = [difficulty.to_string(), rate.share().map_or("-".into(), percent), fit::amount(rate.scored as u64)];
        let widest = texts.iter().map(String::len).max().unwrap_or_default() as u16;
        // The width is made odd, so that its middle is right under the point.
        let width = widest | 1;
        let label = Rect { x: x.saturating_sub(width / 2), width, ..area };
        if label.x < first_free_column || label.right() > area.right() {
            continue;
        }
        let gap = u16::from(widest == width);
        first_free_column = label.right() + gap;
        for ((text, style), row) in texts.into_iter().zip(LABEL_STYLES).zip(label.rows()) {
            frame.render_widget(Line::styled(text, style).centered(), row);
        }
    }
}
