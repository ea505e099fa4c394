//! Progress reports, stop requests and panics of an `Observer`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use mini_dfs::mapreduce::{JobError, Observer, Progress};

use crate::{TestFileSystem, build_closure_job, build_wordcount_job, generate_lines};

#[derive(Default)]
struct ProgressRecorder {
    reports: Vec<Progress>,
    stop_after_maps: bool,
}

impl Observer for ProgressRecorder {
    fn on_progress(&mut self, progress: Progress) {
        self.reports.push(progress);
    }

    fn should_stop(&mut self) -> bool {
        self.stop_after_maps && self.reports.last().is_some_and(|progress| progress.map == 1.0)
    }
}

#[test]
fn observer_receives_monotonic_progress_and_can_stop_job() {
    let fs = TestFileSystem::with_files(&[("/in", &generate_lines(100))]);
    let mut recorder = ProgressRecorder { stop_after_maps: true, ..ProgressRecorder::default() };
    assert!(matches!(
        build_wordcount_job("/in").run_observed(&fs.client, &mut recorder),
        Err(JobError::Stopped)
    ));
    fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);

    let mut recorder = ProgressRecorder::default();
    build_wordcount_job("/in").run_observed(&fs.client, &mut recorder).unwrap();
    assert!(recorder.reports.is_sorted_by(|a, b| a.map <= b.map && a.reduce <= b.reduce));
    assert_eq!(
        [recorder.reports.first(), recorder.reports.last()],
        [Some(&Progress::default()), Some(&Progress { map: 1.0, reduce: 1.0 })]
    );
}

/// Sends the first map progress that is reported while the mapper is blocked at the split's
/// midpoint.
struct MidpointObserver(Arc<AtomicU32>, mpsc::Sender<f32>);

impl Observer for MidpointObserver {
    fn on_progress(&mut self, progress: Progress) {
        // The first progress value after the mapper blocks may have been computed earlier.
        if self.0.load(Ordering::SeqCst) > 0 && self.0.fetch_add(1, Ordering::SeqCst) == 2 {
            self.1.send(progress.map).unwrap();
        }
    }
}

#[test]
fn map_phase_is_two_thirds_of_progress_unless_job_is_map_only() {
    let fs = TestFileSystem::with_files(&[("/in", &generate_lines(40_000))]);
    for (reducer_count, expected_percent) in [(1, 33.0), (0, 50.0)] {
        let (call_count, (sender, receiver)) =
            (Arc::new(AtomicU32::new(0)), mpsc::channel::<f32>());
        let receiver = Mutex::new(receiver);
        let job = build_closure_job(|line| {
            if line == b"word 020000" {
                call_count.store(1, Ordering::SeqCst);
                assert_eq!((receiver.lock().unwrap().recv()? * 100.0f32).round(), expected_percent);
            }
            Ok(())
        });
        let job = job.overwrite(true).reducers(reducer_count).set("mapreduce.map.maxattempts", 1);
        job.run_observed(&fs.client, &mut MidpointObserver(Arc::clone(&call_count), sender))
            .unwrap();
    }
}

struct PanickingObserver;

impl Observer for PanickingObserver {
    fn on_progress(&mut self, _: Progress) {
        panic!("in the observer");
    }
}

#[test]
fn observer_panic_removes_temporary_files() {
    let fs = TestFileSystem::with_files(&[("/in", b"a")]);
    let run_job = AssertUnwindSafe(|| {
        build_wordcount_job("/in").run_observed(&fs.client, &mut PanickingObserver)
    });
    let payload = panic::catch_unwind(run_job).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"in the observer"));
    fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);
}
