//! However a run is stopped, it ends with the verdicts of one that was not.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rand::{RngExt, SeedableRng};

use crate::support::eager::eager;
use crate::support::process::{interrupt, wait_until};
use crate::support::server::{Reply, Server, is_preflight};
use crate::support::{Desk, Ran};

const JOBS: usize = 4;

/// A server that answers as many requests as it is allowed, and stalls on the rest.
struct Rationed {
    _server: Server,
    seen: Arc<AtomicUsize>,
    allowance: Arc<AtomicUsize>,
    /// The arguments of the run, and what it gives undisturbed.
    args: String,
    whole: Ran,
}

impl Rationed {
    fn start(trials: usize) -> Self {
        let allowance = Arc::new(AtomicUsize::new(usize::MAX));
        let seen = Arc::new(AtomicUsize::new(0));
        let (left, count) = (allowance.clone(), seen.clone());
        let server = Server::start(move |request| {
            let is_allowed = is_preflight(request) || left.try_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok();
            count.fetch_add(usize::from(!is_preflight(request)), SeqCst);
            if is_allowed { eager(request) } else { Reply::stall() }
        });
        let args = format!(
            "library --events 4 --difficulty 3..6 --trials {trials} --seed 2 --jobs {JOBS} --no-cache --agent {}",
            server.model("m")
        );
        let whole = Desk::new().play(&args).exits(1);
        Self { _server: server, seen, allowance, args, whole }
    }

    /// Requests since the undisturbed run, opening checks aside.
    fn sent(&self) -> usize {
        self.seen.load(SeqCst) - self.needed()
    }

    fn needed(&self) -> usize {
        self.whole.calls("agent") as usize - 1
    }

    /// Resumes to the end, and returns how many requests were sent more than once.
    fn finish(&self, desk: &Desk) -> usize {
        self.allowance.store(usize::MAX, SeqCst);
        assert_eq!(desk.play("--resume last").exits(1).verdicts(), self.whole.verdicts());
        self.sent() - self.needed()
    }
}

fn survives_kills(kills: usize, trials: usize) {
    let (run, desk) = (Rationed::start(trials), Desk::new());
    let mut dice = rand::rngs::ChaCha8Rng::seed_from_u64(7);
    for kill in 0..kills {
        // The ration keeps work for later rounds. The kill comes before it is used up, at any point of a step.
        let (target, pause) = (run.sent() + dice.random_range(1..8), dice.random_range(0..3000));
        run.allowance.store(run.needed() / (kills + 1), SeqCst);
        let mut child = desk.start(if kill == 0 { &run.args } else { "--resume last" });
        wait_until("it has sent some requests", || run.sent() >= target);
        std::thread::sleep(Duration::from_micros(pause));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "it had finished");
    }
    let repeated = run.finish(&desk);
    println!("{kills} kills repeated {repeated} of {} requests", run.needed());
    assert!(repeated <= kills * JOBS);
}

#[test]
fn a_killed_run_repeats_only_the_calls_in_flight() {
    survives_kills(4, 3);
}

#[test]
#[ignore = "needs half a minute"]
fn a_run_killed_fifty_times_repeats_only_the_calls_in_flight() {
    survives_kills(50, 30);
}

#[test]
fn a_second_writer_is_refused_and_ctrl_c_loses_nothing() {
    let (run, desk) = (Rationed::start(2), Desk::new());
    run.allowance.store(9, SeqCst);
    let child = desk.start(&run.args);
    wait_until("every job has stalled", || run.sent() == 9 + JOBS);
    desk.play("--resume last").exits(2).warns("another process");
    interrupt(child).exits(130).warns("--resume");
    assert_eq!(run.finish(&desk), JOBS);
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let (run, desk) = (Rationed::start(3), Desk::new());
    // A limit on file size, in blocks of 512 bytes, makes writes fail as a full disk does.
    desk.run_limited("trap '' XFSZ; ulimit -f 800", &format!("run {}", run.args)).exits(2).warns("disk");
    assert!((1..run.needed()).contains(&run.sent()));
    assert!(run.finish(&desk) <= JOBS);
}
