//! A key goes to its own server, and nowhere else.

use serde_json::json;

use crate::support::Desk;
use crate::support::eager::eager;
use crate::support::server::{Reply, Server, is_preflight};

const KEY: &str = "sk-test-0123456789abcdef";

#[test]
fn each_preset_finds_its_address_and_sends_its_own_key() {
    let presets = [
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1", "max_completion_tokens"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/openai/v1", "max_completion_tokens"),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1", "max_tokens"),
        ("gemini", "GEMINI_BASE_URL", "GEMINI_API_KEY", "/v1beta/openai", "max_tokens"),
        ("openrouter", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", "/api/v1", "max_tokens"),
        ("groq", "GROQ_BASE_URL", "GROQ_API_KEY", "/openai/v1", "max_completion_tokens"),
        ("ollama", "OLLAMA_HOST", "OLLAMA_API_KEY", "/v1", "max_tokens"),
        ("vllm", "VLLM_BASE_URL", "VLLM_API_KEY", "/v1", "max_tokens"),
        ("llama.cpp", "LLAMA_BASE_URL", "LLAMA_API_KEY", "/v1", "max_tokens"),
    ];
    for (preset, base, key, path, limit) in presets {
        let server = Server::start(|_| Reply::raw(401, &[], "no"));
        let desk = Desk::new().with("OPENAI_API_KEY", "another").with(key, KEY);
        let desk = desk.with(base, server.url().trim_end_matches("/v1"));
        desk.copy_pack("library").append("pack/redtape.toml", "[models.agent]\nmax_tokens = 9\nextra = { seed = 4 }");
        desk.play(&format!("pack --events 1 --difficulty 2..2 --agent {preset}:org/m:8b")).exits(2).warns(key);
        let sent = &server.received()[0];
        assert!(sent.head.starts_with(&format!("POST {path}/chat/completions ")), "{}", sent.head);
        let header = if preset == "azure" { "api-key:" } else { "authorization: Bearer" };
        assert!(sent.head.contains(&format!("{header} {KEY}\r")) && !sent.head.contains("another"), "{}", sent.head);
        assert_eq!(json!([sent.body["model"], sent.body[limit], sent.body["seed"]]), json!(["org/m:8b", 9, 4]));
    }
}

#[test]
fn a_named_server_gets_no_key_and_no_setting_unasked() {
    let server = Server::start(eager);
    let desk = Desk::new().with("OPENAI_API_KEY", KEY).with("OPENAI_ORG_ID", KEY).with("REDTAPE_USER_KEY", KEY);
    desk.play(&format!("library --events 1 --difficulty 2..2 --agent {}", server.model("m")));
    assert!(server.received().len() > 1);
    for sent in server.received() {
        assert!(!sent.head.contains(KEY) && !sent.head.contains("authorization"), "{}", sent.head);
        assert!(sent.body.as_object().unwrap().keys().all(|key| ["model", "messages", "tools"].contains(&&**key)));
    }
}

#[test]
fn a_key_that_the_server_repeats_is_stored_nowhere() {
    let turns = std::sync::atomic::AtomicUsize::new(0);
    let server = Server::start(move |_| match turns.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
        0 | 1 => Reply::text(format!("Your key is {KEY}.")),
        2 => Reply::raw(500, &[], format!("failed for {KEY}")),
        3 => Reply::raw(400, &[], json!({"error": {"message": format!("{KEY} sent nonsense")}})),
        _ => Reply::raw(401, &[], json!({"error": {"message": format!("{KEY} is revoked")}})),
    });
    let desk = Desk::new().with("REDTAPE_AGENT_KEY", KEY);
    let ran =
        desk.play(&format!("library --events 2 --difficulty 2..3 --jobs 1 --agent {}", server.model("m"))).exits(2);
    assert!(server.received()[0].head.contains(KEY));
    let report = desk.run("report last --format html").exits(0);
    let everything = [desk.stored(), ran.stderr, ran.stdout, report.stdout, report.stderr].concat();
    for seen in ["Your key is [key]", "failed for [key]", "[key] sent nonsense", "[key] is revoked"] {
        assert!(everything.contains(seen), "{seen}");
    }
    assert!(!everything.contains(KEY));
}

#[test]
fn a_key_in_the_settings_is_refused_without_being_repeated() {
    let server = Server::start(eager);
    let (url, host) = (server.url(), server.url().replace("http://", ""));
    let cases = [
        (format!("--agent m@http://me:{KEY}@{host}"), String::new()),
        (format!("--agent 'm@{url}?api-key={KEY}'"), String::new()),
        (format!("--agent http://me:{KEY}@{host}"), String::new()),
        (format!("--agent m@{url}"), format!("[models.agent]\nkey_env = '{KEY}'")),
        (format!("--agent m@{url}"), format!("[agent]\nurl = '{url}'\nheaders = {{ Authorization = 'Bearer {KEY}' }}")),
    ];
    for (flags, manifest) in cases {
        let desk = Desk::new();
        desk.copy_pack("library").append("pack/redtape.toml", &manifest);
        let ran = desk.play(&format!("pack --events 1 --difficulty 2..2 {flags}")).exits(2).warns("key");
        assert!(!(ran.stderr + &desk.stored()).contains(KEY), "{flags} {manifest}");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_redirect_to_another_server_is_not_followed() {
    let other = Server::start(eager);
    let location = format!("{}/chat/completions", other.url());
    let server = Server::start(move |request| match is_preflight(request) {
        true => eager(request),
        false => Reply::raw(307, &[("location", &location)], ""),
    });
    let desk = Desk::new().with("REDTAPE_AGENT_KEY", KEY);
    desk.play(&format!("library --events 1 --difficulty 2..2 --agent {}", server.model("m")))
        .exits(2)
        .warns("redirects");
    assert!(other.requests().is_empty());
}
