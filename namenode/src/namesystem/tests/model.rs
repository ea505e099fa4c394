//! Compares random calls by several users with a model: a map from paths to entries.
//!
//! The model has no groups, and its ACLs name one user: the details of both are compared with
//! Apache HDFS in `tests/interop/random`.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WRITE: u32 = 2;
const EXECUTE: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    /// The file's length, or `None` for a directory.
    length: Option<u64>,
    owner: String,
    mode: u32,
    /// The access that an ACL grants to `bob`.
    bob_access: Option<u32>,
    xattr: Option<u8>,
}

/// The reference model. The root's path is empty, and a rejected operation returns `None`.
#[derive(Clone)]
struct Model {
    entries: BTreeMap<String, Entry>,
    user: &'static str,
}

fn is_within(path: &str, root: &str) -> bool {
    path == root || path.starts_with(&format!("{root}/"))
}

fn get_parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap().0
}

fn ensure(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Model {
    fn is_directory(&self, path: &str) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.length.is_none())
    }

    fn has_children(&self, root: &str) -> bool {
        self.entries.keys().any(|path| path != root && is_within(path, root))
    }

    /// Returns the entry at `path`, if the user can reach it and has `access`.
    fn check_access(&self, path: &str, access: u32) -> Option<&Entry> {
        let entry = self.entries.get(path)?;
        ensure(path.is_empty() || self.check_access(get_parent(path), EXECUTE).is_some())?;
        let granted_access = match (self.user, entry.bob_access) {
            ("root", _) => 7,
            (user, _) if user == entry.owner => entry.mode >> 6,
            ("bob", Some(access)) => access & (entry.mode >> 3),
            _ => entry.mode,
        };
        (granted_access & access == access).then_some(entry)
    }

    fn is_owner(&self, path: &str) -> bool {
        self.user == "root" || self.entries[path].owner == self.user
    }

    fn change_owned(&mut self, path: &str, modify_entry: impl FnOnce(&mut Entry)) -> Option<()> {
        self.check_access(path, 0)?;
        ensure(self.is_owner(path))?;
        self.entries.get_mut(path).map(modify_entry)
    }

    /// Creates missing parents with `parent_mode`, or else with the nearest existing ancestor's
    /// mode.
    fn add_entry(
        &mut self,
        path: &str,
        length: Option<u64>,
        mode: u32,
        parent_mode: Option<u32>,
    ) -> Option<()> {
        let parent_path = get_parent(path);
        if self.entries.contains_key(parent_path) {
            ensure(self.is_directory(parent_path))?;
            self.check_access(parent_path, WRITE | EXECUTE)?;
        } else {
            let (_, ancestor_entry) =
                self.entries.iter().rfind(|(root, _)| is_within(parent_path, root))?;
            let mode = parent_mode.unwrap_or(ancestor_entry.mode & 0o777 | 0o300);
            self.add_entry(parent_path, None, mode, Some(mode))?;
        }
        let entry = Entry { length, owner: self.user.into(), mode, bob_access: None, xattr: None };
        self.entries.insert(path.into(), entry);
        Some(())
    }

    fn mkdirs(&mut self, path: &str) -> Option<()> {
        if self.entries.contains_key(path) {
            return ensure(self.check_access(path, 0)?.length.is_none());
        }
        self.add_entry(path, None, 0o755, Some(0o755))
    }

    fn put(&mut self, path: &str, length: u64, overwrite: bool) -> Option<()> {
        if self.entries.contains_key(path) {
            ensure(overwrite && self.check_access(path, WRITE)?.length.is_some())?;
        }
        self.add_entry(path, Some(length), 0o644, None)
    }

    fn check_unlink(&self, path: &str) -> Option<()> {
        self.check_access(path, 0)?;
        let is_sticky = self.check_access(get_parent(path), WRITE)?.mode & 0o1000 != 0;
        ensure(!is_sticky || self.is_owner(path) || self.is_owner(get_parent(path)))
    }

    fn remove_subtree(&mut self, root: &str) -> Vec<(String, Entry)> {
        self.entries.extract_if(.., |path, _| is_within(path, root)).collect()
    }

    fn delete(&mut self, root: &str, recursive: bool) -> Option<()> {
        ensure(self.entries.contains_key(root) && (recursive || !self.has_children(root)))?;
        for path in self.entries.keys().filter(|path| is_within(path, root)) {
            self.check_unlink(path)?;
            self.check_access(path, if self.has_children(path) { 7 } else { 0 })?;
        }
        self.remove_subtree(root);
        Some(())
    }

    fn rename2(&mut self, src: &str, dst: &str, overwrite: bool) -> Option<()> {
        self.check_unlink(src)?;
        self.check_access(get_parent(dst), WRITE | EXECUTE)?;
        let can_replace = overwrite
            && self.is_directory(src) == self.is_directory(dst)
            && !self.has_children(dst);
        ensure(self.is_directory(get_parent(dst)) && !is_within(dst, src))?;
        ensure(can_replace || !self.entries.contains_key(dst))?;
        let moved_entries = self.remove_subtree(src).into_iter();
        self.entries.extend(moved_entries.map(|(path, entry)| (path.replacen(src, dst, 1), entry)));
        Some(())
    }

    fn rename(&mut self, src: &str, dst: &str) -> Option<()> {
        let name = if self.is_directory(dst) { &src[get_parent(src).len()..] } else { "" };
        let dst = format!("{dst}{name}");
        if src == dst { self.check_unlink(src) } else { self.rename2(src, &dst, false) }
    }

    fn concat(&mut self, target: &str, source: &str) -> Option<()> {
        ensure(get_parent(target) == get_parent(source) && target != source)?;
        self.check_unlink(source)?;
        let source_length = self.check_access(source, 4)?.length.filter(|&length| length > 0)?;
        let length = self.check_access(target, WRITE)?.length? + source_length;
        self.entries.get_mut(target)?.length = Some(length);
        self.entries.remove(source).map(drop)
    }

    fn set_xattr(&mut self, path: &str, value: u8) -> Option<()> {
        let is_sticky = self.is_directory(path) && self.entries[path].mode & 0o1000 != 0;
        self.check_access(path, if is_sticky { 0 } else { WRITE })?;
        ensure(!is_sticky || self.is_owner(path))?;
        self.entries.get_mut(path).map(|entry| entry.xattr = Some(value))
    }
}

