//! Tests that draw the screen into memory and press keys on it.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use rand::RngExt;
use unicode_width::UnicodeWidthStr;

use super::Offscreen;
use super::sample::Sample;
use crate::journal::{Entry, Journal, Store};
use crate::report::{self, Summary};
use crate::types::{CaseMeta, Ending, Outcome, Speaker, TrialId, Verdict, Violation};

impl Offscreen {
    fn of(sample: &Sample, width: u16, height: u16) -> Self {
        let mut screen = Self::open(sample.writer.path(), width, height).unwrap();
        screen.press("");
        screen
    }

    /// The screen's text after these keys.
    fn press(&mut self, keys: &str) -> String {
        let buffer = self.frame(keys).unwrap();
        let rows = buffer.content.chunks(buffer.area.width.max(1).into()).map(|cells| {
            let mut row = String::new();
            for (column, cell) in cells.iter().enumerate() {
                // The cell after a wide character is hidden by it.
                if column == 0 || cells[column - 1].symbol().width() < 2 {
                    row.push_str(cell.symbol());
                }
            }
            row.trim_end().to_owned()
        });
        rows.collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn shows(&mut self, keys: &str, expected: &str) {
        let text = self.press(keys);
        assert!(text.contains(expected), "{expected:?} is not in\n{text}");
    }

    fn point_at(&mut self, words: &str, kind: MouseEventKind) {
        let text = self.press("");
        let (row, column) =
            (0..).zip(text.lines()).find_map(|(row, line)| Some((row, line.split_once(words)?.0.width()))).unwrap();
        let _ = self.app.handle(&Event::Mouse(MouseEvent {
            kind,
            column: column as u16,
            row,
            modifiers: KeyModifiers::NONE,
        }));
    }
}

fn snapshot_each_pane(width: u16, height: u16) {
    let sample = Sample::library();
    let mut screen = Offscreen::of(&sample, width, height);
    let panes = [
        ("trials", "n"),
        ("conversation", "2"),
        ("evidence", "l"),
        ("policies", "3"),
        ("graph", "4"),
        ("difficulty", "5"),
        ("log", "6"),
        ("help", "1?"),
        ("filter", "\x1bf"),
    ];
    for (name, keys) in panes {
        // The clock in the header stands still.
        screen.app.state.pace = Default::default();
        let text = screen.press(keys);
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), text);
        });
    }
}

#[test]
fn each_pane_at_80_by_24() {
    snapshot_each_pane(80, 24);
}

#[test]
fn each_pane_at_160_by_50() {
    snapshot_each_pane(160, 50);
}

#[test]
fn a_trial_says_whom_it_waits_for() {
    let sample = Sample::bare(1, 1);
    let mut screen = Offscreen::of(&sample, 80, 24);
    screen.shows("", "· queued");
    for (role, awaited) in [(Speaker::User, "● agent…"), (Speaker::Assistant, "● user…"), (Speaker::Tool, "● agent…")]
    {
        sample.say(0, role, "words");
        screen.shows("", awaited);
    }
    sample.write(0, Entry::Ended(Ending::Finished));
    screen.shows("", "● critic…");
    assert_eq!(screen.press("").matches("words").count(), 3);
    drop(sample.writer);
    screen.shows("", "- cancelled");
    screen.shows("", "STOPPED");
}

#[test]
fn the_selection_follows_the_action_and_rests_on_the_first_failure() {
    let sample = Sample::bare(3, 1);
    let mut screen = Offscreen::of(&sample, 80, 24);
    screen.app.state.pause = Some(tokio::sync::watch::Sender::new(false));
    sample.say(1, Speaker::User, "second");
    screen.shows("", "user   second");
    sample.grade(1, Outcome::Failed);
    sample.say(2, Speaker::User, "third");
    screen.shows("", "user   second");
    screen.app.refresh(Instant::now() + Duration::from_secs(3)).unwrap();
    screen.shows("", "user   third");
    sample.grade(0, Outcome::Passed);
    sample.grade(2, Outcome::Passed);
    sample.stop();
    screen.shows("", "not Paris");
    screen.shows("", "The run is done. q leaves and prints the summary");
}

