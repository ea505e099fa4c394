//! Valid variants of compressed input, and MapFiles.

use mini_dfs::mapreduce::builtin::sort;
use mini_dfs::mapreduce::codec::Codec;
use mini_dfs::mapreduce::{InputFormat, OutputFormat};

use crate::{MAX_SPLIT_KEY, TestFileSystem, build_wordcount_job};

/// `printf 'a b\n' | zstd --long=31 --no-check`: its header declares a 2 GiB window.
const LONG_WINDOW_FRAME: &[u8] = b"\x28\xb5\x2f\xfd\x00\xa8\x21\x00\x00a b\n";
const SKIPPABLE_FRAME: &[u8] = b"\x50\x2a\x4d\x18\x04\x00\x00\x00size";

fn compress_text(codec: Codec, text: &str) -> Vec<u8> {
    let mut compressed_bytes = Vec::new();
    codec
        .compress(&mut compressed_bytes, |encoder| encoder.write_all(text.as_bytes()))
        .unwrap()
        .unwrap();
    compressed_bytes
}

#[test]
fn zstd_input_accepts_long_window_and_skippable_frames() {
    let frames = [SKIPPABLE_FRAME, LONG_WINDOW_FRAME, SKIPPABLE_FRAME].concat().repeat(2);
    let fs = TestFileSystem::with_files(&[("/in.zst", &frames), ("/in.txt", &frames)]);
    let error = build_wordcount_job("/in.txt").run(&fs.client).unwrap_err().to_string();
    assert!(error.ends_with("its name must end in .zst"), "{error}");
    build_wordcount_job("/in.zst").run(&fs.client).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "a\t2\nb\t2\n");
}

#[test]
fn zstd_output_checksum_detects_corrupt_byte() {
    // zstd stores this short text uncompressed.
    let mut compressed_bytes = compress_text(Codec::Zstd, "hello\n");
    let index = compressed_bytes.iter().position(|&byte| byte == b'h').unwrap();
    compressed_bytes[index] = b'j';
    let error = build_wordcount_job("/in.zst")
        .run(&TestFileSystem::with_files(&[("/in.zst", &compressed_bytes)]).client)
        .unwrap_err();
    assert!(error.to_string().contains("checksum"), "{error}");
}

#[test]
fn zero_padding_is_ignored_only_after_the_last_member() {
    let fs = TestFileSystem::with_files(&[]);
    for codec in [Codec::Gzip, Codec::Bzip2, Codec::Deflate] {
        let (member, path) = (compress_text(codec, "a b\n"), format!("/in{}", codec.suffix()));
        for (padding_bytes, split_bytes) in [(1, 1 << 20), (1, 30), (100_000, 40_000)] {
            let padding = vec![0; padding_bytes];
            let run_job = |parts: &[&[u8]]| {
                fs.write_file(&path, &parts.concat(), None);
                build_wordcount_job(&path)
                    .set(MAX_SPLIT_KEY, split_bytes)
                    .overwrite(true)
                    .run(&fs.client)
            };
            run_job(&[&member, &member, &padding]).unwrap();
            assert_eq!(fs.read_text("/out/part-r-00000"), "a\t2\nb\t2\n", "{codec:?}");
            for corrupt_parts in [&[&member[..], &padding, &member][..], &[&padding]] {
                let error = run_job(corrupt_parts).unwrap_err().to_string();
                assert!(
                    error.contains("data is corrupt, truncated or not in"),
                    "{codec:?}: {error}"
                );
            }
        }
    }
}

#[test]
fn binary_formats_with_a_signature_are_not_read_as_text() {
    let fs = TestFileSystem::with_files(&[]);
    for (contents, expected) in [
        (&b"\x1f\x9d\x90a"[..], "compress"),
        (b"\xff\x06\0\0sNaPpY", "snzip"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"Obj\x01\x04", "Avro"),
    ] {
        fs.write_file("/in", contents, None);
        let error = build_wordcount_job("/in").run(&fs.client).unwrap_err().to_string();
        assert!(error.contains("cannot read /in: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn only_the_data_file_of_a_map_file_is_read() {
    let fs = TestFileSystem::with_files(&[("/data", b"key"), ("/index", b"offset")]);
    fs.client.mkdirs("/maps/part-r-00000").unwrap();
    for name in ["/data", "/index"] {
        let job = build_wordcount_job(name).output_format(OutputFormat::SequenceFile);
        job.overwrite(true).run(&fs.client).unwrap();
        fs.client.rename("/out/part-r-00000", &format!("/maps/part-r-00000{name}"), false).unwrap();
    }
    for input in ["/maps", "/maps/part-r-00000", "/maps/part-*"] {
        for is_recursive in [false, true] {
            let job = sort::build_key_job().input_format(InputFormat::SequenceFile).input(input);
            let job = job.set("mapreduce.input.fileinputformat.input.dir.recursive", is_recursive);
            job.output("/out").overwrite(true).run(&fs.client).unwrap();
            assert_eq!(fs.read_text("/out/part-r-00000"), "key\t1\n", "{input}, {is_recursive}");
        }
    }
}
