//! Colours, marks and borders. Nothing rests on colour alone, and each colour reads on both light and dark terminals.

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Padding};

use super::snapshot::TrialStatus;
use crate::types::{Outcome, Role, Speaker};

/// A terminal's own yellow vanishes on white, and its blue on black, so these are mid-tones of the fixed palette.
const WARNING_COLOUR: Color = Color::Indexed(172);
pub const ACCENT_COLOUR: Color = Color::Indexed(32);

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().fg(Color::Reset).dim();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const WARNING: Style = Style::new().fg(WARNING_COLOUR);
pub const ACCENT: Style = Style::new().fg(ACCENT_COLOUR);
pub const SELECTED: Style = Style::new().fg(Color::Reset).reversed().not_dim();
const AGENT: Style = Style::new().fg(Color::Magenta);
pub const TOOL: Style = Style::new().fg(Color::Cyan);

/// A symbol or a short word, with its style.
#[derive(Clone, Copy)]
pub struct Mark {
    pub text: &'static str,
    pub style: Style,
}

impl Mark {
    pub const BULLET: Self = Self::new("·", FAINT);

    pub const fn new(text: &'static str, style: Style) -> Self {
        Self { text, style }
    }

    /// The mark and a space, to start a line with.
    pub fn prefix(self) -> Span<'static> {
        Span::styled(format!("{} ", self.text), self.style)
    }
}

pub fn speaker_mark(speaker: Speaker) -> Mark {
    match speaker {
        Speaker::System => Mark::new("system", FAINT),
        Speaker::User => Mark::new("user", ACCENT),
        Speaker::Assistant => Mark::new("agent", AGENT),
        Speaker::Tool => Mark::new("tool", TOOL),
    }
}

pub fn outcome_mark(outcome: Outcome) -> Mark {
    match outcome {
        Outcome::Passed => Mark::new("✓", GOOD),
        Outcome::Failed => Mark::new("✗", BAD),
        Outcome::Inconclusive => Mark::new("?", WARNING),
        Outcome::Errored => Mark::new("!", WARNING),
        Outcome::Cancelled => Mark::new("-", FAINT),
    }
}

/// The mark of a policy that was broken in this share of the trials that judged it.
pub fn failure_rate_mark(rate: Option<f64>) -> Mark {
    match rate {
        None => Mark::new("○", FAINT),
        Some(0.0) => Mark::new("●", GOOD),
        Some(..0.5) => Mark::new("▲", WARNING),
        Some(_) => Mark::new("✗", BAD),
    }
}

/// A symbol and a word: `✗ failed`, `● agent…`.
pub fn status_label(status: TrialStatus) -> Span<'static> {
    match status {
        TrialStatus::Queued => Span::styled("· queued", FAINT),
        TrialStatus::WaitingFor(role) => {
            let style = match role {
                Role::User => ACCENT,
                Role::Agent => AGENT,
                Role::Critic | Role::Author => WARNING,
            };
            Span::styled(format!("● {}…", role.name()), style)
        }
        TrialStatus::Done(outcome) => {
            let mark = outcome_mark(outcome);
            Span::styled(format!("{} {}", mark.text, outcome.name()), mark.style)
        }
    }
}

/// The border around a pane or a dialog.
pub fn border(title: &str, has_focus: bool) -> Block<'static> {
    let border_style = if has_focus { ACCENT } else { FAINT };
    let title_style = if has_focus { ACCENT.bold() } else { BOLD.not_dim() };
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(border_style)
        .padding(Padding::horizontal(1))
        .title(Span::styled(format!(" {title} "), title_style))
}
