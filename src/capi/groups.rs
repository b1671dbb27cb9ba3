//! Groups.

use super::arg::*;
use crate::abi;
use starling::error::Result;
use starling::group::{Group, Likeness};

pub(super) fn likeness_code(likeness: Likeness) -> i32 {
    match likeness {
        Likeness::Identical => abi::MPI_IDENT,
        Likeness::Congruent => abi::MPI_CONGRUENT,
        Likeness::Similar => abi::MPI_SIMILAR,
        Likeness::Unequal => abi::MPI_UNEQUAL,
    }
}

pub fn group_size(group: Group, size: Out<u32>) -> Result<()> {
    size.set(group.size());
    Ok(())
}

pub fn group_rank(group: Group, rank: Out<Option<u32>>) -> Result<()> {
    rank.set(starling::runtime::get().and_then(|runtime| group.rank_of(runtime.pml.process.me())));
    Ok(())
}

pub fn group_translate_ranks(
    group1: Group,
    n: u32,
    ranks1: Array<Rank>,
    group2: Group,
    ranks2: OutArray<i32>,
) -> Result<()> {
    for i in 0..n as usize {
        let translate = |rank| group2.rank_of(group1.proc(rank)).map_or(abi::MPI_UNDEFINED, u32::cast_signed);
        ranks2.set(i, ranks1.get(i)?.check_or_null(group1.size())?.map_or(abi::MPI_PROC_NULL, translate))?;
    }
    Ok(())
}

pub fn group_compare(group1: Group, group2: Group, result: Out<i32>) -> Result<()> {
    result.set(likeness_code(group1.compare(&group2)));
    Ok(())
}

pub fn group_union(group1: Group, group2: Group, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group1.union(&group2));
    Ok(())
}

pub fn group_intersection(group1: Group, group2: Group, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group1.intersection(&group2));
    Ok(())
}

pub fn group_difference(group1: Group, group2: Group, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group1.difference(&group2));
    Ok(())
}

pub fn group_incl(group: Group, n: u32, ranks: Array<i32>, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group.including(&ranks.read(n as usize)?)?);
    Ok(())
}

pub fn group_excl(group: Group, n: u32, ranks: Array<i32>, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group.excluding(&ranks.read(n as usize)?)?);
    Ok(())
}

pub fn group_range_incl(group: Group, n: u32, ranges: Ranges, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group.including(&group.ranks_in(&ranges.read(n as usize)?)?)?);
    Ok(())
}

pub fn group_range_excl(group: Group, n: u32, ranges: Ranges, newgroup: Out<Group>) -> Result<()> {
    newgroup.set(group.excluding(&group.ranks_in(&ranges.read(n as usize)?)?)?);
    Ok(())
}

pub fn group_free(group: InOut<Group>) -> Result<()> {
    group.free().map(drop)
}
