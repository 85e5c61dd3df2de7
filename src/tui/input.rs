//! What each key and click does.

use std::ops::ControlFlow;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::{App, Dialog, Target};
use super::filter::{Filter, Only, Search, pattern};
use super::pager::Pager;
use super::panes::Pane;
use super::shrink::Shrink;

const WHEEL_LINES: isize = 3;

impl App {
    /// Breaks when the user leaves.
    pub fn handle(&mut self, event: &Event) -> ControlFlow<()> {
        match event {
            Event::Key(key) => {
                self.notice = None;
                match self.dialog.take() {
                    Some(dialog) => self.dialog = self.press_in(dialog, *key),
                    None if key.code == KeyCode::Char('q') => return ControlFlow::Break(()),
                    None => self.press(*key),
                }
            }
            Event::Mouse(mouse) => self.point(*mouse),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn press(&mut self, key: KeyEvent) {
        if let Some(by) = motion(key, self.panes.height(self.focus)) {
            return self.move_in(self.focus, by);
        }
        match key.code {
            KeyCode::Tab => self.focus = self.focus.next_tab(1),
            KeyCode::BackTab => self.focus = self.focus.next_tab(Pane::TABS.len() - 1),
            KeyCode::Char(digit @ '1'..='6') => self.focus = Pane::TABS[digit as usize - '1' as usize],
            KeyCode::Right | KeyCode::Char('l') => self.focus = self.focus.right(),
            KeyCode::Left | KeyCode::Char('h') => self.focus = self.focus.left(),
            KeyCode::Enter => self.enter(),
            KeyCode::Esc => self.back(),
            KeyCode::Char('n') => self.next_failure(true),
            KeyCode::Char('N') => self.next_failure(false),
            KeyCode::Char('F') if self.snapshot.is_running() => self.follows = true,
            KeyCode::Char(' ') => self.panes.conversation.is_unfolded ^= true,
            KeyCode::Char('/') => self.dialog = Some(Dialog::Search(String::new())),
            KeyCode::Char('f') => {
                self.dialog = Only::CHOICES.iter().position(|only| *only == self.filter.only).map(Dialog::Filter);
            }
            KeyCode::Char('p') => self.toggle_pause(),
            KeyCode::Char('s') => self.start_shrink(),
            KeyCode::Char('?') => self.dialog = Some(Dialog::Help(Pager::default())),
            _ => {}
        }
    }

    /// Returns the dialog, if it stays open.
    fn press_in(&mut self, mut dialog: Dialog, key: KeyEvent) -> Option<Dialog> {
        match (&mut dialog, key.code) {
            (Dialog::Search(_), KeyCode::Esc) => self.search(""),
            // Again, so that a notice of no match stays up.
            (Dialog::Search(typed), KeyCode::Enter) if self.panes.pager(self.focus).is_some() => self.search(typed),
            (Dialog::Search(_), KeyCode::Enter) => {}
            (Dialog::Search(typed), code) => {
                match code {
                    KeyCode::Char('u') if key.modifiers == KeyModifiers::CONTROL => typed.clear(),
                    KeyCode::Char(letter) if key.modifiers != KeyModifiers::CONTROL => typed.push(letter),
                    KeyCode::Backspace => drop(typed.pop()),
                    _ => return Some(dialog),
                }
                self.search(typed);
                return Some(dialog);
            }
            (Dialog::Filter(choice), KeyCode::Enter) => self.choose(*choice),
            (Dialog::Shrink(_), KeyCode::Char('x')) => self.shrink = None,
            (_, KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q' | '?')) => {}
            (Dialog::Filter(choice), KeyCode::Char('f') | KeyCode::Tab) => {
                return Some(Dialog::Filter((*choice + 1) % Only::CHOICES.len()));
            }
            _ => {
                dialog.scroll(motion(key, 10).unwrap_or_default());
                return Some(dialog);
            }
        }
        None
    }

    fn point(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let target = self.targets.iter().rev().find(|(area, _)| area.contains(at)).map(|(_, target)| *target);
        let by = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(target),
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            _ => return,
        };
        match (&mut self.dialog, target) {
            (Some(dialog), _) => dialog.scroll(by),
            (None, Some(Target::Trial(_) | Target::Pane(Pane::Trials | Pane::Graph))) => self.move_in(Pane::Trials, by),
            (None, Some(Target::Topic(_) | Target::Pane(Pane::Policies))) => self.move_in(Pane::Policies, by),
            (None, Some(Target::Pane(pane))) => self.move_in(pane, by * WHEEL_LINES),
            _ => {}
        }
    }

    /// A click selects a row, and a second one opens it.
    fn click(&mut self, target: Option<Target>) {
        self.notice = None;
        match (self.dialog.take(), target) {
            (_, Some(Target::Choice(choice))) => self.choose(choice),
            (Some(_), _) | (_, None) => {}
            (_, Some(Target::Tab(pane) | Target::Pane(pane))) => self.focus = pane,
            (_, Some(Target::Trial(trial))) if self.selected == Some(trial) => self.enter(),
            (_, Some(Target::Trial(trial))) => (self.selected, self.follows) = (Some(trial), false),
            (_, Some(Target::Topic(topic))) if self.focus == Pane::Graph => self.show_topic(topic),
            (_, Some(Target::Topic(topic))) if self.panes.policies.selected(&self.snapshot) == Some(topic) => {
                self.show_topic(topic);
            }
            (_, Some(Target::Topic(topic))) => self.panes.policies.chosen = Some(topic),
        }
    }

    fn move_in(&mut self, pane: Pane, by: isize) {
        self.follows &= matches!(pane, Pane::Policies | Pane::Difficulty | Pane::Log);
        match pane {
            Pane::Trials | Pane::Graph => {
                let place = self.place().saturating_add_signed(by);
                self.selected = self.listed.get(place).or(self.listed.last()).copied();
            }
            Pane::Policies => self.panes.policies.step(&self.snapshot, by),
            _ => self.panes.pager(pane).into_iter().for_each(|pager| pager.scroll(by)),
        }
    }

    fn enter(&mut self) {
        match self.focus {
            Pane::Trials | Pane::Graph => (self.focus, self.follows) = (Pane::Conversation, false),
            Pane::Policies => {
                self.panes.policies.selected(&self.snapshot).into_iter().for_each(|at| self.show_topic(at))
            }
            _ if self.find.is_some() => self.find_next(),
            _ => self.focus = self.focus.right(),
        }
    }

    /// Undoes one thing: the search in a text, then the choice of pane, then the filter.
    fn back(&mut self) {
        if self.find.is_some() && self.filter.search.is_none() {
            self.find = None;
        } else if self.focus != Pane::Trials {
            self.focus = Pane::Trials;
        } else {
            (self.filter, self.find) = (Filter::default(), None);
            self.relist();
        }
    }

    fn show_topic(&mut self, topic: usize) {
        (self.filter, self.find) = (Filter { topic: Some(topic), ..Filter::default() }, None);
        (self.focus, self.follows) = (Pane::Trials, false);
        self.relist();
        let breaks_it = self.listed.iter().find(|trial| self.snapshot.trials[**trial].broken.contains(&topic));
        self.selected = breaks_it.or(self.listed.first()).copied();
    }

    fn choose(&mut self, choice: usize) {
        (self.filter.only, self.focus) = (Only::CHOICES[choice], Pane::Trials);
        self.relist();
    }

    /// In a pane of text it finds the words there. Anywhere else it lists the trials that hold them.
    fn search(&mut self, words: &str) {
        self.find = pattern(words);
        self.follows &= self.focus == Pane::Log;
        if let Some(pager) = self.panes.pager(self.focus) {
            pager.scroll(0);
            return self.find_next();
        }
        (self.filter.search, self.focus) = (Search::new(words), Pane::Trials);
        if self.filter.search.is_none() {
            self.relist();
        }
    }

    fn find_next(&mut self) {
        if let (Some(pager), Some(pattern)) = (self.panes.pager(self.focus), &self.find) {
            let is_folded = self.focus == Pane::Conversation;
            self.notice =
                (!pager.find_next(pattern)).then(|| match is_folded && !self.panes.conversation.is_unfolded {
                    true => "No match. Space unfolds the calls and the prompt.".into(),
                    false => "No match.".into(),
                });
        }
    }

    fn next_failure(&mut self, is_forward: bool) {
        let (before, rest) = self.listed.split_at(self.place().min(self.listed.len()));
        let others = rest.iter().skip(1).chain(before);
        let mut failures = others.filter(|trial| self.snapshot.has_failed(**trial));
        match if is_forward { failures.next() } else { failures.next_back() } {
            Some(failure) => self.selected = Some(*failure),
            None if self.selected.is_some_and(|trial| self.snapshot.has_failed(trial)) => {
                self.notice = Some("No other failure is listed.".into());
            }
            None => return self.notice = Some("No failure is listed.".into()),
        }
        self.follows = false;
        if matches!(self.focus, Pane::Policies | Pane::Difficulty | Pane::Log) {
            self.focus = Pane::Trials;
        }
    }

    fn toggle_pause(&mut self) {
        match &self.pause {
            _ if !self.snapshot.is_running() => self.notice = Some("Nothing is running.".into()),
            None => self.notice = Some("Another process runs this, and only it can pause.".into()),
            Some(pause) => pause.send_modify(|is_paused| *is_paused ^= true),
        }
    }

    /// One shrink runs at a time. Until it ends, and after that for its own case, the key shows its output.
    fn start_shrink(&mut self) {
        let failure = self.selected.filter(|trial| self.snapshot.has_failed(*trial));
        let case = failure.map(|trial| &self.snapshot.meta(trial).id);
        let is_to_show = |shrink: &Shrink| shrink.ended.is_none() || Some(&shrink.case) == case;
        if !self.shrink.as_ref().is_some_and(is_to_show) {
            match case.map(|case| Shrink::start(self.journal.path(), case)) {
                Some(Ok(shrink)) => self.shrink = Some(shrink),
                Some(Err(error)) => return self.notice = Some(format!("Cannot start redtape shrink: {error:#}")),
                None => return self.notice = Some("Only a failed trial can be shrunk. Press n to find one.".into()),
            }
        }
        (self.dialog, self.follows) = (Some(Dialog::Shrink(Pager::at_end())), false);
    }
}

impl Dialog {
    fn scroll(&mut self, by: isize) {
        match self {
            Self::Help(pager) | Self::Shrink(pager) => pager.scroll(by),
            Self::Filter(choice) => *choice = choice.saturating_add_signed(by).min(Only::CHOICES.len() - 1),
            Self::Search(_) => {}
        }
    }
}

/// How many rows a key moves by, in a pane `height` rows tall.
fn motion(key: KeyEvent, height: usize) -> Option<isize> {
    let page = height.saturating_sub(1).max(2) as isize;
    Some(match (key.code, key.modifiers == KeyModifiers::CONTROL) {
        (KeyCode::Down | KeyCode::Char('j'), _) => 1,
        (KeyCode::Up | KeyCode::Char('k'), _) => -1,
        (KeyCode::PageDown, _) | (KeyCode::Char('f'), true) => page,
        (KeyCode::PageUp, _) | (KeyCode::Char('b'), true) => -page,
        (KeyCode::Char('d'), true) => page / 2,
        (KeyCode::Char('u'), true) => -page / 2,
        (KeyCode::End | KeyCode::Char('G'), _) => isize::MAX,
        (KeyCode::Home | KeyCode::Char('g'), _) => isize::MIN,
        _ => return None,
    })
}
