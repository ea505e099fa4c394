import json
import os
from urllib.request import urlopen

import pytest
from pyspark.sql import SparkSession

ROW_COUNT = 200_000
BLOCK_BYTES = 1 << 20


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.hadoop.fs.defaultFS": os.environ["FS_URI"],
        "spark.hadoop.dfs.blocksize": BLOCK_BYTES,
        "spark.hadoop.dfs.replication": 2,
        "spark.sql.files.maxPartitionBytes": BLOCK_BYTES,
        "spark.local.dir": os.getcwd(),
        "spark.ui.enabled": False,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.fixture(scope="module")
def text_file(spark):
    lines = spark.range(ROW_COUNT, numPartitions=1).selectExpr("concat('line number ', id)")
    lines.write.text("/text")
    (status,) = (
        entry for entry in query_webhdfs("/text", "LISTSTATUS")["FileStatus"] if entry["length"]
    )
    return f"/text/{status['pathSuffix']}"


def query_webhdfs(path, op):
    with urlopen(f"{os.environ['HTTP_URI']}/webhdfs/v1{path}?op={op}") as response:
        (value,) = json.load(response).values()
        return value


def test_text(spark, text_file):
    lines = spark.read.text(text_file)
    assert lines.rdd.getNumPartitions() > 2
    assert [row.value for row in lines.collect()] == [
        f"line number {index}" for index in range(ROW_COUNT)
    ]


def test_partitioned_parquet(spark):
    rows = spark.range(ROW_COUNT).selectExpr("id", "md5(string(id)) AS digest", "id % 3 AS part")
    rows.write.partitionBy("part").parquet("/parquet")
    loaded = spark.read.parquet("/parquet").where("digest = md5(string(id)) AND part = id % 3")
    assert tuple(loaded.selectExpr("count(*)", "sum(id)").first()) == (
        ROW_COUNT,
        sum(range(ROW_COUNT)),
    )
    names = [entry["pathSuffix"] for entry in query_webhdfs("/parquet", "LISTSTATUS")["FileStatus"]]
    assert names == ["_SUCCESS", "part=0", "part=1", "part=2"]


def test_overwrite_and_append(spark):
    spark.range(5).write.parquet("/modes")
    spark.range(10, 12).write.mode("overwrite").parquet("/modes")
    spark.range(20, 22).write.mode("append").parquet("/modes")
    assert sorted(row.id for row in spark.read.parquet("/modes").collect()) == [10, 11, 20, 21]


def test_block_locations(spark, text_file):
    blocks = query_webhdfs(text_file, "GETFILEBLOCKLOCATIONS")["BlockLocation"]
    rdd = spark.sparkContext._jsc.textFile(text_file, 1).rdd()
    scheduler = spark.sparkContext._jsc.sc()
    preferred = [
        scheduler.getPreferredLocs(rdd, entry.index()).mkString(",") for entry in rdd.partitions()
    ]
    assert [len(entry["hosts"]) for entry in blocks] == [2, 2, 2, 2]
    assert [set(entry.split(",")) for entry in preferred] == [
        set(entry["hosts"]) for entry in blocks
    ]


def add_stream_input(spark, directory, numbers):
    rows = spark.range(numbers.start, numbers.stop, numPartitions=1)
    rows.write.mode("append").parquet(directory)


def run_available_batches(writer, checkpoint_directory):
    """Starts a new query, which loads its state from the checkpoint, and returns its progress."""
    writer = writer.option("checkpointLocation", checkpoint_directory)
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    return query.lastProgress


def test_streaming_aggregation_resumes_from_its_checkpoint(spark):
    for batch_id, numbers in enumerate([range(100), range(100, 250), range(250, 260)]):
        add_stream_input(spark, "/sums/input", numbers)
        rows = spark.readStream.schema("id long").parquet("/sums/input")
        sums = rows.selectExpr("id", "id % 3 AS key").groupBy("key").sum("id")
        writer = sums.writeStream.outputMode("complete").format("memory").queryName("sums")
        progress = run_available_batches(writer, "/sums/checkpoint")
        assert (progress.batchId, progress.numInputRows) == (batch_id, len(numbers))
        expected = {key: sum(range(key, numbers.stop, 3)) for key in range(3)}
        assert dict(spark.table("sums").collect()) == expected


def test_streaming_deduplication_writes_each_row_once(spark):
    for numbers in [range(100), range(50, 150)]:
        add_stream_input(spark, "/unique/input", numbers)
        rows = spark.readStream.schema("id long").parquet("/unique/input").dropDuplicates()
        writer = rows.writeStream.format("parquet").option("path", "/unique/output")
        progress = run_available_batches(writer, "/unique/checkpoint")
        assert progress.stateOperators[0].numRowsTotal == numbers.stop
        output = spark.read.parquet("/unique/output").collect()
        assert sorted(row.id for row in output) == list(range(numbers.stop))