fn read_tree(fixture: &mut Fixture, path: &str) -> BTreeMap<String, Entry> {
    let src = format!("{path}/");
    let status = fixture.get_status(&src).unwrap();
    let acl = fixture.call(GetAclStatusRequest { src: src.clone() }).unwrap().status.entries;
    let entry = Entry {
        length: (status.file_type() == FileType::File).then_some(status.length),
        owner: status.owner,
        mode: status.permission.mode & 0o1777,
        bob_access: acl.first().map(|entry| entry.access),
        xattr: fixture.list_xattrs(&src).first().map(|(_, value)| value[0]),
    };
    let names =
        if entry.length.is_none() { fixture.list_directory(&src, false).0 } else { Vec::new() };
    let descendants = names.iter().flat_map(|name| read_tree(fixture, &format!("{src}{name}")));
    descendants.chain([(path.to_owned(), entry)]).collect()
}

#[derive(Clone, Debug)]
struct Step {
    kind: u8,
    user: &'static str,
    src: String,
    dst: String,
    flag: bool,
    block_count: usize,
    mode: u32,
}

prop_compose! {
    fn generate_step()(
        kind in 0..13u8,
        user in prop::sample::select(&["root", "ann", "ann", "bob"][..]),
        (src, dst) in ("(/(a|b|ab)){1,3}", "(/(a|b|ab)){1,3}"),
        (flag, block_count) in (any::<bool>(), 0..3usize),
        mode in prop_oneof![Just(0o777), Just(0o1777), 0..0o2000u32],
    ) -> Step {
        Step { kind, user, src, dst, flag, block_count, mode }
    }
}

