//! Parses the modes of `chmod` and of a umask: octal, or clauses such as `u+x,go-w`.

const STICKY: u16 = 0o1000;
const EXECUTE: u16 = 0o111;

/// A parsed `chmod` argument.
#[derive(Clone, Debug)]
pub struct ModeChange(Vec<Clause>);

/// One clause, such as `go-w`.
#[derive(Clone, Copy, Debug)]
struct Clause {
    /// The mode bits of the clause's user classes. The sticky bit belongs to "others".
    scope: u16,
    operator: char,
    bits: u16,
    /// `X`: execute permission, for a directory or a file that has some execute bit.
    has_conditional_execute: bool,
}

impl ModeChange {
    /// Parses `text`, or returns `None` if it is malformed.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim().strip_prefix('+').unwrap_or(text.trim());
        if matches!(digits.len(), 3 | 4) && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let bits = u16::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o1777)?;
            let clause =
                Clause { scope: 0o1777, operator: '=', bits, has_conditional_execute: false };
            return Some(Self(vec![clause]));
        }
        let has_permissions = |clause: &Clause| clause.bits != 0 || clause.has_conditional_execute;
        Self::parse_symbolic(text).filter(|change| change.0.iter().all(has_permissions))
    }

    fn parse_symbolic(text: &str) -> Option<Self> {
        let clauses = text.trim_end_matches([',', ' ']).split(',');
        clauses.map(|clause| parse_clause(clause.trim())).collect::<Option<_>>().map(Self)
    }

    /// Returns `old_mode` with this change applied.
    pub fn apply(&self, old_mode: u16, is_dir: bool) -> u16 {
        let is_executable = is_dir || old_mode & EXECUTE != 0;
        self.0.iter().fold(old_mode, |mode, clause| {
            let execute_bits =
                if clause.has_conditional_execute && is_executable { EXECUTE } else { 0 };
            let bits = (clause.bits | execute_bits) & clause.scope;
            match clause.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !clause.scope | bits,
            }
        })
    }
}

/// Parses a umask. An octal one lists the bits to clear. A symbolic one, such as `u=rwx,g=rx,o=`,
/// lists the bits to keep.
pub(crate) fn parse_umask(text: &str) -> Option<u16> {
    if let Ok(umask) = u16::from_str_radix(text, 8) {
        return (umask <= 0o777).then_some(umask);
    }
    let change = ModeChange::parse_symbolic(text).filter(|_| !text.contains(['X', 't']))?;
    Some(!change.apply(0, false) & 0o777)
}

fn parse_clause(text: &str) -> Option<Clause> {
    let (classes, rest) = text.split_at(text.find(['+', '-', '='])?);
    let permissions = rest.trim_start_matches(['+', '-', '=']);
    let operator = rest.strip_suffix(permissions)?.chars().next_back()?;
    let scope =
        combine_bits(classes, &[('u', 0o700), ('g', 0o70), ('o', STICKY | 0o7), ('a', 0o1777)])?;
    let scope = if classes.is_empty() { 0o1777 } else { scope };
    let letters = [('r', 0o444), ('w', 0o222), ('x', EXECUTE), ('X', 0), ('t', STICKY)];
    let bits = combine_bits(permissions, &letters)?;
    Some(Clause { scope, operator, bits, has_conditional_execute: permissions.contains('X') })
}

/// Returns the union of the bits of `letters`, or `None` if a letter is not in `table`.
fn combine_bits(letters: &str, table: &[(char, u16)]) -> Option<u16> {
    let get_bits = |letter| Some(table.iter().find(|row| row.0 == letter)?.1);
    letters.chars().try_fold(0, |bits, letter| Some(bits | get_bits(letter)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apply_supports_octal_and_symbolic_modes() {
        for (text, old, new) in [
            ("640", 0o1777, 0o640),
            ("1777", 0, 0o1777),
            ("u+x,go-r", 0o644, 0o700),
            ("-w", 0o666, 0o444),
            ("a=rX", 0o600, 0o444),
            ("a=rX", 0o700, 0o555),
            ("+t", 0o777, 0o1777),
            ("u+t", 0o777, 0o777),
            ("u+r,u+w", 0, 0o600),
        ] {
            assert_eq!(ModeChange::parse(text).unwrap().apply(old, false), new, "{text}");
        }
        for malformed in ["", "64", "2777", "888", "u", "u+", "z+r", "u+q", "u+r g+w", ",u+r"] {
            assert!(ModeChange::parse(malformed).is_none(), "{malformed}");
        }
    }

    #[test]
    fn parse_umask_accepts_octal_and_symbolic_forms() {
        for (text, expected) in
            [("0022", 0o22), ("u=rwx,g=rx,o=", 0o27), ("a+rw", 0o111), ("u=rwx", 0o77)]
        {
            assert_eq!(parse_umask(text), Some(expected), "{text}");
        }
        assert_eq!(["1777", "028", "a+X", "o+t", ""].map(parse_umask), [None; 5]);
    }
}
