//! The Python package: its own tests, and its wheel.

use std::path::Path;
use std::process::Command;

use crate::support::process::python;
use crate::support::{Ran, project};

#[test]
#[ignore = "needs tests/python/requirements.txt"]
fn the_packages_own_tests_pass() {
    let program_folder = Path::new(env!("CARGO_BIN_EXE_redtape")).parent().unwrap();
    let path = format!("{}:{}", program_folder.display(), std::env::var("PATH").unwrap());
    let mut pytest = Command::new(python());
    pytest.args(["-m", "pytest", "-p", "no:cacheprovider"]).arg(project("tests/python"));
    pytest.env("PATH", path).env("PYTHONPATH", project("python")).env("OPENAI_AGENTS_DISABLE_TRACING", "1");
    Ran::from(pytest.output().unwrap()).exits(0);
}
