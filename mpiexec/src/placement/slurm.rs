//! The hosts of the Slurm allocation in which we run.

use super::hosts::{Entry, checked_name, parse_slots};
use anyhow::{Context, Result, ensure};
use std::env;

const MOST_HOSTS: usize = 1 << 16;

pub fn is_in_allocation() -> bool {
    env::var_os("SLURM_JOB_NODELIST").or_else(|| env::var_os("SLURM_NODELIST")).is_some()
}

pub fn allocation(nodes: &str) -> Result<Vec<Entry>> {
    let tasks = env::var("SLURM_TASKS_PER_NODE").or_else(|_| env::var("SLURM_JOB_CPUS_PER_NODE")).unwrap_or_default();
    parse(nodes, &tasks).with_context(|| format!("the Slurm allocation of {tasks:?} tasks on {nodes:?}"))
}

/// `nodes` is like `n[01-03,7],gpu1`, and `tasks` like `4(x3),2,1`.
fn parse(nodes: &str, tasks: &str) -> Result<Vec<Entry>> {
    let mut names = Vec::new();
    let mut is_in_brackets = false;
    let is_separator = |letter| {
        is_in_brackets = letter == '[' || is_in_brackets && letter != ']';
        letter == ',' && !is_in_brackets
    };
    for pattern in nodes.split(is_separator) {
        expand(String::new(), pattern, &mut names)?;
    }
    let mut slots = Vec::new();
    for run in tasks.split_terminator(',') {
        let (count, times) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        slots.extend(std::iter::repeat_n(parse_slots(count)?, names.len().min(parse_slots(times)? as usize)));
    }
    Ok(names.into_iter().enumerate().map(|(index, name)| Entry::new(name, slots.get(index).copied())).collect())
}

fn expand(start: String, pattern: &str, names: &mut Vec<String>) -> Result<()> {
    let Some((before, rest)) = pattern.split_once('[') else {
        ensure!(names.len() < MOST_HOSTS, "there are more than {MOST_HOSTS} hosts");
        names.push(checked_name(&(start + pattern))?);
        return Ok(());
    };
    let (ranges, after) = rest.split_once(']').context("a bracket is not closed")?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let numbers = first.parse::<u32>().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
        let (low, high) = numbers.with_context(|| format!("{range:?} is not a range"))?;
        let zeros = |number: u32| "0".repeat(first.len().saturating_sub(number.to_string().len()));
        (low..=high)
            .try_for_each(|number| expand(format!("{start}{before}{}{number}", zeros(number)), after, names))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_repeats_are_expanded() {
        let hosts = parse("n[09-10,7],gpu,r[1-2]c[3]", "4(x3),2,1(x2)").unwrap();
        let hosts: Vec<_> = hosts.iter().map(|host| format!("{}:{}", host.name, host.slots.unwrap())).collect();
        assert_eq!(hosts, ["n09:4", "n10:4", "n7:4", "gpu:2", "r1c3:1", "r2c3:1"]);
    }

    #[test]
    fn nonsense_is_refused() {
        for (nodes, message) in [("n[1-4000000000]", "more than"), ("n[1", "not closed"), ("n[3-1]", "not a range")] {
            assert!(parse(nodes, "1").unwrap_err().to_string().contains(message));
        }
    }
}
