//! A small run against a real server.

use std::process::{Command, Stdio};

use crate::support::process::{Background, python};
use crate::support::{Desk, project};

#[test]
#[ignore = "needs llama-server (on PATH or in REDTAPE_TEST_LLAMA_SERVER), tests/it/servers/requirements.txt and a download"]
fn a_run_completes_against_llama_cpp() {
    let desk = Desk::new().with("LLAMA_API_KEY", "a-key-for-this-test");
    let model = desk.path("model.gguf");
    assert!(Command::new(python()).arg(project("tests/it/servers/to_gguf.py")).arg(&model).status().unwrap().success());
    let server = Background::start(|port| {
        let mut command = Command::new(std::env::var("REDTAPE_TEST_LLAMA_SERVER").unwrap_or("llama-server".into()));
        command.args(["--port", port, "--api-key", "a-key-for-this-test", "--temp", "0", "-c", "4096", "-np", "1"]);
        command
            .args(["--threads", "1", "--repeat-penalty", "1.3", "-n", "400", "-m"])
            .arg(&model)
            .stderr(Stdio::null());
        command
    });
    let desk = desk.with("LLAMA_BASE_URL", format!("127.0.0.1:{}", server.port));
    // The model is too small to be brief unless it is told to.
    desk.write("prompt.md", "You work at a library. Answer in one short sentence.");
    let ran = desk
        .play("library --prompt prompt.md --max-steps 2 --events 1 --difficulty 2..2 --jobs 1 --agent llamacpp:smol");
    println!("{}\n{}", ran.stderr, ran.stdout);
    assert!(ran.count("errored") == 0 && ran.count("passed") + ran.count("failed") > 0);
    assert!(desk.messages().iter().any(|message| message["role"] == "assistant" && message["text"].is_string()));
}
