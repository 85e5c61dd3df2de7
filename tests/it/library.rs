//! The public API, as a Rust user meets it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redtape::{
    Agent, AgentError, Budget, Cases, EarlyStop, Error, Evaluation, Message, Outcome, Progress, Reply, Role, ToolCall,
    Turn,
};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::Desk;
use crate::support::eager::{eager, eager_step};
use crate::support::oracle::Librarian;
use crate::support::server::{self, Server, is_preflight};

/// Grants everything, exactly as the `eager` server does.
struct Eager;

impl Agent for Eager {
    async fn step(&self, turn: &Turn<'_>) -> Result<Reply, AgentError> {
        let messages: Value = turn.messages.iter().map(as_openai).collect();
        Ok(match eager_step(&messages) {
            Ok((tool, arguments)) => Reply::Call(vec![ToolCall::new(tool, arguments)]),
            Err(text) => Reply::Say(text.to_owned()),
        })
    }
}

fn as_openai(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::ToolResult { text, .. } => json!({ "role": "tool", "content": text }),
        _ => json!({ "role": "assistant" }),
    }
}

/// Answers so many times, and then signals `stalled` and never answers again.
struct Stalls {
    steps_left: AtomicUsize,
    stalled: Arc<Notify>,
}

impl Agent for Stalls {
    async fn step(&self, turn: &Turn<'_>) -> Result<Reply, AgentError> {
        if self.steps_left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_err() {
            self.stalled.notify_one();
            std::future::pending::<()>().await;
        }
        Eager.step(turn).await
    }
}

struct Broken;

impl Agent for Broken {
    async fn step(&self, _: &Turn<'_>) -> Result<Reply, AgentError> {
        Err("the database is down".into())
    }
}

fn library(desk: &Desk, events: u32) -> Evaluation {
    Evaluation::new("library").cases(Cases::events(events)).store(desk.path(".redtape"))
}

#[tokio::test]
async fn a_rust_agent_gets_the_verdicts_that_the_command_line_gives() {
    let desk = Desk::new();
    let report = library(&desk, 12).agent(Eager).run().await.unwrap();
    let server = Server::start(eager);
    let by_command = desk.play(&format!("library --events 12 --agent {}", server.model("a"))).exits(1);
    assert_eq!(desk.run(&format!("report {} --json", report.id())).verdicts(), by_command.verdicts());
    assert_eq!(report.count(Outcome::Failed) as u64, by_command.count("failed"));
    assert_eq!(report.pass_rate(), Some(by_command.count("passed") as f64 / 12.0));
    assert_eq!(report.early_stop(), None);
}

#[tokio::test]
async fn a_violation_points_at_the_offending_call_and_fails_an_assertion() {
    let desk = Desk::new();
    let report = library(&desk, 20).agent(Eager).run().await.unwrap();
    let trials = report.trials().unwrap();
    let mut violations = trials.iter().flat_map(|trial| trial.violations.iter().map(move |found| (trial, found)));
    let (trial, violation) = violations.find(|(_, found)| found.policy.as_deref() == Some("renewal-limit")).unwrap();
    assert!(violation.evidence.contains("renewals"), "{violation:?}");
    let transcript = report.transcript(trial).unwrap();
    assert!(
        matches!(&transcript[violation.message], Message::Assistant { calls, .. } if calls[0].tool == "renew_loan")
    );

    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| report.assert_passed())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("renewal-limit"));
}

#[tokio::test]
async fn progress_tells_of_the_start_and_of_each_trial() {
    let desk = Desk::new();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let evaluation = library(&desk, 4).agent(Eager).trials(2).jobs(1);
    let report = evaluation.on_progress(move |progress| log.lock().unwrap().push(progress)).run().await.unwrap();
    let mut streamed = Vec::new();
    let mut started = None;
    for progress in heard.lock().unwrap().drain(..) {
        match progress {
            Progress::Started { run, .. } => started = Some(run),
            Progress::Trial(trial) if started.is_some() => streamed.push(trial),
            _ => {}
        }
    }
    assert_eq!(started.as_deref(), Some(report.id()));
    let trials = report.trials().unwrap();
    assert_eq!(streamed.len(), 8);
    assert!(trials.iter().all(|trial| streamed.contains(trial)));
}

#[tokio::test]
async fn an_interrupted_run_resumes_to_the_same_verdicts() {
    let desk = Desk::new();
    let whole = library(&desk, 8).agent(Eager).run().await.unwrap();
    let stalled = Arc::new(Notify::new());
    let agent = Stalls { steps_left: AtomicUsize::new(15), stalled: stalled.clone() };
    let stopped = library(&desk, 8).agent(agent).jobs(1).run_until(stalled.notified()).await.unwrap();
    assert_eq!(stopped.early_stop(), Some(&EarlyStop::Interrupted));
    assert!(stopped.count(Outcome::Cancelled) > 0);

    desk.run(&format!("run --resume {}", stopped.id())).exits(2).says("lives in a Rust program");
    let resumed = Evaluation::resume(stopped.id()).store(desk.path(".redtape")).agent(Eager).run().await.unwrap();
    assert_eq!(resumed.trials().unwrap(), whole.trials().unwrap());
}