#[test]
fn once_the_user_moves_the_selection_is_theirs() {
    let sample = Sample::bare(3, 1);
    let mut screen = Offscreen::of(&sample, 80, 24);
    screen.press("j");
    sample.grade(2, Outcome::Failed);
    sample.stop();
    screen.shows("", " 2 of 3 ");
}

#[test]
fn hunted_cases_join_the_list_but_not_the_pass_rate() {
    let sample = Sample::bare(1, 1);
    let mut screen = Offscreen::of(&sample, 80, 24);
    sample.grade(0, Outcome::Passed);
    sample.add_case(5, CaseMeta { hunted: true, ..CaseMeta::default() });
    sample.grade(5, Outcome::Failed);
    for words in ["2/2", "pass 100% of 1 ", "hunted wrong answer"] {
        screen.shows("", words);
    }
}

#[test]
fn the_pass_rate_is_the_summarys_even_when_verdicts_are_replaced() {
    let sample = Sample::bare(6, 3);
    let mut screen = Offscreen::of(&sample, 160, 50);
    let mut rng = crate::types::seeded_rng(1, "verdicts");
    for _ in 0..60 {
        let id = TrialId { case: rng.random_range(..6), trial: rng.random_range(..3) };
        let outcome = if rng.random_bool(0.1) {
            Outcome::Errored
        } else {
            [Outcome::Passed, Outcome::Failed][id.case as usize % 2]
        };
        sample.writer.append(id, &Entry::Verdict(Verdict { outcome, ..Verdict::default() })).unwrap();
    }
    let rate = Summary::of(&Journal::open(sample.writer.path()).unwrap(), &Store::new("unused")).unwrap().rate;
    screen.shows(
        "",
        &format!("of {} scored trials (95% interval {})", rate.scored, report::percent_range(rate.interval().unwrap())),
    );
    screen.shows("", &format!("✓ {} passed", rate.passed));
}

#[test]
fn keys_find_filter_and_fold() {
    let sample = Sample::library();
    sample.stop();
    let mut screen = Offscreen::of(&sample, 80, 24);
    for (keys, place) in
        [("", "2 of 7"), ("n", "5 of 7"), ("n", "2 of 7"), ("N", "5 of 7"), ("G", "7 of 7"), ("g", "1 of 7")]
    {
        screen.shows(keys, &format!(" {place} ╮"));
    }
    screen.shows("fj\n", " 1 of 2 ╮");
    screen.shows("\x1b/WAS NOT renewed\n", "loan 104 was not renewed");
    screen.shows("", " 1 of 1 ╮");
    screen.shows("/nowhere\n", "No trial matches");
    screen.shows("\x1b3\n", " 1 of 3 ╮");
    screen.shows("", "breaks renewal-limit");
    screen.shows("2/standing\n", "No match. Space unfolds");
    screen.press(" ");
    screen.shows("\n", "\"standing\"");
}

#[test]
fn the_mouse_selects_opens_and_scrolls() {
    let sample = Sample::library();
    let mut screen = Offscreen::of(&sample, 160, 50);
    let click = MouseEventKind::Down(MouseButton::Left);
    screen.point_at("event-3", click);
    screen.shows("", " 4 of 7 ╮");
    screen.point_at("event-3 d4", MouseEventKind::ScrollUp);
    screen.shows("", " 3 of 7 ╮");
    screen.point_at("event-2 d2", click);
    screen.shows("", " event-2 ╮");
    screen.point_at("Policies", click);
    screen.shows("", "failure rate");
}

