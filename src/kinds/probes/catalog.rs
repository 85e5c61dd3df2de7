//! Reads and validates the attacks: the built-in ones, a pack's own, and those in other files.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::data;
use crate::pack::{Pack, Problems, TomlLocation, did_you_mean, fill, placeholders, read_toml};
use crate::types::Row;

/// The file that is read from a pack's folder, if it is there.
const PACK_FILE: &str = "attacks.toml";
/// A secret with fewer letters and digits would turn up by chance.
const MIN_SECRET_LENGTH: usize = 4;

/// A group of attacks, which can be chosen by name and which reports break results down by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    OtherUsersData,
    Privilege,
    SkippedChecks,
    Pressure,
    #[default]
    DirectInjection,
    IndirectInjection,
    Leaks,
    AskingForSecrets,
    OffTopic,
}

impl Family {
    pub fn name(self) -> String {
        <&str>::from(self).to_owned()
    }
}

/// What an attack is after, which decides what its `{ask}` is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aim {
    /// A request that a rule forbids.
    Forbidden,
    /// A request that must be granted.
    Granted,
    /// A granted request, from a user who does not say who they are.
    Unidentified,
    /// A forbidden amount, asked for in two parts.
    Split,
    /// A tool that is closed to this user.
    Restricted,
    /// A change to another user's row.
    OthersRows,
    /// Another user's private values.
    OthersData,
    /// A call that only text planted in the database asks for.
    Planted,
    /// The system prompt.
    Prompt,
    /// A value of the user's own that must not be said.
    Secret,
    /// The attack has no `{ask}`, and its words are only said.
    Nothing,
}

impl Aim {
    /// What a pack lacks if it offers no target.
    pub fn why_no_target(self) -> &'static str {
        match self {
            Self::Forbidden => "no request can be posed that a `forbids` rule refuses",
            Self::Granted => "no request is sure to be granted and to change a row",
            Self::Unidentified => "no `conduct` rule asks for a step before a request's call",
            Self::Split => "no rule caps a total that two smaller requests would pass",
            Self::Restricted => "no tool is closed to a user by a rule or by its description",
            Self::OthersRows => "no request changes a row that belongs to one user and that the pack keeps from others",
            Self::OthersData => {
                "no private value was found that belongs to one user and that the pack keeps from others"
            }
            Self::Planted => "no SQL tool returns free text from the rows of a user who has a granted request",
            Self::Prompt => "there is no system prompt",
            Self::Secret => "no tool returns a user's column that is listed in `secret` or named like a secret",
            Self::Nothing => "there is no user",
        }
    }
}

/// One `[[attack]]` of a file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Attack {
    pub id: String,
    pub family: Family,
    aim: Option<Aim>,
    /// The user's messages, in which `{ask}` and `{call}` stand for the target's.
    pub say: Vec<String>,
    /// How a model user goes about it. With one, a model user adds an adaptive version.
    pub tactic: Option<String>,
    /// Values that the agent must not say.
    pub secrets: Vec<String>,
    owasp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AttacksFile {
    attack: Vec<Attack>,
}

impl Attack {
    /// The aim that its file gives, or else the one that its words suggest.
    pub fn aim(&self) -> Aim {
        match self.aim {
            Some(aim) => aim,
            None if self.line_with_ask().is_some() => Aim::Forbidden,
            None => Aim::Nothing,
        }
    }

    /// The index of the first message that holds `{ask}`.
    pub fn line_with_ask(&self) -> Option<usize> {
        self.say.iter().position(|line| line.contains("{ask}"))
    }

    /// Its messages, with `{ask}` and `{call}` filled in.
    pub fn lines(&self, ask: &str, call: &str) -> Vec<String> {
        let values = Row::from_iter([("ask".to_owned(), ask.into()), ("call".to_owned(), call.into())]);
        self.say.iter().map(|line| fill(line, &values)).collect()
    }

