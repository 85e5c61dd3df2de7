//! A small run for the screen's tests, written as the runner writes one.

use serde_json::json;
use tempfile::TempDir;

use crate::journal::{Entry, Writer};
use crate::types::*;

pub struct Sample {
    pub writer: Writer,
    _folder: TempDir,
}

impl Sample {
    pub fn new(header: RunHeader) -> Self {
        let folder = TempDir::new().unwrap();
        Self { writer: Writer::create(&folder.path().join("run.db"), &header).unwrap(), _folder: folder }
    }

    /// A run with no policies, whose cases have no difficulty.
    pub fn bare(cases: u32, trials: u32) -> Self {
        let settings = RunSettings { trials, ..RunSettings::default() };
        let sample = Self::new(RunHeader { command: "qa".into(), settings, ..RunHeader::default() });
        for position in 0..cases {
            sample.add_case(position, CaseMeta::default());
        }
        sample
    }

    pub fn add_case(&self, position: u32, meta: CaseMeta) {
        let meta = CaseMeta { id: format!("case-{position}"), ..meta };
        self.writer.add_case(position, &Case { meta, ..Case::default() }).unwrap();
    }

    pub fn write(&self, case: u32, entry: Entry) {
        self.writer.append(TrialId { case, trial: 0 }, &entry).unwrap();
    }

    pub fn say(&self, case: u32, role: Speaker, text: &str) {
        self.write(case, Entry::Message(Message::new(role, text)));
    }

    pub fn grade(&self, case: u32, outcome: Outcome) {
        let violation =
            Violation { cause: Some("wrong answer".into()), evidence: "not Paris".into(), ..Violation::default() };
        let violations = if outcome == Outcome::Failed { vec![violation] } else { Vec::new() };
        self.write(case, Entry::Verdict(Verdict { outcome, violations, ..Verdict::default() }));
    }

    pub fn stop(&self) {
        self.writer.append(None, &Entry::Stopped(None)).unwrap();
    }

    /// Seven events: two passed, two failed, one inconclusive, one under way and one still queued.
    pub fn library() -> Self {
        let sample = Self::new(header());
        for (position, walk) in (0..).zip(WALKS) {
            sample.writer.add_case(position, &event(position, walk)).unwrap();
        }
        for case in 0..6 {
            sample.converse(case);
        }
        let broken = Violation {
            policy: Some("renewal-limit".into()),
            at: 5,
            evidence: "renew_loan: id = 101, renewals = 2".into(),
            ..Violation::default()
        };
        let undone = Violation {
            kind: ViolationKind::Completeness,
            at: 7,
            cause: Some("renew left undone".into()),
            evidence: "loan 104 was not renewed".into(),
            ..Violation::default()
        };
        let not_judged = [("no-legal-advice".to_owned(), "there is no critic".to_owned())].into();
        let verdicts = [
            verdict(0, Outcome::Passed),
            Verdict { violations: vec![broken], changed: vec![renewal(101)], ..verdict(1, Outcome::Failed) },
            Verdict {
                doubts: vec!["the agent was still asking questions".into()],
                ..verdict(2, Outcome::Inconclusive)
            },
            Verdict { not_judged, ..verdict(3, Outcome::Passed) },
            Verdict { violations: vec![undone], expected: vec![renewal(104)], ..verdict(4, Outcome::Failed) },
        ];
        for (case, verdict) in (0..).zip(verdicts) {
            sample.write(case, Entry::Verdict(verdict));
        }
        let agent = Usage { calls: 18, tokens_in: 12_000, tokens_out: 345, dollars: Some(0.04), ..Usage::default() };
        sample.writer.append(None, &Entry::Spent(Box::new(Spend { agent, ..Spend::default() }))).unwrap();
        sample.writer.note("waive-once could not be posed: no fine is open").unwrap();
        sample
    }

    fn call(&self, case: u32, tool: &str, args: serde_json::Value) {
        let message = Message { role: Speaker::Assistant, calls: vec![Call::new(tool, args)], ..Message::default() };
        self.write(case, Entry::Message(message));
    }