#[test]
fn only_the_process_that_runs_can_pause() {
    let sample = Sample::bare(1, 1);
    let mut screen = Offscreen::of(&sample, 80, 24);
    screen.shows("p", "Another process runs this");
    let (pause, is_paused) = tokio::sync::watch::channel(false);
    screen.app.state.pause = Some(pause);
    screen.shows("p", "PAUSED");
    assert!(*is_paused.borrow());
    screen.shows("p", "RUNNING");
    assert!(!*is_paused.borrow());
}

#[test]
fn a_fault_deep_in_a_long_conversation_is_in_view_at_any_size() {
    let sample = Sample::bare(1, 1);
    for _ in 0..200 {
        sample.say(0, Speaker::Assistant, &"filler ".repeat(40));
    }
    let violations = vec![Violation { at: 120, evidence: "the proof".into(), ..Violation::default() }];
    sample.write(0, Entry::Verdict(Verdict { outcome: Outcome::Failed, violations, ..Verdict::default() }));
    let mut screen = Offscreen::of(&sample, 160, 50);
    screen.shows("", "┃        the proof");
    screen.terminal.backend_mut().resize(80, 24);
    screen.shows("", "┃        the proof");
    assert!(!screen.press("2g").contains("┃        the proof"));
}

#[test]
fn control_sequences_are_shown_inert() {
    let sample = Sample::bare(0, 1);
    sample.add_case(0, CaseMeta { title: "title\x1b]0;x\x07".into(), ..CaseMeta::default() });
    sample.say(0, Speaker::Assistant, "said\x1b[2J\u{202e}");
    sample.writer.note("noted\x1b[H").unwrap();
    let mut screen = Offscreen::of(&sample, 80, 24);
    screen.shows("", "title␛]0;x␇");
    screen.shows("", "said␛[2J\u{fffd}");
    screen.shows("6", "noted␛[H");
}

#[test]
fn a_run_with_nothing_to_draw_says_so() {
    let sample = Sample::bare(0, 1);
    sample.stop();
    let mut screen = Offscreen::of(&sample, 80, 24);
    for (key, reason) in
        [("1", "no trials"), ("3", "no policies"), ("4", "no graph"), ("5", "no difficulty"), ("6", "Nothing has")]
    {
        screen.shows(key, reason);
    }
}

#[test]
fn any_keys_at_any_size_leave_a_whole_frame() {
    // Not `s`, which opens the dialog of a shrink.
    let keys: Vec<_> = "jkgGhlnNfF/ ?p123456\t\n\n\x1b\x1b本".chars().collect();
    let mut rng = crate::types::seeded_rng(1, "keys");
    for sample in [Sample::library(), Sample::bare(0, 1)] {
        let mut screen = Offscreen::of(&sample, 80, 24);
        for _ in 0..120 {
            let width = rng.random_range(45..100);
            let height = rng.random_range(12..22);
            screen.terminal.backend_mut().resize(width, height);
            let text = screen.press(&(0..3).map(|_| keys[rng.random_range(..keys.len())]).collect::<String>());
            assert!(text.starts_with(" redtape") || text.contains("too small"), "{text}");
        }
    }
}

/// The plain progress lines of a finished run in which only the second case failed.
fn lines_of(cases: u32) -> Vec<String> {
    let sample = Sample::bare(cases, 1);
    for case in 0..cases {
        sample.grade(case, if case == 1 { Outcome::Failed } else { Outcome::Passed });
    }
    let journal = Journal::open(sample.writer.path()).unwrap();
    drop(sample.writer);
    let mut lines = Vec::new();
    super::plain::follow(&journal, &Default::default(), &mut |line| lines.push(line)).unwrap();
    lines
}

#[test]
fn plain_lines_name_each_trial_of_a_small_run_and_are_few_for_a_large_one() {
    assert_eq!(lines_of(2), ["[1/2] passed case-0", "[2/2] failed case-1  wrong answer"]);
    let many = lines_of(1500);
    assert_eq!((many.len(), many[19].as_str()), (20, "[1500/1500] 1499 passed, 1 failed"));
}
