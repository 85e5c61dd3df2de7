//! Colours, marks and frames. Nothing rests on colour alone, and each colour reads on both light and dark themes.

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Padding};

use super::snapshot::Status;
use crate::types::{Outcome, Role, Speaker};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().fg(Color::Reset).dim();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
/// The themes' own yellow and blue vanish on white and on black, so these two are mid-tones of the fixed palette.
pub const DOUBT: Style = Style::new().fg(Color::Indexed(172));
pub const ACCENT: Style = Style::new().fg(Color::Indexed(32));
pub const SELECTED: Style = Style::new().fg(Color::Reset).reversed().not_dim();

pub fn speaker(speaker: Speaker) -> (&'static str, Style) {
    match speaker {
        Speaker::System => ("system", FAINT),
        Speaker::User => ("user", ACCENT),
        Speaker::Assistant => ("agent", Style::new().fg(Color::Magenta)),
        Speaker::Tool => ("tool", Style::new().fg(Color::Cyan)),
    }
}

pub fn outcome(outcome: Outcome) -> (&'static str, Style) {
    match outcome {
        Outcome::Passed => ("✓", GOOD),
        Outcome::Failed => ("✗", BAD),
        Outcome::Inconclusive => ("?", DOUBT),
        Outcome::Errored => ("!", DOUBT),
        Outcome::Cancelled => ("-", FAINT),
    }
}

/// A mark and a word: `✗ failed`, `● agent…`.
pub fn status(status: Status) -> Span<'static> {
    match status {
        Status::Queued => Span::styled("· queued", FAINT),
        Status::Waiting(role) => {
            let style = match role {
                Role::User => ACCENT,
                Role::Agent => speaker(Speaker::Assistant).1,
                Role::Critic | Role::Author => DOUBT,
            };
            Span::styled(format!("● {}…", role.name()), style)
        }
        Status::Done(done) => Span::styled(format!("{} {}", outcome(done).0, done.name()), outcome(done).1),
    }
}

/// The mark and colour of a policy that was broken in this share of the trials that judged it.
pub fn failure_rate(rate: Option<f64>) -> (&'static str, Style) {
    match rate {
        None => ("○", FAINT),
        Some(0.0) => ("●", GOOD),
        Some(..0.5) => ("▲", DOUBT),
        Some(_) => ("✗", BAD),
    }
}

pub fn frame(title: &str, has_focus: bool) -> Block<'static> {
    let (border, heading) = if has_focus { (ACCENT, ACCENT.bold()) } else { (FAINT, BOLD.not_dim()) };
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(border)
        .padding(Padding::horizontal(1))
        .title(Span::styled(format!(" {title} "), heading))
}
