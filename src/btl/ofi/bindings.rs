//! The part of libfabric's C interface that the transport uses, under its C names.
//!
//! Most of its calls are inline functions that go through an object's table. A structure that libfabric allocates is
//! declared only as far as we read it.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64),)*];
    };
}

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(#[repr(C)] pub struct $name { $(pub $field: $type,)* })*

        /// Each field's structure, name, offset and size.
        #[cfg(test)]
        const FIELDS: &[(&str, &str, usize, usize)] =
            &[$($((stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*)*];
    };
}

/// `FI_VERSION(1, 15)`, which later releases still speak.
pub const API_VERSION: u32 = 1 << 16 | 15;

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_ATOMIC: u64 = 1 << 4;
    FI_READ: u64 = 1 << 8;
    FI_WRITE: u64 = 1 << 9;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_WRITE: u64 = 1 << 13;
    FI_COMPLETION: u64 = 1 << 24;
    FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    FI_REMOTE_COMM: u64 = 1 << 52;
    FI_CONTEXT2: u64 = 1 << 52;
    FI_CONTEXT: u64 = 1 << 59;
    FI_ORDER_SAS: u64 = 1 << 8;
    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;
    FI_ADDR_UNSPEC: u64 = u64::MAX;
    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_PROGRESS_MANUAL: c_int = 2;
    FI_RM_ENABLED: c_int = 2;
    FI_CQ_FORMAT_MSG: c_int = 2;
    FI_WAIT_NONE: c_int = 0;
    FI_WAIT_FD: c_int = 3;
    FI_GETWAIT: c_int = 5;
    FI_ENABLE: c_int = 6;
    FI_BUS_PCI: c_int = 1;
    FI_UINT32: c_int = 5;
    FI_UINT64: c_int = 7;
    FI_SUM: c_int = 2;
    FI_BOR: c_int = 6;
    FI_BAND: c_int = 7;
    FI_BXOR: c_int = 9;
    FI_ATOMIC_READ: c_int = 10;
    FI_ATOMIC_WRITE: c_int = 11;
    FI_CSWAP: c_int = 12;
    FI_CLASS_MEM_MONITOR: usize = 23;
    FI_EAGAIN: isize = libc::EAGAIN as isize;
    FI_ENODATA: c_int = libc::ENODATA;
    FI_ENOSYS: c_int = libc::ENOSYS;
    FI_EAVAIL: isize = 259;
}

pub type Opaque = *mut c_void;
type Unused = usize;

