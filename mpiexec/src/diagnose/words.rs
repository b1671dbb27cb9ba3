//! How reports name ranks, calls and communicators.

use super::symbols;
use crate::messages::Who;
use starling::diagnose::labels::{Call, CommLabel, PythonLine, Site};
use starling::group::ProcName;
use std::collections::{BTreeSet, HashMap};

const MOST_IN_A_LIST: usize = 8;

#[derive(Default)]
pub struct Words {
    /// Our number for each job that has been heard from.
    pub jobs: HashMap<u64, u32>,
    sites: HashMap<Site, String>,
}

impl Words {
    pub fn who(&self, name: ProcName) -> Option<Who> {
        self.jobs.get(&name.job).map(|&job| Who { job, rank: name.rank })
    }

    /// `MPI_Recv in main (ring.c:12)`.
    pub fn call(&mut self, call: &Call) -> String {
        self.caller(call).map_or_else(|| call.name.clone(), |caller| format!("{} in {caller}", call.name))
    }

    /// `main (ring.c:12)`, `solve (heat.py:7)`, or both for a library that Python has called.
    pub fn caller(&mut self, call: &Call) -> Option<String> {
        let python = call.python.as_ref().map(|PythonLine { file, function, line }| {
            printable(&format!("{function} ({}:{line})", symbols::file_name(file.as_ref())))
        });
        let native = call.site.as_ref().map(|site| self.site(site));
        native.into_iter().chain(python).reduce(|native, python| format!("{native} from {python}"))
    }

    pub fn site(&mut self, site: &Site) -> String {
        self.look_up([site]);
        self.sites[site].clone()
    }

    /// Reads each binary once for all its sites, which is much quicker than once for each.
    pub fn look_up<'a>(&mut self, sites: impl IntoIterator<Item = &'a Site>) {
        let unknown: BTreeSet<&Site> = sites.into_iter().filter(|site| !self.sites.contains_key(site)).collect();
        for sites in Vec::from_iter(unknown).chunk_by(|a, b| a.object == b.object) {
            let addresses: Vec<u64> = sites.iter().map(|site| site.address).collect();
            let texts = symbols::describe(sites[0].object.as_ref(), &addresses);
            self.sites.extend(sites.iter().zip(texts).map(|(&site, text)| (site.clone(), printable(&text))));
        }
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

pub fn comm(label: &CommLabel) -> String {
    match &*label.name {
        "" => format!("an unnamed communicator of {}", counted(label.size as usize, "rank")),
        name @ ("MPI_COMM_WORLD" | "MPI_COMM_SELF") => name.into(),
        name => format!("{name:?}"),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Of a long list, only the start.
pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MOST_IN_A_LIST {
        let rest = items.split_off(MOST_IN_A_LIST - 1);
        items.push(format!("and {} more", rest.len()));
    }
    items.join(separator)
}

/// `ranks 0-2, 5`, from an ascending list.
pub fn ranks(ranks: &[Who]) -> String {
    let of_one_job = |ranks: &[Who]| {
        let runs = ranks.chunk_by(|a, b| a.rank + 1 == b.rank).map(|run| match run {
            [first, .., last] => format!("{}-{}", first.rank, last.rank),
            _ => run[0].rank.to_string(),
        });
        match (ranks, ranks[0].job) {
            ([only], _) => only.to_string(),
            (_, 0) => format!("ranks {}", list(runs, ", ")),
            (_, job) => format!("ranks {} of spawned job {job}", list(runs, ", ")),
        }
    };
    ranks.chunk_by(|a, b| a.job == b.job).map(of_one_job).collect::<Vec<_>>().join(" and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_listed_in_runs_and_cut_short() {
        let of = |numbers: &[u32]| ranks(&numbers.iter().map(|&rank| Who { job: 0, rank }).collect::<Vec<_>>());
        assert_eq!(of(&[3]), "rank 3");
        assert_eq!(of(&[0, 1, 2, 5]), "ranks 0-2, 5");
        assert_eq!(of(&[0, 2, 4, 6, 8, 10, 12, 14, 16]), "ranks 0, 2, 4, 6, 8, 10, 12, and 2 more");
    }
}
