//! The latency of client calls, from a request's arrival until its response can be sent.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use hdrhistogram::Histogram;
use mini_dfs_protocol::ExceptionClass::{RpcNoSuchProtocol, UnsupportedOperation};
use mini_dfs_protocol::messages::{CallTimes, GetCallTimesResponse, Quantile};
use mini_dfs_protocol::{RemoteException, lock};

/// The length of a sampling period. Quantiles cover the current period and the previous one.
const PERIOD: Duration = Duration::from_secs(5 * 60);
const QUANTILES: [f64; 5] = [0.5, 0.9, 0.99, 0.999, 1.0];
/// The series that all unsupported methods share, because method names come from clients.
const OTHER_METHODS: &str = "other";
const MAX_METHODS: usize = 200;
const MAX_NAME_BYTES: usize = 64;

pub struct RpcMetrics {
    started_at: Instant,
    methods: Mutex<HashMap<String, Series>>,
}

struct Series {
    call_count: u64,
    failure_count: u64,
    total_latency: Duration,
    period: u64,
    current_ns: Histogram<u64>,
    previous_ns: Histogram<u64>,
}

impl RpcMetrics {
    pub fn new() -> Self {
        Self { started_at: Instant::now(), methods: Mutex::default() }
    }

    pub fn record(
        &self,
        method: &str,
        started: Instant,
        ended: Instant,
        failure: Option<&RemoteException>,
    ) {
        let period = self.get_period_index(ended);
        let add_sample =
            |series: &mut Series| series.add_sample(period, ended - started, failure.is_some());
        let mut methods = lock(&self.methods);
        if let Some(series) = methods.get_mut(method) {
            return add_sample(series);
        }
        let class = failure.and_then(RemoteException::get_class);
        let is_supported = !matches!(class, Some(UnsupportedOperation | RpcNoSuchProtocol));
        let has_capacity = methods.len() < MAX_METHODS && method.len() <= MAX_NAME_BYTES;
        let name = if is_supported && has_capacity { method } else { OTHER_METHODS };
        add_sample(methods.entry(name.to_owned()).or_insert_with(Series::new));
    }

    pub fn build_report(&self, now: Instant) -> GetCallTimesResponse {
        let (period, mut all_series) = (self.get_period_index(now), lock(&self.methods));
        let reports = all_series.iter_mut().map(|(name, series)| series.build_report(name, period));
        let mut methods: Vec<_> = reports.collect();
        methods.sort_by(|left, right| left.method.cmp(&right.method));
        GetCallTimesResponse { methods }
    }

    fn get_period_index(&self, time: Instant) -> u64 {
        (time - self.started_at).as_secs() / PERIOD.as_secs()
    }
}

impl Series {
    fn new() -> Self {
        let empty_histogram = Histogram::new(2).expect("two significant digits are allowed");
        let (current_ns, previous_ns) = (empty_histogram.clone(), empty_histogram);
        let (call_count, failure_count, total_latency, period) = Default::default();
        Self { call_count, failure_count, total_latency, period, current_ns, previous_ns }
    }

    fn add_sample(&mut self, period: u64, latency: Duration, has_failed: bool) {
        self.advance_period(period);
        self.call_count += 1;
        self.failure_count += u64::from(has_failed);
        self.total_latency += latency;
        // The histogram grows to hold any value.
        let _ = self.current_ns.record(latency.as_nanos() as u64);
    }

    fn advance_period(&mut self, period: u64) {
        for _ in 0..period.saturating_sub(self.period).min(2) {
            std::mem::swap(&mut self.current_ns, &mut self.previous_ns);
            self.current_ns.clear();
        }
        self.period = self.period.max(period);
    }

    fn build_report(&mut self, method: &str, period: u64) -> CallTimes {
        self.advance_period(period);
        let recent_ns = self.current_ns.clone() + &self.previous_ns;
        let get_seconds = |fraction| recent_ns.value_at_quantile(fraction) as f64 / 1e9;
        let recent_quantiles =
            QUANTILES.map(|fraction| Quantile { fraction, seconds: get_seconds(fraction) });
        CallTimes {
            method: method.to_owned(),
            calls: self.call_count,
            failures: self.failure_count,
            total_s: self.total_latency.as_secs_f64(),
            recent: if recent_ns.is_empty() { Vec::new() } else { recent_quantiles.into() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_one_percent_and_expire() {
        let metrics = RpcMetrics::new();
        let start = metrics.started_at;
        for ms in 1..=1000 {
            metrics.record("create", start, start + Duration::from_millis(ms), None);
        }
        let report_after =
            |periods| metrics.build_report(start + PERIOD * periods).methods.remove(0);
        assert_eq!(report_after(1).recent.len(), QUANTILES.len());
        for Quantile { fraction: share, seconds } in report_after(1).recent {
            assert!((seconds / share - 1.0).abs() < 0.01, "{share}: {seconds}");
        }
        let expired_report = report_after(2);
        assert_eq!(
            (expired_report.calls, expired_report.total_s, expired_report.recent.len()),
            (1000, 500.5, 0)
        );
    }

    #[test]
    fn unknown_method_names_cannot_exceed_series_limit() {
        let metrics = RpcMetrics::new();
        let now = metrics.started_at;
        let error = RemoteException::new(UnsupportedOperation, String::new());
        metrics.record("createSnapshot", now, now, Some(&error));
        let series = metrics.build_report(now).methods.remove(0);
        assert_eq!((&*series.method, series.failures), (OTHER_METHODS, 1));
        (0..1000).for_each(|number| metrics.record(&number.to_string(), now, now, None));
        assert_eq!(metrics.build_report(now).methods.len(), MAX_METHODS);
    }
}
