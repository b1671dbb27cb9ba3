//! The providers that libfabric has on this host, and which of them to take.

use super::bindings::*;
use super::library::{Library, keeping_signals};
use crate::error;
use crate::error::Result;
use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

/// Those that drive a network card themselves.
const RDMA_PROVIDERS: [&str; 6] = ["cxi", "efa", "opx", "psm2", "psm3", "verbs;ofi_rxm"];
const DEVICE_CLASSES: [&str; 2] = ["/sys/class/infiniband", "/sys/class/cxi"];

/// Without one, libfabric is not worth loading, which can take a fifth of a second.
fn has_rdma_device() -> bool {
    DEVICE_CLASSES.iter().any(|class| std::fs::read_dir(class).is_ok_and(|mut devices| devices.next().is_some()))
}

/// Whether `FI_PROVIDER` names providers to use. With `^` it names those to avoid. libfabric applies both.
fn is_provider_named() -> bool {
    std::env::var("FI_PROVIDER").is_ok_and(|names| !names.is_empty() && !names.starts_with('^'))
}

/// Whether this host may have a provider that a job takes without being forced to.
pub fn is_worth_looking() -> bool {
    has_rdma_device() || is_provider_named()
}

/// The answer of `fi_getinfo`, best first.
pub struct Providers {
    library: Library,
    first: *mut fi_info,
    spans_machines: bool,
}

/// A provider with one of its cards.
#[derive(Clone, Copy)]
pub struct Provider<'a> {
    pub library: Library,
    pub info: &'a fi_info,
}

impl Providers {
    /// Those that can do all that the transport needs, and ask no more than it does.
    pub fn find(library: Library, spans_machines: bool, more_caps: u64) -> Result<Providers> {
        let mut first = null_mut();
        // SAFETY: `fi_dupinfo` makes zeroed hints with all their parts, which `fi_freeinfo` frees.
        let status = unsafe {
            let hints =
                (library.dupinfo)(null()).as_mut().ok_or_else(|| library.failure("fi_dupinfo", libc::ENOMEM))?;
            hints.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE | more_caps;
            hints.caps |= FI_REMOTE_READ | FI_REMOTE_WRITE;
            hints.caps |= if spans_machines { FI_REMOTE_COMM } else { 0 };
            hints.mode = FI_CONTEXT | FI_CONTEXT2;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            ((*hints.tx_attr).msg_order, (*hints.rx_attr).msg_order) = (FI_ORDER_SAS, FI_ORDER_SAS);
            let domain = &mut *hints.domain_attr;
            (domain.threading, domain.data_progress) = (FI_THREAD_DOMAIN, FI_PROGRESS_MANUAL);
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            let status = (library.getinfo)(API_VERSION, null_mut(), null_mut(), 0, hints, &mut first);
            (library.freeinfo)(hints);
            status
        };
        if status != -FI_ENODATA {
            library.check("fi_getinfo", status)?;
        }
        Ok(Providers { library, first, spans_machines })
    }

    pub fn iter(&self) -> impl Iterator<Item = Provider<'_>> {
        // SAFETY: the list is ours until it is dropped.
        let infos = unsafe { std::iter::successors(self.first.as_ref(), |info| info.next.as_ref()) };
        infos.map(|info| Provider { library: self.library, info })
    }

    /// An RDMA provider. Failing that, any that the user has asked for. Loopback is for jobs of one machine.
    pub fn best(&self, is_forced: bool) -> Result<Provider<'_>> {
        let is_wanted =
            |provider: &Provider<'_>| is_provider_named() || is_forced && provider.name().starts_with("tcp");
        let other = || {
            let name = self.iter().find(is_wanted)?.name();
            self.iter()
                .filter(|provider| provider.name() == name)
                .min_by_key(|provider| (provider.card() == "lo") == self.spans_machines)
        };
        self.iter().find(Provider::is_rdma).or_else(other).ok_or_else(|| match std::env::var("FI_PROVIDER") {
            Ok(names) => error!(Other, "libfabric has no usable provider for FI_PROVIDER={names}"),
            Err(_) => error!(Other, "libfabric has no usable provider"),
        })
    }

    /// The same provider and card in this list.
    pub fn same_as(&self, other: Provider<'_>) -> Option<Provider<'_>> {
        let identity = |it: &Provider<'_>| (it.name().to_owned(), it.card().to_owned(), it.info.addr_format);
        self.iter().find(|provider| identity(provider) == identity(&other))
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        // SAFETY: the list came from `fi_getinfo`, and may be empty.
        unsafe { (self.library.freeinfo)(self.first) }
    }
}

impl<'a> Provider<'a> {
    pub fn name(&self) -> &'a str {
        // SAFETY: `fi_getinfo` fills in all parts.
        unsafe { text((*self.info.fabric_attr).prov_name) }
    }

    fn is_rdma(&self) -> bool {
        has_rdma_device() && RDMA_PROVIDERS.contains(&self.name())
    }

    pub fn card(&self) -> &'a str {
        // SAFETY: as above.
        unsafe { text((*self.info.domain_attr).name) }
    }
}

/// # Safety
/// It must be null, or a C string that lasts.
pub unsafe fn text<'a>(string: *const c_char) -> &'a str {
    // SAFETY: the caller vouches for it.
    if string.is_null() { "" } else { unsafe { CStr::from_ptr(string) }.to_str().unwrap_or_default() }
}

/// For `mpiexec --info`: the usable providers, and the one that this host would offer to a job of several.
pub fn survey(is_forced: bool) -> Result<(Vec<String>, Option<String>)> {
    keeping_signals(|| {
        let providers = Providers::find(Library::load()?, true, 0)?;
        let mut names: Vec<String> = providers.iter().map(|provider| provider.name().into()).collect();
        names.sort();
        names.dedup();
        Ok((names, providers.best(is_forced).ok().map(|best| format!("{} on {}", best.name(), best.card()))))
    })
}
