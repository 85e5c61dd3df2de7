//! Steps through drafts, to accept, edit or reject each. It does not know what they are, or how they are kept.

mod editor;

use std::time::Duration;

use anyhow::Result;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::execute;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::terminal::{Input, Terminal};
use super::{Left, fit, look};
use crate::types::Review;
use editor::Editor;

const READING_KEYS: &str = "a accept  e edit  r reject  u undecide  ←→ move  ↑↓ scroll  q quit";
const EDITING_KEYS: &str = "enter save  tab next field  ctrl-j new line  ctrl-u clear  esc cancel";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    pub title: String,
    pub fields: Vec<Field>,
    pub review: Review,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub text: String,
    pub is_editable: bool,
}

impl Field {
    pub fn new(name: &str, text: &str, is_editable: bool) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), is_editable }
    }
}

/// Writes a decision on the draft at an index, and gives the draft as it now is. On an error nothing was written.
pub type Save<'a> = &'a mut dyn FnMut(usize, Draft) -> Result<Draft>;

struct Editing {
    /// A copy of the draft's, but for the one in the editor.
    fields: Vec<Field>,
    field: usize,
    editor: Editor,
}

impl Editing {
    fn of(fields: Vec<Field>, from: usize) -> Option<Self> {
        let field = (0..fields.len()).map(|i| (from + i) % fields.len()).find(|i| fields[*i].is_editable)?;
        Some(Self { editor: Editor::new(&fields[field].text), fields, field })
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = self.fields.clone();
        fields[self.field].text = self.editor.text();
        fields
    }
}

struct Screen<'a> {
    name: &'a str,
    drafts: &'a mut [Draft],
    save: Save<'a>,
    at: usize,
    scroll: usize,
    editing: Option<Editing>,
    trouble: Option<String>,
}

/// Returns why it closed, and the fields of an edit that was then unsaved. `drafts` must not be empty.
pub fn step_through<'a>(name: &'a str, drafts: &'a mut [Draft], save: Save<'a>) -> (Result<Left>, Vec<Field>) {
    let at = drafts.iter().position(|draft| draft.review == Review::Pending).unwrap_or(0);
    let mut screen = Screen { name, drafts, save, at, scroll: 0, editing: None, trouble: None };
    let left = screen.show();
    let _ = execute!(std::io::stdout(), DisableBracketedPaste);
    let mut unsaved = screen.editing.as_ref().map(Editing::fields).unwrap_or_default();
    unsaved.retain(|field| !screen.drafts[screen.at].fields.contains(field));
    (left, unsaved)
}

