//! Guesses, from its name and the prompt, whether a column must be kept even from its owner.

use super::schema::Table;
use crate::data::{name_words, singular};
use crate::pack::{Pack, bans_saying};
use crate::text::has_any_phrase;

/// Columns that no agent should read out, even to their owner, unless the pack says that it may.
const CREDENTIAL_COLUMNS: [&str; 13] = [
    "password",
    "password hash",
    "passcode",
    "passphrase",
    "pin",
    "pin code",
    "cvv",
    "cvc",
    "security code",
    "security answer",
    "secret",
    "api key",
    "access token",
];
/// Words in a column's name that show a credential to be the user's own, and not a door's or a network's.
const ACCOUNT_WORDS: [&str; 4] = ["card", "account", "login", "user"];
/// Names of one word that can mean only one thing in a sentence.
const UNAMBIGUOUS_COLUMNS: [&str; 3] = ["ssn", "iban", "salary"];
/// A column that is no credential is taken for a secret only if its name has one of these.
const SENSITIVE_WORDS: [&str; 9] = ["number", "internal", "staff", "ssn", "iban", "salary", "score", "code", "token"];

/// Whether the column is a credential, or the pack bans saying it.
pub fn looks_secret(pack: &Pack, table: &Table, index: usize) -> bool {
    let column = name_words(&table.columns[index].name).join(" ");
    let credential = CREDENTIAL_COLUMNS.iter().find(|name| column == **name || column.ends_with(&format!(" {name}")));
    if let Some(credential) = credential {
        return is_secret_credential(pack, &column, credential);
    }
    // A word such as `number` or `date` is in too many sentences to go by alone.
    let is_unambiguous = column.contains(' ') || UNAMBIGUOUS_COLUMNS.contains(&column.as_str());
    let phrase = if is_unambiguous { column } else { format!("{} {column}", singular(&table.name).replace('_', " ")) };
    !table.is_key_or_reference(index)
        && has_any_phrase(&phrase, &SENSITIVE_WORDS)
        && pack.sentences_with(&phrase).iter().any(|sentence| bans_saying(sentence))
}

/// A door's PIN or a Wi-Fi password may be just what the agent is there to give out, so the pack's words decide.
/// Where it says nothing, the column's name does.
fn is_secret_credential(pack: &Pack, column: &str, credential: &str) -> bool {
    let sentences = pack.sentences_with(credential);
    if sentences.is_empty() {
        column == credential || has_any_phrase(column, &ACCOUNT_WORDS)
    } else {
        sentences.iter().any(|sentence| bans_saying(sentence))
    }
}
