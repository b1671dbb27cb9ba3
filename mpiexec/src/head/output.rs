//! Merges the ranks' output by whole lines, and writes it without ever blocking.

use crate::messages::{Stream, Who};
use crate::options::Label;
use crate::readiness::Interests;
use nix::errno::Errno;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 20;
/// With more than this unwritten, the ranks have to wait.
const BACKLOG: usize = 1 << 20;
/// After this long, an unfinished line is taken for a prompt or a progress bar.
const PROMPT_DELAY: Duration = Duration::from_millis(100);

/// A rank, or `mpiexec` itself.
type Author = Option<Who>;

pub struct Output {
    label: Option<Label>,
    shows_prompts: bool,
    unfinished: BTreeMap<(Who, Stream), Vec<u8>>,
    prompts_due: Option<Instant>,
    /// For each stream, whose line has been begun and not ended.
    open_lines: [Option<Who>; 2],
    /// One queue, since both streams often lead to the same place.
    queue: VecDeque<(Stream, VecDeque<u8>)>,
    queued: usize,
}

impl Output {
    pub fn new(label: Option<Label>, shows_prompts: bool) -> Output {
        let (unfinished, queue) = Default::default();
        Output { label, shows_prompts, unfinished, prompts_due: None, open_lines: [None; 2], queue, queued: 0 }
    }

    /// Takes what a rank wrote; nothing means that it has closed the stream.
    pub fn add(&mut self, who: Who, stream: Stream, bytes: &[u8]) {
        let mut held = self.unfinished.remove(&(who, stream)).unwrap_or_default();
        held.extend(bytes);
        let finished = match bytes.iter().rev().position(|&byte| byte == b'\n') {
            Some(tail) => held.len() - tail,
            None if bytes.is_empty() || held.len() > LONGEST_LINE => held.len(),
            None => 0,
        };
        self.enqueue(Some(who), stream, &held[..finished]);
        held.drain(..finished);
        if !held.is_empty() {
            self.unfinished.insert((who, stream), held);
            if self.shows_prompts {
                self.prompts_due.get_or_insert_with(|| Instant::now() + PROMPT_DELAY);
            }
        }
    }

    /// Adds a line of our own to the standard error.
    pub fn say(&mut self, line: &str) {
        self.enqueue(None, Stream::Stderr, format!("{}\n", line.trim_end()).as_bytes());
    }

    pub fn prompts_due(&self) -> Option<Instant> {
        self.prompts_due
    }

    pub fn release_unfinished(&mut self) {
        self.prompts_due = None;
        for ((who, stream), held) in std::mem::take(&mut self.unfinished) {
            self.enqueue(Some(who), stream, &held);
        }
    }

    fn enqueue(&mut self, author: Author, stream: Stream, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        if self.queue.back().is_none_or(|(last, _)| *last != stream) {
            self.queue.push_back((stream, VecDeque::new()));
        }
        let (_, queue) = self.queue.back_mut().expect("it was just made sure of");
        let (before, open_line) = (queue.len(), &mut self.open_lines[stream as usize]);
        // Only a label or a message of ours needs a fresh line. Otherwise the ranks' bytes pass as they are.
        if open_line.take_if(|open| Some(*open) != author).is_some() && (self.label.is_some() || author.is_none()) {
            queue.push_back(b'\n');
        }
        let label = self.label.zip(author).map(|(label, who)| label_text(label, who, stream)).unwrap_or_default();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if open_line.is_none() {
                queue.extend(label.as_bytes());
            }
            queue.extend(line);
            *open_line = author.filter(|_| !line.ends_with(b"\n"));
        }
        self.queued += queue.len() - before;
    }

    pub fn has_room(&self) -> bool {
        self.queued < BACKLOG
    }

    /// Where the next write goes, if there is anything to write.
    pub fn next_descriptor(&self) -> Option<BorrowedFd<'static>> {
        // SAFETY: the standard streams stay open, and Rust opens them at start if they were not.
        self.queue.front().map(|&(stream, _)| unsafe { BorrowedFd::borrow_raw(1 + stream as i32) })
    }

    /// Writes as much as the reader takes now. After an error, what was waiting for that stream is gone.
    ///
    /// The descriptors are shared with other processes, so they must stay in blocking mode. A write of at most
    /// `PIPE_BUF` bytes does not block once `poll` has said so.
    pub fn write(&mut self) -> io::Result<()> {
        while let Some(descriptor) = self.next_descriptor() {
            let mut interests = Interests::default();
            interests.write(descriptor);
            if !interests.wait(Some(Instant::now()))?.has(descriptor) {
                break;
            }
            let (stream, bytes) = &mut self.queue[0];
            let piece = bytes.as_slices().0;
            let written = match nix::unistd::write(descriptor, &piece[..piece.len().min(libc::PIPE_BUF)]) {
                Ok(written) => written,
                Err(Errno::EINTR | Errno::EAGAIN) => break,
                Err(cause) => {
                    let broken = *stream;
                    self.queue.retain(|(stream, _)| *stream != broken);
                    self.queued = self.queue.iter().map(|(_, bytes)| bytes.len()).sum();
                    return Err(cause.into());
                }
            };
            bytes.drain(..written);
            self.queued -= written;
            if bytes.is_empty() {
                self.queue.pop_front();
            }
        }
        Ok(())
    }
}

fn label_text(label: Label, who: Who, stream: Stream) -> String {
    match (label, stream) {
        (Label::Rank, _) => format!("[{}] ", who.rank),
        (Label::JobRankAndStream, Stream::Stdout) => format!("[{},{}]<stdout>:", who.job + 1, who.rank),
        (Label::JobRankAndStream, Stream::Stderr) => format!("[{},{}]<stderr>:", who.job + 1, who.rank),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(label: Option<Label>, writes: &[(u32, &str)]) -> String {
        let mut output = Output::new(label, false);
        for &(rank, text) in writes {
            output.add(Who { job: 0, rank }, Stream::Stdout, text.as_bytes());
        }
        String::from_utf8(output.queue.into_iter().flat_map(|(_, bytes)| bytes).collect()).unwrap()
    }

    #[test]
    fn lines_are_not_mixed() {
        assert_eq!(merged(None, &[(0, "a"), (1, "x\ny"), (0, "b\nc"), (1, "z\n")]), "x\nab\nyz\n");
    }

    #[test]
    fn a_line_without_an_end_gets_one_only_before_a_label() {
        assert_eq!(merged(None, &[(0, "a"), (0, ""), (1, "b"), (1, "")]), "ab");
        assert_eq!(merged(Some(Label::Rank), &[(0, "a\nb"), (0, ""), (1, "x\n")]), "[0] a\n[0] b\n[1] x\n");
    }
}
