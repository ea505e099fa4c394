//! `getfattr` and `setfattr`: extended attributes.

use mini_dfs_client::{XAttrEncoding, XAttrSetFlag};
use mini_dfs_protocol::messages::XAttr;

use super::acl::check_one_path;
use super::prelude::*;

pub const GETFATTR: FsCommand = FsCommand {
    about: "Show the extended attributes of a path",
    flags: &[
        RECURSIVE,
        Flag("-n NAME", "Show this attribute"),
        Flag("-d", "Show all attributes"),
        Flag("-e ENCODING", "Show values as text, hex or base64"),
    ],
    dash_handling: DashHandling::FlagsAnywhere,
    operands: "PATH",
    operand_count: 0..=UNBOUNDED,
    example: "-d /data",
    ..FsCommand::new("getfattr", run_getfattr)
};

pub const SETFATTR: FsCommand = FsCommand {
    name: "setfattr",
    about: "Set or remove an extended attribute of a path",
    flags: &[
        Flag("-n NAME", "Set this attribute, such as user.origin"),
        Flag("-v VALUE", "The value: text, hex with the prefix 0x, or base64 with the prefix 0s"),
        Flag("-x NAME", "Remove this attribute"),
    ],
    example: "-n user.origin -v sensor7 /data",
    run: run_setfattr,
    ..GETFATTR
};

fn run_getfattr(session: &Session, arguments: &Arguments) -> Result<()> {
    let encoding = arguments.get_value("-e").unwrap_or("text");
    let build_error =
        |_| usage_error(format!("Invalid/unsupported encoding option specified: {encoding}"));
    let encoding: XAttrEncoding = encoding.parse().map_err(build_error)?;
    let name = arguments.get_value("-n").filter(|_| !arguments.has_flag("-d"));
    ensure_usage!(
        name.is_some() || arguments.has_flag("-d"),
        "Must specify '-n name' or '-d' option."
    );
    check_one_path(&arguments.operands, ".")?;
    session.walk_arguments(&arguments.operands, arguments.has_flag("-R"), |item| {
        session.print(format_args!("# file: {item}"))?;
        name.map(check_name).transpose()?;
        let mut xattrs = item.require_hdfs()?.get_xattrs(item.path(), name.as_slice())?;
        sort_as_java(&mut xattrs);
        xattrs.iter().try_for_each(|(stored_name, value)| {
            match (name.unwrap_or(stored_name), &value[..]) {
                (name, []) => session.print(name),
                (name, value) => session.print(format_args!("{name}={}", encoding.encode(value))),
            }
        })
    })
}

/// Sorts in the iteration order of a Java `HashMap`, as Hadoop's shell prints attributes.
fn sort_as_java(xattrs: &mut [(String, Vec<u8>)]) {
    let bucket_count = (xattrs.len() * 4).div_ceil(3).next_power_of_two().max(16) as u32;
    xattrs.sort_by_key(|(name, _)| {
        let add_unit = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = name.encode_utf16().fold(0, add_unit);
        (hash ^ (hash >> 16)) % bucket_count
    });
}

fn run_setfattr(session: &Session, arguments: &Arguments) -> Result<()> {
    let value = XAttrEncoding::decode(arguments.get_value("-v").unwrap_or(""))?;
    let (new_name, removed_name) = (arguments.get_value("-n"), arguments.get_value("-x"));
    let has_both = new_name.is_some() && removed_name.is_some();
    ensure_usage!(!has_both, "Can not specify both '-n name' and '-x name' option.");
    let name = new_name.or(removed_name);
    let name = name.ok_or_else(|| usage_error("Must specify '-n name' or '-x name' option."))?;
    check_one_path(&arguments.operands, ".")?;
    session.for_each_item(&arguments.operands, |item| {
        check_name(name)?;
        let (client, path) = (item.require_hdfs()?, item.path());
        Ok(match arguments.has_flag("-x") {
            true => client.remove_xattr(path, name),
            false => client.set_xattr(path, name, &value, XAttrSetFlag::CreateOrReplace),
        }?)
    })
}

fn check_name(name: &str) -> Result<()> {
    XAttr::from_full_name(name).map(drop).map_err(|error| usage_error(error.message))
}
