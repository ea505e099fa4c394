//! `find`: searches for paths by name.

use std::io::Write;

use mini_dfs_client::glob::NameGlob;

use super::prelude::*;

pub const FIND: FsCommand = FsCommand {
    about: "Search directories by name, by default your home directory\n\
            The terms are -name GLOB, -iname GLOB (ignoring case), -print and -print0 (with a \
            NUL after each path).\n\
            They apply from left to right until one fails; -a and -and may separate them.",
    flags: &[
        Flag("-L", "Fail at each symbolic link in HDFS, since it cannot be followed"),
        Flag("-H", "Accepted for compatibility with Hadoop"),
    ],
    dash_handling: DashHandling::InOperands,
    operands: "[PATH...] [TERM...]",
    example: "/logs -name '*.gz'",
    ..FsCommand::new("find", run_find)
};

enum Expression {
    Name { glob: NameGlob, ignore_case: bool },
    Print { terminator: char },
}

fn run_find(session: &Session, arguments: &Arguments) -> Result<()> {
    let tokens = &arguments.operands;
    let (paths, expressions) =
        tokens.split_at(tokens.iter().take_while(|token| !token.starts_with('-')).count());
    let expressions = parse_expressions(expressions)?;
    let home = [".".to_owned()];
    session.walk_arguments(if paths.is_empty() { &home } else { paths }, true, |item| {
        if let Some(target) =
            item.status.symlink_target.clone().filter(|_| arguments.has_flag("-L"))
        {
            bail!(Error::Symlink { path: item.display_path.clone(), target });
        }
        let name = item.status.name();
        for expression in &expressions {
            match expression {
                Expression::Name { glob, ignore_case: false } if glob.matches(name) => {}
                Expression::Name { glob, ignore_case: true }
                    if glob.matches(&name.to_lowercase()) => {}
                Expression::Name { .. } => break,
                Expression::Print { terminator } => {
                    write!(session.stdout(), "{item}{terminator}").map_err(FatalError::Output)?;
                }
            }
        }
        Ok(())
    })
}

fn parse_expressions(tokens: &[String]) -> Result<Vec<Expression>> {
    let (mut tokens, mut expressions) = (tokens.iter(), Vec::new());
    while let Some(token) = tokens.next() {
        expressions.push(match token.as_str() {
            // AND is the only operator, so parentheses have no effect.
            "-a" | "-and" | "(" | ")" => continue,
            "-print" => Expression::Print { terminator: '\n' },
            "-print0" => Expression::Print { terminator: '\0' },
            "-name" | "-iname" => {
                let build_error = || usage_error(format!("{token} requires a pattern"));
                let pattern = tokens.next().ok_or_else(build_error)?;
                let ignore_case = token == "-iname";
                let pattern = if ignore_case { &pattern.to_lowercase() } else { pattern };
                Expression::Name { glob: NameGlob::new(pattern)?, ignore_case }
            }
            other => bail!("Unexpected argument: {other}"),
        });
    }
    if !expressions.iter().any(|expression| matches!(expression, Expression::Print { .. })) {
        expressions.push(Expression::Print { terminator: '\n' });
    }
    Ok(expressions)
}
