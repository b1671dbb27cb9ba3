//! Lists of CPUs and cores, as flags and rank files write them.

use super::Mask;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use starling::sys::cpus::MOST_CPUS;
use starling::sys::topology::{Resource, Topology};

/// `0,2-4`
pub fn parse(list: &str) -> Result<Vec<usize>> {
    let number = |text: &str| text.trim().parse().ok().filter(|&number: &usize| number < MOST_CPUS);
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = number(first).zip(number(last)).filter(|(first, last)| first <= last);
        let (first, last) = range.with_context(|| format!("{item:?} is not a number below {MOST_CPUS}, or a range"))?;
        Ok(first..=last)
    };
    Ok(list.split(',').map(range).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The numbers must ascend.
pub fn format(numbers: &[usize]) -> String {
    let ranges = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

/// Cores by their logical numbers, which count from 0 among those that the job may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cores(Vec<Run>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Run {
    package: Option<usize>,
    /// `None` means all.
    cores: Option<Vec<usize>>,
}

impl Cores {
    /// `0,2-4`, or within packages `0:0,1;1:*`
    pub fn parse(text: &str) -> Result<Cores> {
        let mut runs = Vec::new();
        for group in text.split(';') {
            let mut packages = vec![None];
            for mut item in group.split(',') {
                if let Some((list, cores)) = item.split_once(':') {
                    (packages, item) = (parse(list)?.into_iter().map(Some).collect(), cores);
                }
                let cores = (item.trim() != "*").then(|| parse(item)).transpose()?;
                runs.extend(packages.iter().map(|&package| Run { package, cores: cores.clone() }));
            }
        }
        Ok(Cores(runs))
    }

    /// Their CPUs, in the order of the list. `unit` is what the numbers count.
    pub fn resolve(&self, topology: &Topology, allowed: &[usize], unit: Resource) -> Result<Mask> {
        let pick = |instances: &[Mask], number: usize, what: &str| {
            let absent = || format!("there is no {what} {number}; the last is {}", instances.len() - 1);
            instances.get(number).cloned().with_context(absent)
        };
        let (all, mut mask) = (topology.ordered(allowed), Vec::new());
        for Run { package, cores } in &self.0 {
            let scope = match *package {
                Some(number) => pick(&topology.divide(Resource::Package, &all), number, "socket")?,
                None => all.clone(),
            };
            let units = topology.divide(unit, &scope);
            for number in cores.clone().unwrap_or_else(|| (0..units.len()).collect()) {
                let mut cpus = pick(&units, number, if unit == Resource::Core { "core" } else { "hardware thread" })?;
                cpus.retain(|cpu| !mask.contains(cpu));
                mask.extend(cpus);
            }
        }
        Ok(mask)
    }

    /// Takes the numbers for the kernel's numbers of CPUs, and gives each `unit` that holds one of them.
    pub fn resolve_physical(&self, topology: &Topology, allowed: &[usize], unit: Resource) -> Result<Mask> {
        let (units, mut mask) = (topology.divide(unit, allowed), Vec::new());
        for Run { package, cores } in &self.0 {
            ensure!(package.is_none(), "a physical rank file names CPUs, without a socket");
            for cpu in cores.as_deref().unwrap_or(allowed) {
                let absent = || format!("CPU {cpu} is not among this host's {}", format(allowed));
                mask.extend(units.iter().find(|unit| unit.contains(cpu)).with_context(absent)?);
            }
        }
        Ok(mask)
    }
}
