//! What tokens cost. Lists of prices go stale, so the user gives them, or the server reports each call's cost.

use anyhow::{Result, bail};

use crate::types::{ModelSettings, Role};

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
}

impl Price {
    pub const FREE: Self = Self { input: 0.0, output: 0.0 };

    /// What these tokens cost, in dollars.
    pub fn cost(self, tokens_in: u64, tokens_out: u64) -> f64 {
        (tokens_in as f64 * self.input + tokens_out as f64 * self.output) / 1e6
    }

    /// The price in the environment, or failing that in the role's settings.
    pub fn given(role: Role, settings: &ModelSettings) -> Result<Option<Self>> {
        let variable = price_variable(role);
        let Ok(text) = std::env::var(&variable) else {
            return Self::checked(settings.price_in, settings.price_out);
        };
        // One number is the price both ways.
        let (input, output) = text.split_once(',').unwrap_or((&text, &text));
        match (input.trim().parse(), output.trim().parse()) {
            (Ok(input), Ok(output)) => Self::checked(Some(input), Some(output)),
            _ => bail!("{variable} must be dollars for a million tokens in and out, as in 0.4,1.6"),
        }
    }

    fn checked(input: Option<f64>, output: Option<f64>) -> Result<Option<Self>> {
        match (input, output) {
            (None, None) => Ok(None),
            (Some(input), Some(output)) if is_valid(input) && is_valid(output) => Ok(Some(Self { input, output })),
            _ => bail!("give both `price_in` and `price_out`, as dollars for a million tokens, neither below 0"),
        }
    }
}

fn is_valid(dollars: f64) -> bool {
    dollars.is_finite() && dollars >= 0.0
}

fn price_variable(role: Role) -> String {
    format!("REDTAPE_{}_PRICE", role.name().to_uppercase())
}

pub fn unknown_price_message(role: Role) -> String {
    format!(
        "the budget is in dollars, but the {0}'s price is not known. Set `price_in` and `price_out` (dollars for a \
         million tokens) under [models.{0}], or {1}=IN,OUT; or give a budget such as `200k tokens` or `500 calls`",
        role.name(),
        price_variable(role)
    )
}
