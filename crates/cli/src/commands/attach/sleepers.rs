//! The dormant processes of one tree.

use std::collections::{BTreeMap, HashMap};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use wavescope_channel::doorbell::{self, Address, Doorbell, Order};
use wavescope_channel::socket;

use crate::error::Remedy;
use crate::processes;

/// How long processes are given to answer.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Sleepers {
    root: u32,
    doorbells: HashMap<Address, Doorbell>,
    /// Why processes are not recorded.
    missed: BTreeMap<u32, String>,
}

impl Sleepers {
    /// Fails if any of them cannot be attached to.
    pub fn below(root: u32) -> Result<Self> {
        let mut sleepers = Self {
            root,
            doorbells: HashMap::new(),
            missed: BTreeMap::new(),
        };
        let addresses = doorbell::all()
            .context("cannot list the dormant processes")
            .remedy("attaching needs System V shared memory, and /proc")?;
        sleepers.adopt(addresses, |_| ());
        match sleepers.missed.first_key_value() {
            Some((pid, cause)) => Err(anyhow!("cannot attach to process {pid}: {cause}")).remedy(
                "end any other `wavescope attach`, and use the `wavescope` that started the program",
            ),
            None => Ok(sleepers),
        }
    }

    pub fn count(&self) -> usize {
        self.doorbells.len()
    }

    fn adopt(&mut self, addresses: Vec<Address>, greet: impl Fn(&Doorbell)) {
        for address in addresses {
            let pid = address.pid;
            if self.doorbells.contains_key(&address) || !processes::descends_from(pid, self.root) {
                continue;
            }
            match Doorbell::open(address) {
                Ok(Some(doorbell)) => match doorbell.order() {
                    Order::Record { collector, .. } if socket::is_listening(&collector) => {
                        self.missed.insert(pid, "it is attached to already".into());
                    }
                    _ => greet(self.doorbells.entry(address).or_insert(doorbell)),
                },
                Err(cause) if processes::is_running(pid) => {
                    self.missed.insert(pid, cause.to_string());
                }
                _ => {}
            }
        }
    }

    /// Gives the order to those that are new. False once the whole tree has ended.
    pub fn follow(&mut self, order: &Order) -> bool {
        self.doorbells.retain(|it, _| processes::is_running(it.pid));
        self.adopt(doorbell::all().unwrap_or_default(), |it| it.ring(order));
        !self.doorbells.is_empty() || processes::is_running(self.root)
    }

    /// Gives all an order, and waits for them. False if none is left.
    pub fn tell_all(&mut self, order: &Order) -> bool {
        self.doorbells.values().for_each(|it| it.ring(order));
        let started = Instant::now();
        let is_silent = |(address, doorbell): &(&Address, &Doorbell)| {
            !doorbell.is_answered() && processes::is_running(address.pid)
        };
        while self.doorbells.iter().any(|it| is_silent(&it)) && started.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        let silent = self.doorbells.iter().filter(is_silent);
        let cause = "it did not answer; if it is stopped, continue it with `kill -CONT`";
        (self.missed).extend(silent.map(|(address, _)| (address.pid, cause.into())));
        self.doorbells
            .keys()
            .any(|it| processes::is_running(it.pid))
    }

    /// A sentence for each process that is missing from the trace, or may be in part.
    pub fn missed(self) -> Vec<String> {
        let sentence = |(pid, cause)| format!("process {pid} could not be recorded: {cause}");
        self.missed.into_iter().map(sentence).collect()
    }
}
