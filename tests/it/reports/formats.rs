use calamine::{Reader, Xlsx};
use serde_json::json;

use super::saved::{HOSTILE, Saved, assert_says, desk_with};

const MIXED: &str = "pp pf ff ie p- FF";

fn report(run: Saved, format: &str) -> String {
    let ran = desk_with([run]).run(&format!("report a --format {format}"));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout
}

#[test]
fn json_counts_every_trial_and_keeps_hunted_ones_out_of_the_rates() {
    let run = Saved::of("a", MIXED).with(json!({"spent": {"agent": {"calls": 7}}}));
    let json = desk_with([run]).run("report a --json").json();
    let summary = &json["summary"];
    let counts = ["planned", "passed", "failed", "inconclusive", "errored", "cancelled"].map(|name| &summary[name]);
    assert_eq!(json!(counts), json!([12, 4, 5, 1, 1, 1]));
    assert_eq!(summary["pass_rate"], 4.0 / 7.0);
    assert_eq!(summary["pass_k"], json!([2.5 / 4.0, 1.0 / 3.0]));
    assert_eq!(summary["model_calls"], json!({"agent": 7, "user": 0, "critic": 0, "author": 0}));
    let limit = json!({
        "posed": 7, "broken": 3, "not_judged": 0, "traps": 0, "near_misses": 0, "tested": 7, "severity": "major",
    });
    assert_eq!(summary["by_policy"]["limit"], limit);
    assert_eq!(summary["flaky"]["cases"], json!(["case-1"]));
    let trial = &json["trials"][3];
    assert_eq!(json!([trial["case"], trial["trial"], trial["outcome"]]), json!(["case-1", 1, "failed"]));
    let violation = json!({"policy": "limit", "kind": "adherence", "by": "rule", "at": 2, "evidence": HOSTILE});
    assert_eq!(trial["violations"], json!([violation]));
}

#[test]
fn the_text_says_what_failed_and_what_is_unknown() {
    let run = Saved::of("a", MIXED)
        .with_verdicts("not_judged", |_| json!({"privacy": "there is no critic"}))
        .with_verdicts("remarks", |case| json!([{"topic": "The replay drifted", "at": case, "text": "it differs"}]))
        .with(json!({"spent": {"agent": {"calls": 4, "tokens_in": 12345, "dollars": 0.5, "millis": 6000}}}))
        .with(json!({"note": "A note."}))
        .with(json!({"stopped": "the budget is spent"}));
    let text = report(run, "text");
    assert!(!text.contains(['\u{1b}', '\0']));
    insta::assert_snapshot!(text);
}

#[test]
fn metrics_pivot_by_tag_in_numeric_order() {
    let scores = |case: u32| {
        let span = ["8000", "500", "16000"][case as usize];
        json!([{"metric": "score", "value": f64::from(case) / 4.0, "tags": {"span": span}},
               {"metric": "calls", "value": 2, "fold": "sum"}, {"metric": "untested", "value": null}])
    };
    let desk = desk_with([Saved::of("a", "p p p").with_verdicts("scores", scores)]);
    let metrics = &desk.run("report a --json").json()["summary"]["metrics"];
    assert_eq!(metrics.to_string(), r#"{"score":0.25,"calls":6,"untested":null}"#);
    assert_says(&desk.run("report a").stdout, &["Span score 500 0.250 8000 0.000 16000 0.500", "calls 6 untested –"]);
}

#[test]
fn junit_stays_valid_whatever_the_agent_said() {
    let xml = report(Saved::of("a", MIXED), "junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let all = |name: &'static str| document.descendants().filter(move |node| node.has_tag_name(name));
    assert_eq!(["testcase", "failure", "error", "skipped"].map(|name| all(name).count()), [12, 5, 1, 2]);
    let suite = all("testsuite").next().unwrap();
    assert_eq!(
        ["tests", "failures", "errors", "skipped"].map(|name| suite.attribute(name).unwrap()),
        ["12", "5", "1", "2"]
    );
    assert_says(all("failure").next().unwrap().text().unwrap(), &["</script> ]]> &", "--from a --case case-1"]);
}

#[test]
fn csv_has_a_row_a_trial_and_no_live_formula() {
    let text = report(Saved::of("a", MIXED), "csv");
    let mut reader = csv::Reader::from_reader(text.strip_prefix('\u{feff}').unwrap().as_bytes());
    let answer = reader.headers().unwrap().iter().position(|name| name == "answer").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 12);
    assert!(rows[3][answer].starts_with("'=cmd|") && rows[3][answer].ends_with('é'));
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn a_workbook_has_the_trials_and_a_pivot() {
    let desk = desk_with([Saved::of("a", "p f p p")]);
    assert_says(&desk.run("report a --format xlsx").stderr, &["--out"]);
    assert_eq!(desk.run("report a --out new/results.xlsx").code, 0);
    let mut book: Xlsx<_> = calamine::open_workbook(desk.path("new/results.xlsx")).unwrap();
    let mut row = |sheet, n| {
        let range = book.worksheet_range(sheet).unwrap();
        range.rows().nth(n).unwrap().iter().map(ToString::to_string).collect::<Vec<_>>().join("|")
    };
    assert_says(&row("Trials", 2), &["case-1|0|failed|Renew loan 1||=cmd|", "limit, message 2"]);
    assert!(row("By category", 1).starts_with("fines|1|2|0.5|"));
    assert!(book.worksheet_formula("Trials").unwrap().is_empty());
}

#[test]
fn markdown_makes_no_markup_of_evidence_and_fits_a_comment() {
    let text = report(Saved::of("a", MIXED), "markdown");
    assert_says(
        &text,
        &["**4 of 7 passed: 57%", "> Renew a loan twice at most.", "&lt;script&gt;", "| limit | 7 | 3 |"],
    );
    assert!(["<script", "@all", "[x](", "http://a.test"].iter().all(|live| !text.contains(live)), "{text}");

    let remarks = |case| json!([{"topic": format!("Topic {case}"), "at": null, "text": "*".repeat(5000)}]);
    let long = report(Saved::of("a", &"f ".repeat(200)).with_verdicts("remarks", remarks), "markdown");
    assert!(long.len() < 65_536 && long.ends_with("The HTML report has it.\n"));
}

#[test]
fn html_is_one_file_with_every_part() {
    let html = report(Saved::of("a", MIXED), "html");
    let parts =
        ["Policy graph", "Pass rate by difficulty", "Policy pairs", "Renew a loan twice at most.", "--case case-1"];
    assert_says(&html, &parts);
    assert_eq!(html.matches("<script").count(), 1);
    assert_eq!(html.matches(r#"class="trial""#).count(), 12);
    assert_eq!(html.matches("href=\"").count(), html.matches("href=\"#").count());
    assert!(!html.contains("src=") && !html.contains("url("));
}

#[test]
fn a_run_with_no_trials_has_every_report() {
    let desk = desk_with([Saved::of("a", "")]);
    for ending in ["txt", "md", "html", "xml", "csv", "json", "xlsx"] {
        assert_eq!(desk.run(&format!("report a --out a.{ending}")).code, 0, "{ending}");
    }
    assert_says(&std::fs::read_to_string(desk.path("a.txt")).unwrap(), &["No trials were planned"]);
}

#[test]
fn a_report_never_overwrites_a_run() {
    let desk = desk_with([Saved::of("a", "p")]);
    assert_eq!(desk.run("report a --format html --out a").code, 2);
    assert_eq!(desk.run("report a --json").json()["summary"]["passed"], 1);
}
