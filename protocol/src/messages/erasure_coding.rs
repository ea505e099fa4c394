//! The erasure-coding policies of Apache HDFS.

/// The id of the policy that disables erasure coding in a directory.
const REPLICATION_POLICY_ID: u32 = 0;
const SYSTEM_CELL_BYTES: u32 = 1 << 20;
/// The built-in policies, with ids from 1: name, data units and parity units.
const SYSTEM_POLICIES: [(&str, u32, u32); 5] = [
    ("RS-6-3-1024k", 6, 3),
    ("RS-3-2-1024k", 3, 2),
    ("RS-LEGACY-6-3-1024k", 6, 3),
    ("XOR-2-1-1024k", 2, 1),
    ("RS-10-4-1024k", 10, 4),
];

messages! {
    /// A file's striping layout. For a built-in policy the namenode sends only `id`.
    #[derive(Eq)]
    struct ErasureCodingPolicy {
        optional string name = 1;
        optional message<ErasureCodingSchema> schema = 2;
        optional uint32 cell_bytes = 3;
        required uint32 id = 4;
    }

    /// The numbers of data and parity blocks in a full block group.
    #[derive(Copy, Eq)]
    struct ErasureCodingSchema {
        required uint32 data_units = 2;
        required uint32 parity_units = 3;
    }
}

impl ErasureCodingPolicy {
    /// Fills in the fields of a built-in policy. Returns `None` for the replication policy.
    pub fn resolve(self) -> Option<Self> {
        if self.id == REPLICATION_POLICY_ID {
            return None;
        }
        let Some(&(name, data_units, parity_units)) = SYSTEM_POLICIES.get(self.id as usize - 1)
        else {
            return Some(self);
        };
        Some(Self {
            name: Some(name.to_owned()),
            schema: Some(ErasureCodingSchema { data_units, parity_units }),
            cell_bytes: Some(SYSTEM_CELL_BYTES),
            ..self
        })
    }

    /// Returns the numbers of data blocks and of parity blocks in a group of `byte_count` bytes. A
    /// group that is shorter than one stripe has fewer data blocks than the schema.
    pub fn count_internal_blocks(&self, byte_count: u64) -> (u64, u64) {
        let schema = self.schema.unwrap_or_default();
        let cell_count = byte_count.div_ceil(self.cell_bytes().max(1).into());
        (cell_count.min(schema.data_units.into()), schema.parity_units.into())
    }
}
