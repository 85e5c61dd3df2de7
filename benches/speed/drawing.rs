//! What drawing events costs: alone, as part of a whole run, and in a shard.

use std::path::Path;
use std::time::Duration;

use crate::process::{redtape, start};
use crate::server::Server;
use crate::{ROOT, airline, bundled_airline, edited_airline};

pub fn events_and_check(desk: &Path) {
    let baseline = std::env::var("REDTAPE_BASELINE").ok().map(|checkout| {
        let own_desk = desk.join("baseline");
        std::fs::create_dir(&own_desk).unwrap();
        (format!("{checkout}/target/release/redtape"), packs_of(&checkout, &own_desk))
    });
    for (place, (name, pack)) in packs_of(ROOT, desk).into_iter().enumerate() {
        for (job, command) in [("1,000 events", "events --events 1000 --json"), ("check", "check")] {
            let used = redtape(desk, &format!("{command} {pack}")).wait();
            print!("{job} on {name}: {:.2?}, {:.2?} of CPU", used.wall, used.cpu);
            if let Some((program, packs)) = &baseline {
                let before = start(program, desk, &format!("{command} {}", packs[place].1), &[]).wait().cpu;
                print!(", which is {:.1}% of the baseline's {before:.2?}", 100.0 * used.cpu.div_duration_f64(before));
            }
            println!();
        }
    }
}

/// Each pack's name and arguments, as a checkout ships it. An earlier release cannot read today's packs.
fn packs_of(checkout: &str, desk: &Path) -> [(&'static str, String); 5] {
    let unindexed = edited_airline(checkout, desk, |prepare| {
        prepare.lines().filter(|line| !line.starts_with("CREATE INDEX")).collect::<Vec<_>>().join("\n")
    });
    [
        ("library", "library".to_owned()),
        ("retail", "retail".to_owned()),
        ("bank", "bank".to_owned()),
        ("the airline", airline(&format!("{checkout}/examples/tau-airline"))),
        ("the airline with no indexes", unindexed),
    ]
}

/// Loading the pack, drawing each event, playing it once and grading it.
pub fn whole_run(desk: &Path) {
    const EVENTS: u32 = 1000;
    for twists in ["none", "all"] {
        let server = Server::start(Duration::ZERO);
        let flags = format!("--events {EVENTS} --twists {twists} --max-steps 11 --jobs 64 --agent {}", server.model);
        let used = redtape(desk, &format!("run {} {flags}", bundled_airline())).wait();
        let calls = server.requests() as f64 / f64::from(EVENTS);
        println!(
            "CPU a conversation in a whole run, twists {twists}: {:.1?} ({calls:.1} model calls)",
            used.cpu / EVENTS
        );
    }
}

pub fn shard(desk: &Path) {
    let [whole, tenth] = ["", "--shard 1/10 --out shard.db"].map(|share| {
        let server = Server::start(Duration::ZERO);
        let flags = format!("--events 5000 --max-steps 11 --jobs 64 --agent {} {share}", server.model);
        redtape(desk, &format!("run {} {flags}", bundled_airline())).wait().cpu
    });
    println!(
        "one shard in ten of 5,000 events: {:.0}% of the whole run's {whole:.1?} of CPU",
        100.0 * tenth.div_duration_f64(whole)
    );
}
