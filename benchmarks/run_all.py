"""Rerun every figure of the manual, and write each script's tables to a file."""

import subprocess
import sys
from pathlib import Path

from common import make_parser

RUNS = {
    "incidents": "findings.py --data {data} --only incidents",
    "findings": "findings.py --data {data} --no-peers "
    "--only more splits untouched effect",
    "text": "text_incidents.py --data {data} --draws 6",
    "power": "power.py --only reference --repetitions 200",
    "genes": "power.py --only genes --data {data} --repetitions 60",
    "hard_designs": "hard_designs.py --only main --repetitions 200 --changed 30",
    "combined": "hard_designs.py --only combined --repetitions 200 --changed 20",
    "plain_calls": "plain_calls.py --data {data} --changed 40",
    "covariates": "hard_designs.py --only covariates --repetitions 30 --changed 2",
    "designs": "nulls.py --only designs --repetitions 200",
    "nulls": "nulls.py --only small large lazy others --repetitions 200",
    "intervals": "intervals.py",
    "monitor": "monitor.py --data {data}",
    "closeness": "closeness.py --data {data}",
    "impact": "impact.py --data {data}",
    "selection": "selection.py --data {data}",
    "discoveries": "discoveries.py --data {data}",
    "experiments": "experiments.py",
    "learned": "learned.py --data {data} --xrfm",
    "prediction": "prediction.py --data {data}",
    "pipelines": "pipelines.py",
    "consistency": "consistency.py --data {data}",
    "table5": "table5.py --data {data}",
    "table6": "table6.py",
    "table8": "table8.py --data {data}",
    "parquet": "parquet.py",
    "speed": "speed.py --baseline {baseline}",
}


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--baseline", type=Path, help="a checkout of release 0.3.0")
    parser.add_argument("--out", type=Path, default=Path("build/figures"))
    parser.add_argument("--only", choices=RUNS, nargs="+", default=list(RUNS))
    args = parser.parse_args()
    for option in "data", "baseline":
        if not vars(args)[option] and any(
            f"{{{option}}}" in RUNS[n] for n in args.only
        ):
            parser.error(f"--{option} is needed for these figures")
    args.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in args.only:
        script, *options = (word.format(**vars(args)) for word in RUNS[name].split())
        command = [sys.executable, Path(__file__).with_name(script), *options]
        print(f"Writing {args.out / name}.md", flush=True)
        with (args.out / f"{name}.md").open("w", encoding="utf-8") as file:
            if subprocess.call(command + ["--quick"] * args.quick, stdout=file):
                failed.append(name)
    if failed:
        raise SystemExit(f"These runs failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
