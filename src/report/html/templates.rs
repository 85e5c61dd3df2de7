//! Loads and renders the minijinja templates of the HTML report, which are compiled into the program.
//!
//! White space in the page matters to its layout and to its search. So a template's indentation and line breaks are
//! not part of the page, and a blank line in a template stands for one line break.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Output, State, UndefinedBehavior, Value};
use serde::Serialize;

use crate::report::markup::escape;
use crate::text::count;

/// Each template's name and source.
const SOURCES: [(&str, &str); 11] = [
    ("page_start.html", include_str!("templates/page_start.html")),
    ("headline.html", include_str!("templates/headline.html")),
    ("policy_graph.html", include_str!("templates/policy_graph.html")),
    ("difficulty_curve.html", include_str!("templates/difficulty_curve.html")),
    ("policy_pairs.html", include_str!("templates/policy_pairs.html")),
    ("finding.html", include_str!("templates/finding.html")),
    ("section.html", include_str!("templates/section.html")),
    ("trial.html", include_str!("templates/trial.html")),
    ("transcript.html", include_str!("templates/transcript.html")),
    ("page_end.html", include_str!("templates/page_end.html")),
    ("macros.html", include_str!("templates/macros.html")),
];

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn load() -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_formatter(write_escaped);
        environment.add_filter("fixed", fixed);
        environment.add_filter("counted", counted);
        environment.add_global("stylesheet", Value::from_safe_string(include_str!("templates/report.css").into()));
        environment.add_global("script", Value::from_safe_string(include_str!("templates/report.js").into()));
        for (name, source) in SOURCES {
            environment.add_template_owned(name, without_layout(source))?;
        }
        Ok(Self(environment))
    }

    pub fn render(&self, name: &str, values: &impl Serialize) -> Result<String> {
        Ok(self.0.get_template(name)?.render(Serde(values))?)
    }
}

/// Drops a template's indentation and line breaks, and turns each blank line into a line break.
fn without_layout(source: &str) -> String {
    source.lines().map(str::trim).map(|line| if line.is_empty() { "\n" } else { line }).collect()
}

/// Prints each `{{ value }}`. This takes the place of minijinja's own auto-escaping, which would let control
/// characters through. Only markup from a macro, the stylesheet and the script are marked safe.
fn write_escaped(out: &mut Output, _: &mut State, value: &Value) -> Result<(), minijinja::Error> {
    match value.as_str() {
        Some(markup) if value.is_safe() => out.write_str(markup)?,
        Some(text) => out.write_str(&escape(text))?,
        // Rust prints 360.0 as `360`, where minijinja would keep the decimal.
        None if value.is_number() => write!(out, "{}", f64::try_from(value.clone())?)?,
        None => out.write_str(&escape(&value.to_string()))?,
    }
    Ok(())
}

/// The filter `fixed`: a number with this many decimal places.
fn fixed(number: f64, places: usize) -> String {
    format!("{number:.places$}")
}

/// The filter `counted`: `2|counted("trial")` is "2 trials".
fn counted(number: usize, noun: &str) -> String {
    count(number, noun)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text() {
        let values = json!({"trials_left_out": 2, "prompt": "<b>a/b & \"c's\"\x1b[2J\n", "version": "1"});
        let html = Templates::load().unwrap().render("page_end.html", &values).unwrap();
        assert!(html.contains("<pre>&lt;b&gt;a/b &amp; &quot;c&#39;s&quot;␛[2J\n</pre>"), "{html}");
        assert!(html.contains("small: 2 trials."), "{html}");
    }
}
