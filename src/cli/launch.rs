//! What every command that runs cases does before the first one: settings, the journal, the plan and the estimate.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::gate::Gate;
use super::live::Live;
use super::models::{self, ModelFlags};
use super::output::say;
use super::resume::go_on;
use super::{Exit, estimate};
use crate::journal::{Journal, Store, Writer};
use crate::llm::{Model, ModelPool};
use crate::runner::{Drawing, Planner, Size};
use crate::session::RunContext;
use crate::types::{NOBODY, RunHeader, RunSettings, SCRIPTED, Shard};
use crate::world::World;

/// Flatten this last, since it sets the headings of the help.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// Play each case this many times [default: 1]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub trials: Option<u32>,
    /// The agent's steps in one conversation [default: scales with the case]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    max_steps: Option<usize>,
    /// Run only this share of the plan, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Keep the run in this file, and not under .redtape/
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    pub json: bool,
    /// Print progress lines, even on a terminal
    #[arg(long)]
    pub plain: bool,
    /// Finding faults is the point, as in the demo, so they do not fail the command.
    #[arg(skip)]
    pub expects_faults: bool,
    #[command(flatten)]
    pub models: ModelFlags,
    #[command(flatten)]
    pub gate: Gate,
}

fn shard(text: &str) -> Result<Shard> {
    let parts =
        text.split_once('/').and_then(|(index, of)| Some(Shard { index: index.parse().ok()?, of: of.parse().ok()? }));
    parts.filter(|shard| (1..=shard.of).contains(&shard.index)).context("write it as I/N with I from 1 to N, as in 2/8")
}

/// A run about to start. Change `header` before planning, if need be.
pub struct Launch {
    pub header: RunHeader,
    pub world: World,
    pub hub: ModelPool,
    flags: RunFlags,
}

impl Launch {
    /// `subject` is the pack or file as the user named it. A command with no pack gives a world with only a prompt.
    pub fn new(command: &str, subject: &str, world: World, flags: &RunFlags) -> Result<Self> {
        let settings = flags.models.settings(&world.pack.manifest)?;
        Self::with_settings(command, subject, world, flags, settings)
    }

    pub fn with_settings(
        command: &str,
        subject: &str,
        world: World,
        flags: &RunFlags,
        mut settings: RunSettings,
    ) -> Result<Self> {
        flags.gate.check_settings()?;
        settings.trials = flags.trials.unwrap_or(settings.trials);
        settings.max_steps = flags.max_steps.or(settings.max_steps);
        settings.shard = flags.shard;
        if let (Some(agent), Some(pack_folder)) = (&mut settings.outside_agent, &world.pack.folder) {
            agent.folder = Some(pack_folder.join(agent.folder.take().unwrap_or_default()));
        }
        let header = RunHeader {
            id: Store::new_id(),
            command: command.to_owned(),
            subject: subject.to_owned(),
            started: jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            prompt: world.pack.prompt.clone(),
            policies: world.pack.policy_infos(),
            edges: world.pack.edges(),
            fingerprints: world.fingerprints(),
            pack: Some(serde_json::to_value(&world.pack)?),
            regrades: None,
            draws: None,
            settings,
        };
        Ok(Self { hub: models::hub(&header.settings)?, header, world, flags: flags.clone() })
    }

    /// For conversations that have already happened: no agent, user or author is called.
    pub fn only_grading(mut self) -> Self {
        let models = &mut self.header.settings.models;
        for (role, nobody) in [(&mut models.agent, NOBODY), (&mut models.user, SCRIPTED), (&mut models.author, NOBODY)]
        {
            *role = crate::types::ModelSettings { model: nobody.to_owned(), ..Default::default() };
        }
        self.header.settings.jobs = self.flags.models.calls_at_once();
        self
    }

    pub fn seed(&self) -> u64 {
        self.header.settings.seed
    }

    pub fn author(&self) -> Result<Option<Model>> {
        models::author(&self.hub, &self.header.settings)
    }

    /// Plans the cases, plays them and prints the summary.
    pub async fn play(self, plan: impl FnOnce(&mut Planner) -> Result<()>) -> Result<Exit> {
        self.plan(plan).await?.play().await
    }

