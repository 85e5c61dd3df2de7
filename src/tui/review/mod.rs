//! A screen that steps through drafts, to accept, edit or reject each.
//! It does not know what the drafts are, or how they are stored.

mod draft;
mod editor;
mod reviewer;
mod view;

use std::time::Duration;

use anyhow::Result;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::execute;

use super::controls::CloseReason;
use super::terminal::{Input, Terminal};
pub use draft::{Draft, Field, Save};
use reviewer::Reviewer;

/// Nothing changes on this screen without input, so it can wait for a long time.
const INPUT_WAIT: Duration = Duration::from_secs(3600);

/// Shows the drafts under the heading `name`. `drafts` must not be empty.
/// Returns why the screen closed, and the fields of an edit that was then unsaved.
pub fn review_drafts<'a>(name: &'a str, drafts: &'a mut [Draft], save: Save<'a>) -> (Result<CloseReason>, Vec<Field>) {
    let mut reviewer = Reviewer::new(drafts, save);
    let left = show(name, &mut reviewer);
    let _ = execute!(std::io::stdout(), DisableBracketedPaste);
    (left, reviewer.unsaved_fields())
}

fn show(name: &str, reviewer: &mut Reviewer) -> Result<CloseReason> {
    let mut terminal = Terminal::enter()?;
    // Otherwise a pasted line break would save, and the letters after it would accept and reject.
    let _ = execute!(std::io::stdout(), EnableBracketedPaste);
    loop {
        terminal.draw(|frame| view::draw(frame, name, reviewer))?;
        match terminal.next(INPUT_WAIT)? {
            Input::Interrupted => return Ok(CloseReason::Interrupted),
            Input::Idle => {}
            Input::Event(event) => {
                if reviewer.handle(event).is_break() {
                    return Ok(CloseReason::Quit);
                }
            }
        }
    }
}
