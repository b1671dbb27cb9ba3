use super::*;
use crate::error::Class;

fn group(procs: &[u32]) -> Group {
    Group::from_procs(procs.iter().copied().map(Proc))
}

/// Every ordered choice of up to four processes out of six.
fn small_lists() -> Vec<Vec<u32>> {
    let mut lists = vec![vec![]];
    let mut next = 0;
    while let Some(list) = lists.get(next).filter(|list| list.len() < 4).cloned() {
        lists.extend((0..6).filter(|proc| !list.contains(proc)).map(|proc| [&list[..], &[proc]].concat()));
        next += 1;
    }
    lists
}

#[test]
fn ranks_and_members_agree_with_a_plain_list() {
    for list in small_lists() {
        let group = group(&list);
        assert_eq!(group.iter().map(|proc| proc.0).collect::<Vec<_>>(), list);
        for proc in 0..12 {
            assert_eq!(group.rank_of(Proc(proc)), list.iter().position(|&p| p == proc).map(|rank| rank as u32));
        }
    }
}

#[test]
fn groups_are_equal_when_their_lists_are() {
    let lists = small_lists();
    let groups: Vec<Group> = lists.iter().map(|list| group(list)).collect();
    for (a, first) in lists.iter().zip(&groups) {
        for (b, second) in lists.iter().zip(&groups) {
            assert_eq!(first == second, a == b, "{a:?} and {b:?}");
        }
    }
}

#[test]
fn evenly_spaced_members_are_not_listed() {
    assert!(matches!(group(&[9, 6, 3, 0]).members, Members::Strided { first: 9, step: -3 }));
}

#[test]
fn set_operations_keep_the_order_of_the_first_group() {
    let (a, b) = (group(&[5, 1, 2]), group(&[2, 7, 5]));
    assert_eq!(a.union(&b), group(&[5, 1, 2, 7]));
    assert_eq!(a.intersection(&b), group(&[5, 2]));
    assert_eq!(a.difference(&b), group(&[1]));
    assert_eq!(a.compare(&group(&[1, 2, 5])), Likeness::Similar);
    assert_eq!(a.compare(&b), Likeness::Unequal);
}

#[test]
fn ranges_are_expanded_and_checked() {
    let ten = Group::range(Proc(0), 10);
    assert_eq!(ten.ranks_in(&[[9, 2, -3], [0, 11, 4], [1, 1, -5]]).unwrap(), [9, 6, 3, 0, 4, 8, 1]);
    assert_eq!(ten.ranks_in(&[[0, i32::MAX, 1]]).unwrap_err().class(), Class::Rank);
    assert_eq!(ten.ranks_in(&[[0, 3, 0]]).unwrap_err().class(), Class::Arg);
    assert_eq!(ten.ranks_in(&[[0, 3, -1]]).unwrap_err().class(), Class::Arg);
    assert_eq!(ten.including(&[1, 1]).unwrap_err().class(), Class::Rank);
}
