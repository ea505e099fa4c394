//! The map side of the shuffle (Hadoop's `MapOutputCollector`): combines, sorts and spills records.

use std::borrow::Borrow;
use std::io;
use std::mem::needs_drop;

use mini_dfs_history::{Counter, Counters};

use super::buffer::{BufferedValues, SortBuffer};
use super::comparator::SortComparator;
use super::fingerprint::{Fingerprint, HashedKey};
use super::hot_keys::{HotKeyTable, Lookup};
use super::prefetch_queue::PrefetchQueue;
use super::run::{RunBudget, RunWriter, Segment};
use crate::combiner::Combiner;
use crate::partitioner::Partitioner;
use crate::writable::{Writable, encode_into};

/// The spill parameters, which are the same for every map task of a job.
pub struct SpillPlan<'a, K: ?Sized, C> {
    pub combiner: Option<&'a C>,
    pub partitioner: &'a dyn Partitioner<K>,
    pub comparator: Option<SortComparator>,
    pub reducer_count: u32,
    pub budget: &'a RunBudget,
    pub hot_key_bytes: usize,
}

/// Collects one map attempt's output.
pub struct Collector<'a, K: ?Sized, V: Writable + ?Sized, C> {
    key_buffer: Vec<u8>,
    emitted_records: u64,
    emitted_bytes: u64,
    prefetch_queue: PrefetchQueue<V::Owned>,
    combine_buffer: CombineBuffer<'a, K, V, C>,
}

/// Combines a record into its key's entry in `hot_keys`, or else passes it to the sort buffer.
struct CombineBuffer<'a, K: ?Sized, V: Writable + ?Sized, C> {
    hot_keys: HotKeyTable<V::Owned>,
    /// An upper bound on the heap memory that the totals in `hot_keys` own.
    heap_bytes: usize,
    value_buffer: Vec<u8>,
    spiller: Spiller<'a, K, C>,
}

/// Adds encoded records to the sort buffer, and spills the buffer when it is full.
struct Spiller<'a, K: ?Sized, C> {
    plan: SpillPlan<'a, K, C>,
    buffer: &'a mut SortBuffer,
    segments: Vec<Segment>,
    spilled_records: u64,
    deferred_error: Option<io::Error>,
}

impl<'a, K: Writable + ?Sized, V: Writable + ?Sized, C: Combiner<K, V>> Collector<'a, K, V, C> {
    pub fn new(plan: SpillPlan<'a, K, C>, buffer: &'a mut SortBuffer) -> Self {
        buffer.clear();
        buffer.comparator = plan.comparator.clone();
        let (segments, deferred_error) = (Vec::new(), None);
        let spiller = Spiller { plan, buffer, segments, spilled_records: 0, deferred_error };
        let (key_buffer, prefetch_queue, hot_keys, value_buffer) = Default::default();
        let combine_buffer = CombineBuffer { hot_keys, heap_bytes: 0, value_buffer, spiller };
        Self { key_buffer, emitted_records: 0, emitted_bytes: 0, prefetch_queue, combine_buffer }
    }

    /// Adds a record. A spill error is deferred until [`take_error`](Self::take_error).
    #[inline(always)]
    pub fn collect(&mut self, key: &K, value: &V) {
        self.emitted_records += 1;
        self.emitted_bytes += (key.hadoop_size() + value.hadoop_size()) as u64;
        let key_bytes = encode_into(key, &mut self.key_buffer);
        let combine_buffer = &mut self.combine_buffer;
        let Some(combiner) = combine_buffer.spiller.plan.combiner else {
            return combine_buffer.push_uncombined(key_bytes, value);
        };
        let hashed_key = Fingerprint::from_key(key_bytes).to_hashed();
        // The table never shrinks, so the queue is empty here and records keep their order.
        if combine_buffer.hot_keys.is_small() {
            return combine_buffer.combine_record(hashed_key, key_bytes, value, |total| {
                combiner.combine(key, total, value)
            });
        }
        combine_buffer.hot_keys.prefetch_slot(hashed_key);
        let (owned_value, heap_bytes) = (value.to_owned(), estimate_heap_bytes(value));
        if self.prefetch_queue.push(hashed_key, key_bytes, owned_value, heap_bytes) {
            self.drain_prefetch_queue();
        }
    }

    #[inline(never)]
    fn drain_prefetch_queue(&mut self) {
        let Self { prefetch_queue, combine_buffer, .. } = self;
        let Some(combiner) = combine_buffer.spiller.plan.combiner else { return };
        prefetch_queue.iter_keys().for_each(|key| combine_buffer.hot_keys.prefetch_entry(key));
        if prefetch_queue.has_long_keys() {
            let long_keys = prefetch_queue.iter_keys().filter(|key| !key.fingerprint.is_inline());
            long_keys.for_each(|key| combine_buffer.hot_keys.prefetch_long_key(key));
        }
        prefetch_queue.drain(|key, key_bytes, value| {
            let value = value.borrow();
            combine_buffer.combine_record(key, key_bytes, value, |total| {
                combiner.combine(&K::decode(key_bytes), total, value)
            });
        });
    }