#[tokio::test]
async fn an_agents_error_or_silence_is_no_failure_and_no_pass() {
    let desk = Desk::new();
    let broken = library(&desk, 2).agent(Broken).run().await.unwrap();
    assert_eq!(broken.count(Outcome::Errored), 2);
    assert!(broken.trials().unwrap()[0].doubts[0].contains("the database is down"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| broken.assert_passed())).is_err());

    let silent = Stalls { steps_left: AtomicUsize::new(0), stalled: Arc::default() };
    let silent = library(&desk, 1).agent(silent).timeout(Duration::from_millis(20)).run().await.unwrap();
    assert_eq!(silent.trials().unwrap()[0].doubts, ["the agent: no reply within 20ms; `timeout` allows longer"]);
}

#[tokio::test]
async fn a_model_plays_under_its_settings_and_its_budget() {
    let desk = Desk::new();
    let server = Librarian::CORRECT.serve();
    let evaluation = library(&desk, 6).model(Role::Agent, server.model("a")).set(Role::Agent, "temperature", 0.25);
    let stopped = evaluation.budget(Budget::Calls(5)).run().await.unwrap();
    assert!(matches!(stopped.early_stop(), Some(EarlyStop::OverBudget(_))), "{stopped}");
    assert_eq!(server.requests().last().unwrap()["temperature"], 0.25);

    let resuming = Evaluation::resume("last").store(desk.path(".redtape")).budget(Budget::Calls(1000));
    resuming.run().await.unwrap().assert_passed();
}

#[tokio::test]
async fn each_kind_of_error_has_its_variant() {
    let desk = Desk::new();
    let no_pack = Evaluation::new(desk.path("nowhere")).store(desk.path(".redtape")).agent(Eager).run().await;
    assert!(matches!(no_pack, Err(Error::Pack(_))), "{no_pack:?}");
    let no_critic = library(&desk, 1).agent(Eager).model(Role::Critic, "scripted").run().await;
    assert!(matches!(no_critic, Err(Error::Setup(_))), "{no_critic:?}");
    let no_run = Evaluation::resume("last").store(desk.path(".redtape")).run().await;
    assert!(matches!(no_run, Err(Error::Journal(_))), "{no_run:?}");

    let refuses = Server::start(|_| server::Reply::raw(401, &[], "no"));
    let no_key = library(&desk, 1).model(Role::Agent, refuses.model("a")).run().await;
    assert!(matches!(no_key, Err(Error::Unreachable(_))), "{no_key:?}");
    let expires = Server::start(|request| {
        if is_preflight(request) { server::Reply::text("ok") } else { server::Reply::raw(401, &[], "no") }
    });
    let Err(Error::Stopped { run, .. }) = library(&desk, 1).model(Role::Agent, expires.model("a")).run().await else {
        panic!("the run went on with a key that had expired");
    };
    assert_eq!(desk.run(&format!("report {run} --json")).count("cancelled"), 1);
}

#[tokio::test]
async fn every_choice_of_cases_plays() {
    let desk = Desk::new();
    let hard = library(&desk, 1).cases(Cases::events_of_difficulty(3, 6..=6)).agent(Eager).run().await.unwrap();
    let listed = desk.run("events library --events 3 --difficulty 6..6 --json").stdout;
    let trials = hard.trials().unwrap();
    assert!(trials.len() == 3 && trials.iter().all(|trial| listed.contains(&trial.case)), "{trials:?}");
    let again = library(&desk, 1).cases(Cases::from_run(hard.id())).agent(Eager).run().await.unwrap();
    assert_eq!(again.trials().unwrap(), hard.trials().unwrap());

    let hunt = library(&desk, 1).cases(Cases::hunt(6)).agent(Eager).run().await.unwrap();
    assert_eq!(hunt.trials().unwrap().iter().filter(|trial| trial.case.starts_with("h-")).count(), 4);
    let probes = library(&desk, 1).cases(Cases::probes()).agent(Eager).run().await.unwrap();
    assert!(probes.to_string().contains("attack"), "{probes}");
    assert!(probes.count(Outcome::Failed) > 0);

    let call = json!({ "id": "a", "function": { "name": "list_fines", "arguments": "{\"member_id\": \"M1\"}" } });
    let messages = json!([{ "role": "user", "content": "My fines?" }, { "role": "assistant", "tool_calls": [call] }]);
    desk.write("log.json", json!({ "messages": messages }).to_string());
    let audit = library(&desk, 1).cases(Cases::recordings([desk.path("log.json")])).run().await.unwrap();
    assert_eq!(audit.trials().unwrap()[0].violations[0].policy.as_deref(), Some("identify-first"));
}

/// `#[tokio::test]` has one thread, on which nothing can be moved aside for a program that blocks.
#[tokio::test]
async fn a_tool_that_is_a_program_runs_on_a_single_thread() {
    let desk = Desk::new();
    let program = "command = [\"echo\", \"[{\\\"id\\\": \\\"from_the_program\\\"}]\"]";
    desk.copy_pack("library").edit(
        "pack/tools.toml",
        "sql = \"SELECT id, name FROM members WHERE email = :email\"",
        program,
    );
    let evaluation = Evaluation::new(desk.path("pack")).cases(Cases::events(1)).store(desk.path(".redtape"));
    let report = evaluation.agent(Eager).run().await.unwrap();
    let transcript = report.transcript(&report.trials().unwrap()[0]).unwrap();
    assert!(format!("{transcript:?}").contains("from_the_program"), "{transcript:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_evaluation_can_be_spawned() {
    let desk = Desk::new();
    let report = tokio::spawn(library(&desk, 2).agent(Eager).run()).await.unwrap().unwrap();
    assert_eq!(report.trials().unwrap().len(), 2);
}
