//! What programs built for this ABI import besides the procedures.
