//! Proposes a new pack's `ignore`: what real tools write on the side, whatever they were asked to do.

use crate::data::name_words;
use crate::world::Schema;

const LOG_WORDS: [&str; 4] = ["audit", "audits", "log", "logs"];
const CHANGE_WORDS: [&str; 3] = ["updated", "modified", "seen"];

/// The tables that are named like a log, and the columns that are named like the time of a row's last change.
pub fn propose_ignored(schema: &Schema) -> Vec<String> {
    let has_word = |name: &str, words: &[&str]| name_words(name).iter().any(|word| words.contains(&word.as_str()));
    let mut ignored = Vec::new();
    for table in &schema.tables {
        if has_word(&table.name, &LOG_WORDS) {
            ignored.push(table.name.clone());
        } else {
            let columns = table.columns.iter().filter(|column| has_word(&column.name, &CHANGE_WORDS));
            ignored.extend(columns.map(|column| format!("{}.{}", table.name, column.name)));
        }
    }
    ignored
}
