//! Serves PMI-1 to a program that has an MPICH of its own, as a static one does, so that its ranks are one job.
//!
//! A command is a line of `name=value` fields, and so is its answer. What this host knows is answered here. The rest
//! becomes a [`Request`] to the head, like those of our own library.

use starling::wireup::layout::Layout;
use starling::wireup::protocol::{Description, Reply, Request};
use std::fmt::Write;

/// Clients size their buffers by these.
const MAXIMA: &str = "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024";
/// Leaves room in a client's line of 1024 bytes for the rest of the answer.
const LONGEST_MAPPING: usize = 960;

pub enum Action {
    Join,
    Finalize,
    Answer(String),
    /// Passes the request on, and answers at once.
    Tell(Request, &'static str),
    /// Passes the request on, and answers when the head has.
    Ask(Request, Awaited),
    Abort(i32),
    /// Ends the job, since a client may hang or carry on alone after an error. Says what it has asked for.
    Refuse(String),
}

pub const JOINED: &str = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0";
pub const FINALIZED: &str = "cmd=finalize_ack";

/// The form of an answer that depends on the head's.
#[derive(Clone, Copy)]
pub struct Awaited {
    command: &'static str,
    /// The name of the value, if there is one.
    field: Option<&'static str>,
}

impl Awaited {
    pub fn answer(self, reply: &Reply) -> String {
        let command = self.command;
        match (reply, self.field) {
            (Ok(value), Some(field)) => {
                format!("cmd={command} rc=0 msg=success {field}={}", String::from_utf8_lossy(value))
            }
            (Ok(_), None) => format!("cmd={command} rc=0 msg=success"),
            (Err(_), _) => format!("cmd={command} rc=-1 msg=refused"),
        }
    }
}

pub fn interpret(line: &str, job: &Description, appnum: u32) -> Action {
    parse(line, job, appnum).unwrap_or_else(|| match line.trim() {
        "mcmd=spawn" => Action::Refuse("MPI_Comm_spawn".into()),
        line => Action::Refuse(format!("PMI's {line:?}")),
    })
}

fn parse(line: &str, job: &Description, appnum: u32) -> Option<Action> {
    let field = |name: &str| line.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    let ask = |request, command, field| Action::Ask(request, Awaited { command, field });
    Some(match field("cmd")? {
        "init" if field("pmi_version")? == "1" => Action::Join,
        "get_maxes" => Action::Answer(MAXIMA.into()),
        "get_appnum" => Action::Answer(format!("cmd=appnum appnum={appnum}")),
        "get_my_kvsname" => Action::Answer(format!("cmd=my_kvsname kvsname=starling_{:x}", job.id)),
        "get_universe_size" => Action::Answer(format!("cmd=universe_size size={}", job.universe_size)),
        "put" => {
            let request = Request::Publish { key: field("key")?.into(), value: field("value")?.into() };
            Action::Tell(request, "cmd=put_result rc=0 msg=success")
        }
        "get" => match (field("key")? == "PMI_process_mapping").then(|| process_mapping(&job.layout)).flatten() {
            Some(mapping) => Action::Answer(format!("cmd=get_result rc=0 msg=success value={mapping}")),
            None => ask(Request::Find { key: field("key")?.into() }, "get_result", Some("value")),
        },
        "barrier_in" => ask(Request::Fence, "barrier_out", None),
        "publish_name" => {
            let request = Request::PublishName { service: field("service")?.into(), port: field("port")?.into() };
            ask(request, "publish_result", None)
        }
        "unpublish_name" => {
            ask(Request::UnpublishName { service: field("service")?.into(), port: None }, "unpublish_result", None)
        }
        "lookup_name" => ask(Request::LookupName { service: field("service")?.into() }, "lookup_result", Some("port")),
        "abort" => Action::Abort(field("exitcode").and_then(|code| code.parse().ok()).unwrap_or(1)),
        "finalize" => Action::Finalize,
        _ => return None,
    })
}

/// Blocks of `(first host, hosts, ranks on each)`. Without it, MPICH compares the names of hosts.
fn process_mapping(layout: &Layout) -> Option<String> {
    let hosts: Vec<u32> = (0..layout.size()).map(|rank| layout.host_of(rank)).collect();
    let runs: Vec<(u32, usize)> = hosts.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    let mut text = "(vector".to_string();
    for block in runs.chunk_by(|a, b| (a.0 + 1, a.1) == *b) {
        _ = write!(text, ",({},{},{})", block[0].0, block.len(), block[0].1);
    }
    Some(text + ")").filter(|text| text.len() <= LONGEST_MAPPING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mapping_joins_like_hosts_into_blocks() {
        let mapping = |hosts: &[u32]| process_mapping(&Layout::new(hosts, None));
        assert_eq!(mapping(&[0, 0, 0]).unwrap(), "(vector,(0,1,3))");
        assert_eq!(mapping(&[0, 0, 1, 1, 2, 0]).unwrap(), "(vector,(0,2,2),(2,1,1),(0,1,1))");
        assert_eq!(mapping(&[0, 1].repeat(200)), None);
    }
}