structures! {
    fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: Opaque, dest_addr: Opaque, handle: Opaque, tx_attr: *mut fi_tx_attr, rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr, fabric_attr: *mut fi_fabric_attr,
        nic: *const fid_nic,
    }
    fid_nic { fid: fid, device_attr: Unused, bus_attr: *const fi_bus_attr, link_attr: *const fi_link_attr }
    fi_bus_attr { bus_type: c_int, attr: fi_pci_attr }
    fi_pci_attr { domain_id: u16, bus_id: u8, device_id: u8, function_id: u8 }
    fi_link_attr { address: Unused, mtu: usize, speed: usize, state: c_int, network_type: *const c_char }
    fi_tx_attr { caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize }
    fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize, size: usize,
    }
    fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    fi_domain_attr {
        domain: Opaque, name: *const c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize,
    }
    fi_fabric_attr { fabric: Opaque, name: *const c_char, prov_name: *const c_char }
    fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Unused, map_addr: Unused, flags: u64,
    }
    fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int,
        wait_set: Unused,
    }
    fi_context2 { internal: [usize; 8] }
    fi_cq_msg_entry { op_context: usize, flags: u64, len: usize }
    fi_cq_err_entry {
        op_context: usize, flags: u64, len: usize, buf: Unused, data: u64, tag: u64, olen: usize, err: c_int,
        prov_errno: c_int, err_data: Unused, err_data_size: usize,
    }

    fid { fclass: usize, context: Opaque, ops: *const fi_ops }
    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Opaque) -> c_int,
    }
    fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    fi_ops_fabric {
        size: usize,
        domain: unsafe extern "C" fn(*mut fid_fabric, *mut fi_info, *mut *mut fid_domain, Opaque) -> c_int,
        passive_ep: Unused, eq_open: Unused, wait_open: Unused,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }
    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    fi_ops_domain {
        size: usize,
        av_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_av_attr, *mut *mut fid_av, Opaque) -> c_int,
        cq_open: unsafe extern "C" fn(*mut fid_domain, *mut fi_cq_attr, *mut *mut fid_cq, Opaque) -> c_int,
        endpoint: unsafe extern "C" fn(*mut fid_domain, *mut fi_info, *mut *mut fid_ep, Opaque) -> c_int,
    }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(*mut fid, *const u8, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque) -> c_int,
    }
    fid_mr { fid: fid, mem_desc: Opaque, key: u64 }
    fid_av { fid: fid, ops: *const fi_ops_av }
    fi_ops_av { size: usize, insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Opaque) -> c_int }
    fid_cq { fid: fid, ops: *const fi_ops_cq }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    fid_ep {
        fid: fid, ops: Unused, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma, tagged: Unused,
        atomic: *const fi_ops_atomic,
    }
    fi_ops_cm { size: usize, setname: Unused, getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int }
    fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, Opaque) -> isize,
        recvv: Unused, recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Opaque, u64, Opaque) -> isize,
        sendv: unsafe extern "C" fn(*mut fid_ep, *const libc::iovec, *const Opaque, usize, u64, Opaque) -> isize,
        sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, u64, u64, Opaque) -> isize,
        readv: Unused, readmsg: Unused, write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *const Opaque, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: Opaque, data: u64,
    }
    fi_rma_iov { addr: u64, len: usize, key: u64 }
    fi_ops_atomic {
        size: usize, write: Unused, writev: Unused, writemsg: Unused, inject: Unused,
        readwrite: unsafe extern "C" fn(
            *mut fid_ep, *mut u8, usize, Opaque, *mut u8, Opaque, u64, u64, u64, c_int, c_int, Opaque,
        ) -> isize,
        readwritev: Unused, readwritemsg: Unused,
        compwrite: unsafe extern "C" fn(
            *mut fid_ep, *mut u8, usize, Opaque, *mut u8, Opaque, *mut u8, Opaque, u64, u64, u64, c_int, c_int, Opaque,
        ) -> isize,
        compwritev: Unused, compwritemsg: Unused, writevalid: Unused,
        readwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
        compwritevalid: unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int,
    }

    fid_mem_monitor { fid: fid, export_ops: *const fi_ops_mem_monitor, import_ops: Unused }
    fi_ops_mem_monitor {
        size: usize,
        start: extern "C" fn(Opaque) -> c_int,
        stop: extern "C" fn(Opaque),
        subscribe: extern "C" fn(Opaque, Opaque, usize) -> c_int,
        unsubscribe: extern "C" fn(Opaque, Opaque, usize),
        valid: extern "C" fn(Opaque, Opaque, usize) -> bool,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use std::process::{Command, Stdio};

    #[test]
    #[ignore = "outside"]
    fn they_match_the_installed_headers() {
        let headers = ["fabric", "fi_atomic", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno", "fi_ext", "fi_rma"];
        let mut claims: Vec<_> = CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ull")).collect();
        for (name, field, offset, size) in FIELDS {
            let field = field.trim_start_matches("r#");
            claims.push(format!("offsetof(struct {name}, {field}) == {offset}"));
            claims.push(format!("sizeof ((struct {name} *)0)->{field} == {size}"));
        }
        let allocated_here = [
            ("fi_av_attr", size_of::<fi_av_attr>()),
            ("fi_cq_attr", size_of::<fi_cq_attr>()),
            ("fi_cq_msg_entry", size_of::<fi_cq_msg_entry>()),
            ("fi_msg_rma", size_of::<fi_msg_rma>()),
            ("fid_mem_monitor", size_of::<fid_mem_monitor>()),
            ("fi_ops_mem_monitor", size_of::<fi_ops_mem_monitor>()),
        ];
        claims.extend(allocated_here.map(|(name, size)| format!("sizeof(struct {name}) == {size}")));

        let mut cc = Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut source = cc.stdin.take().unwrap();
        headers.iter().for_each(|header| writeln!(source, "#include <rdma/{header}.h>").unwrap());
        claims.iter().for_each(|claim| writeln!(source, "_Static_assert({claim}, \"{claim}\");").unwrap());
        drop(source);
        assert!(cc.wait().unwrap().success());
    }
}
