//! Draws the review screen.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph};

use super::editor::Cursor;
use super::reviewer::Reviewer;
use crate::tui::theme::Mark;
use crate::tui::{fit, theme};
use crate::types::Review;

const READING_KEYS: &str = "a accept  e edit  r reject  u undecide  ←→ move  ↑↓ scroll  q quit";
const EDITING_KEYS: &str = "enter save  tab next field  ctrl-j new line  ctrl-u clear  esc cancel";
const MAX_ERROR_LINES: usize = 6;
/// A field's text is indented by this under its name.
const INDENT: &str = "  ";

pub fn draw(frame: &mut Frame, name: &str, reviewer: &mut Reviewer) {
    let width = usize::from(frame.area().width);
    let mut error_lines = match &reviewer.error {
        Some(error) => fit::paragraph(error, theme::BAD, width),
        None => Vec::new(),
    };
    error_lines.truncate(MAX_ERROR_LINES);
    let heights = [Length(1), Fill(1), Length(error_lines.len() as u16), Length(1)];
    let [heading_area, draft_area, error_area, keys_area] = Layout::vertical(heights).areas(frame.area());

    let tally = Review::tally(reviewer.drafts.iter().map(|draft| draft.review), "draft");
    let heading = vec![Span::styled(fit::cut(name, width / 3), theme::BOLD), Span::raw(format!("  {tally}"))];
    frame.render_widget(Line::from(heading), heading_area);
    draw_draft(frame, draft_area, reviewer);
    frame.render_widget(Paragraph::new(error_lines), error_area);
    let keys = if reviewer.edit.is_some() { EDITING_KEYS } else { READING_KEYS };
    frame.render_widget(Line::styled(keys, theme::FAINT), keys_area);
}

/// Draws the draft's fields, scrolled so that the editor's cursor is in view.
fn draw_draft(frame: &mut Frame, area: Rect, reviewer: &mut Reviewer) {
    let block = draft_border(reviewer, area.width.into());
    let inner = block.inner(area);
    let height = usize::from(inner.height).max(1);
    let text_width = usize::from(inner.width).saturating_sub(INDENT.len());
    let FieldLines { mut lines, cursor } = FieldLines::new(reviewer, text_width);

    reviewer.scroll = reviewer.scroll.min(lines.len().saturating_sub(height));
    if let Some(Cursor { row, column }) = cursor {
        reviewer.scroll = reviewer.scroll.clamp((row + 1).saturating_sub(height), row);
        frame.set_cursor_position((inner.x + column as u16, inner.y + (row - reviewer.scroll) as u16));
    }
    let more = if lines.len() > reviewer.scroll + height { " ↓ more " } else { "" };
    frame.render_widget(Paragraph::new(lines.split_off(reviewer.scroll)).block(block.title_bottom(more)), area);
}

fn draft_border(reviewer: &Reviewer, width: usize) -> Block<'static> {
    let draft = reviewer.draft();
    let mark = match draft.review {
        Review::Pending => Mark::new("·", theme::PLAIN),
        Review::Accepted | Review::Edited => Mark::new("✓", theme::GOOD),
        Review::Rejected => Mark::new("✗", theme::BAD),
    };
    let title = format!("{} of {} · {}", reviewer.index + 1, reviewer.drafts.len(), fit::cut(&draft.title, width / 2));
    let decision = Line::styled(format!(" {} {} ", mark.text, draft.review.name()), mark.style);
    theme::border(&title, true).title(decision.right_aligned())
}

/// A draft's fields, laid out.
struct FieldLines {
    lines: Vec<Line<'static>>,
    /// Where the cursor is among the lines, if a field is being edited.
    cursor: Option<Cursor>,
}

impl FieldLines {
    fn new(reviewer: &Reviewer, text_width: usize) -> Self {
        let edit = reviewer.edit.as_ref();
        let fields = edit.map_or(&reviewer.draft().fields, |edit| &edit.fields);
        let mut lines = Vec::new();
        let mut cursor = None;
        for (index, field) in fields.iter().enumerate() {
            let name = fit::cut(&field.name, text_width);
            if let Some(edit) = edit.filter(|edit| edit.field_index == index) {
                lines.push(Line::from(Span::styled(name, theme::SELECTED)));
                let text = edit.editor.layout(text_width);
                cursor = Some(Cursor { row: lines.len() + text.cursor.row, column: INDENT.len() + text.cursor.column });
                lines.extend(text.rows.into_iter().map(|row| Line::raw(format!("{INDENT}{row}"))));
            } else {
                let style = if field.is_editable { theme::ACCENT } else { theme::FAINT };
                lines.push(Line::from(Span::styled(name, style)));
                lines.extend(fit::hanging(Span::raw(INDENT), &field.text, theme::PLAIN, INDENT.len() + text_width));
            }
        }
        Self { lines, cursor }
    }
}
