//! Names for the parts of the screen: the panes, and what the mouse can land on.

use ratatui::layout::{Position, Rect};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Trials,
    Conversation,
    Evidence,
    Policies,
    Graph,
    Difficulty,
    Log,
}

impl Pane {
    /// The panes that have a tab, in order. The evidence shares the conversation's.
    pub const TABS: [Self; 6] =
        [Self::Trials, Self::Conversation, Self::Policies, Self::Graph, Self::Difficulty, Self::Log];

    /// The tab that this pane is on.
    pub fn tab(self) -> Self {
        if self == Self::Evidence { Self::Conversation } else { self }
    }

    pub fn next_tab(self) -> Self {
        Self::TABS[(self.tab_index() + 1) % Self::TABS.len()]
    }

    pub fn previous_tab(self) -> Self {
        Self::TABS[(self.tab_index() + Self::TABS.len() - 1) % Self::TABS.len()]
    }

    fn tab_index(self) -> usize {
        Self::TABS.iter().position(|tab| *tab == self.tab()).unwrap_or_default()
    }

    /// Where the right arrow leads.
    pub fn right(self) -> Self {
        if self == Self::Conversation { Self::Evidence } else { self.next_tab() }
    }

    /// Where the left arrow leads.
    pub fn left(self) -> Self {
        match self {
            Self::Trials => self,
            Self::Evidence => Self::Conversation,
            _ => self.previous_tab(),
        }
    }

    /// Whether the pane shows nothing of the selected trial.
    pub fn is_about_whole_run(self) -> bool {
        matches!(self, Self::Policies | Self::Difficulty | Self::Log)
    }
}

/// What a click or the wheel can land on.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    Tab(Pane),
    Pane(Pane),
    /// An index into `Snapshot::trials`.
    Trial(usize),
    /// An index into `Aggregator::causes`.
    Cause(usize),
    /// An index into `OutcomeFilter::CHOICES`.
    FilterChoice(usize),
}

/// Where each target was in the last frame.
#[derive(Default)]
pub struct Targets(Vec<(Rect, Target)>);

impl Targets {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds a target on top of the earlier ones.
    pub fn add(&mut self, area: Rect, target: Target) {
        self.0.push((area, target));
    }

    pub fn at(&self, position: Position) -> Option<Target> {
        self.0.iter().rev().find(|(area, _)| area.contains(position)).map(|(_, target)| *target)
    }
}
