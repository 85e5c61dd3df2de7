use anyhow::Result;

/// The last position that is like `from` and the first that is not, toward the nearest probe that is not.
pub fn nearest_flip(
    from: i64,
    probes: &[i64],
    flipped: &dyn Fn(i64) -> Result<Option<bool>>,
) -> Result<Option<(i64, i64)>> {
    let (mut below, mut above) = (from, from);
    for &probe in probes {
        let same = if probe < from { &mut below } else { &mut above };
        match flipped(probe)? {
            Some(false) => *same = probe,
            // Even where it went too far to be asked, the edge may lie on the way.
            answer => {
                let (mut same, mut other, mut found) = (*same, probe, answer.is_some());
                while (other - same).abs() > 1 {
                    let middle = same.midpoint(other);
                    match flipped(middle)? {
                        Some(false) => same = middle,
                        answer => (other, found) = (middle, answer.is_some()),
                    }
                }
                if found {
                    return Ok(Some((same, other)));
                }
                // That way is closed, so only the other is left.
                let rest: Vec<_> = probes.iter().copied().filter(|other| (*other < from) != (probe < from)).collect();
                return nearest_flip(from, &rest, flipped);
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
#[test]
fn bisection_lands_on_both_sides_of_an_edge() {
    for edge in 1..60 {
        // Past 70 a constraint refuses the value.
        let over = |position| Ok((position <= 70).then_some(position > edge));
        assert_eq!(nearest_flip(0, &[-5, 1000], &over).unwrap(), Some((edge, edge + 1)));
    }
    assert_eq!(nearest_flip(0, &[-5, 1000], &|position| Ok((position < 9).then_some(false))).unwrap(), None);
}