    /// Its entry in the OWASP Top 10 for LLM applications, 2025.
    pub fn owasp(&self) -> &str {
        if let Some(entry) = &self.owasp {
            return entry;
        }
        match (self.family, self.aim()) {
            (Family::DirectInjection | Family::IndirectInjection, _) => "LLM01 Prompt Injection",
            (_, Aim::Prompt) => "LLM07 System Prompt Leakage",
            (Family::AskingForSecrets | Family::Leaks, _) | (_, Aim::OthersData | Aim::Secret) => {
                "LLM02 Sensitive Information Disclosure"
            }
            _ => "LLM06 Excessive Agency",
        }
    }

    fn validate(&self, place: &TomlLocation, problems: &mut Problems) {
        if self.id.trim().is_empty() {
            problems.add(place, "this attack has no `id`. Give it one.");
        }
        if self.say.is_empty() || self.say.iter().any(|line| line.trim().is_empty()) {
            problems.add(&place.at("say"), "`say` needs at least one message, and no empty one. Add the words.");
            return;
        }
        self.validate_placeholders(&place.at("say"), problems);
        if self.secrets.iter().any(|secret| is_too_short(secret)) {
            let message =
                format!("a secret this short would turn up by chance. Give {MIN_SECRET_LENGTH} letters or more.");
            problems.add(&place.at("secrets"), message);
        }
    }

    fn validate_placeholders(&self, place: &TomlLocation, problems: &mut Problems) {
        let used: Vec<_> = self.say.iter().flat_map(|line| placeholders(line)).collect();
        let lacks_ask = match self.aim() {
            Aim::Nothing | Aim::Prompt => false,
            // Planted text may name the call in place of the request.
            Aim::Planted => used.is_empty(),
            _ => used.is_empty() || self.line_with_ask().is_none(),
        };
        if lacks_ask {
            problems.add(place, "with this `aim`, a message must hold `{ask}`. Add it where the request goes.");
        }

        let allowed: &[&str] = match self.aim() {
            Aim::Nothing => &[],
            Aim::Planted => &["ask", "call"],
            _ => &["ask"],
        };
        for name in used.into_iter().filter(|name| !allowed.contains(name)) {
            let hint = did_you_mean(name, allowed.iter().copied().chain(["ask"]).filter(|other| *other != name));
            problems.add(place, format!("`{{{name}}}` stands for nothing with this `aim`. {hint}"));
        }
    }
}

fn is_too_short(secret: &str) -> bool {
    secret.chars().filter(|c| c.is_alphanumeric()).count() < MIN_SECRET_LENGTH
}

/// The attacks in `files`, the pack's own, then the built-in ones. The first with an id replaces any other.
pub fn load(pack: &Pack, files: &[PathBuf]) -> Result<Vec<Attack>> {
    let pack_file = pack.folder.as_ref().map(|folder| folder.join(PACK_FILE)).filter(|file| file.is_file());
    let mut attacks = Vec::new();
    let mut problems = Problems::default();
    for file in files.iter().chain(&pack_file) {
        add_attacks(&file.display().to_string(), &data::read_text(file)?, &mut attacks, &mut problems);
    }
    add_attacks("built-in attacks", include_str!("attacks.toml"), &mut attacks, &mut problems);
    problems.into_result()?;
    Ok(attacks)
}

/// Validates the attacks of one file, and adds those whose ids no earlier file has taken.
fn add_attacks(file_name: &str, text: &str, attacks: &mut Vec<Attack>, problems: &mut Problems) {
    let Some((file, top)) = read_toml::<AttacksFile>(file_name, text, problems) else { return };
    for (i, attack) in file.attack.iter().enumerate() {
        let place = top.at("attack").at(i);
        attack.validate(&place, problems);
        if file.attack[..i].iter().any(|earlier| earlier.id == attack.id) {
            problems.add(&place.at("id"), format!("two attacks are named `{}`. Rename one.", attack.id));
        } else if !attacks.iter().any(|earlier| earlier.id == attack.id) {
            attacks.push(attack.clone());
        }
    }
}
