//! A run plays its first events while it draws the rest, and may be stopped before its plan is whole.

use crate::support::Desk;
use crate::support::eager::eager;
use crate::support::process::{interrupt, wait_until};
use crate::support::server::{Reply, Server, is_preflight};

/// Leaves a journal as a process does that is killed when it has drawn so many cases.
fn cut_short(desk: &Desk, file: &str, cases: u32) {
    let undo = format!(
        "DELETE FROM cases WHERE position >= {cases};
         DELETE FROM log WHERE position >= {cases} OR kind IN ('planned', 'stopped')"
    );
    rusqlite::Connection::open(desk.path(file)).unwrap().execute_batch(&undo).unwrap();
}

#[test]
fn the_first_request_does_not_wait_for_the_last_event() {
    let server = Server::start(|request| if is_preflight(request) { eager(request) } else { Reply::stall() });
    let desk = Desk::new();
    let child = desk.start(&format!("library --events 1000000 --trials 2 --agent {}", server.model("m")));
    wait_until("a conversation has begun", || server.requests().len() > 1);
    let ran = interrupt(child).exits(130).says("--resume");
    assert_eq!(ran.count("planned"), 2_000_000);
}

#[test]
fn a_run_with_events_left_to_draw_is_not_whole_until_it_is_resumed() {
    let (server, desk) = (Server::start(eager), Desk::new());
    let whole = desk.play(&format!("library --events 5 --noise 0.5 --out run.db --agent {}", server.model("m")));
    cut_short(&desk, "run.db", 2);
    assert_eq!(desk.run("report run.db --json --min-pass 0").exits(3).count("planned"), 5);
    desk.run("report run.db --format junit").says("3 trials not drawn yet");
    let resumed = desk.play("--resume run.db");
    assert_eq!(resumed.verdicts(), whole.verdicts());
    assert!((1..whole.calls("agent")).contains(&resumed.calls("agent")));
}

#[test]
fn a_shard_with_events_left_to_draw_goes_on_when_it_is_started_again() {
    let (server, desk) = (Server::start(eager), Desk::new());
    let plan = format!("library --events 5 --agent {}", server.model("m"));
    let shard = |index: u32| desk.play(&format!("{plan} --shard {index}/2 --out {index}.db"));
    assert_eq!([shard(1).count("planned"), shard(2).count("planned")], [3, 2]);
    cut_short(&desk, "1.db", 1);
    assert_eq!(desk.run("report 1.db --json").count("planned"), 3);
    desk.run("merge 1.db 2.db").exits(2).says("1.db stopped before its plan was whole");
    desk.play(&format!("{plan} --shard 1/2 --out 1.db --seed 9")).exits(2).says("another plan");
    shard(1);
    assert_eq!(desk.run("merge 1.db 2.db --json").verdicts(), desk.play(&plan).verdicts());
}

#[test]
fn a_run_whose_events_come_out_otherwise_is_not_resumed() {
    let (server, desk) = (Server::start(eager), Desk::new());
    desk.play(&format!("library --events 3 --out run.db --agent {}", server.model("m")));
    cut_short(&desk, "run.db", 2);
    let db = rusqlite::Connection::open(desk.path("run.db")).unwrap();
    db.execute("UPDATE cases SET id = 'another' WHERE position = 1", []).unwrap();
    desk.play("--resume run.db").exits(2).says("are not those that");
}
