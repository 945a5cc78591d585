//! Collectives between the two groups of an intercommunicator.
//!
//! Most work within each group as usual, and cross over between the groups' first ranks.

use halyard_datatype::Buffer;

use super::Planner;
use super::rooted::uses_tree;
use crate::data::Packed;
use crate::{Array, Blocks, Call, Collective, Kind, Reduction};

impl Planner<'_> {
    pub(super) fn plan_across(&mut self, call: &Call<'_>) {
        let (me, remote_leader) = (self.group.me, self.group.size);
        let is_leader = me == 0;
        match call.collective {
            Collective::Barrier => {
                self.barrier();
                self.wait();
                if is_leader {
                    self.signal(remote_leader);
                    self.await_signal(remote_leader);
                    self.wait();
                }
                self.barrier();
            }
            Collective::Bcast { data, root } if root == me => self.send(remote_leader, data.clone()),
            Collective::Bcast { data, root } => self.bcast_from(root, data),
            Collective::Gather { all, root, .. } if root == me => self.collect_remote(all),
            Collective::Gather { own, root, .. } => self.contribute(own, root, call.kind == Kind::Gather),
            Collective::Scatter { all, root, .. } if root == me => self.deal_remote(all),
            Collective::Scatter { own, root, .. } => self.take_share(own, root, call.kind == Kind::Scatter),
            Collective::Allgather { own, all } => self.allgather_across(own, all),
            Collective::Alltoall { send, receive } => self.alltoall_across(send.unwrap_or(receive), receive),
            Collective::Reduce(reduction, root) if root == me => {
                self.receive(remote_leader, reduction.input.at(reduction.output));
            }
            Collective::Reduce(reduction, root) => self.reduce_for(root, reduction),
            Collective::Allreduce(reduction) => {
                self.reduce_for(remote_leader, reduction);
                self.bcast_from(remote_leader, &reduction.input.at(reduction.output).into());
            }
            Collective::ReduceScatter(reduction, bounds) => self.reduce_scatter_across(reduction, bounds),
            Collective::Idle | Collective::Withdrawn { .. } => {}
            Collective::Scan(_) | Collective::Neighbors { .. } => {
                unreachable!("MPI allows these only within a group")
            }
        }
    }

    fn remote_members(&self) -> std::ops::Range<usize> {
        self.group.size..self.group.size + self.members.remote_size()
    }

    fn bcast_from(&mut self, source: usize, data: &Buffer) {
        if self.group.me == 0 {
            self.receive(source, data.clone());
            self.wait();
        }
        self.bcast(data, 0);
    }

    fn reduce_for(&mut self, destination: usize, reduction: &Reduction<'_>) {
        if self.group.me != 0 {
            return self.reduce(reduction, 0);
        }
        let result = self.scratch_like(reduction.input);
        self.reduce(&Reduction { output: result.base, ..*reduction }, 0);
        self.send(destination, result);
    }

    /// The blocks of the remote group in one buffer, if its leader bundles them.
    fn bundle<'d>(&self, all: Blocks<'d>) -> Option<Array<'d>> {
        let Blocks::Regular(array, _) = all else { return None };
        uses_tree(Kind::Gather, self.members.remote_size(), all.len_of(0)).then_some(array)
    }

    fn collect_remote(&mut self, all: Blocks<'_>) {
        let first = self.group.size;
        match self.bundle(all) {
            Some(bundle) => self.receive(first, bundle),
            None => self.receive_each(self.remote_members(), |member| all.get(member - first)),
        }
    }

    fn deal_remote(&mut self, all: Blocks<'_>) {
        let first = self.group.size;
        match self.bundle(all) {
            Some(bundle) => self.send(first, bundle),
            None => self.send_each(self.remote_members(), |member| all.get(member - first)),
        }
    }

    /// The leader's room for the local group's blocks, if it bundles them.
    fn stage_bundle(&mut self, len: usize, is_regular: bool) -> Option<Packed> {
        let blocks = if self.group.me == 0 { self.group.size } else { 0 };
        (is_regular && uses_tree(Kind::Gather, self.group.size, len)).then(|| self.scratch(blocks * len))
    }

    fn contribute(&mut self, own: Option<&Buffer>, root: usize, is_regular: bool) {
        let own = own.cloned().unwrap_or_else(Buffer::empty);
        let len = own.len();
        let Some(bundle) = self.stage_bundle(len, is_regular) else { return self.send(root, own) };
        self.gather_by_tree(Some(&own), |rank| bundle.blocks(rank..rank + 1, len).into(), len, 0);
        if self.group.me == 0 {
            self.send(root, bundle);
        }
    }

    fn take_share(&mut self, own: Option<&Buffer>, root: usize, is_regular: bool) {
        let own = own.cloned().unwrap_or_else(Buffer::empty);
        let len = own.len();
        let Some(bundle) = self.stage_bundle(len, is_regular) else { return self.receive_block(root, own) };
        if self.group.me == 0 {
            self.receive(root, bundle);
            self.wait();
        }
        self.scatter_by_tree(Some(&own), |rank| bundle.blocks(rank..rank + 1, len).into(), len, 0);
    }

    fn allgather_across(&mut self, own: Option<&Buffer>, all: Blocks<'_>) {
        let (first, is_leader) = (self.group.size, self.group.me == 0);
        self.contribute(own, first, all.regular_len().is_some());
        if is_leader {
            self.collect_remote(all);
            self.wait();
        }
        if let Blocks::Regular(whole, _) = all {
            return self.bcast(&whole.into(), 0);
        }
        let staged = self.scratch(all.irregular_len());
        if !is_leader {
            self.bcast(&staged.into(), 0);
        }
        let mut offset = 0;
        for block in (0..self.members.remote_size()).map(|rank| all.get(rank)) {
            let part = staged.slice(offset..offset + block.len());
            offset += part.len;
            if is_leader { self.copy(block, part) } else { self.copy(part, block) }
        }
        if is_leader {
            self.bcast(&staged.into(), 0);
        }
    }

    fn alltoall_across(&mut self, send: Blocks<'_>, receive: Blocks<'_>) {
        let (me, first, remote_size) = (self.group.me, self.group.size, self.members.remote_size());
        let steps = first.max(remote_size);
        for step in 0..steps {
            let (to, from) = ((me + step) % steps, (me + steps - step) % steps);
            if to < remote_size {
                self.send(first + to, send.get(to));
            }
            if from < remote_size {
                self.receive(first + from, receive.get(from));
            }
            self.pace(step);
        }
    }

    fn reduce_scatter_across(&mut self, reduction: &Reduction<'_>, bounds: &[usize]) {
        let (group, input) = (self.group, reduction.input);
        let result = input.slice(bounds[group.me]..bounds[group.me + 1]).at(reduction.output);
        self.reduce_for(group.size, reduction);
        if group.me != 0 {
            return self.receive(0, result);
        }
        let whole = self.scratch_like(input);
        self.receive(group.size, whole);
        self.wait();
        self.send_each(1..group.size, |rank| whole.slice(bounds[rank]..bounds[rank + 1]).into());
        self.copy(whole.slice(0..bounds[1]), result);
    }
}