    #[inline(always)]
    pub fn take_error(&mut self) -> io::Result<()> {
        self.combine_buffer.spiller.deferred_error.take().map_or(Ok(()), Err)
    }

    /// Spills the remaining records, and returns the segments of all runs in spill order.
    pub fn finish(mut self, counters: &mut Counters) -> io::Result<Vec<Segment>> {
        self.drain_prefetch_queue();
        self.combine_buffer.flush_hot_keys();
        self.combine_buffer.spiller.spill::<V>();
        self.take_error()?;
        let Spiller { plan, segments, spilled_records, .. } = self.combine_buffer.spiller;
        counters.add(Counter::MapOutputRecords, self.emitted_records);
        counters.add(Counter::MapOutputBytes, self.emitted_bytes);
        let materialized_bytes = segments.iter().map(Segment::byte_count).sum();
        counters.add(Counter::MapOutputMaterializedBytes, materialized_bytes);
        counters.add(Counter::SpilledRecords, spilled_records);
        if plan.combiner.is_some() {
            counters.add(Counter::CombineInputRecords, self.emitted_records);
            counters.add(Counter::CombineOutputRecords, spilled_records);
        }
        Ok(segments)
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized, C: Combiner<K, V>> CombineBuffer<'_, K, V, C> {
    #[inline(always)]
    fn combine_record(
        &mut self,
        key: HashedKey,
        key_bytes: &[u8],
        value: &V,
        combine_value: impl FnOnce(&mut V::Owned),
    ) {
        match self.hot_keys.find(key, key_bytes) {
            Lookup::Occupied(total) => {
                combine_value(total);
                if needs_drop::<V::Owned>() {
                    self.enforce_memory_limit(value);
                }
            }
            Lookup::Vacant(slot) => {
                self.hot_keys.insert(slot, key, key_bytes, value.to_owned());
                self.enforce_memory_limit(value);
            }
            Lookup::NotAdmitted => self.push_uncombined(key_bytes, value),
        }
    }

    #[inline(always)]
    fn push_uncombined(&mut self, key: &[u8], value: &V) {
        self.spiller.push::<V>(key, encode_into(value, &mut self.value_buffer));
    }

    #[inline]
    fn enforce_memory_limit(&mut self, added_value: &V) {
        self.heap_bytes += estimate_heap_bytes(added_value);
        let limit_bytes = self.spiller.plan.hot_key_bytes.saturating_sub(self.heap_bytes);
        if !self.hot_keys.try_grow(limit_bytes) {
            self.flush_hot_keys();
        }
    }

    /// Moves the totals to the sort buffer. A total holds later values than any buffered record of
    /// its key, so value order is preserved.
    #[cold]
    fn flush_hot_keys(&mut self) {
        self.heap_bytes = 0;
        self.hot_keys.drain(|key, total| {
            self.spiller.push::<V>(key, encode_into::<V>(total.borrow(), &mut self.value_buffer));
        });
    }
}

impl<K: Writable + ?Sized, C> Spiller<'_, K, C> {
    #[inline(always)]
    fn push<V: Writable + ?Sized>(&mut self, key: &[u8], value: &[u8])
    where
        C: Combiner<K, V>,
    {
        self.buffer.push(key, value);
        if self.buffer.is_full() {
            self.spill::<V>();
        }
    }

    #[inline(never)]
    fn spill<V: Writable + ?Sized>(&mut self)
    where
        C: Combiner<K, V>,
    {
        if self.buffer.is_empty() {
            return;
        }
        let SpillPlan { combiner, partitioner, reducer_count: reducers, budget, .. } = self.plan;
        let get_partition = |key: &[u8]| match partitioner.partition(&K::decode(key), reducers) {
            partition if partition < reducers => Ok(partition),
            partition => Err(io::Error::other(format!(
                "the partitioner returned partition {partition}, expected 0 to {}",
                reducers - 1
            ))),
        };
        let mut value_buffer = Vec::new();
        let write_group = |key: &[u8], mut values: BufferedValues, run: &mut RunWriter| {
            let Some(combiner) = combiner else {
                return values.try_for_each(|value| run.append(key, value));
            };
            let Some(first_value) = values.next() else { return Ok(()) };
            let (typed_key, mut total) = (K::decode(key), V::decode(first_value).into_owned());
            values.for_each(|value| combiner.combine(&typed_key, &mut total, &V::decode(value)));
            run.append(key, encode_into::<V>(total.borrow(), &mut value_buffer))
        };
        match self.buffer.spill(budget, reducers, get_partition, write_group) {
            Ok(run) => {
                self.segments.extend(run.segments);
                self.spilled_records += run.record_count;
            }
            Err(error) => self.deferred_error = Some(error),
        }
        self.buffer.clear();
    }
}

/// Estimates the heap memory that an owned copy of `value` uses.
#[inline(always)]
fn estimate_heap_bytes<V: Writable + ?Sized>(value: &V) -> usize {
    if needs_drop::<V::Owned>() { value.hadoop_size() } else { 0 }
}
