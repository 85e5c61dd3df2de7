//! A small text editor: a few lines, with a cursor.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_width::UnicodeWidthStr;

use crate::text::terminal_safe;

pub struct Editor {
    chars: Vec<char>,
    /// The index of the character that the cursor is before.
    cursor: usize,
}

/// An editor's text as it is shown.
pub struct EditorLayout {
    pub rows: Vec<String>,
    pub cursor: Cursor,
}

/// A place among laid-out rows.
#[derive(Default)]
pub struct Cursor {
    pub row: usize,
    pub column: usize,
}

impl Editor {
    /// The cursor starts at the end.
    pub fn new(text: &str) -> Self {
        Self { chars: text.chars().collect(), cursor: text.chars().count() }
    }

    pub fn text(&self) -> String {
        self.chars.iter().collect()
    }

    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.chars.splice(self.cursor..self.cursor, text.chars());
        self.cursor += text.chars().count();
    }

    pub fn press(&mut self, key: KeyEvent) {
        // AltGr comes as both Ctrl and Alt, and types a character.
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL) && !key.modifiers.contains(KeyModifiers::ALT);
        match key.code {
            KeyCode::Char(letter) if is_control => self.press_control(letter),
            KeyCode::Char(letter) => self.insert(&letter.to_string()),
            KeyCode::Enter => self.insert("\n"),
            KeyCode::Backspace => self.delete_backward(),
            KeyCode::Delete => self.delete_forward(),
            KeyCode::Home => self.cursor = self.line_start(self.cursor),
            KeyCode::End => self.cursor = self.line_end(self.cursor),
            KeyCode::Left => self.cursor = self.cursor.saturating_sub(1),
            KeyCode::Right => self.cursor = self.chars.len().min(self.cursor + 1),
            KeyCode::Up => self.move_up(),
            KeyCode::Down => self.move_down(),
            _ => {}
        }
    }

    /// These are the keys of a shell's line editor.
    fn press_control(&mut self, letter: char) {
        match letter {
            'j' => self.insert("\n"),
            'u' => *self = Self::new(""),
            'a' => self.cursor = self.line_start(self.cursor),
            'e' => self.cursor = self.line_end(self.cursor),
            'h' => self.delete_backward(),
            _ => {}
        }
    }

    fn delete_backward(&mut self) {
        if self.cursor > 0 {
            self.cursor -= 1;
            self.chars.remove(self.cursor);
        }
    }

    fn delete_forward(&mut self) {
        if self.cursor < self.chars.len() {
            self.chars.remove(self.cursor);
        }
    }

    fn move_up(&mut self) {
        let Some(previous_end) = self.line_start(self.cursor).checked_sub(1) else { return };
        self.cursor = (self.line_start(previous_end) + self.column()).min(previous_end);
    }

    fn move_down(&mut self) {
        let next_start = self.line_end(self.cursor) + 1;
        if next_start <= self.chars.len() {
            self.cursor = (next_start + self.column()).min(self.line_end(next_start));
        }
    }

    /// How many characters of its line come before the cursor.
    fn column(&self) -> usize {
        self.cursor - self.line_start(self.cursor)
    }

    fn line_start(&self, index: usize) -> usize {
        self.chars[..index].iter().rposition(|c| *c == '\n').map_or(0, |line_break| line_break + 1)
    }

    fn line_end(&self, index: usize) -> usize {
        index + self.chars[index..].iter().take_while(|c| **c != '\n').count()
    }

    /// Breaks the text into rows of at most `width` columns.
    pub fn layout(&self, width: usize) -> EditorLayout {
        let mut rows = Vec::new();
        let mut row = String::new();
        let mut cursor = Cursor::default();
        // The extra line break ends the last row, and gives a cursor at the very end its place.
        for (index, &c) in self.chars.iter().chain(&['\n']).enumerate() {
            let shown = if c.is_whitespace() { " ".to_owned() } else { terminal_safe(&c.to_string()).into_owned() };
            if row.width() + shown.width() > width && !row.is_empty() {
                rows.push(std::mem::take(&mut row));
            }
            if index == self.cursor {
                cursor = Cursor { row: rows.len(), column: row.width() };
            }
            if c == '\n' {
                rows.push(std::mem::take(&mut row));
            } else {
                row += &shown;
            }
        }
        EditorLayout { rows, cursor }
    }
}

#[cfg(test)]
#[test]
fn the_cursor_follows_edits_across_lines() {
    let mut editor = Editor::new("héllo\n世界");
    for code in [KeyCode::Up, KeyCode::Backspace, KeyCode::Char('e'), KeyCode::Down, KeyCode::Left, KeyCode::Delete] {
        editor.press(code.into());
    }
    assert_eq!(editor.text(), "hello\n世");
    let EditorLayout { rows, cursor } = editor.layout(4);
    assert_eq!((rows, (cursor.row, cursor.column)), (vec!["hell".to_owned(), "o".into(), "世".into()], (2, 2)));
}
