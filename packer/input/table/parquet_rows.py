"""Prints a Parquet file as JSON Lines, and an empty line if that was all. The command carries this script."""

import decimal
import json
import sys


def plain(value: object) -> object:
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


def main(path: str) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        sys.exit("shardpack: Parquet tables need pyarrow; install it with: pip install pyarrow")
    try:
        with open(path, "rb") as file:
            table = pyarrow.parquet.ParquetFile(file)
            names = []
            for field in table.schema_arrow:
                if "binary" in str(field.type):
                    print(
                        f"shardpack: leaving out the column {field.name!r}, which holds bytes",
                        file=sys.stderr,
                    )
                elif not field.name.startswith("__index_level_"):
                    names.append(field.name)
            for batch in table.iter_batches(columns=names):
                sys.stdout.writelines(json.dumps(row, default=plain) + "\n" for row in batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        sys.exit(f"shardpack: {error}")
    print()


if __name__ == "__main__":
    main(sys.argv[1])