    /// Writes the plan, and checks the servers.
    pub async fn plan(self, plan: impl FnOnce(&mut Planner) -> Result<()>) -> Result<Live> {
        let settings = self.header.settings.clone();
        let write = |writer: Option<&Writer>| {
            let mut planner = Planner::new(writer, &settings);
            plan(&mut planner)?;
            anyhow::Ok((planner.finish()?, planner.size))
        };
        match self.earlier_run()? {
            Some(journal) => {
                let is_same = journal.plan()? == Some(write(None)?.0);
                self.restart(journal, is_same).await
            }
            None => self.begin(|writer| Ok(write(Some(writer))?.1)).await,
        }
    }

    /// Checks the servers, and plays each event as soon as it is drawn.
    pub async fn play_as_drawn(mut self, drawing: Drawing) -> Result<Exit> {
        self.header.draws = Some(drawing.draws.clone());
        let size = drawing.size(&self.header);
        let Some(journal) = self.earlier_run()? else {
            return self.begin(|_| Ok(size)).await?.play_as_drawn(drawing).await;
        };
        let is_same = journal.header.draws == self.header.draws;
        let live = self.restart(journal, is_same).await?;
        if live.has_whole_plan()? { live.play().await } else { live.play_as_drawn(drawing).await }
    }

    fn path(&self) -> PathBuf {
        self.flags.out.clone().unwrap_or_else(|| Store::default().run_path(&self.header.id))
    }

    /// What an earlier start of this shard left.
    fn earlier_run(&self) -> Result<Option<Journal>> {
        let path = self.path();
        if !path.metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(None);
        }
        ensure!(
            self.header.settings.shard.is_some(),
            "{0} exists. Name another file, or go on with `redtape run --resume {0}`",
            path.display()
        );
        (!Writer::clear_if_unplanned(&path)?).then(|| Journal::open(&path)).transpose()
    }

    async fn begin(self, plan: impl FnOnce(&Writer) -> Result<Size>) -> Result<Live> {
        Store::default().make()?;
        let (path, settings) = (self.path(), &self.header.settings);
        let context = RunContext::new(
            self.world.clone(),
            crate::agent::AgentSource::from_settings(&self.hub, settings)?,
            &self.hub,
            settings,
            &self.header.id,
            crate::kinds::graders(),
        )?;
        let writer = Writer::create(&path, &self.header)?;
        let ready = async {
            let size = writer.batch(|| {
                self.notes().into_iter().try_for_each(|note| writer.note(note))?;
                plan(&writer)
            })?;
            if size.cases > 0 {
                say(estimate::line(&context, settings, size));
                context.preflight().await?;
            }
            Ok(())
        };
        // A run that never started leaves nothing behind.
        if let Err(error) = ready.await {
            drop(writer);
            let _ = std::fs::remove_file(&path);
            return Err(error);
        }
        Live::new(context, writer, self.hub, self.header, self.flags)
    }

    async fn restart(self, journal: Journal, has_same_cases: bool) -> Result<Live> {
        let (old, new) = (&journal.header.settings, &self.header.settings);
        ensure!(
            has_same_cases
                && journal.header.fingerprints == self.header.fingerprints
                && (old.shard, old.seed, old.trials, &old.models) == (new.shard, new.seed, new.trials, &new.models),
            "{} holds a run with another plan, share or model. Name another file, or remove it",
            journal.path().display()
        );
        go_on(journal, self.world, &self.flags).await
    }

    fn notes(&self) -> Vec<String> {
        let (models, mut notes) = (&self.header.settings.models, self.world.notes.clone());
        let flags = &self.flags.models;
        let stand_ins = [
            (flags.agent.is_none() && models.agent.model == "local", "the agent is the small embedded model"),
            (flags.user.is_none() && models.user.model == SCRIPTED, "the user is scripted"),
            (flags.critic.is_none() && models.critic.model == NOBODY, "there is no critic"),
            (flags.author.is_none() && models.author.model == NOBODY, "there is no author"),
        ];
        let stand_ins: Vec<_> = stand_ins
            .into_iter()
            .filter(|(is_default, _)| *is_default && flags.model.is_none())
            .map(|(_, what)| what)
            .collect();
        if models.agent.model != NOBODY && !stand_ins.is_empty() {
            notes.push(format!("By default {}. --model MODEL brings in a model for every role; --agent, --user, --critic and --author name one each.", stand_ins.join(", ")));
        }
        notes
    }
}
