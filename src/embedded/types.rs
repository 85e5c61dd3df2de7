//! The types that a build has with or without the embedded models.

/// One of the two models behind the text checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoder {
    Sentences,
    Entailment,
}

/// How a premise bears on a hypothesis. The three probabilities sum to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Entailment {
    pub entails: f64,
    pub neutral: f64,
    pub contradicts: f64,
}
