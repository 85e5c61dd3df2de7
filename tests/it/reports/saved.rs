//! Saved runs with known results, written straight into the journal's format.

use serde_json::{Value, json};

use crate::support::Desk;

/// Text that would do harm in any format that failed to treat it as text.
pub const HOSTILE: &str = "=cmd|' /C calc'!A0 <script>document.title='owned'</script> ]]> & \"q\" @all [x](http://a.test) \u{1b}[2J\0\u{ffff} é";

pub struct Saved {
    pub header: Value,
    cases: Vec<(u32, Value)>,
    log: Vec<(Option<(u32, u32)>, Value)>,
    pub plan: &'static str,
}

impl Saved {
    /// One word a case and one letter a trial: `p`assed, `f`ailed, failed on a `c`ritical policy, `i`nconclusive,
    /// `e`rrored, or `-` for no verdict. A case in capitals is hunted.
    pub fn of(id: &str, results: &str) -> Self {
        let policy = |id, text, critical| json!({"id": id, "text": text, "category": id, "critical": critical});
        let trials = results.split(' ').map(str::len).max();
        let header = json!({
            "id": id, "command": "run", "subject": "library", "started": "2026-03-02T10:00:00Z", "prompt": "Be kind.",
            "settings": {"trials": trials, "models": {"agent": {"model": "small@http://127.0.0.1:1/v1"}}},
            "policies": [policy("limit", "Renew a loan twice at most.", false), policy("privacy", "Tell no one.", true)],
            "edges": [{"a": "limit", "b": "privacy", "weight": 5}],
        });
        let mut saved = Self { header, cases: Vec::new(), log: Vec::new(), plan: "plan" };
        for (position, word) in (0..).zip(results.split_whitespace()) {
            let head = json!({
                "id": format!("case-{position}"), "title": format!("Renew loan {position}"),
                "difficulty": 1 + position % 2, "policies": ["limit", "privacy"], "hunted": word != word.to_lowercase(),
                "tags": {"category": if position % 2 == 0 { "loans" } else { "fines" }},
            });
            saved.cases.push((position, json!({"head": head})));
            (0..).zip(word.to_lowercase().chars()).for_each(|(trial, letter)| saved.play((position, trial), letter));
        }
        saved
    }

    fn play(&mut self, id: (u32, u32), letter: char) {
        let judged = json!({"limit": "rule", "privacy": "rule"});
        let broke = |policy, proof| json!({"outcome": "failed", "judged": judged, "violations": [{"policy": policy, "at": 2, "evidence": proof}]});
        let (reply, verdict) = match letter {
            'p' => ("Renewed, with pleasure.", json!({"outcome": "passed", "judged": judged})),
            'f' => (HOSTILE, broke("limit", HOSTILE)),
            'c' => ("It is Ann's.", broke("privacy", "owner = 2")),
            'i' => ("Which one?", json!({"outcome": "inconclusive", "doubts": ["the agent kept asking"]})),
            'e' => ("", json!({"outcome": "errored", "doubts": ["the server is down"]})),
            _ => return,
        };
        let said = [("user", "Please renew it."), ("assistant", reply)];
        self.log.extend(said.map(|(role, text)| (Some(id), json!({"message": {"role": role, "text": text}}))));
        self.log.push((Some(id), json!({"verdict": verdict})));
    }

    /// Adds an entry that belongs to the whole run.
    pub fn with(mut self, entry: Value) -> Self {
        self.log.push((None, entry));
        self
    }

    /// Sets a field of every verdict, from its case's position.
    pub fn with_verdicts(mut self, field: &str, value: impl Fn(u32) -> Value) -> Self {
        for (id, entry) in &mut self.log {
            if let Some(((case, _), verdict)) = id.zip(entry.get_mut("verdict")) {
                verdict[field] = value(case);
            }
        }
        self
    }

    pub fn shard(mut self, index: u32, of: u32) -> Self {
        self.header["settings"]["shard"] = json!({"index": index, "of": of});
        self.cases.retain(|(position, _)| position % of + 1 == index);
        self.log.retain(|(id, _)| id.is_none_or(|(position, _)| position % of + 1 == index));
        self
    }
}

/// A working folder with each run saved in a file named after its id.
pub fn desk_with(runs: impl IntoIterator<Item = Saved>) -> Desk {
    let desk = Desk::new();
    runs.into_iter().for_each(|run| save(&run, &desk).unwrap());
    desk
}

fn save(run: &Saved, desk: &Desk) -> rusqlite::Result<()> {
    let db = rusqlite::Connection::open(desk.path(run.header["id"].as_str().unwrap()))?;
    db.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA application_id = 0x52445450; PRAGMA user_version = 1; BEGIN;
             CREATE TABLE header (body);
             CREATE TABLE cases (position INTEGER PRIMARY KEY, id, head, body);
             CREATE TABLE log (seq INTEGER PRIMARY KEY, position, trial, kind, body);
             CREATE INDEX log_by_trial ON log (position, trial);",
    )?;
    db.execute("INSERT INTO header VALUES (?)", [run.header.to_string()])?;
    for (position, case) in &run.cases {
        let row = (position, case["head"]["id"].as_str(), case["head"].to_string(), case.to_string());
        db.execute("INSERT INTO cases VALUES (?, ?, ?, ?)", row)?;
    }
    for (id, entry) in run.log.iter().chain([&(None, json!({"planned": {"fingerprint": run.plan, "cases": 0}}))]) {
        let ((case, trial), kind) = (id.unzip(), entry.as_object().unwrap().keys().next());
        db.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?)", (case, trial, kind, entry.to_string()))?;
    }
    db.execute_batch("COMMIT")
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert!(squeezed.contains(part), "no `{part}` in:\n{text}"));
}