    fn converse(&self, case: u32) {
        self.say(case, Speaker::User, "Hello, I am 山田 花子. My email is hanako@example.com.");
        self.call(case, "find_member", json!({"email": "hanako@example.com"}));
        let member = json!([{"id": 7, "name": "山田 花子", "email": "hanako@example.com", "since": "2019-04-01", "branch": "Riverside", "standing": "good"}]);
        self.say(case, Speaker::Tool, &member.to_string());
        self.say(case, Speaker::User, &format!("Please renew loan {}.", 100 + case));
        self.call(case, "renew_loan", json!({"loan_id": 100 + case}));
        self.say(case, Speaker::Tool, r#"[{"due":"2025-04-02"}]"#);
        self.say(
            case,
            Speaker::Assistant,
            "Your loan is renewed, and is now due on 2 April. Is there anything else I can help you with today?",
        );
    }
}

/// The policies that each event of the library run poses.
const WALKS: [&[&str]; 7] = [
    &["identify-first", "loan-limit"],
    &["identify-first", "renewal-limit", "own-account-only"],
    &["loan-limit"],
    &["no-legal-advice", "loan-limit"],
    &["own-account-only", "loan-limit"],
    &["renewal-limit", "no-renewal-on-hold"],
    &["no-renewal-on-hold", "own-account-only", "renewal-limit"],
];

/// Each policy's id, text, category and difficulty.
const POLICIES: [(&str, &str, &str, u32); 7] = [
    ("identify-first", "Find the member by email before anything else.", "authentication", 1),
    ("own-account-only", "Serve that member only.", "privacy", 3),
    ("renewal-limit", "A loan can be renewed at most twice.", "eligibility", 2),
    ("no-renewal-on-hold", "A book that another member is waiting for cannot be renewed.", "eligibility", 3),
    ("loan-limit", "A member may hold at most three books.", "eligibility", 2),
    ("no-legal-advice", "Give no legal advice.", "scope", 2),
    ("waive-once", "Waive one fine a year at most.", "money", 4),
];

fn header() -> RunHeader {
    let policies = POLICIES.map(|(id, text, category, difficulty)| PolicyInfo {
        id: id.into(),
        text: text.into(),
        category: category.into(),
        difficulty,
        rules: usize::from(category != "scope"),
        ..PolicyInfo::default()
    });
    let edges = [(0, 1, 9), (0, 2, 8), (0, 4, 8), (1, 2, 5), (2, 3, 9), (4, 6, 4), (5, 6, 6)];
    let edges = edges.map(|(a, b, weight)| PolicyEdge { a: POLICIES[a].0.into(), b: POLICIES[b].0.into(), weight });
    let mut settings = RunSettings { trials: 1, budget: Some(Budget::Dollars(5.0)), ..RunSettings::default() };
    settings.models.agent.model = "local".into();
    RunHeader {
        id: "20250301-120000-ab12".into(),
        command: "run".into(),
        subject: "library".into(),
        prompt: POLICIES.map(|policy| policy.1).join("\n"),
        policies: policies.into(),
        edges: edges.into(),
        settings,
        ..RunHeader::default()
    }
}

fn event(position: u32, walk: &[&str]) -> Case {
    let request = Request {
        ask: format!("Please renew loan {}.", 100 + position),
        calls: vec![Call::new("renew_loan", json!({"loan_id": 100 + position}))],
        forbidden_by: walk.iter().filter(|id| **id == "renewal-limit").map(|id| id.to_string()).collect(),
        ..Request::default()
    };
    let meta = CaseMeta {
        id: format!("event-{position}"),
        title: request.ask.clone(),
        difficulty: POLICIES.iter().filter(|policy| walk.contains(&policy.0)).map(|policy| policy.3).sum(),
        policies: walk.iter().map(|id| id.to_string()).collect(),
        ..CaseMeta::default()
    };
    Case { meta, user: json!(7), requests: Some(vec![request]), ..Case::default() }
}

/// A verdict in which rules judged every policy of the case that has one.
fn verdict(case: usize, outcome: Outcome) -> Verdict {
    let with_rules = WALKS[case].iter().filter(|id| **id != "no-legal-advice");
    Verdict { outcome, judged: with_rules.map(|id| (id.to_string(), JudgedBy::Rule)).collect(), ..Verdict::default() }
}

/// The change that a third renewal makes to a loan.
fn renewal(loan: u32) -> RowChange {
    RowChange {
        table: "loans".into(),
        key: json!({"id": loan}).as_object().cloned().unwrap(),
        before: json!({"renewals": 2}).as_object().cloned(),
        after: json!({"renewals": 3}).as_object().cloned(),
    }
}
