//! The flags that say who plays each role, and how they are called.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::journal::Store;
use crate::llm::{self, DEFAULT_TIMEOUT, Model, ModelPool};
use crate::pack::Manifest;
use crate::types::{Budget, ModelSettings, NOBODY, Role, Roles, RunSettings, SCRIPTED, plain};

const DEFAULT_JOBS: usize = 8;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// For every role that is not named: NAME@URL, openai:NAME and the like, or local[:REPO or FOLDER]
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,
    /// The agent under test: a model, or cmd:…, http:URL, a2a:URL [default: local]
    #[arg(long, value_name = "MODEL")]
    pub agent: Option<String>,
    /// The simulated user: a model, or scripted [default: scripted]
    #[arg(long, value_name = "MODEL")]
    pub user: Option<String>,
    /// Judges what rules cannot: a model, or none [default: none]
    #[arg(long, value_name = "MODEL")]
    pub critic: Option<String>,
    /// Drafts packs and wording: a model, or none [default: none]
    #[arg(long, value_name = "MODEL")]
    pub author: Option<String>,
    /// One role's setting, as in agent.temperature=0.2 or critic.key_env=MY_KEY
    #[arg(long, value_name = "ROLE.KEY=VALUE")]
    set: Vec<String>,
    /// Ask the critic this many times, and let the majority decide
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=25))]
    votes: Option<u32>,
    /// A stronger critic, asked only where the first is in doubt
    #[arg(long, value_name = "MODEL")]
    escalate: Option<String>,
    /// How long one call may take: 30, 90s, 1h [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = llm::parse_duration)]
    pub timeout: Option<Duration>,
    /// Stop, resumably, after this much: 5 (dollars), "200k tokens", "500 calls"
    #[arg(long, value_name = "AMOUNT", value_parser = llm::parse_budget)]
    pub budget: Option<Budget>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    /// Take the agent's replies from the cache too
    #[arg(long, conflicts_with = "no_cache")]
    replay: bool,
    /// The same seed gives the same cases [default: 0]
    #[arg(long, value_name = "S", help_heading = "Running")]
    pub seed: Option<u64>,
    /// How many trials or calls at once [default: 8; 1 for the embedded model]
    #[arg(long, short, value_name = "J", help_heading = "Running", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    pub jobs: Option<usize>,
}

impl ModelFlags {
    /// The flags, over the pack's settings, over the defaults.
    pub fn settings(&self, manifest: &Manifest) -> Result<RunSettings> {
        let (run, place) = (&manifest.run, manifest.place.at("run"));
        let read =
            |key: &str, error: anyhow::Error| anyhow::anyhow!(place.at(key).problem(format!("`{key}`: {error:#}")));
        let timeout =
            run.timeout.as_ref().map(|time| llm::parse_duration(&plain(time)).map_err(|error| read("timeout", error)));
        let budget =
            run.budget.as_ref().map(|amount| llm::parse_budget(&plain(amount)).map_err(|error| read("budget", error)));
        self.over(RunSettings {
            models: Roles::from_fn(|role| manifest.models[role].0.clone()),
            outside_agent: manifest.agent.clone(),
            seed: run.seed.unwrap_or(0),
            trials: run.trials.unwrap_or(1).max(1),
            jobs: run.jobs.unwrap_or(0),
            max_steps: run.max_steps,
            timeout_seconds: timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT).as_secs_f64(),
            budget: budget.transpose()?,
            cache: true,
            votes: 1,
            ..RunSettings::default()
        })
    }

    /// For work that calls no agent, and so need not wait on the embedded one.
    pub fn calls_at_once(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS)
    }

    /// The flags, over settings from elsewhere, such as an earlier run's.
    pub fn over(&self, mut settings: RunSettings) -> Result<RunSettings> {
        let named = Roles {
            agent: self.agent.as_deref(),
            user: self.user.as_deref(),
            critic: self.critic.as_deref(),
            author: self.author.as_deref(),
        };
        let defaults = Roles { agent: "local", user: SCRIPTED, critic: NOBODY, author: NOBODY };
        for role in Role::ALL {
            // A pack's [agent] is the program under test, which --model is not meant to replace.
            let program = (role == Role::Agent && settings.outside_agent.is_some()).then_some("pack");
            let own = &mut settings.models[role];
            match named[role].or(program).or(self.model.as_deref()) {
                // A key, a price and extra fields belong to the model that they were written for.
                Some(model) if model != own.model && !own.model.is_empty() => {
                    *own = ModelSettings {
                        model: model.to_owned(),
                        temperature: own.temperature,
                        max_tokens: own.max_tokens,
                        ..ModelSettings::default()
                    };
                }
                Some(model) => own.model = model.to_owned(),
                None if own.model.is_empty() => own.model = defaults[role].to_owned(),
                None => {}
            }
            if [NOBODY, SCRIPTED].contains(&own.model.as_str())
                && own.model != defaults[role]
                && named[role].or(self.model.as_deref()).is_some()
            {
                bail!("the {} cannot be `{}`. Name a model, or use `{}`", role.name(), own.model, defaults[role]);
            }
        }
        self.set.iter().try_for_each(|setting| set(&mut settings.models, setting))?;
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.votes = self.votes.unwrap_or(settings.votes);
        settings.escalate = self.escalate.clone().or(settings.escalate);
        settings.timeout_seconds = self.timeout.map_or(settings.timeout_seconds, |time| time.as_secs_f64());
        settings.budget = self.budget.or(settings.budget);
        (settings.cache, settings.replay) = (settings.cache && !self.no_cache, self.replay);

        let default_jobs = if llm::local_model(&settings.models.agent.model).is_some() { 1 } else { DEFAULT_JOBS };
        settings.jobs = self.jobs.or(Some(settings.jobs).filter(|jobs| *jobs > 0)).unwrap_or(default_jobs);
        Ok(settings)
    }
}

fn set(models: &mut Roles<ModelSettings>, setting: &str) -> Result<()> {
    let form = "--set takes ROLE.KEY=VALUE, as in agent.temperature=0.2";
    let (path, value) = setting.split_once('=').context(form)?;
    let (role, key) = path.split_once('.').context(form)?;
    let role = Role::ALL.into_iter().find(|known| known.name() == role).context(form)?;
    let mut fields = serde_json::to_value(&models[role])?;
    let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
    match key.strip_prefix("extra.") {
        Some(field) => fields["extra"][field] = value,
        None => fields[key] = value,
    }
    models[role] = serde_json::from_value(fields).with_context(|| format!("--set {path}"))?;
    Ok(())
}

pub fn hub(settings: &RunSettings) -> Result<ModelPool> {
    ModelPool::new(settings, &Store::default().folder.join("cache"))
}

/// None with `--author none`.
pub fn author(hub: &ModelPool, settings: &RunSettings) -> Result<Option<Model>> {
    let author = &settings.models.author;
    (author.model != NOBODY).then(|| hub.model(Role::Author, author)).transpose()
}
