//! Rejects cross-origin browser requests (CSRF) and DNS rebinding.
//!
//! A browser runs as the user, so its connections pass the socket owner check, whichever page makes
//! the request. A cross-origin request is detected by `Origin` or `Sec-Fetch-Site`. A page that has
//! pointed its own host name at this server (DNS rebinding) is same-origin, and is detected by
//! `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT_LANGUAGE, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERER, USER_AGENT,
    X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::error::{HttpError, HttpResult};

/// The setting that lists additional values for [`HostPolicy::server_names`].
pub const ALLOWED_HOSTS_KEY: &str = "minidfs.http.allowed-hosts";
const SEC_FETCH_SITE: &str = "sec-fetch-site";
/// Top-level domains that public DNS never delegates.
const PRIVATE_DOMAINS: [&str; 3] = ["internal", "local", "localhost"];

/// The accepted values of `Host`. `localhost` and IP addresses are always accepted.
#[derive(Clone, Debug, Default)]
pub struct HostPolicy {
    /// The names that every client may use.
    pub server_names: Vec<String>,
    /// The additional names that non-browser clients may use.
    pub unlisted_names: UnlistedNames,
}

/// A set of host names that the server cannot enumerate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnlistedNames {
    /// No unlisted host name.
    #[default]
    None,
    /// Names that public DNS cannot resolve, such as that of a Docker Compose service.
    Private,
    /// Any host name.
    Any,
}

impl HostPolicy {
    fn check_headers(&self, headers: &HeaderMap) -> HttpResult<()> {
        let host = parse_authority(headers)?;
        if !self.allows_host(host.host(), headers) {
            return Err(HttpError::forbidden(format!(
                "Host {} is not a known name of this server; use its IP address or localhost, or \
                 start it with --advertise NAME or -D {ALLOWED_HOSTS_KEY}=NAME",
                host.host()
            )));
        }
        let own_origin = format!("http://{host}");
        let mut origins = headers.get_all(ORIGIN).iter();
        let mut sites = headers.get_all(SEC_FETCH_SITE).iter();
        if origins.any(|origin| !origin.as_bytes().eq_ignore_ascii_case(own_origin.as_bytes()))
            || sites.any(|site| site != "same-origin" && site != "none")
        {
            return Err(HttpError::forbidden(format!(
                "cross-origin requests are not allowed: expected Origin {own_origin:.200} and \
                 Sec-Fetch-Site same-origin or none"
            )));
        }
        Ok(())
    }

    fn allows_host(&self, host: &str, headers: &HeaderMap) -> bool {
        let is_server_name = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self.server_names.iter().any(|name| name.eq_ignore_ascii_case(host));
        let is_allowed_unlisted = match self.unlisted_names {
            UnlistedNames::None => false,
            UnlistedNames::Private => is_private_name(host),
            UnlistedNames::Any => true,
        };
        is_server_name || is_allowed_unlisted && !may_be_browser(headers)
    }
}

fn is_private_name(host: &str) -> bool {
    host.rsplit_once('.').is_none_or(|(_, domain)| {
        PRIVATE_DOMAINS.iter().any(|private_domain| private_domain.eq_ignore_ascii_case(domain))
    })
}

/// Whether `headers` may come from a browser.
///
/// A same-origin GET over plain HTTP has no `Origin` and no `Sec-Fetch-Site`. A script can suppress
/// `Referer`, and in some browsers replace `User-Agent`. It can replace `Accept-Language`, but the
/// Fetch standard gives it no way to remove that header.
fn may_be_browser(headers: &HeaderMap) -> bool {
    [ACCEPT_LANGUAGE, ORIGIN, REFERER].iter().any(|name| headers.contains_key(name))
        || headers.contains_key(SEC_FETCH_SITE)
        || headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"))
}

/// Returns the `Host` header: the address that the client used, before any port mapping.
pub(crate) fn parse_authority(headers: &HeaderMap) -> HttpResult<Authority> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.filter(|host| !host.as_str().contains('@'))
        .ok_or_else(|| HttpError::illegal_argument("the request has no valid Host header"))
}

pub(crate) async fn filter_request(
    State(policy): State<Arc<HostPolicy>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match policy.check_headers(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    // Forbid browsers to execute, render or embed the response, unless the route set its own
    // policy.
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("SAMEORIGIN"));
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    let deny_all = HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'");
    headers.entry(CONTENT_SECURITY_POLICY).or_insert(deny_all);
    response
}
