//! What a trial costs when it gets a database of its own on PostgreSQL.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/postgres.rs"]
mod postgres;

use std::path::Path;

use postgres::{PASSWORD, Postgres};

use crate::ROOT;
use crate::process::{Used, redtape_with};

/// So many customers, with their hires, take about a megabyte.
const CUSTOMERS_PER_MB: usize = 1200;

pub fn sandbox(desk: &Path) {
    for (megabytes, from_dump) in [(10, false), (1000, false), (200, true)] {
        let server = Postgres::start();
        server.run(include_str!("../../tests/fixtures/boats.sql"));
        server.run(&more_rows(megabytes * CUSTOMERS_PER_MB));
        server.run("ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf(); CHECKPOINT");
        let size = server.query("SELECT pg_size_pretty(sum(pg_total_relation_size(relid))) FROM pg_stat_user_tables");
        let database = if from_dump {
            std::fs::write(desk.join("dump.sql"), server.dump()).unwrap();
            "dump.sql".to_owned()
        } else {
            server.url()
        };
        let line = format!("--database {database} --sandbox {}", server.url());
        let [few, many] = [1, 11].map(|trials| play(desk, &format!("{line} --trials {trials} --jobs 1"), 0));
        let at_once = play(desk, &format!("{line} --trials 11 --jobs 16"), 16);
        println!(
            "{} from {}: {:.0?} a trial; 220 trials in {:.1?} with {} MiB, or 16 at once in {:.1?}",
            size[0],
            if from_dump { "a dump" } else { "a URL" },
            many.wall.saturating_sub(few.wall) / 200,
            many.wall,
            many.peak_kib / 1024,
            at_once.wall
        );
    }
}

fn more_rows(customers: usize) -> String {
    format!(
        "INSERT INTO customers (id, email, \"Full Name\")
         SELECT md5(n::text)::uuid, n || '@example.org', 'Customer ' || n FROM generate_series(61, {customers}) n;
         INSERT INTO hires (customer_id, boat_id, starts_at, hours)
         SELECT id, k, now() + k * interval '20 hours', k FROM customers, generate_series(1, 4) k;
         UPDATE hires SET starts_at = now() + id * interval '1 hour' WHERE id <= 180;
         ANALYZE"
    )
}

/// Runs the tests' correct agent, which errors a trial that sees another's rows, and waits until `together` have begun.
fn play(desk: &Path, flags: &str, together: usize) -> Used {
    for file in ["marina.py", "policies.toml", "redtape.toml", "tools.toml"] {
        std::fs::copy(format!("{ROOT}/tests/it/real_system/marina/{file}"), desk.join(file)).unwrap();
    }
    std::fs::write(desk.join("begun"), "").unwrap();
    let (package, together) = (format!("{ROOT}/python"), together.to_string());
    let variables = [("PYTHONPATH", package.as_str()), ("PGPASSWORD", PASSWORD), ("TOGETHER", &together)];
    let used = redtape_with(desk, &format!("run --events 20 {flags}"), &variables).wait();
    assert!(used.passed, "a trial failed");
    used
}