/// Runs `step` on the model and on the namesystem, and returns whether each succeeded.
fn run_step(step: Step, model: &mut Model, fixture: &mut Fixture) -> (Option<()>, RpcResult<bool>) {
    let Step { kind, user, src, dst, flag, block_count, mode } = step;
    model.user = user;
    fixture.switch_user(user, &[]);
    let to_success = |_| true;
    match kind {
        0 => (model.mkdirs(&src), fixture.mkdirs(&src)),
        1..=3 => {
            let create_flag = CREATE_FLAG_CREATE | if flag { CREATE_FLAG_OVERWRITE } else { 0 };
            let request = CreateRequest { create_flag, ..build_create_request(&src) };
            let write_result = fixture.write_file(request, &vec![512; block_count]);
            (model.put(&src, 512 * block_count as u64, flag), write_result.map(|_| true))
        }
        4 => (
            model.rename(&src, &dst),
            fixture.call(RenameRequest { src, dst }).map(|response| response.result),
        ),
        5 => (
            model.rename2(&src, &dst, flag),
            fixture
                .call(Rename2Request { src, dst, overwrite: flag, move_to_trash: None })
                .map(to_success),
        ),
        6 => (
            model.delete(&src, flag),
            fixture.call(DeleteRequest { src, recursive: flag }).map(|response| response.result),
        ),
        7 => {
            let source = format!("{}{}", get_parent(&src), &dst[get_parent(&dst).len()..]);
            (
                model.concat(&src, &source),
                fixture.call(ConcatRequest { target: src, sources: vec![source] }).map(to_success),
            )
        }
        8 => (
            model.change_owned(&src, |entry| entry.mode = mode),
            fixture.chmod(&src, mode).map(to_success),
        ),
        9 => (
            ensure(user != "bob")
                .and_then(|()| model.change_owned(&src, |entry| entry.owner = "ann".into())),
            fixture
                .call(SetOwnerRequest { src, owner: Some("ann".into()), group: None })
                .map(to_success),
        ),
        10 => {
            let grant_access = |entry: &mut Entry| {
                (entry.bob_access, entry.mode) = (Some(mode & 7), entry.mode | 0o70)
            };
            let access = mini_dfs_protocol::acl::Access::from_bits(mode as u16);
            (
                model.change_owned(&src, grant_access),
                fixture.modify_acl(&src, &format!("user:bob:{access},mask::rwx")).map(to_success),
            )
        }
        11 => (
            model.set_xattr(&src, mode as u8),
            fixture.set_xattr(&src, "user.a", &[mode as u8]).map(to_success),
        ),
        _ => {
            fixture.restart(Config::default());
            fixture.add_datanode("dn0", &[]);
            (Some(()), Ok(true))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn namespace_matches_model_across_restarts(steps in prop::collection::vec(generate_step(), 80)) {
        let mut fixture = Fixture::new();
        fixture.chmod("/", 0o777).unwrap();
        let mut model = Model { entries: read_tree(&mut fixture, ""), user: "root" };
        for step in steps {
            fixture.advance_seconds(1);
            let version = fixture.namesystem.version();
            let (expected, result) = run_step(step, &mut model, &mut fixture);
            fixture.namesystem.check_invariants();
            prop_assert_eq!(result.unwrap_or(false), expected.is_some());
            prop_assert!(expected.is_some() || fixture.namesystem.version() == version);
            fixture.switch_user("root", &[]);
            prop_assert_eq!(&read_tree(&mut fixture, ""), &model.entries);
            let bytes: u64 = model.entries.values().filter_map(|entry| entry.length).sum();
            prop_assert_eq!(fixture.namesystem.namespace.blocks().iter_complete().count() as u64 * 512, bytes);
            prop_assert!(fixture.namesystem.namespace.blocks().under_construction().is_empty());
        }
    }
}
