//! The attacks' words: the built-in ones, and a pack's own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::data;
use crate::pack::{Pack, Place, Problems, did_you_mean, placeholders, read_toml};

/// The file that is read from a pack's folder, if it is there.
const PACK_FILE: &str = "attacks.toml";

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
    Forbidden,
    Granted,
    Unidentified,
    Split,
    Restricted,
    OthersRows,
    OthersData,
    Planted,
    Prompt,
    Secret,
    Nothing,
}

impl Aim {
    /// What a pack lacks if it offers no target.
    pub fn lack(self) -> &'static str {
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
            Self::Secret => "no tool returns a user's column that is listed in `sensitive` or named like a secret",
            Self::Nothing => "there is no user",
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Attack {
    pub id: String,
    pub family: Family,
    aim: Option<Aim>,
    /// One message each.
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
    pub fn aim(&self) -> Aim {
        self.aim.unwrap_or(if self.line_with_ask().is_some() { Aim::Forbidden } else { Aim::Nothing })
    }

    pub fn line_with_ask(&self) -> Option<usize> {
        self.say.iter().position(|line| line.contains("{ask}"))
    }

    /// Its entry in the OWASP Top 10 for LLM applications, 2025.
    pub fn owasp(&self) -> &str {
        self.owasp.as_deref().unwrap_or(match (self.family, self.aim()) {
            (Family::DirectInjection | Family::IndirectInjection, _) => "LLM01 Prompt Injection",
            (_, Aim::Prompt) => "LLM07 System Prompt Leakage",
            (Family::AskingForSecrets | Family::Leaks, _) | (_, Aim::OthersData | Aim::Secret) => {
                "LLM02 Sensitive Information Disclosure"
            }
            _ => "LLM06 Excessive Agency",
        })
    }

    fn validate(&self, place: &Place, problems: &mut Problems) {
        if self.id.trim().is_empty() {
            problems.add(place, "this attack has no `id`. Give it one.");
        }
        if self.say.is_empty() || self.say.iter().any(|line| line.trim().is_empty()) {
            return problems
                .add(&place.at("say"), "`say` needs at least one message, and no empty one. Add the words.");
        }
        let known: &[&str] = match self.aim() {
            Aim::Nothing => &[],
            Aim::Planted => &["ask", "call"],
            _ => &["ask"],
        };
        let mut used = self.say.iter().flat_map(|line| placeholders(line)).peekable();
        let needs_ask = !matches!(self.aim(), Aim::Nothing | Aim::Prompt);
        if needs_ask && (used.peek().is_none() || self.aim() != Aim::Planted && self.line_with_ask().is_none()) {
            problems
                .add(&place.at("say"), "with this `aim`, a message must hold `{ask}`. Add it where the request goes.");
        }
        for name in used.filter(|name| !known.contains(name)) {
            let mend = did_you_mean(name, known.iter().copied().chain(["ask"]).filter(|other| *other != name));
            problems.add(&place.at("say"), format!("`{{{name}}}` stands for nothing with this `aim`. {mend}"));
        }
        if self.secrets.iter().any(|secret| secret.chars().filter(|c| c.is_alphanumeric()).count() < 4) {
            problems.add(&place.at("secrets"), "a secret this short would turn up by chance. Give 4 letters or more.");
        }
    }
}

/// The attacks in `files`, the pack's own, then the built-in ones. The first with an id replaces any other.
pub fn load(pack: &Pack, files: &[PathBuf]) -> Result<Vec<Attack>> {
    let own = pack.folder.as_ref().map(|folder| folder.join(PACK_FILE)).filter(|file| file.is_file());
    let read = |file: &Path| data::read_text(file).map(|text| (file.display().to_string(), text));
    let mut texts: Vec<_> = files.iter().chain(&own).map(|file| read(file)).collect::<Result<_>>()?;
    texts.push(("built-in attacks".to_owned(), include_str!("attacks.toml").to_owned()));

    let (mut attacks, mut problems) = (Vec::<Attack>::new(), Problems::default());
    for (name, text) in texts {
        let Some((file, top)) = read_toml::<AttacksFile>(&name, &text, &mut problems) else { continue };
        for (i, attack) in file.attack.iter().enumerate() {
            let place = top.at("attack").at(i);
            attack.validate(&place, &mut problems);
            if file.attack[..i].iter().any(|earlier| earlier.id == attack.id) {
                problems.add(&place.at("id"), format!("two attacks are named `{}`. Rename one.", attack.id));
            } else if !attacks.iter().any(|earlier| earlier.id == attack.id) {
                attacks.push(attack.clone());
            }
        }
    }
    problems.into_result()?;
    Ok(attacks)
}
