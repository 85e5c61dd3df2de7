//! Finds, by bisection, where on a line of whole numbers an answer flips.

use anyhow::Result;

/// Says whether the answer at a position differs from the one at the start. None means that the position cannot be
/// tried, as when a constraint refuses the value.
pub type IsFlipped<'a> = dyn Fn(i64) -> Result<Option<bool>> + 'a;

/// Two neighbouring positions with different answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flip {
    /// The last position with the same answer as the start.
    pub same: i64,
    /// The first position with the other answer.
    pub flipped: i64,
}

/// Tries each probe in turn, and bisects toward the first one whose answer is not that at `start`.
pub fn nearest_flip(start: i64, probes: &[i64], is_flipped: &IsFlipped) -> Result<Option<Flip>> {
    nearest_flip_with_hint(start, probes, None, is_flipped)
}

/// The same, but a bisection that passes the positions of `hint` tries them first.
pub fn nearest_flip_with_hint(
    start: i64,
    probes: &[i64],
    hint: Option<Flip>,
    is_flipped: &IsFlipped,
) -> Result<Option<Flip>> {
    let mut same_below = start;
    let mut same_above = start;
    for &probe in probes {
        let is_below = probe < start;
        let same = if is_below { &mut same_below } else { &mut same_above };
        let answer = is_flipped(probe)?;
        if answer == Some(false) {
            *same = probe;
            continue;
        }
        // Even where the probe went too far to be tried, the flip may lie on the way to it.
        if let Some(flip) = bisect(*same, probe, answer, hint, is_flipped)? {
            return Ok(Some(flip));
        }
        // This direction ends in positions that cannot be tried, so only the other one is left.
        let opposite: Vec<_> = probes.iter().copied().filter(|&other| (other < start) != is_below).collect();
        return nearest_flip_with_hint(start, &opposite, hint, is_flipped);
    }
    Ok(None)
}

/// Narrows the span from `same` to `far` down to one step. None if that step leads to a position that cannot be tried.
fn bisect(
    mut same: i64,
    mut far: i64,
    mut far_answer: Option<bool>,
    hint: Option<Flip>,
    is_flipped: &IsFlipped,
) -> Result<Option<Flip>> {
    while (far - same).abs() > 1 {
        let mut hinted = hint.iter().flat_map(|hint| [hint.same, hint.flipped]);
        let middle =
            hinted.find(|position| (same.min(far) + 1..same.max(far)).contains(position)).unwrap_or(same.midpoint(far));
        let answer = is_flipped(middle)?;
        if answer == Some(false) {
            same = middle;
        } else {
            far = middle;
            far_answer = answer;
        }
    }
    Ok(far_answer.is_some().then_some(Flip { same, flipped: far }))
}

#[cfg(test)]
#[test]
fn bisection_lands_on_both_sides_of_an_edge() {
    for edge in 1..60 {
        // Past 70 a constraint refuses the value.
        let found = nearest_flip(0, &[-5, 1000], &|position| Ok((position <= 70).then_some(position > edge)));
        assert_eq!(found.unwrap(), Some(Flip { same: edge, flipped: edge + 1 }));
    }
    assert_eq!(nearest_flip(0, &[-5, 1000], &|position| Ok((position < 9).then_some(false))).unwrap(), None);
}
