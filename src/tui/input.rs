//! What each key and click does.

use std::ops::ControlFlow;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::App;
use super::filter::{Filter, OutcomeFilter, Search, search_pattern};
use super::pager::Pager;
use super::pane::{Pane, Target};
use super::shrink::Shrink;
use super::state::Dialog;

/// How many lines of text one step of the wheel scrolls.
const WHEEL_LINES: isize = 3;
/// The height that the page keys take a dialog to have.
const DIALOG_HEIGHT: usize = 10;

/// What becomes of a dialog after a key.
#[derive(PartialEq)]
enum AfterKey {
    StayOpen,
    Close,
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Backward,
}

impl App {
    /// Handles a key or the mouse. It breaks when the user leaves.
    pub fn handle(&mut self, event: &Event) -> ControlFlow<()> {
        match event {
            Event::Key(key) => return self.handle_key(*key),
            Event::Mouse(mouse) => self.handle_mouse(*mouse),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn handle_key(&mut self, key: KeyEvent) -> ControlFlow<()> {
        self.state.notice = None;
        if let Some(mut dialog) = self.state.dialog.take() {
            if self.handle_dialog_key(&mut dialog, key) == AfterKey::StayOpen {
                self.state.dialog = Some(dialog);
            }
        } else if key.code == KeyCode::Char('q') {
            return ControlFlow::Break(());
        } else if let Some(rows) = rows_to_move(key, self.panes.height(self.state.focus)) {
            self.move_in(self.state.focus, rows);
        } else {
            self.run_command(key.code);
        }
        ControlFlow::Continue(())
    }

    fn run_command(&mut self, key: KeyCode) {
        let state = &mut self.state;
        match key {
            KeyCode::Tab => state.focus = state.focus.next_tab(),
            KeyCode::BackTab => state.focus = state.focus.previous_tab(),
            KeyCode::Char(digit @ '1'..='6') => state.focus = Pane::TABS[digit as usize - '1' as usize],
            KeyCode::Right | KeyCode::Char('l') => state.focus = state.focus.right(),
            KeyCode::Left | KeyCode::Char('h') => state.focus = state.focus.left(),
            KeyCode::Enter => self.activate(),
            KeyCode::Esc => self.go_back(),
            KeyCode::Char('n') => self.select_failure(Direction::Forward),
            KeyCode::Char('N') => self.select_failure(Direction::Backward),
            KeyCode::Char('F') if state.snapshot.is_running() => state.is_following = true,
            KeyCode::Char(' ') => self.panes.conversation.is_unfolded = !self.panes.conversation.is_unfolded,
            KeyCode::Char('/') => state.dialog = Some(Dialog::Search(String::new())),
            KeyCode::Char('f') => {
                let chosen = OutcomeFilter::CHOICES.iter().position(|choice| *choice == state.filter.outcome);
                state.dialog = chosen.map(Dialog::Filter);
            }
            KeyCode::Char('p') => self.toggle_pause(),
            KeyCode::Char('s') => self.show_shrink(),
            KeyCode::Char('?') => state.dialog = Some(Dialog::Help(Pager::default())),
            _ => {}
        }
    }

    fn handle_dialog_key(&mut self, dialog: &mut Dialog, key: KeyEvent) -> AfterKey {
        match (dialog, key.code) {
            (Dialog::Search(typed), _) => self.handle_search_key(typed, key),
            (Dialog::Filter(choice), KeyCode::Enter) => {
                self.filter_by_outcome(*choice);
                AfterKey::Close
            }
            (Dialog::Filter(choice), KeyCode::Char('f') | KeyCode::Tab) => {
                *choice = (*choice + 1) % OutcomeFilter::CHOICES.len();
                AfterKey::StayOpen
            }
            (Dialog::Shrink(_), KeyCode::Char('x')) => {
                self.state.shrink = None;
                AfterKey::Close
            }
            (_, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q' | '?')) => AfterKey::Close,
            (dialog, _) => {
                dialog.scroll(rows_to_move(key, DIALOG_HEIGHT).unwrap_or_default());
                AfterKey::StayOpen
            }
        }
    }

    /// The search runs again after each edit.
    fn handle_search_key(&mut self, typed: &mut String, key: KeyEvent) -> AfterKey {
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        match key.code {
            KeyCode::Esc => {
                self.search("");
                return AfterKey::Close;
            }
            KeyCode::Enter => {
                // Every key clears the notice, so a pane of text is searched again to keep "No match." up.
                if self.panes.pager(self.state.focus).is_some() {
                    self.search(typed);
                }
                return AfterKey::Close;
            }
            KeyCode::Char('u') if is_control => typed.clear(),
            KeyCode::Char(letter) if !is_control => typed.push(letter),
            KeyCode::Backspace => {
                typed.pop();
            }
            _ => return AfterKey::StayOpen,
        }
        self.search(typed);
        AfterKey::StayOpen
    }

    fn handle_mouse(&mut self, mouse: MouseEvent) {
        let target = self.panes.targets.at(Position::new(mouse.column, mouse.row));
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => self.click(target),
            MouseEventKind::ScrollDown => self.turn_wheel(target, 1),
            MouseEventKind::ScrollUp => self.turn_wheel(target, -1),
            _ => {}
        }
    }

    fn turn_wheel(&mut self, target: Option<Target>, steps: isize) {
        if let Some(dialog) = &mut self.state.dialog {
            dialog.scroll(steps);
            return;
        }
        match target {
            Some(Target::Trial(_) | Target::Pane(Pane::Trials | Pane::Graph)) => self.move_in(Pane::Trials, steps),
            Some(Target::Cause(_) | Target::Pane(Pane::Policies)) => self.move_in(Pane::Policies, steps),
            Some(Target::Pane(pane)) => self.move_in(pane, steps * WHEEL_LINES),
            _ => {}
        }
    }

    /// A click selects a row, and a second one opens it. Any click closes a dialog.
    fn click(&mut self, target: Option<Target>) {
        self.state.notice = None;
        let had_dialog = self.state.dialog.take().is_some();
        let Some(target) = target else { return };
        match target {
            Target::FilterChoice(choice) => self.filter_by_outcome(choice),
            _ if had_dialog => {}
            Target::Tab(pane) | Target::Pane(pane) => self.state.focus = pane,
            Target::Trial(trial) if self.state.selected == Some(trial) => self.activate(),
            Target::Trial(trial) => {
                self.state.selected = Some(trial);
                self.state.is_following = false;
            }
            Target::Cause(cause) => {
                if self.state.focus == Pane::Graph || self.panes.policies.selected(&self.state.snapshot) == Some(cause)
                {
                    self.filter_by_cause(cause);
                } else {
                    self.panes.policies.chosen = Some(cause);
                }
            }
        }
    }

    /// Moves a pane's selection, or scrolls its text.
    fn move_in(&mut self, pane: Pane, rows: isize) {
        if !pane.is_about_whole_run() {
            self.state.is_following = false;
        }
        match pane {
            Pane::Trials | Pane::Graph => self.state.select_row(self.state.selected_row().saturating_add_signed(rows)),
            Pane::Policies => self.panes.policies.move_selection(&self.state.snapshot, rows),
            _ => {
                if let Some(pager) = self.panes.pager(pane) {
                    pager.scroll(rows);
                }
            }
        }
    }

    /// What Enter does: it opens what is selected, or goes to the next match.
    fn activate(&mut self) {
        match self.state.focus {
            Pane::Trials | Pane::Graph => {
                self.state.focus = Pane::Conversation;
                self.state.is_following = false;
            }
            Pane::Policies => {
                if let Some(cause) = self.panes.policies.selected(&self.state.snapshot) {
                    self.filter_by_cause(cause);
                }
            }
            _ if self.state.highlight.is_some() => self.find_next_match(),
            pane => self.state.focus = pane.right(),
        }
    }

    /// Undoes one thing: the search in a text, then the choice of pane, then the filter.
    fn go_back(&mut self) {
        let state = &mut self.state;
        if state.highlight.is_some() && state.filter.search.is_none() {
            state.highlight = None;
        } else if state.focus != Pane::Trials {
            state.focus = Pane::Trials;
        } else {
            state.filter = Filter::default();
            state.highlight = None;
            state.apply_filter();
        }
    }

    /// Lists the trials that involve a cause, and selects the first that failed on it.
    fn filter_by_cause(&mut self, cause: usize) {
        let state = &mut self.state;
        state.filter = Filter { cause: Some(cause), ..Filter::default() };
        state.highlight = None;
        state.focus = Pane::Trials;
        state.is_following = false;
        state.apply_filter();
        let failure = state.listed.iter().find(|trial| state.snapshot.trials[**trial].result.causes.contains(&cause));
        state.selected = failure.or(state.listed.first()).copied();
    }

    fn filter_by_outcome(&mut self, choice: usize) {
        self.state.filter.outcome = OutcomeFilter::CHOICES[choice];
        self.state.focus = Pane::Trials;
        self.state.apply_filter();
    }

    /// In a pane of text, this finds the words there. Anywhere else it lists the trials that hold them.
    fn search(&mut self, words: &str) {
        let state = &mut self.state;
        state.highlight = search_pattern(words);
        if state.focus != Pane::Log {
            state.is_following = false;
        }
        if let Some(pager) = self.panes.pager(state.focus) {
            // This forgets the last match, so that the search starts from what is in view.
            pager.scroll(0);
            self.find_next_match();
            return;
        }
        state.filter.search = Search::new(words);
        state.focus = Pane::Trials;
        // A search applies the filter itself, as it advances.
        if state.filter.search.is_none() {
            state.apply_filter();
        }
    }

    fn find_next_match(&mut self) {
        let is_folded = self.state.focus == Pane::Conversation && !self.panes.conversation.is_unfolded;
        let Some(pager) = self.panes.pager(self.state.focus) else { return };
        let Some(pattern) = &self.state.highlight else { return };
        self.state.notice = if pager.find_next(pattern) {
            None
        } else if is_folded {
            Some("No match. Space unfolds the calls and the prompt.".into())
        } else {
            Some("No match.".into())
        };
    }

    /// Selects the nearest other failure in the list, going round at its ends.
    fn select_failure(&mut self, direction: Direction) {
        let state = &mut self.state;
        let (earlier, from_selected) = state.listed.split_at(state.selected_row());
        let others = from_selected.iter().skip(1).chain(earlier).copied();
        let mut failures = others.filter(|trial| state.snapshot.has_failed(*trial));
        let failure = match direction {
            Direction::Forward => failures.next(),
            Direction::Backward => failures.next_back(),
        };
        if failure.is_some() {
            state.selected = failure;
        } else if state.selected_failure().is_some() {
            state.notice = Some("No other failure is listed.".into());
        } else {
            state.notice = Some("No failure is listed.".into());
            return;
        }
        state.is_following = false;
        if state.focus.is_about_whole_run() {
            state.focus = Pane::Trials;
        }
    }

    fn toggle_pause(&mut self) {
        let state = &mut self.state;
        if !state.snapshot.is_running() {
            state.notice = Some("Nothing is running.".into());
        } else if let Some(pause) = &state.pause {
            pause.send_modify(|is_paused| *is_paused = !*is_paused);
        } else {
            state.notice = Some("Another process runs this, and only it can pause.".into());
        }
    }

    /// Shows the output of a shrink. It starts one unless one is running, or the last was of the selected case.
    fn show_shrink(&mut self) {
        let state = &mut self.state;
        let case = state.selected_failure().map(|trial| &state.snapshot.meta(trial).id);
        let is_already_shrunk = state.shrink.as_ref().is_some_and(|shrink| Some(&shrink.case) == case);
        if !state.is_shrinking() && !is_already_shrunk {
            let Some(case) = case else {
                state.notice = Some("Only a failed trial can be shrunk. Press n to find one.".into());
                return;
            };
            let Some(store) = state.store.clone() else { return };
            match Shrink::start(state.journal.path(), case, store) {
                Ok(shrink) => state.shrink = Some(shrink),
                Err(error) => {
                    state.notice = Some(format!("Cannot start shrinking: {error:#}"));
                    return;
                }
            }
        }
        state.dialog = Some(Dialog::Shrink(Pager::at_end()));
        state.is_following = false;
    }
}

/// How many rows a key moves by, in a pane `height` rows tall. None if it is not a key that moves.
fn rows_to_move(key: KeyEvent, height: usize) -> Option<isize> {
    let page = height.saturating_sub(1).max(2) as isize;
    let is_control = key.modifiers == KeyModifiers::CONTROL;
    match key.code {
        KeyCode::Down | KeyCode::Char('j') => Some(1),
        KeyCode::Up | KeyCode::Char('k') => Some(-1),
        KeyCode::PageDown => Some(page),
        KeyCode::PageUp => Some(-page),
        KeyCode::Char('f') if is_control => Some(page),
        KeyCode::Char('b') if is_control => Some(-page),
        KeyCode::Char('d') if is_control => Some(page / 2),
        KeyCode::Char('u') if is_control => Some(-page / 2),
        KeyCode::End | KeyCode::Char('G') => Some(isize::MAX),
        KeyCode::Home | KeyCode::Char('g') => Some(isize::MIN),
        _ => None,
    }
}
