//! Each file of examples/agents, run as its first lines say. The desk that they share is correct.

use std::process::Command;

use crate::support::eager::eager;
use crate::support::process::{Background, python};
use crate::support::server::Server;
use crate::support::{Desk, project};

fn example(name: &str) -> String {
    project("examples/agents").join(name).display().to_string()
}

fn serve(name: &str, more: &[&str]) -> Background {
    Background::start(|port| {
        let mut command = Command::new(python());
        command.arg(example(name)).arg(port).args(more);
        command
    })
}

fn passes(desk: &Desk, events: u64, agent: &str) {
    let ran = desk.play(&format!("library --events {events} --seed 4 --agent '{agent}'")).exits(0);
    assert_eq!(ran.count("passed"), events);
}

#[test]
#[ignore = "needs Python"]
fn the_subprocess_passes() {
    passes(&Desk::new(), 12, &format!("cmd:{} {}", python(), example("jsonl_agent.py")));
}

#[test]
#[ignore = "needs Python"]
fn both_endpoints_pass() {
    let server = serve("http_agent.py", &[]);
    for table in ["stateless.toml", "stateful.toml"] {
        passes(&Desk::new().with("AGENT_PORT", server.port), 12, &example(table));
    }
}

#[test]
#[ignore = "needs Python"]
fn own_tools_pass_whether_or_not_calls_are_reported() {
    for flag in ["", "--quiet"] {
        passes(&Desk::new(), 12, &format!("cmd+own:{} {} {flag}", python(), example("own_tools_agent.py")));
    }
}

#[test]
#[ignore = "needs examples/agents/requirements.txt"]
fn the_official_mcp_client_passes() {
    passes(&Desk::new(), 3, &format!("cmd+mcp:{} {}", python(), example("mcp_agent.py")));
}

#[test]
#[ignore = "needs examples/agents/requirements.txt"]
fn the_official_a2a_server_passes_in_both_versions() {
    for version in ["1.0", "0.3"] {
        let server = serve("a2a_agent.py", &[version]);
        passes(&Desk::new(), 6, &format!("a2a+mcp:http://127.0.0.1:{}", server.port));
    }
}

#[test]
#[ignore = "needs examples/agents/requirements.txt"]
fn a_model_inside_pydantic_ai_is_graded_as_it_is_alone() {
    let model = Server::start(eager);
    let desk = Desk::new().with("OPENAI_BASE_URL", model.url()).with("OPENAI_API_KEY", "none");
    let agent = format!("cmd+mcp:{} {} openai-chat:m", python(), example("pydantic_ai_agent.py"));
    let run = |agent: &str| desk.play(&format!("library --events 2 --seed 4 --jobs 1 --agent '{agent}'")).exits(1);
    assert_eq!(run(&agent).verdicts(), run(&model.model("m")).verdicts());
}
