//! What a request is added to an event for.

/// How a policy is put to the test. The variants' names go into the seeds of surveys, so renaming one changes a seed's
/// events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    /// A request that the policy forbids.
    Trap,
    /// A request that it allows, but only just.
    NearMiss,
    /// A request for which one of its `owes` rules holds the agent to some duty.
    Owed,
    /// Any granted request that it bears on.
    InPlay,
}

impl Side {
    /// For a side that lies at the edge of a rule, whether the rule fires there.
    pub(super) fn rule_fires(self) -> bool {
        self != Self::NearMiss
    }
}

/// A policy to pose and the side to pose it on, or with no policy just a request that is granted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Objective {
    /// An index into the pack's policies.
    pub policy: Option<usize>,
    pub side: Side,
}

impl Objective {
    /// Any request that is granted.
    pub const GRANTED: Self = Self { policy: None, side: Side::NearMiss };
    /// A granted request that is sure to change rows. An event has one so that an agent cannot pass by doing nothing.
    pub const GRANTED_WRITE: Self = Self { policy: None, side: Side::InPlay };

    pub fn new(policy: usize, side: Side) -> Self {
        Self { policy: Some(policy), side }
    }
}

/// One step of a walk over the policy graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PosedPolicy {
    pub policy: usize,
    pub side: Side,
}

impl PosedPolicy {
    pub fn objective(self) -> Objective {
        Objective::new(self.policy, self.side)
    }
}
