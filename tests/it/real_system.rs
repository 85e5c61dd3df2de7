//! A team's own agent and tools, on a PostgreSQL server of the test's own.

mod campsite;
mod campsite_model;
mod package;
mod real_tools;
mod sandbox;
mod typescript;

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::process::python;
use crate::support::{Desk, project};

/// A folder with the marina's pack, agent and dump, in which the Python package is found without a wheel.
fn marina() -> Desk {
    let desk = python_desk();
    desk.copy_folder("tests/it/real_system/marina", "");
    desk.write("boats.sql", std::fs::read(project("tests/fixtures/boats.sql")).unwrap());
    desk
}

fn python_desk() -> Desk {
    Desk::new()
        .with("PYTHONPATH", project("python").display())
        .with("REDTAPE_PYTHON", python())
        .with("PGPASSWORD", PASSWORD)
}

/// A server, and the marina with that server's dump as its database.
fn marina_with_dump() -> (Postgres, Desk) {
    let server = Postgres::start();
    let desk = marina();
    server.run(&desk.read("boats.sql"));
    desk.write("boats.sql", server.dump());
    (server, desk)
}
