//! Merges the ranks' output by whole lines, and writes it without ever blocking.

use super::destinations::{Files, Origin, expand};
use crate::messages::{Stream, Who};
use crate::options::Format;
use crate::readiness::Interests;
use nix::errno::Errno;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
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

#[derive(Default)]
pub struct Output {
    format: Format,
    label: Option<OsString>,
    origins: BTreeMap<Who, Origin>,
    /// Each is named once, at its first output. With it goes whether a line has been begun there and not ended.
    file_names: BTreeMap<(Who, Stream), (Vec<u8>, bool)>,
    files: Files,
    file_error: Option<io::Error>,
    unfinished: BTreeMap<(Who, Stream), Vec<u8>>,
    /// Those unfinished lines that are shown at `prompts_due`.
    prompts: BTreeSet<(Who, Stream)>,
    prompts_due: Option<Instant>,
    /// For each stream, whose line has been begun and not ended.
    open_lines: [Option<Who>; 2],
    /// One queue, since both streams often lead to the same place.
    queue: VecDeque<(Stream, VecDeque<u8>)>,
    queued: usize,
}

impl Output {
    pub fn new(format: Format) -> Output {
        Output { label: format.label(), format, ..Output::default() }
    }

    /// Comes before a rank's first output.
    pub fn locate(&mut self, who: Who, origin: impl FnOnce() -> Origin) {
        self.origins.entry(who).or_insert_with(origin);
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
        if finished > 0 || bytes.is_empty() {
            self.prompts.remove(&(who, stream));
            self.pass_on(who, stream, &held[..finished]);
        }
        held.drain(..finished);
        if !held.is_empty() {
            let is_prompt = self.format.is_raw || is_progress_bar(&bytes[bytes.len().saturating_sub(held.len())..]);
            self.unfinished.insert((who, stream), held);
            if is_prompt {
                self.prompts.insert((who, stream));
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

    pub fn release_prompts(&mut self) {
        self.prompts_due = None;
        for (who, stream) in std::mem::take(&mut self.prompts) {
            let held = self.unfinished.remove(&(who, stream)).unwrap_or_default();
            self.pass_on(who, stream, &held);
        }
    }

    pub fn release_unfinished(&mut self) {
        self.prompts.extend(self.unfinished.keys());
        self.release_prompts();
    }

    fn label(&self, who: Who, stream: Stream) -> Vec<u8> {
        self.label.as_ref().map(|label| expand(label, who, stream, &self.origins[&who])).unwrap_or_default()
    }

    fn pass_on(&mut self, who: Who, stream: Stream, text: &[u8]) {
        if let Some(pattern) = &self.format.files[stream as usize] {
            let (label, mut labelled) = (self.label(who, stream), Vec::new());
            let named = || (expand(pattern, who, stream, &self.origins[&who]), false);
            let (name, is_line_open) = self.file_names.entry((who, stream)).or_insert_with(named);
            add_lines(&mut labelled, &label, text, is_line_open);
            self.file_error = self.files.append(name, &labelled).err().or(self.file_error.take());
            if self.format.is_only_in_files {
                return;
            }
        }
        self.enqueue(Some(who), stream, text);
    }

    fn enqueue(&mut self, author: Author, stream: Stream, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        let label = author.map(|who| self.label(who, stream)).unwrap_or_default();
        if self.queue.back().is_none_or(|(last, _)| *last != stream) {
            self.queue.push_back((stream, VecDeque::new()));
        }
        let (_, queue) = self.queue.back_mut().expect("it was just made sure of");
        let (before, open_line) = (queue.len(), &mut self.open_lines[stream as usize]);
        // Only a label or a message of ours needs a fresh line. Otherwise the ranks' bytes pass as they are.
        if open_line.take_if(|open| Some(*open) != author).is_some() && (self.label.is_some() || author.is_none()) {
            queue.push_back(b'\n');
        }
        let mut is_line_open = open_line.is_some();
        add_lines(queue, &label, text, &mut is_line_open);
        *open_line = author.filter(|_| is_line_open);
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
        self.file_error.take().map_or(Ok(()), Err)?;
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

fn add_lines<'a>(to: &mut impl Extend<&'a u8>, label: &'a [u8], text: &'a [u8], is_line_open: &mut bool) {
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if !*is_line_open {
            to.extend(label);
        }
        to.extend(line);
        *is_line_open = !line.ends_with(b"\n");
    }
}

/// Whether this piece of an unfinished line draws over what came before, or only adds a few marks to it.
fn is_progress_bar(piece: &[u8]) -> bool {
    piece.contains(&b'\r')
        || piece.contains(&b'\x08')
        || piece.len() <= 2 && piece.iter().all(|byte| b".#=*".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(label: Option<&str>, writes: &[(u32, &str)]) -> String {
        let mut output = Output::new(Format { prefix: label.map(Into::into), ..Format::default() });
        for &(rank, text) in writes {
            output.locate(Who { job: 0, rank }, Origin::default);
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
        assert_eq!(merged(Some("[%r] "), &[(0, "a\nb"), (0, ""), (1, "x\n")]), "[0] a\n[0] b\n[1] x\n");
    }
}
