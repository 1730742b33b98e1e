"""Write measurements.tsv beside this script, from the Union2.1 table of distance moduli."""

import argparse
import math
import sys
from pathlib import Path

TABLE = Path(__file__).with_name("measurements.tsv")
HEADER = "observableId\tsimulationConditionId\ttime\tmeasurement\tnoiseParameters\n"


def measurement_rows(source: Path) -> list[str]:
    """One row for each line of the source, which holds a name, z, mu and the error of mu."""
    rows = []
    lines = source.read_text(encoding="utf-8-sig").splitlines()
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        try:
            z, mu, sigma = map(float, line.split()[1:4])
        except ValueError:
            z = mu = sigma = math.nan
        if not (z > 0 and mu > 0 and sigma > 0):
            raise ValueError(f"line {number} does not hold a name, z, mu and the error of mu")
        rows.append(f"mu\tflat_universe\t{z}\t{mu}\t{sigma}\n")
    if not rows:
        raise ValueError("it holds no supernovae")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="your copy of the Union2.1 table")
    source = parser.parse_args().source
    try:
        rows = measurement_rows(source)
    except (OSError, ValueError) as error:
        sys.exit(f"{source} cannot be read: {error}")
    text = HEADER + "".join(rows)
    if TABLE.exists() and TABLE.read_text(encoding="utf-8", errors="replace") != text:
        sys.exit(f"{TABLE} exists and holds something else. Move it away first.")
    TABLE.write_text(text, encoding="utf-8")
    print(f"Wrote {len(rows)} supernovae to {TABLE}")


if __name__ == "__main__":
    main()
