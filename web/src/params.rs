//! Query parameters, parsed and validated as in Hadoop.

use std::ops::RangeInclusive;

use axum::http::Uri;

use crate::error::{HttpError, HttpResult};

/// The result of parsing a parameter: `Ok(None)` if the parameter is absent.
type ParamResult<T> = HttpResult<Option<T>>;

const MAX_MODE: i64 = 0o1777;

/// The query parameters. Names are stored in lower case, because Hadoop ignores their case.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub fn from_uri(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self(pairs.map(|(name, value)| (name.to_ascii_lowercase(), value.into_owned())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Returns every value of a parameter. An empty value counts as absent.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let matching = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        matching.map(|(_, value)| value.as_str())
    }

    pub fn get_text(&self, name: &str) -> Option<&str> {
        self.get_all(name).next()
    }

    /// Returns the user that the request acts as, or `None` for the static user.
    pub fn get_user(&self) -> Option<&str> {
        self.get_text("doas").or(self.get_text("user.name"))
    }

    pub fn get_required(&self, name: &str) -> HttpResult<&str> {
        self.get_text(name).ok_or_else(|| self.missing_param_error(name))
    }

    pub fn missing_param_error(&self, name: &str) -> HttpError {
        let op = self.get_text("op").unwrap_or_default().to_ascii_uppercase();
        HttpError::illegal_argument(format!("Required param {name} for op: {op} is null or empty"))
    }

    pub fn get_flag(&self, name: &str) -> ParamResult<bool> {
        let Some(text) = self.get_text(name) else { return Ok(None) };
        let cause = || format!("Failed to parse \"{text}\" to Boolean.");
        let flag = text.to_ascii_lowercase().parse();
        flag.map(Some).map_err(|_| HttpError::invalid_param(name, cause()))
    }

    /// Parses a comma-separated list, and returns for each of `known` whether it is listed.
    pub fn get_enum_set<const N: usize>(
        &self,
        name: &str,
        known: [&str; N],
    ) -> HttpResult<[bool; N]> {
        let mut is_listed = [false; N];
        for word in self.get_text(name).into_iter().flat_map(|text| text.split(',')) {
            let index = known.iter().position(|option| option.eq_ignore_ascii_case(word.trim()));
            let format_cause = || format!("{word} is not one of {}", known.join(", "));
            is_listed[index.ok_or_else(|| HttpError::invalid_param(name, format_cause()))?] = true;
        }
        Ok(is_listed)
    }

    /// Parses a byte count or an offset.
    pub fn get_size(&self, name: &str, min: i64) -> ParamResult<u64> {
        Ok(self.get_number(name, 10, min..=i64::MAX)?.map(i64::cast_unsigned))
    }

    /// Parses milliseconds since the Unix epoch. -1 means unset.
    pub fn get_time(&self, name: &str) -> ParamResult<u64> {
        Ok(self.get_number(name, 10, -1..=i64::MAX)?.and_then(|time| time.try_into().ok()))
    }

    pub fn get_replication(&self) -> ParamResult<u16> {
        Ok(self.get_number("replication", 10, 1..=i16::MAX.into())?.map(|count| count as u16))
    }

    /// Parses `buffersize`, for validation only: the server chooses its own buffer sizes.
    pub fn get_buffer_size(&self) -> ParamResult<i64> {
        self.get_number("buffersize", 10, 1..=i32::MAX.into())
    }

    pub fn get_mode(&self, name: &str) -> ParamResult<u16> {
        Ok(self.get_number(name, 8, 0..=MAX_MODE)?.map(|mode| mode as u16))
    }

    fn get_number(&self, name: &str, radix: u32, range: RangeInclusive<i64>) -> ParamResult<i64> {
        let Some(text) = self.get_text(name).filter(|&text| text != "null") else {
            return Ok(None);
        };
        let kind = match *range.end() {
            i64::MAX => "long integer",
            0..=0x7fff => "short integer",
            _ => "integer",
        };
        let Ok(number) = i64::from_str_radix(text, radix) else {
            let cause = format!("Failed to parse \"{text}\" as a radix-{radix} {kind}.");
            return Err(HttpError::invalid_param(name, cause));
        };
        let (operator, bound) = match number {
            _ if range.contains(&number) => return Ok(Some(number)),
            _ if number < *range.start() => ('<', range.start()),
            _ => ('>', range.end()),
        };
        let bound = if radix == 8 { format!("{bound:o}") } else { bound.to_string() };
        let cause = format!("Invalid parameter range: {name} = {text} {operator} {bound}");
        Err(HttpError::invalid_param(name, cause))
    }
}
