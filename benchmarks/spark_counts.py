"""A plain PySpark job: pairs within 5 tokens, from lines of tokens, as one triangle in Parquet.

python benchmarks/spark_counts.py CORPUS FOLDER CORES

It prints its seconds without the start of Spark, since a Dask cluster too is running beforehand.
"""

import sys
import time

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

WINDOW = 5


def main() -> None:
    corpus, folder, cores = sys.argv[1:]
    spark = (
        SparkSession.builder.master(f"local[{cores}]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.memory", "8g")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    start = time.perf_counter()
    lines = spark.read.text(corpus).select(f.split("value", " ").alias("tokens"))
    shifted = (
        f.arrays_zip(
            f.col("tokens").alias("a"), f.slice("tokens", distance + 1, f.size("tokens")).alias("b")
        )
        for distance in range(1, WINDOW + 1)
    )
    pairs = lines.select(f.inline(f.concat(*shifted))).where("b IS NOT NULL")
    cells = pairs.groupBy(f.greatest("a", "b").alias("a"), f.least("a", "b").alias("b")).count()
    cells.write.parquet(folder)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
