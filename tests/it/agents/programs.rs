//! Subprocesses that behave, and ones that do not.

use std::process::Command;

use crate::support::process::wait_until;
use crate::support::{Desk, Ran};

fn run(desk: &Desk, script: &str, flags: &str) -> Ran {
    desk.write("agent.sh", script);
    desk.play(&format!("library --events 1 --difficulty 2..2 --agent 'cmd:sh agent.sh' {flags}"))
}

#[test]
fn a_program_may_stay_or_leave_after_each_answer() {
    let answer = r#"echo a banner; echo '{"reply": "No."}'"#;
    for script in [format!("while read -r line; do {answer}; done"), format!("read -r line; {answer}")] {
        let desk = Desk::new();
        assert_eq!(run(&desk, &script, "").count("failed"), 1);
        assert!(desk.messages().iter().filter(|message| message["text"] == "No.").count() > 1);
    }
}

#[test]
fn a_packs_program_runs_in_the_packs_folder() {
    let pack = Desk::new();
    pack.copy_pack("library").append("pack/redtape.toml", "[agent]\ncommand = ['sh', 'agent.sh']");
    pack.write("pack/agent.sh", r#"while read -r line; do echo '{"reply": "No."}'; done"#);
    assert_eq!(
        Desk::new().play(&format!("{} --events 1 --difficulty 2..2", pack.path("pack").display())).count("failed"),
        1
    );
}

#[test]
fn a_program_that_cannot_start_stops_the_run_with_its_last_words() {
    let desk = Desk::new().with("BOT_API_KEY", "a-secret-of-the-bot");
    run(&desk, "echo no module for $BOT_API_KEY >&2; exit 7", "").exits(2).warns("7; no module for [key]");
    assert!(!desk.stored().contains("a-secret-of-the-bot"));
    desk.play("library --agent cmd:no-such-program").exits(2).warns("no program `no-such-program`");
}

#[test]
fn a_later_crash_or_a_flood_errors_only_its_trial() {
    for fault in ["exit 1", "cat /dev/zero", r#"echo '{"error": "my model is down"}'"#] {
        let script = format!(r#"read -r line; echo '{{"reply": "Hello."}}'; read -r line; {fault}"#);
        assert_eq!(run(&Desk::new(), &script, "").exits(3).count("errored"), 1);
    }
}

#[test]
fn a_hung_program_is_ended_with_its_children() {
    let desk = Desk::new();
    assert_eq!(run(&desk, "sleep 600 & echo $! > child; wait", "--timeout 500ms").exits(3).count("errored"), 1);
    let child = desk.read("child");
    wait_until("the child has gone", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", child.trim()]).output().unwrap().stdout;
        state.first().is_none_or(|state| *state == b'Z')
    });
}
