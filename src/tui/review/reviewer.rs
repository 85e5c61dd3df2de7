//! The state of the review screen, and what each key does to it.

use std::ops::ControlFlow;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::draft::{Draft, Field, Save};
use super::editor::Editor;
use crate::types::Review;

/// Changes to a draft that have not been saved.
pub struct Edit {
    /// The draft's fields as edited. The latest text of the one at `field_index` is in the editor.
    pub fields: Vec<Field>,
    pub field_index: usize,
    pub editor: Editor,
}

impl Edit {
    /// Opens the first editable field from `start` on, going round at the end. None if no field is editable.
    fn open(fields: Vec<Field>, start: usize) -> Option<Self> {
        let field_index = (start..fields.len()).chain(0..start).find(|&index| fields[index].is_editable)?;
        Some(Self { editor: Editor::new(&fields[field_index].text), fields, field_index })
    }

    fn edited_fields(&self) -> Vec<Field> {
        let mut fields = self.fields.clone();
        fields[self.field_index].text = self.editor.text();
        fields
    }
}

pub struct Reviewer<'a> {
    pub drafts: &'a mut [Draft],
    /// The index of the draft that is shown.
    pub index: usize,
    /// The first of its lines that is in view.
    pub scroll: usize,
    pub edit: Option<Edit>,
    /// Why the last decision was not saved.
    pub error: Option<String>,
    save: Save<'a>,
}

impl<'a> Reviewer<'a> {
    /// Starts at the first draft that has no decision.
    pub fn new(drafts: &'a mut [Draft], save: Save<'a>) -> Self {
        let index = drafts.iter().position(|draft| draft.review == Review::Pending).unwrap_or(0);
        Self { drafts, index, scroll: 0, edit: None, error: None, save }
    }

    pub fn draft(&self) -> &Draft {
        &self.drafts[self.index]
    }

    /// The fields that the edit under way has changed.
    pub fn unsaved_fields(&self) -> Vec<Field> {
        let Some(edit) = &self.edit else { return Vec::new() };
        edit.edited_fields().into_iter().filter(|field| !self.draft().fields.contains(field)).collect()
    }

    /// Handles a key or a paste. It breaks when the user leaves.
    pub fn handle(&mut self, event: Event) -> ControlFlow<()> {
        match event {
            Event::Paste(text) => {
                if let Some(edit) = &mut self.edit {
                    edit.editor.insert(&text);
                }
            }
            Event::Key(key) if self.edit.is_some() => self.handle_editing_key(key),
            Event::Key(key) if key.code == KeyCode::Char('q') => return ControlFlow::Break(()),
            Event::Key(key) if key.modifiers.is_empty() => self.handle_reading_key(key.code),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn handle_reading_key(&mut self, key: KeyCode) {
        self.error = None;
        let Draft { fields, review, .. } = self.draft().clone();
        match key {
            // Accepting an edited draft must not lose the record that it was edited.
            KeyCode::Char('a') if review == Review::Edited => self.decide(fields, Review::Edited),
            KeyCode::Char('a') => self.decide(fields, Review::Accepted),
            KeyCode::Char('r') => self.decide(fields, Review::Rejected),
            KeyCode::Char('u') => self.decide(fields, Review::Pending),
            KeyCode::Char('e') => self.edit = Edit::open(fields, 0),
            KeyCode::Right | KeyCode::Char('n' | 'l' | ' ') => self.go_to(self.index + 1),
            KeyCode::Left | KeyCode::Char('p' | 'h') => self.go_to(self.index.saturating_sub(1)),
            KeyCode::Home => self.go_to(0),
            KeyCode::End => self.go_to(usize::MAX),
            KeyCode::Down | KeyCode::Char('j') => self.scroll += 1,
            KeyCode::Up | KeyCode::Char('k') => self.scroll = self.scroll.saturating_sub(1),
            _ => {}
        }
    }

    fn handle_editing_key(&mut self, key: KeyEvent) {
        let Some(edit) = &mut self.edit else { return };
        match key.code {
            KeyCode::Esc => {
                self.edit = None;
                self.error = None;
            }
            KeyCode::Tab => self.edit = Edit::open(edit.edited_fields(), edit.field_index + 1),
            KeyCode::Enter if !key.modifiers.contains(KeyModifiers::ALT) => {
                let fields = edit.edited_fields();
                let is_edited = fields != self.draft().fields || self.draft().review == Review::Edited;
                self.decide(fields, if is_edited { Review::Edited } else { Review::Accepted });
            }
            _ => edit.editor.press(key),
        }
    }

    /// Saves a decision, and moves on to the next draft unless the decision was taken back.
    fn decide(&mut self, fields: Vec<Field>, review: Review) {
        let decided = Draft { title: self.draft().title.clone(), fields, review };
        match (self.save)(self.index, decided) {
            Err(error) => self.error = Some(format!("Not saved: {error:#}")),
            Ok(saved) => {
                self.drafts[self.index] = saved;
                self.edit = None;
                self.error = None;
                if review != Review::Pending {
                    self.go_to(self.index + 1);
                }
            }
        }
    }

    fn go_to(&mut self, index: usize) {
        self.index = index.min(self.drafts.len() - 1);
        self.scroll = 0;
    }
}