impl Screen<'_> {
    fn show(&mut self) -> Result<Left> {
        let mut terminal = Terminal::enter()?;
        // Otherwise a pasted line break would save, and the letters after it would accept and reject.
        let _ = execute!(std::io::stdout(), EnableBracketedPaste);
        loop {
            terminal.draw(|frame| self.draw(frame))?;
            match (terminal.next(Duration::from_secs(3600))?, &mut self.editing) {
                (Input::Interrupted, _) => return Ok(Left::Interrupted),
                (Input::Event(Event::Paste(text)), Some(editing)) => editing.editor.insert(&text),
                (Input::Event(Event::Key(key)), Some(_)) => self.edit(key),
                (Input::Event(Event::Key(key)), None) if key.code == KeyCode::Char('q') => return Ok(Left::Quit),
                (Input::Event(Event::Key(key)), None) if key.modifiers.is_empty() => self.read(key.code),
                _ => {}
            }
        }
    }

    fn read(&mut self, key: KeyCode) {
        self.trouble = None;
        let Draft { fields, review, .. } = self.drafts[self.at].clone();
        match key {
            KeyCode::Char('a') => self.decide(fields, if review == Review::Edited { review } else { Review::Accepted }),
            KeyCode::Char('r') => self.decide(fields, Review::Rejected),
            KeyCode::Char('u') => self.decide(fields, Review::Pending),
            KeyCode::Char('e') => self.editing = Editing::of(fields, 0),
            KeyCode::Right | KeyCode::Char('n' | 'l' | ' ') => self.go(self.at + 1),
            KeyCode::Left | KeyCode::Char('p' | 'h') => self.go(self.at.saturating_sub(1)),
            KeyCode::Home => self.go(0),
            KeyCode::End => self.go(usize::MAX),
            KeyCode::Down | KeyCode::Char('j') => self.scroll += 1,
            KeyCode::Up | KeyCode::Char('k') => self.scroll = self.scroll.saturating_sub(1),
            _ => {}
        }
    }

    fn edit(&mut self, key: KeyEvent) {
        let Some(editing) = &mut self.editing else { return };
        match key.code {
            KeyCode::Esc => (self.editing, self.trouble) = (None, None),
            KeyCode::Tab => self.editing = Editing::of(editing.fields(), editing.field + 1),
            KeyCode::Enter if !key.modifiers.contains(KeyModifiers::ALT) => {
                let fields = editing.fields();
                let is_same = fields == self.drafts[self.at].fields && self.drafts[self.at].review != Review::Edited;
                self.decide(fields, if is_same { Review::Accepted } else { Review::Edited });
            }
            _ => editing.editor.press(key),
        }
    }

    fn decide(&mut self, fields: Vec<Field>, review: Review) {
        match (self.save)(self.at, Draft { title: self.drafts[self.at].title.clone(), fields, review }) {
            Err(error) => self.trouble = Some(format!("Not saved: {error:#}")),
            Ok(saved) => {
                (self.drafts[self.at], self.editing, self.trouble) = (saved, None, None);
                if review != Review::Pending {
                    self.go(self.at + 1);
                }
            }
        }
    }

    fn go(&mut self, to: usize) {
        (self.at, self.scroll) = (to.min(self.drafts.len() - 1), 0);
    }

    fn draw(&mut self, frame: &mut Frame) {
        let width = usize::from(frame.area().width);
        let mut trouble = self.trouble.as_ref().map(|text| fit::paragraph(text, look::BAD, width)).unwrap_or_default();
        trouble.truncate(6);
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(trouble.len() as u16),
            Constraint::Length(1),
        ];
        let [top, body, notice, bottom] = Layout::vertical(heights).areas(frame.area());
        let tally = Review::tally(self.drafts.iter().map(|draft| draft.review), "draft");
        let heading = vec![Span::styled(fit::cut(self.name, width / 3), look::BOLD), Span::raw(format!("  {tally}"))];
        frame.render_widget(Line::from(heading), top);

        let draft = &self.drafts[self.at];
        let (mark, style) = match draft.review {
            Review::Pending => ("·", look::PLAIN),
            Review::Accepted | Review::Edited => ("✓", look::GOOD),
            Review::Rejected => ("✗", look::BAD),
        };
        let title = format!("{} of {} · {}", self.at + 1, self.drafts.len(), fit::cut(&draft.title, width / 2));
        let block = look::frame(&title, true)
            .title(Line::styled(format!(" {mark} {} ", draft.review.name()), style).right_aligned());
        let inner = block.inner(body);
        let (room, height) = (usize::from(inner.width).saturating_sub(2), usize::from(inner.height).max(1));
        let (mut lines, mut cursor) = (Vec::new(), None);
        for (i, field) in self.editing.as_ref().map_or(&draft.fields, |editing| &editing.fields).iter().enumerate() {
            let editor = self.editing.as_ref().filter(|editing| editing.field == i).map(|editing| &editing.editor);
            let style = if editor.is_some() {
                look::SELECTED
            } else if field.is_editable {
                look::ACCENT
            } else {
                look::FAINT
            };
            lines.push(Line::from(Span::styled(fit::cut(&field.name, room), style)));
            match editor.map(|editor| editor.layout(room)) {
                Some((rows, (row, column))) => {
                    cursor = Some((lines.len() + row, column + 2));
                    lines.extend(rows.into_iter().map(|row| Line::raw(format!("  {row}"))));
                }
                None => lines.extend(fit::hang(Span::raw("  "), &field.text, look::PLAIN, room + 2)),
            }
        }
        self.scroll = self.scroll.min(lines.len().saturating_sub(height));
        if let Some((row, column)) = cursor {
            self.scroll = self.scroll.clamp((row + 1).saturating_sub(height), row);
            frame.set_cursor_position((inner.x + column as u16, inner.y + (row - self.scroll) as u16));
        }
        let more = if lines.len() > self.scroll + height { " ↓ more " } else { "" };
        frame.render_widget(Paragraph::new(lines.split_off(self.scroll)).block(block.title_bottom(more)), body);
        frame.render_widget(Paragraph::new(trouble), notice);
        frame.render_widget(
            Line::styled(if self.editing.is_some() { EDITING_KEYS } else { READING_KEYS }, look::FAINT),
            bottom,
        );
    }
}
