//! The panes, one in each file, and where each goes in a frame. None of them reads the journal.

mod conversation;
mod dialog;
mod difficulty;
mod drawing;
mod evidence;
mod footer;
mod graph;
mod header;
mod log;
mod policies;
mod trials;

use std::path::Path;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::Block;

use super::pager::Pager;
use super::pane::{Pane, Target, Targets};
use super::state::State;
use conversation::ConversationPane;
use drawing::draw_placeholder;
use evidence::EvidencePane;
use graph::GraphPane;
use log::LogPane;
use policies::PoliciesPane;
use trials::TrialsPane;

const MIN_WIDTH: u16 = 50;
const MIN_HEIGHT: u16 = 14;
/// From this width up, the evidence is always in view beside the trials.
const WIDE: u16 = 120;
/// The evidence's share of the width.
const EVIDENCE_PERCENT: u16 = 38;
/// Its share when it has the focus in a narrow window.
const FOCUSED_EVIDENCE_PERCENT: u16 = 58;

/// What the panes remember between frames.
pub struct Panes {
    trials: TrialsPane,
    pub conversation: ConversationPane,
    evidence: EvidencePane,
    pub policies: PoliciesPane,
    graph: GraphPane,
    pub log: LogPane,
    pub targets: Targets,
}

impl Panes {
    pub fn new(log: &Path) -> Self {
        Self {
            trials: TrialsPane::default(),
            conversation: ConversationPane::default(),
            evidence: EvidencePane::default(),
            policies: PoliciesPane::default(),
            graph: GraphPane::default(),
            log: LogPane::new(log),
            targets: Targets::default(),
        }
    }

    /// The pane's text, if it is a pane of text.
    pub fn pager(&mut self, pane: Pane) -> Option<&mut Pager> {
        match pane {
            Pane::Conversation => Some(&mut self.conversation.pager),
            Pane::Evidence => Some(&mut self.evidence.pager),
            Pane::Log => Some(&mut self.log.pager),
            _ => None,
        }
    }

    /// How many rows the pane last showed. A pane with no rows of its own goes by the list of trials.
    pub fn height(&self, pane: Pane) -> usize {
        match pane {
            Pane::Conversation => self.conversation.pager.height,
            Pane::Evidence => self.evidence.pager.height,
            Pane::Log => self.log.pager.height,
            Pane::Policies => self.policies.height,
            Pane::Trials | Pane::Graph | Pane::Difficulty => self.trials.height,
        }
    }

    /// Draws a whole frame. It changes `state` only in how far a dialog is scrolled.
    pub fn draw(&mut self, frame: &mut Frame, state: &mut State) {
        self.targets.clear();
        let area = frame.area();
        if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
            draw_placeholder(frame, area, Block::new(), "This window is too small. Enlarge it, or press q to leave.");
            return;
        }
        let [header_area, body, footer_area] = Layout::vertical([Length(3), Fill(1), Length(1)]).areas(area);
        header::draw(frame, header_area, state, &mut self.targets);
        self.draw_body(frame, body, state);
        footer::draw(frame, footer_area, state, self.conversation.is_unfolded);
        dialog::draw(frame, body, state, &mut self.targets);
    }

    /// Draws the panes of the tab that has the focus.
    fn draw_body(&mut self, frame: &mut Frame, body: Rect, state: &State) {
        let is_wide = body.width >= WIDE;
        let percent =
            if state.focus == Pane::Evidence && !is_wide { FOCUSED_EVIDENCE_PERCENT } else { EVIDENCE_PERCENT };
        let [left, right] = Layout::horizontal([Fill(1), Percentage(percent)]).areas(body);
        match state.focus.tab() {
            Pane::Trials => {
                // The list is sized by the whole run, so that the panes do not jump about as a filter is typed.
                let max_rows = usize::from(body.height * 3 / 10);
                let height_with_border = state.snapshot.trials.len().clamp(1, max_rows) as u16 + 2;
                let column = if is_wide { left } else { body };
                let [above, below] = Layout::vertical([Length(height_with_border), Fill(1)]).areas(column);
                self.draw_pane(frame, Pane::Trials, above, state);
                self.draw_pane(frame, Pane::Conversation, below, state);
                if is_wide {
                    self.draw_pane(frame, Pane::Evidence, right, state);
                }
            }
            Pane::Conversation => {
                self.draw_pane(frame, Pane::Conversation, left, state);
                self.draw_pane(frame, Pane::Evidence, right, state);
            }
            pane => self.draw_pane(frame, pane, body, state),
        }
    }

    fn draw_pane(&mut self, frame: &mut Frame, pane: Pane, area: Rect, state: &State) {
        self.targets.add(area, Target::Pane(pane));
        match pane {
            Pane::Trials => self.trials.draw(frame, area, state, &mut self.targets),
            Pane::Conversation => self.conversation.draw(frame, area, state),
            Pane::Evidence => self.evidence.draw(frame, area, state),
            Pane::Policies => self.policies.draw(frame, area, &state.snapshot, &mut self.targets),
            Pane::Graph => self.graph.draw(frame, area, state, &mut self.targets),
            Pane::Difficulty => difficulty::draw(frame, area, &state.snapshot),
            Pane::Log => self.log.draw(frame, area, state),
        }
    }
}
